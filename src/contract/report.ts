import type { Check, ContractEventOf, FileStat, PutBack } from "../engine/contract-events.ts"
import { listed } from "../util/lists.ts"
import { oneLine } from "../util/text.ts"
import { type History, putBackIn, spentIn } from "./history.ts"
import { clueOf } from "./output.ts"

const MAX_LINES = 30

/** What a contract leaves behind. */
export type Left = Pick<ContractEventOf<"ended">, "files" | "diff" | "undo" | "worktree">

/** What `contract()` returns, in the order in which a person should read it. */
export function reportOf(history: History, end: ContractEventOf<"ended">) {
  const { tokens, cost } = spentIn(history.events)
  const review = history.last("reviewed")
  return {
    passed: end.status === "passed",
    status: end.status,
    summary: end.message,
    evidence: end.evidence ?? "none",
    evidenceDetail: end.why,
    testChanges: few(end.files.filter(({ test }) => test).map(statLine)),
    said: history.last("round.finished")?.summary,
    diffStat: few(end.files.map(statLine)),
    undo: end.undo,
    putBack: few(history.putBack.map(putBackLine)),
    flagged: few(history.flags.map(({ path, reason }) => `${path}: ${reason}`)),
    rounds: history.all("round.finished").map((round) => roundLine(history, round)),
    checks: history.checks.map(checkLine),
    alreadyFailing: history.baseline.filter(({ result }) => result !== "passed").map(checkLine),
    review: review && `${review.verdict}: ${oneLine(review.reason, 400)}`,
    usage: { tokens, cost: Number(cost.toFixed(4)) },
    branch: history.last("branched")?.branch,
    worktree: end.worktree,
  }
}
export type ContractReport = ReturnType<typeof reportOf>

/** A contract that is cut short has no report, and the user still has to know what it left. */
export function interruptionNote(title: string, history: History, left: Left): string {
  const { files, worktree, undo } = left
  const parts = [
    `"${title}" was cut short in round ${history.round}.`,
    files.length > 0 && `It has changed ${listed(files.map(({ path }) => path))}${worktree ? `, in ${worktree}` : ""}.`,
    history.putBack.length > 0 && `Put back: ${listed(history.putBack.map(putBackLine))}.`,
    doubtsOf(history, left),
    undo && `To undo: ${undo}`,
  ]
  return parts.filter(Boolean).join(" ")
}

/** What the user has to hear before all else. */
export function doubtsOf(history: History, { files }: Left): string {
  const names = history.putBack.flatMap(({ path, saved, mayBeYours }) =>
    mayBeYours ? `${path} (${saved ? `copy: ${saved}` : "it had been deleted"})` : [],
  )
  const unclear = new Set(history.all("round.finished").flatMap(({ mayBeYours = [] }) => mayBeYours))
  const inUndo = files.map(({ path }) => path).filter((path) => unclear.has(path))
  return [
    names.length > 0 && `Put back, though the change may have been yours: ${listed(names)}`,
    inUndo.length > 0 &&
      `In the diff and in undo, though you may have saved it during the worker's command: ${listed(inUndo, MAX_LINES)}`,
  ]
    .filter(Boolean)
    .join(". ")
}

function few(lines: string[]): string[] {
  return lines.length > MAX_LINES ? [...lines.slice(0, MAX_LINES), `and ${lines.length - MAX_LINES} more`] : lines
}

const statLine = ({ path, added, removed }: FileStat) => `${path} +${added} -${removed}`
const putBackLine = ({ path, reason, saved }: PutBack) => `${path}: ${reason}${saved ? `; saved: ${saved}` : ""}`

function checkLine({ command, result, output }: Check): string {
  return result === "passed" ? `passed: ${command}` : `${result}: ${command} (${clueOf(output)})`
}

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
