import type { AgentStep } from "../engine/host.ts"
import type { Machine, ShellResult } from "../engine/machine.ts"
import { Run } from "../engine/run.ts"
import type { RunState, StepState } from "../engine/state.ts"
import { compileSchema } from "../script/schema/compile.ts"
import { isRecord } from "../script/schema/dialect.ts"
import { sampleFor } from "../script/schema/sample.ts"
import type { Script } from "../script/script.ts"
import { oneLine } from "../util/text.ts"
import { type Place, type Prepared, prepareResume, prepareRun, type Resume } from "./prepare.ts"
import { simulation } from "./simulate.ts"
import { simulatedHost } from "./simulated.ts"

/** Of one step, beyond one for each item that the script is known to have. */
const MAX_ROUNDS = 20

/** Runs a command that only lists files, and gives nothing for any other. */
export type List = (...given: Parameters<Machine["shell"]>) => Promise<ShellResult | undefined>

export interface Preview {
  script: Script
  state: RunState
  /** The commands that were really run. */
  listed: string[]
  /** The step of a loop that made-up answers did not end, so that the preview ends there. */
  endlessAt?: string
  /** For a resume: since the run. */
  changedFiles?: string[]
}

/** Steps that the same line of a script makes. */
export const siteOf = ({ kind, position }: StepState) => JSON.stringify([kind, position])

const listNothing: List = async () => undefined

export async function dryRun(script: Script, args: unknown, place: Place, list = listNothing): Promise<Preview> {
  return preview(await prepareRun(script, args, place), "dry-run", list)
}

/** In the state, the steps that are not `reused` are those that a resume would run. */
export async function dryResume(request: Resume, place: Place, list = listNothing): Promise<Preview> {
  const [{ RunStore }, { filesChangedSince }] = await Promise.all([
    import("./store.ts"),
    import("../git/repository.ts"),
  ])
  const { events, state } = new RunStore(place.directory).read(request.runId)
  const previewed = await preview(await prepareResume(events, request, place), state.start.runId, list, events.length)
  return { ...previewed, changedFiles: await filesChangedSince(previewed.state.start.directory, state.updatedAt) }
}

/**
 * Made-up answers first have something in them, so that every fan-out shows its prompts. In a loop's later
 * rounds they have nothing, so that it ends. `items`: how many things the script is known to go through.
 */
async function preview(prepared: Prepared, runId: string, list: List, items = 0): Promise<Preview> {
  const setup = simulation(prepared, runId, { ask: (_question, choices) => choices?.[0] ?? "(the answer)" })
  const commands = new Set<string>()
  const listed = new Set<string>()
  const lines = new Set<string>()
  let endlessAt: string | undefined
  let known = items + JSON.stringify(prepared.start.args ?? null).split(",").length

  function roundOf(id: string): number {
    const step = run.state.steps.get(id)
    let round = 0
    for (let at = step; step && at; at = run.state.steps.get(at.after ?? ""))
      round += Number(siteOf(at) === siteOf(step))
    return round
  }

  const run: Run = new Run({
    ...setup,
    host: {
      ...setup.host,
      createWorker(step, ...rest) {
        const agent = step.kind === "agent" ? laterAnswer(step, roundOf(step.id)) : undefined
        return simulatedHost({ agent }).createWorker(step, ...rest)
      },
    },
    machine: {
      ...setup.machine,
      async shell(command, options, signal) {
        const real = await list(command, options, signal)
        const isRepeated = commands.has(command)
        commands.add(command)
        if (real) listed.add(command)
        const before = lines.size
        for (const line of real?.stdout.match(/[^\n\0]+/g) ?? []) lines.add(line)
        // One new line is no list: a loop that prints its own counter would never be cut short.
        known += Math.max(0, lines.size - before - 1)
        const stdout = isRepeated ? "" : `(the output of "${oneLine(command, 60)}")\n`
        return real ?? { exitCode: 0, stdout, stderr: "", ok: true }
      },
    },
  })
  run.subscribe((event) => {
    if (event.type !== "step.queued" || roundOf(event.id) <= MAX_ROUNDS + known) return
    endlessAt ??= event.label
    run.stop(`Made-up answers do not end the loop around "${oneLine(event.label, 80)}", so the preview ends here.`)
  })
  return { script: run.script, state: await run.done, listed: [...listed], endlessAt }
}

/** From the second round on: empty lists, and then the other truth value too. Nothing where the usual answer serves. */
function laterAnswer({ options: { schema } }: AgentStep, round: number): (() => string) | undefined {
  if (schema === undefined || round < 2) return undefined
  function emptied(value: unknown): unknown {
    if (Array.isArray(value)) return []
    if (isRecord(value)) return Object.fromEntries(Object.entries(value).map(([key, each]) => [key, emptied(each)]))
    return typeof value === "boolean" ? (round % 2 === 0) !== value : typeof value === "number" ? 0 : value
  }
  const answer = emptied(sampleFor(schema))
  return compileSchema(schema)(answer).length === 0 ? () => JSON.stringify(answer) : undefined
}
