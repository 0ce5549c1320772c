import { basename } from "node:path"
import type { ContractEvent, ContractEventOf } from "../engine/contract-events.ts"
import type { ContractContext } from "../engine/machine.ts"
import { openRepository } from "../git/repository.ts"
import { Store } from "../git/snapshots/store.ts"
import { commandLine } from "../git/snapshots/undo.ts"
import { type ContractSpec, parseContract } from "../script/contracts/spec.ts"
import { UserError } from "../util/errors.ts"
import { choose, crossRun } from "./among.ts"
import { commitWork } from "./commit.ts"
import { checkAgain, mergeAndCheck, undoAtHome, undoInCopy, unmerge } from "./deliver.ts"
import { isWorkGiven, mergeEdits } from "./edits.ts"
import { History } from "./history.ts"
import { appendLessons } from "./lessons.ts"
import { type Ending, workUntilDone } from "./loop.ts"
import { awaitsChoice, branchesInCopy, type OpenContract, type Place, staysApart, withContract } from "./open.ts"
import { type ContractReport, interruptionNote, type Left, placeNote, reportOf, withheldNote } from "./report.ts"
import { MAX_WORK_DIFF_CHARS, titleOf } from "./steps.ts"
import { hasNewWish, newWishes } from "./wishes.ts"
import { deliverable, describeChanges } from "./work.ts"
import { directoryOf, dropSnapshots, lockHome, UnfaithfulCopy } from "./workspace.ts"

const NO_EVIDENCE = { evidence: "none", why: "No check was seen to fail without the work." } as const
const ONLY_CHECKED =
  "A contract that has passed only runs its checks again. To rework it, say what is wrong, with --hint."
const NOT_NAMED = "Contracts that had passed did not get the hint. To rework one, name it with --from."
const PASSED_OVER = "An attempt that was not taken does no more work. `apply` brings it in."

/** Does what a call of `contract()` asks. */
export async function performContract(given: unknown, context: ContractContext, place: Place) {
  const spec = parseContract(given)
  if (!spec.among) return runContract(spec, context, place)
  if (!spec.take) return { value: await crossRun(spec, context, place), changedFiles: false }
  const chosen = await choose(spec, context, place)
  // One that was chosen before a resume has just been carried on, by the call that made it.
  return chosen.isNew
    ? runContract({ ...spec, merge: "later" }, chosen.context, place)
    : lastReport(chosen.context, place)
}

function lastReport(context: ContractContext, place: Place) {
  const history = new History(context.past, context.record)
  const end = history.last("ended") as ContractEventOf<"ended">
  const left = history.last("passed-over") ? { ...end, undo: undefined, worktree: undefined } : end
  return {
    value: reportOf(context.id, history, left, end.worktree && applyCommand(context, history, place)),
    changedFiles: false,
  }
}

function applyCommand({ number }: ContractContext, history: History, { runFolder }: Place): string {
  return `/workflow apply ${basename(runFolder)}${history.isAttempt ? ` ${number()}` : ""}`
}

/** Runs a contract, or carries on with one from what `context.past` holds. */
export async function runContract(
  spec: ContractSpec,
  context: ContractContext,
  place: Place,
): Promise<{ value: ContractReport; changedFiles: boolean }> {
  if (context.past.some(({ type }) => type === "passed-over")) {
    if (context.isRedone) context.note(PASSED_OVER)
    return lastReport(context, place)
  }
  const history = new History(context.past, context.record)
  let changedFiles = false
  for (let { hint, isRedone } = context; ; hint = undefined) {
    // A wish that came too late for the work that passed sends it back, as feedback does.
    const [late] = history.passed && !(hint && isRedone) ? newWishes({ context, history }) : []
    const sentBack = late ? { hint: late.text, isRedone: true } : { hint, isRedone }
    const recording = { past: [...history.events], record: (event: ContractEvent) => history.record(event) }
    const execution = await execute(spec, { ...context, ...recording, ...sentBack }, place)
    const { value } = execution
    changedFiles ||= execution.changedFiles
    if (value.passed && hasNewWish({ context, history })) continue
    const isToCommit = spec.commit && value.passed && !awaitsChoice({ spec, history })
    return { value: isToCommit ? await committed(value, history, context, place) : value, changedFiles }
  }
}

/** A commit that cannot be made is a problem of the run. The work has passed all the same. */
async function committed(report: ContractReport, history: History, context: ContractContext, { runFolder }: Place) {
  const repo = history.last("started")?.repo as string
  try {
    if (report.worktree) throw new UserError("Nothing was committed, as the work is in its copy.")
    await context.permitCommit(repo).catch((error) => {
      throw error instanceof UserError ? new UserError(`Nothing was committed. ${error.message}`) : error
    })
    const home = await openRepository(repo)
    const release = await lockHome(home, context)
    const contract = { id: context.id, history, home, store: new Store(runFolder) }
    const said = await commitWork([contract], { signal: context.signal }).finally(release)
    return { ...report, summary: `${report.summary} ${said}`, commit: history.last("committed")?.commit }
  } catch (error) {
    context.signal.throwIfAborted()
    if (!(error instanceof UserError)) throw error
    context.problem(`${error.message} Then: /workflow commit ${basename(runFolder)}`)
    return report
  }
}

