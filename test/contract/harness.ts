import { execFile } from "node:child_process"
import { promisify } from "node:util"
import { runContract } from "../../src/contract/run.ts"
import { ContractEvent } from "../../src/engine/contract-events.ts"
import type { ContractContext } from "../../src/engine/machine.ts"
import { NO_USAGE } from "../../src/engine/usage.ts"
import { environmentIn } from "../../src/git/worktree/environment.ts"
import { runShell } from "../../src/runs/shell.ts"
import { parseContract } from "../../src/script/contracts/spec.ts"
import { type Files, NO_CONFIG, type Repo, writeFiles } from "../git/repo.ts"

/** As an answer, the worker's `<cannot>`. */
export class Cannot extends Error {}

/** What a worker does in its folder: write files, run a command, or anything else. Text that it returns is its answer. */
export type Move = Files | string | ((directory: string) => unknown)

/** Runs a command as a worker's shell would. */
export function workerShell(directory: string, command: string) {
  const env = { ...process.env, ...environmentIn(directory), ...NO_CONFIG }
  return promisify(execFile)("bash", ["--norc", "-ec", command], { cwd: directory, env })
}

/** Gives a reviewer's whole answer, or the error of its step. */
export type Reviewer = (directory: string) => unknown

export interface Play {
  /** One for each round of this execution. The last is repeated. */
  rounds?: Move[]
  /** One for each review. The last is repeated. */
  verdicts?: ("yes" | "no" | "unknown" | Reviewer)[]
  /** Whether the user's rules allow one. A reviewer only reads unless they do. */
  hasShell?: boolean
  /** What a model says of failures that code cannot compare. */
  failures?: "same" | "different"
  id?: string
  past?: ContractEvent[]
  hint?: string
  isRedone?: boolean
  /** What the user has added with `also`. It may grow. */
  wishes?: string[]
  concurrent?: boolean
  directory?: string
  runFolder?: string
  signal?: AbortSignal
  /** Collects the notes. */
  notes?: string[]
  /** Hears of each event once it is recorded. */
  onEvent?(event: ContractEvent): void
  /** Called as each review starts. */
  onReview?(): unknown
  /** Called as each check starts. */
  onCheck?(cwd: string): unknown
  /** The user's `read` rules. */
  mayShow?: ContractContext["mayShow"]
  /** Runs the checks. */
  shell?: typeof runShell
}

type Step = { prompt: string } & Parameters<ContractContext["step"]>[1]

/** One execution of a contract on real git and a real shell, with scripted workers that use 1,000 tokens each. */
export async function carryOut(repo: Repo, spec: object, play: Play = {}) {
  const { rounds = [{}], verdicts = ["yes"], signal = new AbortController().signal } = play
  const events = [...(play.past ?? [])]
  const problems: string[] = []
  const [plans, workers, reviews, comparisons]: [Step[], Step[], Step[], Step[]] = [[], [], [], []]
  /** Each command that was run, and whether in the user's tree. */
  const runs: { command: string; atHome: boolean }[] = []
  const nth = <T>(list: T[], count: number) => list[Math.min(count, list.length) - 1] as T

  async function answer(step: Step): Promise<unknown> {
    if (step.label?.endsWith("compare failures")) return comparisons.push(step) && { failure: play.failures ?? "same" }
    if (step.schema) await play.onReview?.()
    const verdict = step.schema && nth(verdicts, reviews.push(step))
    if (typeof verdict === "function") return verdict(step.directory as string)
    if (verdict) return { verdict, reason: "page 0 is accepted" }
    if (step.label?.endsWith("task list")) return plans.push(step) && "1. Find the fault\n2. Mend it"
    const move = nth(rounds, workers.push(step))
    const directory = step.directory as string
    let said: unknown
    if (typeof move === "string") await workerShell(directory, move)
    else if (typeof move === "function") said = await move(directory)
    else writeFiles(directory, move)
    return typeof said === "string" || said instanceof Error ? said : "Done. All tests pass."
  }

  const context: ContractContext = {
    id: play.id ?? "contract",
    number: () => 1,
    actingFor: () => context,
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
    async shell({ command }, options, script) {
      runs.push({ command, atHome: options.cwd.startsWith(repo.root) })
      const [result] = await Promise.all([
        (play.shell ?? runShell)(script, options, signal),
        play.onCheck?.(options.cwd),
      ])
      return result
    },
    wishes: () => (play.wishes ?? []).map((text, number) => ({ text, number })),
    permitCommit: async () => {},
    permitEdit: async () => {},
    mayShow: play.mayShow ?? (() => true),
    hasShell: () => play.hasShell ?? false,
    log() {},
    note: (text) => void play.notes?.push(text),
    problem: (message) => void problems.push(message),
  }
  const place = { directory: play.directory ?? repo.root, runFolder: play.runFolder ?? repo.runFolder }
  const { value, changedFiles } = await runContract(parseContract({ mission: "Mend add", ...spec }), context, place)
  const putBack = events.flatMap((event) => ("putBack" in event ? event.putBack : []))
  return { report: value, changedFiles, events, problems, plans, workers, reviews, comparisons, runs, putBack }
}
