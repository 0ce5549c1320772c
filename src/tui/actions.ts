import type { RunState, StepState } from "../engine/state.ts"
import { STATUS_LOOKS, shownStatusOf } from "../report/format.ts"
import { fullLabel, shortener } from "../report/labels.ts"
import { phasesOf } from "../report/phases.ts"
import { waitsForUser } from "../runs/pause.ts"
import { sendRequest } from "../runs/requests.ts"
import type { RunStore } from "../runs/store.ts"
import { oneLine } from "../util/text.ts"
import type { Screen } from "./screen.ts"

export interface Action {
  /** Its button's text. */
  name: string
  /** Its entry in the command palette. */
  title: string
  isFor(state: RunState): boolean
  perform(state: RunState, screen: Screen, store: RunStore): Promise<void>
}

/** What the host's dialog shows of a choice, beside the longest status. */
const CHOICE_COLUMNS = 36

const isRunning = ({ status }: RunState) => status === "running"

export const ACTIONS: Action[] = [
  {
    name: "open",
    title: "Workflow: open a step's session",
    isFor: () => true,
    async perform(state, screen) {
      const step = await chooseStep(state, screen, "Open a step's session", (step) => step.sessionId !== undefined)
      if (step?.sessionId) screen.open(step.sessionId)
    },
  },
  {
    name: "skip",
    title: "Workflow: skip a step",
    isFor: isRunning,
    async perform(state, screen, store) {
      const step = await chooseStep(state, screen, "Skip a step (the script gets null)", (step) => !step.outcome)
      if (step) store.skip(state.start.runId, step.id)
    },
  },
  {
    name: "pause",
    title: "Workflow: pause the run",
    isFor: (state) => isRunning(state) && !waitsForUser(state),
    perform: async ({ start }, _screen, store) => sendRequest(store.folder(start.runId), { type: "pause" }),
  },
  {
    name: "resume",
    title: "Workflow: resume the paused run",
    isFor: (state) => isRunning(state) && waitsForUser(state),
    perform: async ({ start }, _screen, store) => sendRequest(store.folder(start.runId), { type: "go" }),
  },
  {
    name: "stop",
    title: "Workflow: stop the run",
    isFor: isRunning,
    async perform({ start: { name, runId } }, screen, store) {
      const message = `Finished steps are kept. To go on later: /workflow resume ${runId}`
      if (await screen.confirm(`Stop ${oneLine(name, 40)}?`, message)) await store.stop(runId)
    },
  },
]

async function chooseStep(state: RunState, screen: Screen, title: string, fits: (step: StepState) => boolean) {
  const shorten = shortener([...state.steps.values()].filter(fits).map((step) => fullLabel(step, state)))
  const choices = phasesOf(state).flatMap((phase) =>
    phase.steps.filter(fits).map((step) => ({
      title: shorten(fullLabel(step, state), CHOICE_COLUMNS),
      value: step.id,
      category: phase.title && oneLine(phase.title, 60),
      footer: STATUS_LOOKS[shownStatusOf(step)].word,
    })),
  )
  const id = await screen.choose(title, choices)
  return id === undefined ? undefined : state.steps.get(id)
}
