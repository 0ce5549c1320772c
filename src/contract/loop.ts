import type { Check, ContractStatus } from "../engine/contract-events.ts"
import { hasLeft, startBranch } from "../git/branch.ts"
import { folderName } from "../git/snapshots/store.ts"
import { whyChecksMiss } from "../git/worktree/environment.ts"
import { listed } from "../util/lists.ts"
import { oneLine } from "../util/text.ts"
import { checkTree, isGreen, isRed } from "./checks.ts"
import { latestIn, putBackIn } from "./history.ts"
import { type OpenContract, workOf } from "./open.ts"
import { clueOf, HIDDEN_FAILURE, NEVER_ENDS, watcherAmong, whyItCannotRun, whyItNeverEnds } from "./output.ts"
import { finishRound, plan, playRound, review, tokensLeft } from "./steps.ts"
import { testsChangedByOthers, verify } from "./verify.ts"
import { directoryOf } from "./workspace.ts"

const STUCK_ROUNDS = 3

export interface Ending {
  status: ContractStatus
  message: string
}

/** Rounds of work, until the workers' tree passes or there is a reason to stop. */
export async function workUntilDone(contract: OpenContract): Promise<Ending> {
  const { history } = contract
  let ending = await (history.round === 0 ? begin(contract) : carryOn(contract))
  while (!ending) {
    ending = limitReached(contract)
    if (ending) break
    await playRound(contract)
    ending = damage(contract) ?? (await afterRound(contract))
  }
  return ending
}

async function begin(contract: OpenContract): Promise<Ending | undefined> {
  const { spec, history } = contract
  const missed = await whyChecksMiss(directoryOf(contract.workspace.tree), contract.testSide.commands)
  if (missed) return { status: "cannot-run", message: missed }
  const watcher = watcherAmong(contract.testSide.commands)
  if (watcher) return cannotRun(watcher, NEVER_ENDS)
  await checkTree(contract, "baseline")
  for (const { command, exitCode, output, tests } of history.baseline) {
    const why =
      whyItNeverEnds(exitCode, output, contract.testSide.words) || (!tests && whyItCannotRun(exitCode, output))
    if (why) return cannotRun(command, why)
    if (spec.only_if_failing && exitCode !== 0 && tests === 0) return cannotRun(command, "it finds no test")
  }
  if (spec.only_if_failing && isGreen(history.baseline)) {
    const why = history.baseline.every(({ tests }) => tests === 0) ? "No test ran" : "The tests already pass"
    return { status: "unchanged", message: `${why}, so no worker was started.` }
  }
  if (spec.branch) {
    const branch = spec.branch === true ? `contract/${folderName(contract.workspace.folder)}` : spec.branch
    const from = await startBranch(contract.workspace.tree.root, branch)
    if (from) await history.record({ type: "branched", branch, from })
  }
  if (!history.last("planned")) await plan(contract)
  return undefined
}

function cannotRun(command: string, why: string): Ending {
  const message = `The check \`${command}\` cannot run: ${why}. Install what it needs or correct test_command, then resume.`
  return { status: "cannot-run", message }
}

/** No result of an earlier execution counts: the files may have changed since. */
async function carryOn(contract: OpenContract): Promise<Ending | undefined> {
  const crashed = contract.history.unguardedRound
  if (crashed) await finishRound(contract, crashed)
  const damaged = crashed && damage(contract)
  if (damaged) return damaged
  const branch = contract.history.last("branched")?.branch
  if (branch && (await hasLeft(contract.workspace.tree.root, branch))) {
    return { status: "blocked", message: `Its work is on the branch ${branch}. Switch to that, then resume.` }
  }
  return settle(contract, await checkTree(contract, "again"))
}

function damage({ history }: OpenContract): Ending | undefined {
  const paths = history.last("round.finished")?.damaged ?? []
  const message = `${listed(paths)} must not change, but did, and there is no copy to put back. Restore it yourself, then resume.`
  return paths.length > 0 ? { status: "damaged", message } : undefined
}

async function afterRound(contract: OpenContract): Promise<Ending | undefined> {
  const checked = await checkTree(contract, "round")
  const round = contract.history.last("round.finished")
  if (round?.worker !== "blocked") return settle(contract, checked)
  const message = `The worker cannot go on: ${oneLine(round.summary, 600)} Resume with a hint (--hint) to answer it.`
  return { status: "blocked", message }
}

