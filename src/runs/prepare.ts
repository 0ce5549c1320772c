import { existsSync } from "node:fs"
import { dirname, resolve } from "node:path"
import type { RunEvent } from "../engine/events.ts"
import type { RunSetup } from "../engine/execution.ts"
import { combineLimits } from "../engine/limits/spending.ts"
import { RunState } from "../engine/state.ts"
import type { Limits, Options } from "../options.ts"
import { prepareArgs, readArgs } from "../script/args.ts"
import { findScript } from "../script/find/find.ts"
import { loadScript, restoreScript } from "../script/load.ts"
import type { Script } from "../script/script.ts"
import { UserError } from "../util/errors.ts"
import { closest } from "../util/text.ts"

export interface Place {
  directory: string
  options: Options
  /** From flags: unlike a script's, these can raise the limits in the options. */
  limits?: Limits
  chatId?: string
}

export interface Resume {
  /** The latest run, if left out. */
  runId?: string
  /** Labels of steps that run again even though they finished. */
  from?: string[]
  /** In place of those that the run had. */
  args?: unknown
  /** For a contract that is stuck. */
  hint?: string
}

/** The part of a run's setup that is the same whether it is real or only simulated. */
export type Prepared = Pick<RunSetup, "script" | "options" | "load" | "resume"> & {
  start: Omit<RunSetup["start"], "runId">
}

export function prepareRun(script: Script, given: unknown, place: Place): Promise<Prepared> {
  return prepare(script, readArgs(script, given), place)
}

async function prepare(script: Script, args: unknown, place: Place): Promise<Prepared> {
  const { directory, options, chatId } = place
  const limits = combineLimits(options.limits, place.limits, script.meta.limits)
  const seed = Math.floor(Math.random() * 2 ** 31)
  return {
    script,
    options,
    start: { args: await prepareArgs(script, args), seed, limits, directory, chatId },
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
  const { sources, args, seed, directory } = RunState.from(events).start
  const labels = new Set(events.flatMap((event) => (event.type === "step.queued" ? event.label : [])))
  for (const label of request.from ?? []) {
    if (labels.has(label)) continue
    const meant = closest(label, labels)
    const advice = meant ? `Did you mean "${meant}"?` : `Its steps include: ${[...labels].slice(0, 20).join(", ")}.`
    throw new UserError(`The run has no step labelled "${label}". ${advice}`)
  }
  const path = sources[0]?.path ?? ""
  const script = await (existsSync(path) ? loadScript(path, directory) : restoreScript(sources))
  const prepared = await prepare(script, readArgs(script, request.args) ?? args, { ...place, directory })
  return { ...prepared, start: { ...prepared.start, seed }, resume: { events, from: request.from, hint: request.hint } }
}
