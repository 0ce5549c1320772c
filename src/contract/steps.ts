import type { ContractEventOf } from "../engine/contract-events.ts"
import type { ContractContext } from "../engine/machine.ts"
import { READ_ONLY_TOOLS, VERDICT_SCHEMA } from "../engine/steps/judge.ts"
import { tokensOf } from "../engine/usage.ts"
import { UserError } from "../errors.ts"
import { recordActivity } from "../git/activity.ts"
import { toolsOf } from "../script/contract-spec.ts"
import { cutMiddle, oneLine } from "../text.ts"
import { describeChanges } from "./edits.ts"
import { guardRound, snapshotRound } from "./guards/round.ts"
import { spentIn } from "./history.ts"
import { planPrompt, reviewPrompt, roundPrompt } from "./prompts.ts"
import { type Site, workOf } from "./site.ts"
import { directoryOf } from "./workspace.ts"

const MAX_ROUND_DIFF_CHARS = 12_000
export const MAX_WORK_DIFF_CHARS = 60_000

export const tokensLeft = ({ spec, history }: Site) => spec.token_budget - spentIn(history.attempt).tokens
export const titleOf = ({ spec }: Site) => oneLine(spec.label ?? spec.mission, 40)

async function ask(site: Site, role: string, prompt: string, options: Parameters<ContractContext["step"]>[1]) {
  const { outcome, usage } = await site.context.step(prompt, {
    ...options,
    label: `${titleOf(site)}: ${role}`,
    directory: directoryOf(site.workspace.tree),
    maxTokens: tokensLeft(site),
  })
  // A model that does not exist, say, would fail every round alike.
  if (outcome.status === "failed" && outcome.throws && !options.schema) throw new UserError(outcome.error)
  return { outcome, spent: { tokens: tokensOf(usage), cost: usage.cost } }
}

/** A contract can do without its task list, so a worker that gives none does not end it. */
export async function plan(site: Site): Promise<void> {
  const options = { tools: READ_ONLY_TOOLS, model: site.spec.models.cheap }
  const { outcome, spent } = await ask(site, "task list", planPrompt(site), options)
  const lines = outcome.status === "done" ? String(outcome.value).split("\n") : []
  const tasks = lines.map((line) => oneLine(line.replace(/^\s*([-*•]|\d+[.)、])\s*(\[ \])?/, ""), 300)).filter(Boolean)
  await site.history.record({ type: "planned", tasks: tasks.slice(0, 20), ...spent })
}

/** One fresh worker, then the guards. These run even if the run is stopped under the worker. */
export async function playRound(site: Site): Promise<void> {
  const { spec, history } = site
  const round = history.round + 1
  const model = round === 1 ? spec.models.cheap : (spec.models.strong ?? spec.models.cheap)
  const prompt = roundPrompt(site, round)
  const { onCall, stop } = await recordActivity(site.workspace)
  let start: ContractEventOf<"round.started"> | undefined
  let account = INTERRUPTED
  try {
    start = { type: "round.started", round, model, ...(await snapshotRound(site)) }
    await history.record(start)
    const options = { tools: toolsOf(spec), model, onlyReadsGit: true, onCall }
    const { outcome, spent } = await ask(site, `round ${round}`, prompt, options)
    const cannot = outcome.status === "failed" ? outcome.cannot : undefined
    const summary = outcome.status === "done" ? String(outcome.value) : (cannot ?? outcome.error)
    const worker = outcome.status === "done" ? "finished" : cannot === undefined ? "failed" : "blocked"
    account = { summary: cutMiddle(summary, 1500), worker, ...spent }
  } finally {
    stop()
    if (start) await finishRound(site, start, account)
  }
}

type Account = Pick<ContractEventOf<"round.finished">, "summary" | "worker" | "tokens" | "cost">

const INTERRUPTED: Account = { summary: "The round was interrupted.", worker: "interrupted", tokens: 0, cost: 0 }

/** Applies the guards to what a round left, even one whose process was killed. */
export async function finishRound(site: Site, start: ContractEventOf<"round.started">, account = INTERRUPTED) {
  const { kept, work, ...guarded } = await guardRound(site, start)
  const described = await describeChanges(site, kept, MAX_ROUND_DIFF_CHARS)
  const facts = { ...account, ...described, ...guarded, work: await site.workspace.store.save(work) }
  await site.history.record({ type: "round.finished", round: start.round, ...facts })
}

export async function review(site: Site): Promise<ContractEventOf<"reviewed">> {
  const { spec, history } = site
  const prompt = reviewPrompt(site, await describeChanges(site, await workOf(site), MAX_WORK_DIFF_CHARS))
  const options = { tools: READ_ONLY_TOOLS, schema: VERDICT_SCHEMA, model: spec.models.strong ?? spec.models.cheap }
  const { outcome, spent } = await ask(site, "review", prompt, options)
  const answer = outcome.status === "done" ? outcome.value : { verdict: "unknown", reason: outcome.error }
  const { verdict, reason } = answer as ContractEventOf<"reviewed">
  const event = { type: "reviewed", round: history.round, verdict, reason: cutMiddle(reason, 3000), ...spent } as const
  await history.record(event)
  return event
}