function execute(spec: ContractSpec, context: ContractContext, place: Place) {
  return withContract(spec, context, place, async (contract) => {
    const { history, workspace } = contract
    const hadPassed = contract.isReopened ? undefined : history.passed
    if (hadPassed && context.isRedone) context.note(ONLY_CHECKED)
    if (hadPassed && context.hint) context.note(NOT_NAMED)
    await recordStart(contract, hadPassed ? undefined : context.hint)
    const ending = await (hadPassed ? checkAgain(contract) : carryOut(contract)).catch(async (error) => {
      const left = hadPassed ?? (await takeStock(contract))
      if (history.round > 0 && !hadPassed)
        context.note(interruptionNote(titleOf(contract), history, left, basename(place.runFolder)))
      await leave(contract, !!left.worktree)
      throw error
    })
    const { evidence, why } = history.verified ?? NO_EVIDENCE
    const left = hadPassed ? sinceApplied(contract, hadPassed) : await takeStock(contract)
    const { files, diff, wholeDiff, undo, worktree } = left
    const message = `${ending.message} ${placeNote(history, files)}`.trim() + withheldNote(files)
    const end = { type: "ended", status: ending.status, message, evidence, why, files, diff, undo, worktree } as const
    await history.record({ ...end, wholeDiff, reviewed: ending.files })
    await leave(contract, !!worktree)
    if (spec.lessons && !hadPassed && history.round > 0) await appendLessons(contract, end)
    const apply = worktree && applyCommand(context, history, place)
    const wasNotNeeded = end.status === "unchanged" && history.round === 0
    if (end.status !== "passed" && !wasNotNeeded && !awaitsChoice(contract) && !isWorkGiven(contract)) {
      const anyway =
        end.status === "conflict"
          ? ""
          : `\`${apply}\` brings the work in anyway. To help by hand, edit its copy before a resume. `
      const kept = `${anyway}What is not merged stays in ${worktree}`
      context.problem(worktree ? `${message} ${kept}` : message)
    }
    const execution = history.since("started")
    const changedFiles = workspace.worktree
      ? end.status === "passed" && history.all("merging", execution).length > 0
      : history.all("round.finished", execution).some(({ files, damaged }) => files.length + damaged.length > 0)
    return { value: reportOf(context.id, history, end, apply), changedFiles }
  })
}

function recordStart({ spec, history, workspace, isReopened, whyInPlace }: OpenContract, hint: string | undefined) {
  return history.record({
    type: "started",
    mission: spec.mission,
    subject: spec.subject,
    repo: directoryOf(workspace.home),
    worktree: workspace.worktree?.root,
    isNew: !!workspace.fresh,
    files: workspace.fresh?.files,
    whyInPlace,
    maxRounds: spec.max_rounds,
    tokenBudget: spec.token_budget,
    hint,
    isReopened: isReopened || undefined,
    isAttempt: spec.merge === "later" || undefined,
  })
}

async function carryOut(contract: OpenContract): Promise<Ending> {
  await unmerge(contract)
  if (isWorkGiven(contract)) return mergeEdits(contract)
  const reviewed = await stillAsReviewed(contract)
  if (reviewed) return mergeAndCheck(contract, reviewed)
  const ending = await workUntilDone(contract).catch((error): Ending => {
    if (error instanceof UnfaithfulCopy && staysApart(contract)) return { status: "cannot-run", message: error.message }
    throw error
  })
  const isToBeMerged = ending.status === "passed" && contract.workspace.worktree && !staysApart(contract)
  return isToBeMerged ? mergeAndCheck(contract, ending) : ending
}

/** The pass of an attempt that has just been chosen, unless its files have changed since. */
async function stillAsReviewed({ history, workspace }: OpenContract): Promise<Ending | undefined> {
  const last = history.events.findLast(({ type }) => ["chosen", "round.started", "ended"].includes(type))
  const pass = history.all("ended").findLast(({ reviewed }) => reviewed)
  if (last?.type !== "chosen" || !workspace.worktree || pass?.reviewed !== (await workspace.snapshots.take()))
    return undefined
  return { status: "passed", message: `Passed in round ${history.round}.`, files: pass.reviewed }
}

async function takeStock(contract: OpenContract): Promise<Left> {
  const { history } = contract
  const { worktree, home } = contract.workspace
  const unmerged = worktree?.exists && !history.openMerge ? await deliverable(contract) : []
  const isKept = unmerged.length > 0
  const { changes, undo } = await (isKept ? undoInCopy(contract, unmerged) : undoAtHome(contract))
  const from = !(worktree && branchesInCopy(contract)) && history.last("branched")?.from
  const back = from && commandLine("git", "-C", home.root, "checkout", from, "--")
  return {
    ...(await describeChanges(contract, changes, MAX_WORK_DIFF_CHARS)),
    undo: [undo, back].filter(Boolean).join(" && ") || undefined,
    worktree: isKept ? worktree?.root : undefined,
  }
}

/** What a contract left when it passed, unless the user has brought that in since. */
function sinceApplied({ history, workspace }: OpenContract, left: Left): Left {
  const applied = left.worktree && !workspace.worktree && history.last("applied")
  return applied ? { ...left, undo: applied.undo, worktree: undefined } : left
}

async function leave({ history, workspace }: OpenContract, keepsCopy: boolean): Promise<void> {
  const { worktree } = workspace
  if (worktree?.exists) await (keepsCopy ? worktree.keep(history.last("branched")?.branch) : worktree.remove())
  if (!history.unguardedRound) await dropSnapshots(workspace)
}