/** Decides on the latest checks, which ran on the snapshot `checked`. Nothing means that another round is needed. */
async function settle(contract: OpenContract, checked: string): Promise<Ending | undefined> {
  const { history } = contract
  const { checks } = history
  if (isRed(checks)) return undefined
  if (!isGreen(checks)) return flaky(checks)
  // Checks that were green all along say nothing of a job that was left half done.
  if (history.last("round.finished")?.worker !== "finished" && isGreen(history.baseline)) return undefined
  const rework = history.sinceReopened && history.all("round.finished", history.sinceReopened)
  if (rework?.every(({ worker }) => worker !== "finished")) return undefined
  if ((await workOf(contract)).length === 0) return unchanged(contract)
  if (openRejection(contract) || !(await verify(contract))) return undefined
  const foreign = await testsChangedByOthers(contract, checked)
  if (foreign.length === 0) return askReviewer(contract, checked)
  const message = `The checks pass only because ${listed(foreign)} changed, and the worker's tools did not change it. If that was you, resume.`
  return { status: "blocked", message }
}

async function askReviewer(contract: OpenContract, checked: string): Promise<Ending | undefined> {
  const { history } = contract
  const { snapshots } = contract.workspace
  if (tokensLeft(contract) <= 0) return outOfTokens(contract)
  const { verdict, reason } = await review(contract)
  if (verdict === "no") return undefined
  if (verdict === "unknown") {
    if (tokensLeft(contract) <= 0) return outOfTokens(contract)
    const message = `The checks pass, but the review gave no verdict: ${oneLine(reason, 300)} Resume to ask again.`
    return { status: "unreviewed", message }
  }
  if ((await snapshots.take()) !== checked) await checkTree(contract, "again")
  if (!isGreen(history.checks)) return undefined
  if ((await workOf(contract)).length > 0) return { status: "passed", message: `Passed in round ${history.round}.` }
  return { status: "unchanged", message: "The checks are green, but the work was undone while it was being reviewed." }
}

export function flaky(checks: Check[]): Ending {
  const named = checks.filter(({ result }) => result === "flaky").map(({ command }) => `\`${command}\``)
  const message = `${listed(named)} is flaky: it both passed and failed on the same files, which is not the worker's doing. Fix that, then resume.`
  return { status: "flaky", message }
}

/** A worker whose changes were put back gets another try, and so does a resume. */
function unchanged({ history }: OpenContract): Ending | undefined {
  const recent = history.since("round.started")
  const triesAgain = history.all("ended", recent).length > 0 || putBackIn(recent).length > 0
  if (triesAgain && isGreen(history.baseline)) return undefined
  const state = isGreen(history.baseline) ? "were green from the start" : "are green now"
  return { status: "unchanged", message: `The checks ${state}, and no worker changed anything.` }
}

/** A "no" holds until the work changes. Asking again would only give a lenient answer another chance. */
function openRejection({ history }: OpenContract): string | undefined {
  const last = history.all("reviewed", history.attempt).at(-1)
  const then = last && latestIn(history.events.slice(0, history.events.indexOf(last)), "work")
  return last?.verdict === "no" && then?.after === latestIn(history.events, "work")?.after ? last.reason : undefined
}

function limitReached(contract: OpenContract): Ending | undefined {
  const { history, spec } = contract
  const rounds = history.all("checked", history.attempt).filter(({ stage }) => stage === "round")
  const recent = rounds.slice(-STUCK_ROUNDS).map(({ round }) => {
    const { checks = [], work } = history.all("checked").findLast((event) => event.round === round) ?? {}
    return checks.flatMap(({ result, signature }) => (result === "failed" ? signature : [])).join() || work?.after
  })
  if (recent.length === STUCK_ROUNDS && new Set(recent).size === 1) {
    const message = `The same failure ${STUCK_ROUNDS} rounds in a row. ${obstacle(contract)} Resume with a hint (--hint) to go on.`
    return { status: "stuck", message }
  }
  if (tokensLeft(contract) <= 0) return outOfTokens(contract)
  if (rounds.length < spec.max_rounds) return undefined
  const message = `max_rounds (${spec.max_rounds}) is used up. ${obstacle(contract)} Resume to allow that many more rounds.`
  return { status: "out-of-rounds", message }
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
  const undone = history.verified?.putBack.find(({ kind }) => kind !== "output")
  const tests = undone ? ` Its edit of ${undone.path} was put back; if the tests are wrong, set edit_tests.` : ""
  if (failed?.exitCode === 124) return `\`${failed.command}\` does not end within timeout_seconds.${tests}${worker}`
  if (failed?.exitCode === 0)
    return `\`${failed.command}\` fails: ${clueOf(failed.output)} ${HIDDEN_FAILURE}${tests}${worker}`
  if (failed) return `\`${failed.command}\` fails: ${clueOf(failed.output).replace(/\.?$/, ".")}${tests}${worker}`
  const rejection = openRejection(contract)
  if (rejection) return `The reviewer says: ${oneLine(rejection, 300)}`
  return `The checks pass, but no finished work has been accepted.${worker}`
}
