import { DONE } from "../../src/engine/answer/tags.ts"
import type { RunEvent } from "../../src/engine/events.ts"
import type { RunSetup } from "../../src/engine/execution.ts"
import type { AgentStep, Host, ToolCall, Turn, WorkerWatch } from "../../src/engine/host.ts"
import { Run } from "../../src/engine/run.ts"
import type { Layout } from "../../src/engine/sharing/layout.ts"
import { toolCall } from "../../src/opencode/wire/tool-call.ts"
import { parseOptions } from "../../src/options.ts"
import { prepareRun } from "../../src/runs/prepare.ts"
import { simulation } from "../../src/runs/simulate.ts"
import type { Answers } from "../../src/runs/simulated.ts"
import { parseScript } from "../../src/script/load.ts"

export interface Sent {
  step: AgentStep
  /** `undefined` when the worker is only told to go on. The note that every worker gets is left out. */
  text: string | undefined
  /** Counts the workers that were made, from 1. */
  worker: number
  /** The model that the turn goes to. */
  model: string
  layout?: Layout
  watch: WorkerWatch
  signal: AbortSignal
}

export interface Trial extends Answers {
  args?: unknown
  options?: Record<string, unknown>
  /** Plays the workers turn by turn, in place of `agent`. */
  turn?(sent: Sent): string | Turn | Promise<string | Turn>
  /** The events of earlier executions. */
  after?: readonly RunEvent[]
  from?: string[]
  hint?: string
  /** How the session of an earlier execution stands. By default it is gone. */
  reopen?(sessionId: string): Turn | undefined
  host?: Partial<Host>
  setup?: Partial<RunSetup>
}

const NOTE = /\n\n<workflow-note>\n.*\n<\/workflow-note>/

/** A `Turn` is left as it is. */
const marked = (reply: string, { options }: AgentStep) => (options.schema === undefined ? `${reply}\n${DONE}` : reply)

/** Starts a script on the real engine, with workers that the test plays. */
export async function start(source: string, trial: Trial = {}): Promise<Run> {
  const place = { directory: process.cwd(), options: parseOptions(trial.options) }
  const setup = simulation(await prepareRun(await parseScript(source), trial.args, place), "test", trial)
  const [first] = trial.after ?? []
  if (trial.after && first?.type === "run.started") {
    setup.resume = { events: trial.after, from: trial.from, hint: trial.hint }
    setup.start.seed = first.seed
  }
  Object.assign(setup.host, trial.host)
  const { turn } = trial
  let workers = 0
  if (turn) {
    setup.host.createWorker = async (step, watch) => {
      const worker = ++workers
      let last: Turn
      let model = step.options.model ?? ""
      return {
        open: async () => `session-${worker}`,
        reopen: async (sessionId) => trial.reopen?.(sessionId),
        close: async () => {},
        useModel: (name) => {
          model = name
        },
        lastTurn: async () => last,
        async send(text, signal, layout) {
          last = { kind: "broken", message: "It was cut short." }
          const reply = await turn({ step, text: text?.replace(NOTE, ""), worker, model, layout, watch, signal })
          last = typeof reply === "string" ? { kind: "answer", text: marked(reply, step) } : reply
          return last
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

/** A tool call that has ended well. */
export const called = (tool: string, input = {}, output = ""): ToolCall =>
  toolCall({ id: "call", tool, input, output, status: "done", startedAt: Date.now(), endedAt: Date.now() })

export const spend = (output: number, cost = 0) => ({ input: 0, output, cacheRead: 0, cacheWrite: 0, cost })

export const problemsOf = (run: Run) => run.state.problems.map((problem) => problem.message).join("\n")
