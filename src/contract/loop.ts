import type { Check, ContractEventOf, ContractStatus } from "../engine/contract-events.ts"
import { hasLeft, hasMovedOn, startBranch } from "../git/branch.ts"
import { mergeWithMarks } from "../git/snapshots/merge.ts"
import { folderName } from "../git/snapshots/store.ts"
import { missingFrom } from "../git/snapshots/work.ts"
import { listed } from "../util/lists.ts"
import { oneLine } from "../util/text.ts"
import { takeBaseline } from "./baseline.ts"
import { checkTree, failing, isGreen, isRed, recordChecks, restoreCopy } from "./checks.ts"
import { syntaxErrorIn } from "./commands.ts"
import { latestWork, type Objection, putBackIn } from "./history.ts"
import { branchesInCopy, type OpenContract, staysApart } from "./open.ts"
import { lastLines, linesButForNumbers, TIMED_OUT, whyItCannotRun } from "./output.ts"
import { review } from "./review.ts"
import { finishRound, isSameFailure, plan, playRound, tokensLeft } from "./steps.ts"
import { verify } from "./verify.ts"
import { hasNewWish } from "./wishes.ts"
import { workOf } from "./work.ts"

const STUCK_ROUNDS = 3
/** Two for each of two rounds. */
const MAX_UNPROVED = 4

type Checked = ContractEventOf<"checked">

export interface Ending {
  status: ContractStatus
  message: string
  /** With a pass, the snapshot that was checked and reviewed. */
  files?: string
}

/** Rounds of work, until the workers' tree passes or there is a reason to stop. */
export async function workUntilDone(contract: OpenContract): Promise<Ending> {
  const { history } = contract
  let ending = await (history.round === 0 ? begin(contract) : carryOn(contract))
  while (!ending) {
    ending = await limitReached(contract)
    if (ending) break
    await playRound(contract)
    ending = guardedChange(contract) ?? (await afterRound(contract))
  }
  return ending
}

async function begin(contract: OpenContract): Promise<Ending | undefined> {
  const { spec, history, rules, context, workspace } = contract
  for (const command of spec.test_command) {
    const error = syntaxErrorIn(command)
    if (error) return cannotRun(command, `${error}. Correct test_command`)
  }
  await takeBaseline(contract)
  for (const check of history.baseline) {
    const why = whyItCannotRun(check, spec.timeout_seconds)
    if (why) return cannotRun(check.command, why)
  }
  if (spec.only_if_failing && isGreen(history.baseline) && !hasNewWish(contract)) {
    const seen = history.baseline.map(({ command, output }) => `\`${command}\` exits with 0, and ends: ${output}`)
    return { status: "unchanged", message: `No worker was started. ${seen.join(" ")}` }
  }
  context.log(`Test paths: ${rules.testPaths.join(" ")}`)
  if (contract.whyInPlace) context.log(`Working in place. ${contract.whyInPlace}`)
  await holdCopy(contract)
  if (spec.branch) {
    const branch = spec.branch === true ? `contract/${folderName(workspace.folder)}` : spec.branch
    const from = await startBranch(branchingTree(contract), branch)
    if (from) await history.record({ type: "branched", branch, from })
  }
  if (spec.task_list && !history.last("planned")) await plan(contract)
  return undefined
}

function cannotRun(command: string, why: string): Ending {
  return { status: "cannot-run", message: `The check \`${command}\` cannot run: ${why}, then resume.` }
}

/** From here on a new copy holds work, and stays this contract's even if the process is killed. */
async function holdCopy({ workspace: { worktree, fresh } }: OpenContract): Promise<void> {
  if (fresh) await worktree?.adopt(fresh.refs)
}

const branchingTree = (contract: OpenContract) => contract.workspace[branchesInCopy(contract) ? "tree" : "home"].root

/** Work is merged only where it was meant for. A rebase that is under way would drop it again. */
export async function offItsBranch(contract: OpenContract): Promise<Ending | undefined> {
  const { home, worktree, snapshots } = contract.workspace
  const own = contract.history.last("branched")?.branch
  const isAway = own
    ? await hasLeft(branchingTree(contract), own)
    : !!worktree && !staysApart(contract) && (await hasMovedOn(home.root, snapshots.start))
  const message = `Its work belongs on the branch ${own ?? snapshots.start.branch}. Switch to that, then resume.`
  return isAway ? { status: "blocked", message } : undefined
}

/** No result of an earlier execution counts: the files may have changed since. */
async function carryOn(contract: OpenContract): Promise<Ending | undefined> {
  const { history, workspace } = contract
  await holdCopy(contract)
  const { carried } = history
  if (carried) {
    const conflicts = await mergeWithMarks(workspace.store, workspace.tree.root, await workspace.store.changes(carried))
    await history.record({ type: "rebased", conflicts: conflicts.map((path) => contract.rules.show(path)) })
  }
  const crashed = history.unguardedRound
  if (crashed) await finishRound(contract, { ...crashed, files: workspace.fresh?.files ?? crashed.files })
  const ending = (crashed && guardedChange(contract)) ?? (await offItsBranch(contract))
  return ending ?? settle(contract, await checkTree(contract, "again"))
}

