// The steps as the page lists them: each once, with an address, a name, and what it took in all executions.

import type { Usage } from "../../engine/events.ts"
import type { ExecutionState, RunState, StepState } from "../../engine/state.ts"
import { addUsage, NO_USAGE } from "../../engine/usage.ts"
import { STATUS_LOOKS, shownStatusOf, type Tone } from "../format.ts"
import { distinctNames } from "../labels.ts"
import { html } from "./markup.ts"
import { faultOfRound } from "./rounds.ts"

export interface Look {
  mark: string
  word: string
  tone: Tone
}

export interface Entry {
  /** As it last stood. */
  step: StepState
  /** As `show --step` counts. */
  number: number
  name: string
  look: Look
  usage: Usage
  ms: number
}

export type Entries = Map<string, Entry>

const NAME_COLUMNS = 60
const BAD_NEWS = "!"

export const executionsOf = (state: RunState): ExecutionState[] => [...state.earlierExecutions, state]

export const endTimeOf = ({ endedAt }: ExecutionState, now: number) => endedAt ?? now

/** By the steps' ids. Those of the latest execution come first. */
export function entriesOf(state: RunState, now: number): Entries {
  const runs = executionsOf(state).flatMap(({ steps }) => [...steps.values()].filter(hasRun))
  const latest = new Map<string, StepState>()
  for (const step of [...state.steps.values(), ...state.earlierSteps]) latest.set(step.id, step)
  // A resume that ends early has queued some finished steps again, with no prompt, and never got to their answers.
  const isUnreached = (id: string) => latest.get(id)?.prompt === undefined && !latest.get(id)?.outcome
  for (const step of runs.filter(({ id }) => isUnreached(id))) latest.set(step.id, step)
  const entries: Entries = new Map()
  const names = distinctNames([...latest.values()], state, NAME_COLUMNS)
  for (const [id, step] of latest) {
    const look = lookOf(step, latest.get(step.parent ?? ""))
    entries.set(id, { step, number: entries.size + 1, name: names.get(step) ?? "", look, usage: NO_USAGE, ms: 0 })
  }
  for (const { id, usage, startedAt = now, endedAt = now } of runs) {
    const entry = entries.get(id) as Entry
    entry.usage = addUsage(entry.usage, usage)
    entry.ms += Math.max(0, endedAt - startedAt)
  }
  return entries
}

const hasRun = ({ reused, startedAt, usage }: StepState) => !reused && (startedAt !== undefined || usage !== NO_USAGE)

/** A step can give the script an answer that is bad news. */
function lookOf(step: StepState, parent: StepState | undefined): Look {
  const { kind, outcome, placeInContract } = step
  if (outcome?.status !== "done") return STATUS_LOOKS[shownStatusOf(step)]
  const { exitCode } = Object(outcome.value)
  const fault = kind === "sh" ? exitCode && `exit ${exitCode}` : faultOfRound(parent?.contract.slice(placeInContract))
  return fault ? { mark: BAD_NEWS, word: fault, tone: "warning" } : STATUS_LOOKS[shownStatusOf(step)]
}

export const isAmiss = ({ look }: Entry) => look.tone === "bad" || look.tone === "warning"

/** Such as "7 done, 1 unsuccessful". */
export function tallyOf(entries: Entry[]): string {
  const words = entries.map(({ look }) => (look.mark === BAD_NEWS ? "unsuccessful" : look.word))
  return [...new Set(words)].map((word) => `${words.filter((each) => each === word).length} ${word}`).join(", ")
}

export const addressOf = ({ number }: Entry) => `step-${number}`

export const linkTo = (entry: Entry) => html`<a href="#${addressOf(entry)}">${entry.number}. ${entry.name}</a>`

export const markOf = ({ mark, word, tone }: Look) => html`<b class="${tone}" title="${word}">${mark}</b>`
