// What became of each of a contract's rounds.

import type { Check, ContractEvent } from "../../engine/contract-events.ts"

/** The events before round 1, and then those of each round. */
export function inRounds(events: ContractEvent[]): ContractEvent[][] {
  const rounds: ContractEvent[][] = [[]]
  for (const event of events) {
    if (event.type === "round.started") rounds.push([])
    rounds.at(-1)?.push(event)
  }
  return rounds
}

export interface Fault {
  word: string
  reason: string
}

/** Why a round's work was not taken, if it was not. */
export function faultIn(round: ContractEvent[]): Fault | undefined {
  const finished = round.find((event) => event.type === "round.finished")
  const review = round.findLast((event) => event.type === "reviewed")
  const verified = round.findLast((event) => event.type === "verified")
  const checked = round.findLast((event) => event.type === "checked")
  const unpassed = checked?.checks.filter(({ result }) => result !== "passed") ?? []
  const end = round.findLast((event) => event.type === "ended")
  if (end?.status === "passed") return undefined
  if (review?.verdict === "no") return { word: "review said no", reason: review.reason }
  if (finished && finished.worker !== "finished") return { word: `worker ${finished.worker}`, reason: finished.summary }
  if (finished?.damaged.length) return { word: "guarded files changed", reason: finished.damaged.join(", ") }
  if (unpassed.length > 0) return { word: "checks failed", reason: unpassed.map(checkText).join("\n") }
  if (verified?.putBack.length) return { word: "tests put back", reason: verified.why }
  if (review?.verdict === "unknown") return { word: "no verdict", reason: review.reason }
  return undefined
}

const checkText = ({ command, result, exitCode }: Check) =>
  result === "flaky" ? `\`${command}\` is flaky.` : `\`${command}\` exits with ${exitCode}.`

/** What is wrong with the answer of a contract's step. `since` is the contract's record from when the step was made. */
export function faultOfRound(since: ContractEvent[] = []): string | undefined {
  const [round = []] = inRounds(since)
  const answer = round.find((event) => "tokens" in event)
  if (answer?.type === "round.finished") return faultIn(round)?.word
  return answer?.type === "reviewed" && answer.verdict !== "yes" ? `verdict: ${answer.verdict}` : undefined
}
