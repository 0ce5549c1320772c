import type { Busy, Refused, Unavailable } from "../../engine/host.ts"

/** A provider's error, as far as the host shows it. While OpenCode 1 is still retrying, that is only the message. */
export interface ProviderError {
  message: string
  status?: number
  body?: string
  /** How long the provider, or else the host, would wait. */
  waitMs?: number
  /** The request did not reach the provider, or its server failed with no status. */
  isUnreachable?: boolean
}

/** An `outage` or an `other` may be this request's own trouble: a probe tells. Every other kind would meet other steps too. */
export interface Refusal extends Refused {
  kind: Unavailable["cause"] | "other"
  message: string
  retryAt?: number
}

/** A provider that asks for a longer wait has a spent quota, and not a busy moment. */
const MAX_WAIT_MS = 10 * 60_000

/** A wait up to this long is OpenCode's own first back-off, and no reset. */
const HOST_BACKOFF_MS = 3000

const QUOTA_CODES = [
  "usage_limit_reached", // ChatGPT plans
  "subscription_sharing_usage_limit_exceeded",
  ...["1304", "1308", "1310"], // Z.ai: each plan's limit
  ...["freeusagelimiterror", "gousagelimiterror", "budgetlimiterror"], // OpenCode Zen
]
const CREDIT_CODES = [
  "insufficient_quota", // OpenAI
  "usage_not_included", // ChatGPT plans
  "billing_error", // Anthropic
  "exceeded_current_quota_error", // Moonshot
  ...["1113", "1309"], // Z.ai: no balance, and a plan that has ended
]
const BAD_KEY_CODES = ["authentication_error", "invalid_api_key", "api_key_invalid"]
const BUSY_CODES = ["overloaded_error", "server_is_overloaded", "slow_down", "throttlingexception", "rate_limit_error"]

/** Qwen reports its limit per minute with OpenAI's code for a spent quota. OpenRouter's credit is only held for now. */
const PASSES_ANYWAY = /#token-limit|in_flight_budget_exhausted/
/** OpenAI's 429 for one request that is larger than a whole minute's allowance. */
const NEVER_FITS = /^Request too large for /
/** A probe cannot tell these 429s from a throttle, and OpenCode 1 shows only their words while it retries. */
const QUOTA_SENTENCES =
  /^The usage limit has been reached|^Usage limit reached for \d+ hour|^Weekly\/Monthly Limit Exhausted/i
const CREDIT_SENTENCE = /^You exceeded your current quota.*platform\.openai\.com/is
/** With no status, these only save time. The host retries any other error itself, and gives its status in the end. */
const BUSY_WORDS =
  /\b(429|529)\b|rate.?limit|too.many.(requests|tokens,)|overload|slow down|throttl|capacity|exhausted|quota|concurren|并发|频率/i
/** llama.cpp's 500 to all its requests, when together they overflow the context that they share. One that is too long alone gets a 400. */
const SHARED_CONTEXT_FULL = /Context size has been exceeded/
/** The host gave up on a server that had not got round to the request. */
const QUEUE_TIMEOUT = /headers timed out|timed out waiting for response headers/i

const FREE_TIER_ADVICE =
  "OpenCode Zen's free models refuse a request without the shell and read tools, such as a judge's. " +
  "Choose another model, and resume."

/** Sorts an error by its status and codes. Words cannot tell a spent quota from a throttle, so a 429 passes unless a code says not. */
export function sortRefusal({ message, status, body = "", waitMs, isUnreachable }: ProviderError): Refusal {
  const { codes, delayMs = waitMs } = fieldsOf(body)
  const has = (known: string[]) => known.some((code) => codes.has(code))
  const said = `${message} ${body}`
  const busy: Refusal = { kind: "busy", message, retryAt: delayMs && Date.now() + delayMs }
  const retryAt = delayMs && delayMs > HOST_BACKOFF_MS ? busy.retryAt : undefined
  if (has(["freetiererror"])) return { kind: "denied", message: `${message} ${FREE_TIER_ADVICE}` }
  if (delayMs && delayMs > MAX_WAIT_MS) return { kind: "quota", message, retryAt }
  if (PASSES_ANYWAY.test(said) || SHARED_CONTEXT_FULL.test(said)) return busy
  if (has(QUOTA_CODES) || QUOTA_SENTENCES.test(message)) return { kind: "quota", message, retryAt }
  if (status === 402 || has(CREDIT_CODES) || CREDIT_SENTENCE.test(message)) return { kind: "credit", message, retryAt }
  if (status === 401 || has(BAD_KEY_CODES)) return { kind: "denied", message }
  // Gemini names the quota that was hit. The delay that it gives is not that quota's reset.
  if (/"quotaId": ?"[^"]*PerDay/.test(body)) return { kind: "quota", message }
  if (NEVER_FITS.test(message)) return { kind: "other", message, status }
  if (status === 429 || status === 529 || has(BUSY_CODES) || QUEUE_TIMEOUT.test(message)) return busy
  const isUnsorted = status === undefined || status === 200 || status === 503
  if (isUnsorted && BUSY_WORDS.test(said)) return busy
  return { kind: isUnreachable || (status ?? 0) >= 500 ? "outage" : "other", message, status }
}

export function turnFor({ kind, message, retryAt }: Refusal & { kind: Unavailable["cause"] }): Busy | Unavailable {
  return kind === "busy" ? { kind, message, retryAt } : { kind: "unavailable", cause: kind, message, retryAt }
}

/** The codes in an error's body, wherever its provider keeps them, and the delay that it asks for there. */
function fieldsOf(body: string): { codes: Set<string>; delayMs?: number } {
  const found = { codes: new Set<string>(), delayMs: undefined as number | undefined }
  try {
    JSON.parse(body, (key, value: unknown) => {
      if (/^(code|type|__type|name|reason)$/.test(key)) found.codes.add(String(value).toLowerCase().replace(/^.*#/, ""))
      if (key === "retryDelay" || key === "resets_in_seconds") found.delayMs = 1000 * Number.parseFloat(String(value))
      return value
    })
  } catch {
    // A gateway's page has no codes.
  }
  return found
}