function guardedChange({ history }: OpenContract): Ending | undefined {
  const paths = history.last("round.finished")?.damaged ?? []
  const message = `${listed(paths)} must not change, but did. In place nothing is put back. Restore it if the worker changed it, then resume, which takes it as yours.`
  return paths.length > 0 ? { status: "blocked", message } : undefined
}

async function afterRound(contract: OpenContract): Promise<Ending | undefined> {
  const { history } = contract
  const checked = await checkTree(contract, "round")
  const round = history.last("round.finished")
  if (round?.worker !== "blocked") return settle(contract, checked)
  const said = oneLine(round.summary, 600)
  const contested = history.objections.filter(({ command }) => failing(history.checks).includes(command))
  if (contested.length > 0) return contest(contract, said, contested)
  const rejection = openRejection(contract)
  const against = rejection ? ` The reviewer says: ${oneLine(rejection, 600)}` : ""
  const message = `The worker cannot go on: ${said}${against} Resume with a hint (--hint) to answer it.`
  return { status: "blocked", message }
}

/** Only the user can say who is right. */
async function contest({ history }: OpenContract, said: string, objections: Objection[]): Promise<Ending> {
  await history.record({ type: "contested", commands: objections.map(({ command }) => command) })
  const sides = objections.map(({ command, reason }) => {
    const output = history.checks.find((check) => check.command === command)?.output ?? ""
    return `The reviewer says: ${oneLine(reason, 600)} Its command \`${oneLine(command, 300)}\` fails, and ends: ${lastLines(output)}`
  })
  const wayOut =
    "Resume with a hint (--hint) that says who is right. The command then binds only if the reviewer brings it again."
  return { status: "blocked", message: [`The worker contests the review: ${said}`, ...sides, wayOut].join("\n") }
}

/** Decides on the latest checks, which ran on the snapshot `checked`. Nothing means that another round is needed. */
async function settle(contract: OpenContract, checked: string): Promise<Ending | undefined> {
  const { history } = contract
  const { checks } = history
  if (isRed(checks) || history.conflicts.length > 0 || hasNewWish(contract)) return undefined
  if (!isGreen(checks)) return flaky(checks)
  // Checks that were green all along say nothing of a job that was left half done.
  if (history.last("round.finished")?.worker !== "finished" && !isRed(history.baseline)) return undefined
  const rework = history.sinceReopened && history.all("round.finished", history.sinceReopened)
  if (rework?.every(({ worker }) => worker !== "finished")) return undefined
  if ((await workOf(contract)).length === 0) return unchanged(contract)
  if (openRejection(contract) || !(await verify(contract))) return undefined
  return askReviewer(contract, checked)
}

async function askReviewer(contract: OpenContract, checked: string): Promise<Ending | undefined> {
  const { history } = contract
  const { snapshots, store, tree, worktree } = contract.workspace
  if (tokensLeft(contract) <= 0) return outOfTokens(contract)
  const reviewed = await workOf(contract)
  const first = await review(contract)
  const { verdict, reason, failure } = first.unproved && tokensLeft(contract) > 0 ? await review(contract) : first
  // A process that a worker left running may have written since.
  if (worktree) await restoreCopy(contract, checked)
  if (failure) await recordChecks(contract, "again", [...history.checks, failure])
  if (hasNewWish(contract)) return undefined
  if (verdict === "no") return neverShown(contract)
  if (verdict === "unknown") {
    if (tokensLeft(contract) <= 0) return outOfTokens(contract)
    const message = `The checks pass, but the review gave no verdict: ${oneLine(reason, 300)} Resume to ask again.`
    return { status: "unreviewed", message }
  }
  if (!worktree && (await snapshots.take()) !== checked) {
    await checkTree(contract, "again")
    const message = "The work was changed while it was being reviewed. Resume to review it as it is."
    if ((await missingFrom(store, tree.root, reviewed)).length > 0) return { status: "unreviewed", message }
    if (!isGreen(history.checks)) return undefined
  }
  return { status: "passed", message: `Passed in round ${history.round}.`, files: checked }
}

/** A "no" that cannot be shown gets the work one more round, and then the user decides. */
function neverShown({ history }: OpenContract): Ending | undefined {
  const latest = history.all("reviewed", history.attempt).slice(-MAX_UNPROVED)
  if (latest.filter(({ unproved }) => unproved).length < MAX_UNPROVED) return undefined
  const message = `The checks pass. The reviewer said no ${MAX_UNPROVED} times, and never showed a fault by a command. It says: ${oneLine(latest.at(-1)?.reason ?? "", 600)} Resume to ask again.`
  return { status: "unreviewed", message }
}

