import type { Check, ContractEventOf, FileStat, PutBack } from "../engine/contract-events.ts"
import { listed } from "../util/lists.ts"
import { cutMiddle, oneLine } from "../util/text.ts"
import { type History, putBackIn, spentIn } from "./history.ts"

const MAX_LINES = 30
const MAX_OUTPUT_CHARS = 2000

/** What a contract leaves behind. */
export type Left = Pick<ContractEventOf<"ended">, "files" | "diff" | "wholeDiff" | "undo" | "worktree">

/** What `contract()` returns, in the order in which a person should read it. */
export function reportOf(id: string, history: History, end: ContractEventOf<"ended">, apply: string | undefined) {
  const { tokens, cost } = spentIn(history.events)
  const review = history.last("reviewed")
  const wishes = history.wishes()
  const failure = history.checks.find(({ result }) => result !== "passed")
  return {
    passed: end.status === "passed",
    status: end.status,
    summary: end.message,
    wishes: wishes.length > 0 ? wishes : undefined,
    evidence: end.evidence ?? "none",
    evidenceDetail: end.why,
    testChanges: few(end.files.filter(({ test }) => test).map(statLine)),
    said: history.last("round.finished")?.summary,
    diffStat: few(end.files.map(statLine)),
    undo: end.undo,
    commit: history.last("committed")?.commit,
    apply,
    stayedBehind: few(history.stayedBehind),
    putBack: few(history.putBack.map(putBackLine)),
    flagged: few(history.flags.map(({ path, reason }) => `${path}: ${reason}`)),
    rounds: history.all("round.finished").map((round) => roundLine(history, round)),
    checks: history.checks.filter(({ isReviewers }) => !isReviewers).map(checkLine),
    alreadyFailing: history.baseline.filter(({ result }) => result !== "passed").map(checkLine),
    review: review && `${review.verdict}: ${oneLine(review.reason, 400)}`,
    reviewerOnlyRead: review?.onlyRead && `It ran nothing, as ${review.onlyRead}`,
    reviewerChecks: reviewerChecks(history),
    usage: { tokens, cost: Number(cost.toFixed(4)) },
    branch: history.last("branched")?.branch,
    worktree: end.worktree,
    inPlace: history.all("started").findLast(({ whyInPlace }) => whyInPlace)?.whyInPlace,
    output: failure && cutMiddle(failure.output, MAX_OUTPUT_CHARS),
    id: history.isAttempt ? id : undefined,
    taken: history.last("passed-over") ? false : history.last("chosen") && true,
  }
}
export type ContractReport = ReturnType<typeof reportOf>

/** A contract that is cut short has no report, and the user still has to know what it left. */
export function interruptionNote(title: string, history: History, left: Left, runId: string): string {
  const { files, worktree, undo } = left
  const parts = [
    `"${title}" was cut short in round ${history.round}.`,
    files.length > 0 && `It has changed ${listed(files.map(({ path }) => path))}${worktree ? `, in ${worktree}` : ""}.`,
    history.putBack.length > 0 && `Put back: ${listed(history.putBack.map(putBackLine))}.`,
    placeNote(history, files),
    undo && `To undo: /workflow undo ${runId}`,
  ]
  return parts.filter(Boolean).join(" ")
}

/** Code cannot tell whose a change in the user's own tree was. */
export function placeNote(history: History, files: FileStat[]): string {
  return history.hasWorkedInPlace && files.length > 0
    ? "It worked in place, so whatever you saved during its rounds is in its diff too, and `undo` asks first."
    : ""
}

export function withheldNote(files: FileStat[]): string {
  const paths = files.flatMap(({ path, withheld }) => (withheld ? path : []))
  return paths.length > 0 ? ` Your read rules withheld the changes to ${listed(paths)} from review.` : ""
}

/** The commands that bind the work, each with its latest result. Nothing if there are none. */
function reviewerChecks(history: History) {
  const runs = history.all("checked").flatMap(({ checks }) => checks)
  const checks = history.objections.map(({ command, reason }) => {
    const result = runs.findLast((check) => check.command === command)?.result ?? "failed"
    return { result, reason: oneLine(reason, 400), command }
  })
  return checks.length > 0 ? checks : undefined
}

function few(lines: string[]): string[] {
  return lines.length > MAX_LINES ? [...lines.slice(0, MAX_LINES), `and ${lines.length - MAX_LINES} more`] : lines
}

const statLine = ({ path, added, removed }: FileStat) => `${path} +${added} -${removed}`
const putBackLine = ({ path, reason, saved }: PutBack) => `${path}: ${reason}${saved ? `; saved: ${saved}` : ""}`

const checkLine = ({ command, result }: Check) => `${result}: ${command}`

function roundLine(history: History, { round, files, worker }: ContractEventOf<"round.finished">): string {
  const events = history.events.filter((event) => "round" in event && event.round === round)
  const checks = history.all("checked", events).at(-1)?.checks
  const verdict = history.all("reviewed", events).at(-1)?.verdict
  const changed = files.map(({ path }) => path)
  const undone = putBackIn(events).map(({ path }) => path)
  const parts = [
    worker !== "finished" && `worker ${worker}`,
    `changed ${listed(changed, 3) || "nothing"}`,
    undone.length > 0 && `put back ${listed(undone, 3)}`,
    checks && `${checks.filter(({ result }) => result === "passed").length} of ${checks.length} checks passed`,
    verdict && `review: ${verdict}`,
  ]
  return `${round}: ${parts.filter(Boolean).join("; ")}`
}
