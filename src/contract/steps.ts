import type { ContractEventOf } from "../engine/contract-events.ts"
import { READ_ONLY_TOOLS } from "../engine/host.ts"
import type { ContractContext } from "../engine/machine.ts"
import { tokensOf } from "../engine/usage.ts"
import { toolsOf } from "../script/contracts/spec.ts"
import { UserError } from "../util/errors.ts"
import { cutMiddle, oneLine } from "../util/text.ts"
import { areTestsFixed, guardRound, snapshotRound } from "./guard.ts"
import { spentIn } from "./history.ts"
import type { OpenContract } from "./open.ts"
import { comparePrompt, NEW_TESTS, planPrompt, roundPrompt, wishPrompt } from "./prompts.ts"
import { hasNewWish, takeWishes } from "./wishes.ts"
import { describeChanges } from "./work.ts"
import { directoryOf } from "./workspace.ts"

const MAX_ROUND_DIFF_CHARS = 12_000
export const MAX_WORK_DIFF_CHARS = 60_000

export const tokensLeft = ({ spec, history }: OpenContract) => spec.token_budget - spentIn(history.attempt).tokens
export const titleOf = ({ spec }: OpenContract) => oneLine(spec.label ?? spec.mission, 40)
const labelOf = (contract: OpenContract, role: string) => `${titleOf(contract)}: ${role}`

export async function ask(
  contract: OpenContract,
  role: string,
  prompt: string,
  options: Parameters<ContractContext["step"]>[1],
) {
  const { outcome, usage } = await contract.context.step(prompt, {
    label: labelOf(contract, role),
    directory: directoryOf(contract.workspace.tree),
    maxTokens: tokensLeft(contract),
    pictures: contract.spec.pictures,
    ...options,
  })
  // A model that does not exist, say, would fail every round alike.
  if (outcome.status === "failed" && outcome.throws && !options.schema) throw new UserError(outcome.error)
  return { outcome, spent: { tokens: tokensOf(usage), cost: usage.cost } }
}

/** A contract can do without its task list, so a worker that gives none does not end it. */
export async function plan(contract: OpenContract): Promise<void> {
  const options = { tools: READ_ONLY_TOOLS, model: contract.spec.models.cheap, optionalFiles: contract.spec.read_first }
  const { outcome, spent } = await ask(contract, "task list", planPrompt(contract), options)
  const lines = outcome.status === "done" ? String(outcome.value).split("\n") : []
  const tasks = lines.map((line) => oneLine(line.replace(/^\s*([-*•]|\d+[.)、])\s*(\[ \])?/, ""), 300)).filter(Boolean)
  await contract.history.record({ type: "planned", tasks: tasks.slice(0, 20), ...spent })
}

/** One worker, fresh unless the last was interrupted, then the guards. These run even if the run is stopped under the worker. */
export async function playRound(contract: OpenContract): Promise<void> {
  const { spec, history } = contract
  const round = history.round + 1
  const interruptedRounds = findsItsFiles(contract) ? history.interruptedRounds : []
  const goesOnFrom = interruptedRounds.map((earlier) => labelOf(contract, `round ${earlier}`))
  const model = (interruptedRounds[0] ?? round) === 1 ? spec.models.cheap : (spec.models.strong ?? spec.models.cheap)
  const editable = contract.workspace.worktree
    ? undefined
    : contract.rules.editable({ keepsTests: areTestsFixed(contract) })
  const options = {
    tools: toolsOf(spec),
    model,
    onlyReadsGit: true,
    editable,
    goesOnFrom,
    optionalFiles: spec.read_first,
    news: { isWaiting: () => hasNewWish(contract), take: async () => wishPrompt(await takeWishes(contract)) },
  }
  await takeWishes(contract)
  const prompt = roundPrompt(contract, round)
  const start = { type: "round.started", round, model, files: await snapshotRound(contract) } as const
  await history.record(start)
  let account = INTERRUPTED
  try {
    const { outcome, spent } = await ask(contract, `round ${round}`, prompt, options)
    const cannot = outcome.status === "failed" ? outcome.cannot : undefined
    const said = outcome.status === "done" ? String(outcome.value) : (cannot ?? outcome.error)
    const worker = outcome.status === "done" ? "finished" : cannot === undefined ? "failed" : "blocked"
    const newTests = NEW_TESTS.exec(said)?.[1]?.trim() || undefined
    account = { summary: cutMiddle(said.replace(NEW_TESTS, "").trim(), 1500), worker, newTests, ...spent }
  } finally {
    await finishRound(contract, start, account)
  }
}

/** Whether an interrupted worker would find the files as it left them: in a new copy, only if it had changed none. */
function findsItsFiles({ history, workspace: { fresh } }: OpenContract): boolean {
  if (!fresh || history.all("round.started", history.since("started")).length > 0) return true
  const hasChanged = history.all("round.finished").some(({ files }) => files.length > 0)
  return !hasChanged && history.all("started").every(({ worktree }) => worktree === fresh.root)
}

type Account = Pick<ContractEventOf<"round.finished">, "summary" | "worker" | "newTests" | "tokens" | "cost">

const INTERRUPTED: Account = { summary: "The round was interrupted.", worker: "interrupted", tokens: 0, cost: 0 }

/** Applies the guards to what a round left, even one whose process was killed. */
export async function finishRound(
  contract: OpenContract,
  start: ContractEventOf<"round.started">,
  account = INTERRUPTED,
) {
  const { kept, ...guarded } = await guardRound(contract, start.files)
  const described = await describeChanges(contract, kept, MAX_ROUND_DIFF_CHARS)
  await contract.history.record({ type: "round.finished", round: start.round, ...account, ...described, ...guarded })
}

const COMPARISON = {
  type: "object",
  properties: { failure: { enum: ["same", "different"] } },
  required: ["failure"],
}

/** For outputs that differ where code cannot tell whether it matters. With no answer, they count as the same. */
export async function isSameFailure(contract: OpenContract, outputs: string[]): Promise<boolean> {
  const options = { tools: [], pictures: [], schema: COMPARISON, model: contract.spec.models.cheap }
  const { outcome, spent } = await ask(contract, "compare failures", comparePrompt(outputs), options)
  const isSame = outcome.status !== "done" || Object(outcome.value).failure !== "different"
  await contract.history.record({ type: "compared", isSame, ...spent })
  return isSame
}