export function flaky(checks: Check[]): Ending {
  const named = checks.filter(({ result }) => result === "flaky").map(({ command }) => `\`${command}\``)
  const message = `${listed(named)} is flaky: it both passed and failed on the same files. Fix that, then resume.`
  return { status: "flaky", message }
}

/** A worker whose changes were put back gets another try, and so does a resume. So does one that may only have claimed the work. */
function unchanged({ history, spec }: OpenContract): Ending | undefined {
  const recent = history.since("round.started")
  const asksForMore = spec.acceptance.length > 0 && history.round === 1 && spec.max_rounds > 1
  const triesAgain = asksForMore || history.all("ended", recent).length > 0 || putBackIn(recent).length > 0
  if (triesAgain && !isRed(history.baseline)) return undefined
  const state = isRed(history.baseline) ? "are green now" : "were green from the start"
  return { status: "unchanged", message: `The checks ${state}, and no worker changed anything.` }
}

/** A "no" holds until the work changes. Asking again would only give a lenient answer another chance. */
function openRejection({ history }: OpenContract): string | undefined {
  const last = history.all("reviewed", history.attempt).at(-1)
  const then = last && latestWork(history.events.slice(0, history.events.indexOf(last)))
  const isRejected = last?.verdict === "no" && !last.unproved
  return isRejected && then?.after === latestWork(history.events)?.after ? last.reason : undefined
}

async function limitReached(contract: OpenContract): Promise<Ending | undefined> {
  const { history, spec } = contract
  const rounds = history.all("checked", history.attempt).filter(({ stage }) => stage === "round")
  const lastOf = ({ round }: Checked) => history.all("checked").findLast((event) => event.round === round) as Checked
  // A wish gets a round, however many there have been.
  if (hasNewWish(contract) && tokensLeft(contract) > 0) return undefined
  if (rounds.length >= STUCK_ROUNDS && (await isStuck(contract, rounds.slice(-STUCK_ROUNDS).map(lastOf)))) {
    const message = `The same failure ${STUCK_ROUNDS} rounds in a row. ${obstacle(contract)} Resume with a hint (--hint) to go on.`
    return { status: "stuck", message }
  }
  if (tokensLeft(contract) <= 0) return outOfTokens(contract)
  if (rounds.length < spec.max_rounds) return undefined
  const message = `max_rounds (${spec.max_rounds}) is used up. ${obstacle(contract)} Resume to allow that many more rounds.`
  return { status: "out-of-rounds", message }
}

/** Outputs that differ only in numbers may show progress, as of a coverage, or only a new time or id. */
async function isStuck(contract: OpenContract, rounds: Checked[]): Promise<boolean> {
  const areAlike = (by: (round: Checked) => unknown) => new Set(rounds.map(by)).size === 1
  const outputOf = ({ checks }: Checked) =>
    checks.flatMap(({ result, output }) => (result === "failed" ? output : [])).join("\n")
  if (areAlike(({ work }) => work?.after)) return true
  if (!rounds.every(({ checks }) => isRed(checks)) || !areAlike(({ checks }) => failing(checks).join())) return false
  if (areAlike(outputOf)) return true
  const isAlikeButForNumbers = areAlike((round) => linesButForNumbers(outputOf(round)).sort().join())
  return isAlikeButForNumbers && isSameFailure(contract, rounds.map(outputOf))
}

function outOfTokens(contract: OpenContract): Ending {
  const message = `token_budget (${contract.spec.token_budget}) is used up. ${obstacle(contract)} Resume to allow that many more tokens.`
  return { status: "out-of-tokens", message }
}

/** The key clue to why the contract has not passed. */
export function obstacle(contract: OpenContract): string {
  const { history } = contract
  const failed = history.checks.find(({ result }) => result === "failed")
  const round = history.last("round.finished")
  const said = round?.worker === "failed" || round?.files.length === 0 ? oneLine(round.summary, 240) : ""
  const worker = said && ` The last worker ${round?.worker === "failed" ? "failed" : "said"}: ${said}`
  const [undone] = history.verified?.putBack ?? []
  const tests = undone ? ` Its change to ${undone.path} was put back; if that has to change, set edit_tests.` : ""
  const objection = history.objections.find(({ command }) => command === failed?.command)
  if (failed && objection)
    return `The reviewer says: ${oneLine(objection.reason, 300)} Its command still fails, and ends: ${lastLines(failed.output)}${worker}`
  if (failed?.exitCode === TIMED_OUT)
    return `\`${failed.command}\` does not end within timeout_seconds.${tests}${worker}`
  if (failed)
    return `\`${failed.command}\` fails, and ends: ${lastLines(failed.output).replace(/\.?$/, ".")}${tests}${worker}`
  const rejection = openRejection(contract)
  if (rejection) return `The reviewer says: ${oneLine(rejection, 300)}`
  return `The checks pass, but no finished work has been accepted.${worker}`
}
