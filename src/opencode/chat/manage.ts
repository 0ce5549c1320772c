import type { RunState } from "../../engine/state.ts"
import { findSteps, listOf, stepsText } from "../../report/step.ts"
import { type Bounds, reportText, runsText, statusText, withinBounds } from "../../report/text.ts"
import { workflowsText } from "../../report/workflows.ts"
import { addWish, untilStarted } from "../../runs/also.ts"
import { findHeld, goOn, pause } from "../../runs/pause.ts"
import type { Wish } from "../../runs/requests.ts"
import { saveRun } from "../../runs/save.ts"
import { askStarting, type Scope, Starting } from "../../runs/starting.ts"
import { RunStore } from "../../runs/store.ts"
import { foldName, stemOf } from "../../script/find/files.ts"
import { listScripts } from "../../script/find/find.ts"
import { messageOf, UserError } from "../../util/errors.ts"
import { fence } from "../../util/text.ts"
import { parseCommand } from "./command-line.ts"
import { boundsFor, type OutputLimits } from "./output.ts"
import { type Chat, RECENT_RUNS, withOwnRun } from "./own-runs.ts"
import { type Request, runOf } from "./request.ts"
import { manageWork, type WorkPlace } from "./work.ts"

/** A prompt often holds a whole diff, which the chat would pay for on every later turn. */
const MAX_PROMPT_CHARS = 4000

const USAGE = `/workflow NAME [args] [--background | --check] [--model MODEL] [--max-cost DOLLARS] starts one.
Also: /workflow status | pause | stop | resume [run], show [run] [step], resume --from STEP feedback, save NAME [run]
For a run's work: /workflow diff | commit | undo | apply [run], also [run] WISH`

export interface ChatPlace extends Chat, WorkPlace {
  outputLimits: OutputLimits
}

type Permit = (path: string) => Promise<void>

const isAmong = (names: string[], word: string) => names.map(foldName).includes(foldName(word))

/** Whether a workflow that has a file goes by that name. */
export const isSaved = (word: string, directory: string) =>
  listScripts(directory).some(({ name, path }) => isAmong([name, stemOf(path)], word))

/** Reads a slash command. Gives the request if it needs the workflow agent, or else the plugin's own answer. */
export async function readCommand(
  line: string,
  script: string | undefined,
  place: ChatPlace,
): Promise<Request | string> {
  const store = new RunStore(place.directory)
  const recent = () =>
    store
      .recent()
      .slice(0, RECENT_RUNS)
      .flatMap(({ runId }) => store.namesOf(runId))
  let starting: Starting | undefined
  try {
    const known = {
      isWorkflow: (word: string) => isSaved(word, place.directory),
      wasRun: (word: string) => isAmong(recent(), word),
    }
    const typed = parseCommand(line, script, known)
    const request = typed.also ? await wished(typed, place) : typed
    if (typeof request === "string") return request
    // Before anything is awaited, since a stop may be the next command.
    if (request.script || request.resume) starting = new Starting(place.directory, scopeOf(request, place))
    const answer = await answerTo({ ...request, starting }, place)
    if (answer === undefined) return { ...request, starting }
    starting?.end()
    return answer
  } catch (error) {
    starting?.end()
    return messageOf(error)
  }
}

/** Gives the answer if the run is going, and else the resume that has the wish done. */
async function wished(request: Request, chat: Chat): Promise<Request | string> {
  const store = new RunStore(chat.directory)
  if (request.also === "last") await untilStarted(store, chat.chatId)
  const { also = "", wish, step, ...flags } = await withOwnRun(request, chat)
  const { runId, said } = await addWish(store, { run: runOf(also), text: wish, to: step })
  return said ?? { ...flags, resume: runId }
}

function scopeOf({ stop, pause, resume, script }: Request, { chatId }: Chat): Scope {
  return { chatId, name: runOf(stop ?? pause ?? resume ?? "last", script) }
}

/** Answers a request that starts nothing. Gives nothing for any other. `permit` throws if a file may not be written. */
export async function answerTo(request: Request, place: ChatPlace, permit?: Permit): Promise<string | undefined> {
  const wish = wishOf(request)
  const said = wish && askStarting(new RunStore(place.directory), wish, scopeOf(request, place), request.starting)
  if (said && wish === "go") return said
  const managed = withOwnRun(request, place).then((own) => manage(own, place, permit))
  return said
    ? managed.then(
        (more) => `${said}\n${more}`,
        () => said,
      )
    : managed
}

function wishOf(request: Request): Wish | undefined {
  if (request.stop) return "stop"
  if (request.pause) return "pause"
  return request.resume && !changesRun(request) ? "go" : undefined
}

async function manage(request: Request, place: ChatPlace, permit?: Permit) {
  const { directory, chatId, outputLimits } = place
  const { script, oneOff, resume, show, step } = request
  const store = new RunStore(directory)
  const read = async (run: string) => store.read(await store.find(runOf(run, script))).state
  if (request.stop) {
    const { state } = store.read(await store.stop(runOf(request.stop, script)))
    // The chat that started a run gets its report anyway.
    return state.start.chatId === chatId ? `Run ${state.start.runId} is ${state.status}.` : statusText(state)
  }
  if (request.pause) return pause(store, runOf(request.pause, script))
  const ofWork = await manageWork(request, place)
  if (ofWork !== undefined) return ofWork
  if (request.status) return statusText(await read(request.status))
  if (request.save)
    return (await saveRun({ runId: runOf(request.save), name: request.name, oneOff }, directory, permit)).text
  if (show) {
    const state = await read(show)
    return shown(state, step, boundsFor(state, store, outputLimits))
  }
  const held = resume && (await findHeld(store, runOf(resume, script)))
  if (held && changesRun(request)) {
    throw new UserError(
      `The run ${held.start.runId} is paused or waits for an answer, and can only go on as it is. To change it, stop it, which loses no work, and then ask for this again.`,
    )
  }
  if (held) return `${await goOn(store, held)} Its report will arrive where it was started.`
  if (script || oneOff || resume) return undefined
  const runs = store.list(5)
  const recent = runs.length > 0 ? [`Recent runs:\n${runsText(runs)}`] : []
  return [`Workflows:\n${workflowsText(listScripts(directory))}`, ...recent, USAGE].join("\n\n")
}

/** Whether a resume asks for more than to go on. A run that is under way cannot take that. */
const changesRun = ({ resume, script, background, isTyped, starting, ...rest }: Request) =>
  Object.values(rest).some(Boolean)

function shown(state: RunState, step: string | undefined, bounds: Bounds): string {
  if (step) return withinBounds(stepsText(state, findSteps(state, step), MAX_PROMPT_CHARS), "step.txt", bounds)
  const head = state.status === "running" ? statusText(state) : reportText(state, bounds)
  return withinBounds(`Steps:\n${listOf(state)}\n\n${fence("report", head)}`, "steps.txt", bounds)
}
