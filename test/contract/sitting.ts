import { runContract } from "../../src/contract/run.ts"
import { ContractEvent } from "../../src/engine/contract-events.ts"
import type { ContractContext } from "../../src/engine/machine.ts"
import { runShell } from "../../src/engine/shell.ts"
import { NO_USAGE } from "../../src/engine/usage.ts"
import { type Files, type Repo, shell, writeFiles } from "../git/repo.ts"

/** What a worker does: write files, run a command, or anything else. Text that it returns is its answer. */
export type Move = Files | string | ((directory: string) => unknown)

export interface Play {
  /** One for each round of this sitting. The last is repeated. */
  rounds?: Move[]
  verdicts?: ("yes" | "no" | "unknown")[]
  id?: string
  past?: ContractEvent[]
  hint?: string
  concurrent?: boolean
  directory?: string
  signal?: AbortSignal
  /** Collects the notes. */
  notes?: string[]
}

type Step = { prompt: string } & Parameters<ContractContext["step"]>[1]

/** One sitting of a contract on real git and a real shell, with scripted workers that use 1,000 tokens each. */
export async function sit(repo: Repo, spec: object, play: Play = {}) {
  const { rounds = [{}], verdicts = ["yes"], signal = new AbortController().signal } = play
  const events = [...(play.past ?? [])]
  const problems: string[] = []
  const [plans, workers, reviews]: [Step[], Step[], Step[]] = [[], [], []]
  const nth = <T>(list: T[], count: number) => list[Math.min(count, list.length) - 1] as T

  async function answer(step: Step): Promise<unknown> {
    if (step.schema) return { verdict: nth(verdicts, reviews.push(step)), reason: "page 0 is accepted" }
    if (step.label?.endsWith("task list")) return plans.push(step) && "1. Find the fault\n2. Mend it"
    const move = nth(rounds, workers.push(step))
    const directory = step.directory as string
    if (typeof move === "function") return (await move(directory)) ?? "Done."
    if (typeof move === "string") shell(directory, move)
    else writeFiles(directory, move)
    return "Done. All tests pass."
  }

  const context: ContractContext = {
    id: play.id ?? "contract",
    signal,
    past: play.past ?? [],
    hint: play.hint,
    concurrent: play.concurrent ?? false,
    record: async (event) => void events.push(ContractEvent.parse(JSON.parse(JSON.stringify(event)))),
    async step(prompt, options) {
      const value = await answer({ prompt, ...options })
      signal.throwIfAborted()
      const outcome =
        value instanceof Error
          ? { status: "failed" as const, error: value.message }
          : { status: "done" as const, value }
      return { outcome, usage: { ...NO_USAGE, input: 1000 } }
    },
    shell: (command, options) => runShell(command, options, signal),
    permitEdit: async () => {},
    note: (text) => void play.notes?.push(text),
    problem: (message) => void problems.push(message),
  }
  const place = { directory: play.directory ?? repo.root, runFolder: repo.runFolder }
  const { value, changedFiles } = await runContract({ mission: "Mend add", ...spec }, context, place)
  const putBack = events.flatMap((event) => ("putBack" in event ? event.putBack : []))
  return { report: value, changedFiles, events, problems, plans, workers, reviews, putBack }
}
