import { execFile } from "node:child_process"
import { setTimeout } from "node:timers/promises"
import { promisify } from "node:util"
import { runContract } from "../../src/contract/run.ts"
import { ContractEvent } from "../../src/engine/contract-events.ts"
import type { ContractContext } from "../../src/engine/machine.ts"
import { NO_USAGE } from "../../src/engine/usage.ts"
import { environmentIn } from "../../src/git/worktree/environment.ts"
import { runShell } from "../../src/runs/shell.ts"
import { type Files, NO_CONFIG, type Repo, writeFiles } from "../git/repo.ts"

/** A worker's tools. Between their calls it is thinking, and what changes then is not its doing. */
export interface Tools {
  directory: string
  write(files: Files): Promise<void>
  /** `during` happens while the call is open. */
  run(command: string, during?: () => unknown): Promise<void>
  /** `waiting` happens while the call waits for a permission. */
  ask(command: string, waiting: () => unknown): Promise<void>
}

/** A worker that makes several calls. Text that it returns is its answer. */
export class Turns {
  readonly play: (tools: Tools) => Promise<unknown>

  constructor(play: Turns["play"]) {
    this.play = play
  }
}

/** As an answer, the worker's `<cannot>`. */
export class Cannot extends Error {}

/** What a worker does: write files, run a command, do anything else in one shell call, or take turns. */
export type Move = Files | string | Turns | ((directory: string) => unknown)

/** A host takes longer than this around each call, and file times are coarser than the clock. */
const LATENCY_MS = 12
let calls = 0

function toolsFor({ directory = "", onCall, onWait }: Step): Tools {
  async function call(files: string[], input: Record<string, unknown>, action: (callId: string) => unknown) {
    await setTimeout(LATENCY_MS)
    const [tool, writes] = files.length > 0 ? (["write", "yes"] as const) : (["bash", "maybe"] as const)
    const started = { id: `call-${calls++}`, tool, writes, input, files, startedAt: Date.now() }
    onCall?.({ ...started, status: "running" })
    await setTimeout(LATENCY_MS)
    await action(started.id)
    onCall?.({ ...started, status: "done", endedAt: Date.now() })
    await setTimeout(LATENCY_MS)
  }
  const env = { ...process.env, ...environmentIn(directory), ...NO_CONFIG }
  const bash = (command: string) => promisify(execFile)("bash", ["--norc", "-ec", command], { cwd: directory, env })
  return {
    directory,
    ask: (command, waiting) =>
      call([], { command }, async (callId) => {
        const wait = { callId, from: Date.now() }
        onWait?.(wait)
        await setTimeout(LATENCY_MS).then(waiting)
        await setTimeout(3 * LATENCY_MS)
        onWait?.({ ...wait, to: Date.now() })
        await bash(command)
      }),
    write: (files) => call(Object.keys(files), {}, () => writeFiles(directory, files)),
    run: (command, during) =>
      call([], { command }, async () => {
        await bash(command)
        await during?.()
      }),
  }
}

export interface Play {
  /** One for each round of this execution. The last is repeated. */
  rounds?: Move[]
  verdicts?: ("yes" | "no" | "unknown")[]
  id?: string
  past?: ContractEvent[]
  hint?: string
  isRedone?: boolean
  concurrent?: boolean
  directory?: string
  signal?: AbortSignal
  /** Collects the notes. */
  notes?: string[]
  /** Hears of each event once it is recorded. */
  onEvent?(event: ContractEvent): void
  /** Called as each review starts. */
  onReview?(): unknown
  /** Called as each check starts. */
  onCheck?(cwd: string): unknown
  /** Runs the checks. */
  shell?: typeof runShell
}

type Step = { prompt: string } & Parameters<ContractContext["step"]>[1]

/** One execution of a contract on real git and a real shell, with scripted workers that use 1,000 tokens each. */
export async function carryOut(repo: Repo, spec: object, play: Play = {}) {
  const { rounds = [{}], verdicts = ["yes"], signal = new AbortController().signal } = play
  const events = [...(play.past ?? [])]
  const problems: string[] = []
  const [plans, workers, reviews]: [Step[], Step[], Step[]] = [[], [], []]
  const nth = <T>(list: T[], count: number) => list[Math.min(count, list.length) - 1] as T

  async function answer(step: Step): Promise<unknown> {
    if (step.schema) await play.onReview?.()
    if (step.schema) return { verdict: nth(verdicts, reviews.push(step)), reason: "page 0 is accepted" }
    if (step.label?.endsWith("task list")) return plans.push(step) && "1. Find the fault\n2. Mend it"
    const move = nth(rounds, workers.push(step))
    const tools = toolsFor(step)
    let said: unknown
    if (move instanceof Turns) said = await move.play(tools)
    else if (typeof move === "string") await tools.run(move)
    else if (typeof move !== "function") await tools.write(move)
    else await tools.run("true", async () => (said = await move(tools.directory)))
    return said ?? "Done. All tests pass."
  }

  const context: ContractContext = {
    id: play.id ?? "contract",
    signal,
    past: play.past ?? [],
    hint: play.hint,
    isRedone: play.isRedone,
    concurrent: play.concurrent ?? false,
    async record(event) {
      events.push(ContractEvent.parse(JSON.parse(JSON.stringify(event))))
      play.onEvent?.(event)
    },
    async step(prompt, options) {
      const value = await answer({ prompt, ...options })
      signal.throwIfAborted()
      const outcome =
        value instanceof Error
          ? {
              status: "failed" as const,
              error: value.message,
              ...(value instanceof Cannot && { cannot: value.message }),
            }
          : { status: "done" as const, value }
      return { outcome, usage: { ...NO_USAGE, input: 1000 } }
    },
    async shell(_, options, script) {
      const [result] = await Promise.all([
        (play.shell ?? runShell)(script, options, signal),
        play.onCheck?.(options.cwd),
      ])
      return result
    },
    permitEdit: async () => {},
    note: (text) => void play.notes?.push(text),
    problem: (message) => void problems.push(message),
  }
  const place = { directory: play.directory ?? repo.root, runFolder: repo.runFolder }
  const { value, changedFiles } = await runContract({ mission: "Mend add", ...spec }, context, place)
  const putBack = events.flatMap((event) => ("putBack" in event ? event.putBack : []))
  return { report: value, changedFiles, events, problems, plans, workers, reviews, putBack }
}
