import { join } from "node:path"
import type { ContractEventOf } from "../engine/contract-events.ts"
import type { ContractContext } from "../engine/machine.ts"
import { commandLine, writeUndo } from "../git/snapshots/undo.ts"
import { parseContract } from "../script/contracts/spec.ts"
import { checkAgain, delivered, mergeAndCheck, unmerge, wantsMerge } from "./deliver.ts"
import { describeChanges } from "./edits.ts"
import { putBackIn } from "./history.ts"
import { appendLessons } from "./lessons.ts"
import { type Ending, workUntilDone } from "./loop.ts"
import { type OpenContract, withContract } from "./open.ts"
import { type ContractReport, doubtsOf, interruptionNote, type Left, reportOf } from "./report.ts"
import { MAX_WORK_DIFF_CHARS, titleOf } from "./steps.ts"
import { baselineEvidence } from "./verify.ts"
import { directoryOf } from "./workspace.ts"

const NO_EVIDENCE = { evidence: "none", why: "No check was seen to fail without the work." } as const
const ONLY_CHECKED =
  "A contract that has passed only runs its checks again. To rework it, say what is wrong, with --hint."
const NOT_NAMED = "Contracts that had passed did not get the hint. To rework one, name it with --from."
const NOT_REOPENED = "Your feedback was not acted on, as the contract's worktree is merged or gone. Give it to /goal."

/** Runs a contract, or carries on with one from what `context.past` holds. */
export async function runContract(
  given: unknown,
  context: ContractContext,
  place: { directory: string; runFolder: string },
): Promise<{ value: ContractReport; changedFiles: boolean }> {
  const spec = parseContract(given)
  return withContract(spec, context, place, async (contract, isNew) => {
    const { history } = contract
    const { worktree } = contract.workspace
    const isReopened = reopens(contract)
    const hadPassed = isReopened ? undefined : history.passed
    await history.record({
      type: "started",
      mission: spec.mission,
      repo: directoryOf(contract.workspace.home),
      worktree: worktree?.root,
      isNew,
      maxRounds: spec.max_rounds,
      tokenBudget: spec.token_budget,
      hint: hadPassed ? undefined : context.hint,
      isReopened: isReopened || undefined,
    })
    const ending = await (hadPassed ? checkAgain(contract) : carryOut(contract)).catch(async (error) => {
      if (history.round > 0 && !hadPassed)
        context.note(interruptionNote(titleOf(contract), history, await takeStock(contract)))
      await (history.round === 0 ? worktree?.remove() : worktree?.keep(history.last("branched")?.branch))
      throw error
    })
    const { evidence, why } = history.verified ?? baselineEvidence(contract) ?? NO_EVIDENCE
    const left = hadPassed ?? (await takeStock(contract))
    const doubts = doubtsOf(history, left)
    const message = `${ending.message} ${doubts}`.trim()
    const end = { ...left, type: "ended", status: ending.status, message, evidence, why } as const
    await history.record(end)
    await (end.worktree ? worktree?.keep(history.last("branched")?.branch) : worktree?.remove())
    if (spec.lessons && !hadPassed && history.round > 0) await appendLessons(contract, end)
    const wasNotNeeded = end.status === "unchanged" && history.round === 0
    if (end.status !== "passed" && !wasNotNeeded) {
      const kept = `A resume sees only its worktree, so make any changes of your own there. The work is kept in ${end.worktree}`
      context.problem(end.worktree ? `${end.message} ${kept}` : end.message)
    }
    if (end.status === "passed" && doubts) context.note(doubts)
    return { value: reportOf(history, end), changedFiles: changedHome(contract, end) }
  })
}

/** Whether the user's feedback sends work that had passed back to a worker. If it cannot, they are told. */
function reopens({ history, context, workspace }: OpenContract): boolean {
  const { hint, isRedone = false } = context
  // One whose work was undone starts over, and the feedback still counts.
  if (!history.passed) return history.round === 0 && !history.last("ended") && isRedone && !!hint
  if (!isRedone || !hint) {
    if (isRedone) context.note(ONLY_CHECKED)
    if (hint) context.note(NOT_NAMED)
    return false
  }
  const isWorktreeGone = !workspace.worktree && history.all("started").some(({ worktree }) => worktree)
  if (isWorktreeGone) context.problem(NOT_REOPENED)
  return !isWorktreeGone
}

async function carryOut(contract: OpenContract): Promise<Ending> {
  await unmerge(contract)
  const ending = await workUntilDone(contract)
  return ending.status === "passed" && wantsMerge(contract) ? mergeAndCheck(contract, ending) : ending
}

async function takeStock(contract: OpenContract): Promise<Left> {
  const { history } = contract
  const { worktree, home, store } = contract.workspace
  const { changes, isHelped } = await delivered(contract)
  const isKept = worktree && (changes.length > 0 || isHelped) && !history.openMerge
  const patch = join(contract.workspace.folder, "work.patch")
  const worktreeOf = isKept && !isHelped ? home.root : undefined
  const undo = [await writeUndo(store, isKept ? worktree.root : home.root, changes, patch, worktreeOf)]
  const branched = history.last("branched")
  if (branched && !worktree) undo.push(commandLine("git", "-C", home.root, "checkout", branched.from, "--"))
  return {
    ...(await describeChanges(contract, changes, MAX_WORK_DIFF_CHARS)),
    undo: undo.filter(Boolean).join(" && ") || undefined,
    worktree: isKept ? worktree.root : undefined,
  }
}

/** Whether this execution changed the user's files. */
function changedHome({ history, workspace: { worktree } }: OpenContract, end: ContractEventOf<"ended">): boolean {
  const execution = history.since("started")
  if (worktree) return end.status === "passed" && history.all("merging", execution).length > 0
  return (
    putBackIn(execution).length > 0 || history.all("round.finished", execution).some(({ files }) => files.length > 0)
  )
}
