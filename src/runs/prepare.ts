import { existsSync } from "node:fs"
import { dirname, resolve } from "node:path"
import type { RunEvent } from "../engine/events.ts"
import type { RunSetup } from "../engine/execution.ts"
import { combineLimits } from "../engine/limits/spending.ts"
import { RunState } from "../engine/state.ts"
import type { Limits, Options } from "../options.ts"
import { findSteps, listOf } from "../report/step.ts"
import { prepareArgs, readArgs } from "../script/args.ts"
import { isBundled } from "../script/find/files.ts"
import { findScript } from "../script/find/find.ts"
import { loadScript, restoreScript } from "../script/load.ts"
import type { Script } from "../script/script.ts"
import { UserError } from "../util/errors.ts"
import { relocated } from "./folders.ts"
import { compareWithFiles } from "./standing.ts"

export interface Place {
  directory: string
  options: Options
  /** From flags: unlike a script's, these can raise the limits in the options. A resume keeps those that it does not give anew. */
  limits?: Limits
  chatId?: string
  /** The model that the user named for the run. */
  model?: string
  /** Reuse no answer of an earlier run. */
  fresh?: boolean
}

export interface Resume {
  /** The latest run, if left out. */
  runId?: string
  /** Labels of steps that run again even though they finished. */
  from?: string[]
  /** In place of those that the run had. */
  args?: unknown
  /** Feedback for the steps that run again, or advice for a contract that is stuck. */
  hint?: string
  /** A one-off script, mended, in place of the run's. */
  script?: Script
}

/** The part of a run's setup that is the same whether it is real or only simulated. */
export type Prepared = Pick<RunSetup, "script" | "options" | "load" | "resume"> & {
  start: Omit<RunSetup["start"], "runId">
}

export function prepareRun(script: Script, given: unknown, place: Place): Promise<Prepared> {
  return prepare(script, readArgs(script, given), place)
}

async function prepare(script: Script, args: unknown, place: Place): Promise<Prepared> {
  const { directory, options, chatId, model, fresh } = place
  const limits = combineLimits(options.limits, place.limits, script.meta.limits)
  const seed = Math.floor(Math.random() * 2 ** 31)
  return {
    script,
    options,
    start: {
      args: await prepareArgs(script, args),
      seed,
      limits,
      givenLimits: place.limits,
      directory,
      chatId,
      model,
      fresh,
      oneOff: script.oneOff,
    },
    async load(target, from) {
      const beside = resolve(dirname(from), target)
      return loadScript(
        findScript(target.startsWith(".") && existsSync(beside) ? beside : target, directory),
        directory,
      )
    },
  }
}

/** The script is read again, so that it can be edited before a resume. If it is gone, the journal's copy serves. */
export async function prepareResume(events: RunEvent[], request: Resume, place: Place): Promise<Prepared> {
  if (events.length === 0) throw new UserError("That run ended before anything was recorded. Start a new run.")
  const state = RunState.from(events)
  const { args, seed } = state.start
  const directory = relocated(state.start.directory, place.directory)
  const from = request.from?.map((wanted) => labelOf(wanted, state, events))
  const script = await scriptOf({ ...state.start, directory }, request.script)
  const prepared = await prepare(script, readArgs(script, request.args) ?? args, {
    ...place,
    directory,
    limits: { ...state.start.givenLimits, ...place.limits },
    fresh: place.fresh || state.start.fresh,
  })
  return {
    ...prepared,
    start: { ...prepared.start, seed },
    resume: { events, from, hint: request.hint, files: await compareWithFiles(events, directory) },
  }
}

async function scriptOf({ sources, oneOff, directory, runId }: RunState["start"], mended?: Script): Promise<Script> {
  if (oneOff !== undefined) return mended ?? { ...(await restoreScript(sources)), oneOff }
  const path = relocated(sources[0]?.path ?? "", directory)
  if (mended) throw new UserError(`Run ${runId} is of ${path}. Edit that file, and resume with no script.`)
  // A bundled workflow changes only with an upgrade, after which it would not find the run's finished steps.
  const mayBeEdited = existsSync(path) && !isBundled(path)
  return mayBeEdited ? loadScript(path, directory) : restoreScript(sources)
}

/** The label of the step to run again. Words that fit several labels are refused, since each would be paid for. */
function labelOf(wanted: string, state: RunState, events: RunEvent[]): string {
  if (events.some((event) => event.type === "step.queued" && event.label === wanted)) return wanted
  const steps = findSteps(state, wanted)
  const [label = "", another] = new Set(steps.map((step) => step.label))
  if (another === undefined) return label
  throw new UserError(`"${wanted}" fits several steps. Name one by its label:\n${listOf(state, steps.slice(0, 40))}`)
}
