import type { Turn } from "../../engine/host.ts"

const BAD_KEY =
  /\b(invalid|incorrect|missing|expired)\b.{0,20}\b(api.?key|credentials)|api.?key.{0,20}\b(invalid|not valid|missing|expired)|unauthori[sz]ed|authentication.(error|fail)/i
const SPENT =
  /(exceed|exhaust|insufficient|out of).{0,30}quota|quota.{0,30}(exceed|exhaust|reached)|insufficient.{0,10}(credit|balance|funds)|credit balance|out of credits?|(usage|spend|spending|billing|hard).?limit|payment required|余额不足/i
/** Some providers word a limit per minute as an exceeded quota. */
const BRIEF = /per.?min|(retry|try again) (in|after) \d+(\.\d+)? ?(ms|s|sec|seconds?)\b/i
const BUSY =
  /\b(429|529)\b|rate.?limit|too.many.requests|overload|slow down|throttl|at capacity|resource.exhausted|concurren(t|cy).{0,20}(limit|request)/i

/** What a provider's error means for the run. A host that is about to retry gives only the message. */
export function causeOf(message: string, status?: number): "busy" | "fatal" | "other" {
  if (status === 401 || status === 402 || BAD_KEY.test(message)) return "fatal"
  if (SPENT.test(message)) return BRIEF.test(message) ? "busy" : "fatal"
  return status === 429 || status === 529 || BUSY.test(message) ? "busy" : "other"
}

export function failedTurn(message: string, cause: ReturnType<typeof causeOf>): Turn {
  return { kind: cause === "other" ? "failed" : cause, message }
}

/** The turn of a model that ended by itself. */
export function finishedTurn(texts: string[], finish: string | undefined): Turn {
  if (finish === "length") return { kind: "failed", message: "The answer was cut off at the model's output limit." }
  if (finish !== "stop" && finish !== "other") return UNFINISHED
  const text = texts.join("")
  return text.trim() ? { kind: "answer", text } : { kind: "failed", message: "The model gave an empty answer." }
}

export const UNFINISHED: Turn = { kind: "failed", message: "The worker stopped before it gave an answer." }
export const ABORTED: Turn = { kind: "failed", message: "The worker was interrupted.", final: true }

export function refusedTurn(tool: string): Turn {
  return { kind: "failed", message: `Permission to use ${tool} was refused.`, final: true }
}

export const HOST_GONE = "The connection to OpenCode was lost."
