import type { RunEvent } from "../../src/engine/events.ts"
import type { Job, Turn, WorkerWatch } from "../../src/engine/host.ts"
import { Run } from "../../src/engine/run.ts"
import type { RunSetup } from "../../src/engine/sitting.ts"
import { parseOptions } from "../../src/options.ts"
import { prepareRun } from "../../src/runs/prepare.ts"
import { rehearsal } from "../../src/runs/rehearse.ts"
import type { Answers } from "../../src/runs/stand-in.ts"
import { parseScript } from "../../src/script/load.ts"

export interface Sent {
  job: Job
  /** `undefined` when the worker is only told to go on. */
  text: string | undefined
  /** Counts the workers that were hired, from 1. */
  worker: number
  watch: WorkerWatch
  signal: AbortSignal
}

export interface Trial extends Answers {
  args?: unknown
  options?: Record<string, unknown>
  /** Plays the workers turn by turn, in place of `agent`. */
  turn?(sent: Sent): string | Turn | Promise<string | Turn>
  /** The events of earlier sittings. */
  after?: readonly RunEvent[]
  from?: string[]
  setup?: Partial<RunSetup>
}

/** Starts a script on the real engine, with workers that the test plays. */
export async function start(source: string, trial: Trial = {}): Promise<Run> {
  const place = { directory: process.cwd(), options: parseOptions(trial.options) }
  const setup = rehearsal(await prepareRun(await parseScript(source), trial.args, place), "test", trial)
  const [first] = trial.after ?? []
  if (trial.after && first?.type === "run.started") {
    setup.resume = { events: trial.after, from: trial.from }
    setup.start.seed = first.seed
  }
  const { turn } = trial
  let workers = 0
  if (turn) {
    setup.host.hire = async (job, watch) => {
      const worker = ++workers
      return {
        open: async () => `session-${worker}`,
        close: async () => {},
        async send(text, signal) {
          const reply = await turn({ job, text, worker, watch, signal })
          return typeof reply === "string" ? { kind: "answer", text: reply } : reply
        },
      }
    }
  }
  return new Run({ ...setup, ...trial.setup })
}

export async function finish(source: string, trial?: Trial): Promise<Run> {
  const run = await start(source, trial)
  await run.done
  return run
}

/** A turn that ends only when it is aborted. */
export function hang(signal: AbortSignal): Promise<never> {
  return new Promise((_, reject) => signal.addEventListener("abort", () => reject(signal.reason)))
}

export const spend = (output: number, cost = 0) => ({ input: 0, output, cacheRead: 0, cacheWrite: 0, cost })

export const problemsOf = (run: Run) => run.state.problems.map((problem) => problem.message).join("\n")
