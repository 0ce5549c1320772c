import type { Refusal } from "../../src/opencode/wire/refusal.ts"
import type { Response } from "./model/reply.ts"

interface KnownRefusal extends NonNullable<Response["error"]> {
  kind: Refusal["kind"]
}

const openAi = (kind: KnownRefusal["kind"], status: number, code: string | number, message: string, more?: object) => ({
  kind,
  status,
  message,
  body: { error: { message, code, ...more } },
})
const anthropic = (kind: KnownRefusal["kind"], status: number, type: string, message: string) => ({
  kind,
  status,
  message,
  body: { type: "error", error: { type, message } },
})
const QUOTA = "You exceeded your current quota, please check your plan and billing details."
const gemini = (kind: KnownRefusal["kind"], quotaId: string) =>
  openAi(kind, 429, 429, QUOTA, {
    status: "RESOURCE_EXHAUSTED",
    details: [{ violations: [{ quotaId }] }, { retryDelay: "1s" }],
  })

/** The ways in which providers refuse a request: their statuses, codes and telling words. */
export const REFUSALS: Record<string, KnownRefusal> = {
  "Anthropic, per minute": {
    ...anthropic("busy", 429, "rate_limit_error", "This would exceed your usage limit of 50,000 tokens a minute."),
    headers: { "retry-after": "1" },
  },
  "Anthropic, overloaded": anthropic("busy", 529, "overloaded_error", "Overloaded"),
  "Anthropic, no credit": anthropic("other", 400, "invalid_request_error", "Your credit balance is too low."),
  "OpenAI, per minute": {
    ...openAi("busy", 429, "rate_limit_exceeded", "Rate limit reached. Add a payment method to raise your quota."),
    headers: { "retry-after-ms": "20" },
  },
  "OpenAI, too large for a minute": openAi("other", 429, "rate_limit_exceeded", "Request too large for gpt-5 on TPM."),
  "OpenAI, no quota": openAi("credit", 429, "insufficient_quota", `${QUOTA} See https://platform.openai.com/docs.`),
  "OpenAI, bad key": openAi("denied", 401, "invalid_api_key", "Incorrect API key provided."),
  "Qwen, per minute": openAi("busy", 429, "insufficient_quota", `${QUOTA} See error-code#token-limit`),
  "ChatGPT plan": openAi("quota", 429, "", "The usage limit has been reached", {
    type: "usage_limit_reached",
    resets_in_seconds: 9000,
  }),
  "Gemini, per minute": gemini("busy", "GenerateRequestsPerMinutePerProjectPerModel"),
  "Gemini, per day": gemini("quota", "GenerateRequestsPerDayPerProjectPerModel"),
  "Gemini, capacity": openAi("busy", 429, 429, "Resource has been exhausted (e.g. check quota).", {
    status: "RESOURCE_EXHAUSTED",
  }),
  "Gemini, bad key": openAi("denied", 400, 400, "API key not valid.", { details: [{ reason: "API_KEY_INVALID" }] }),
  "OpenRouter, credit in flight": {
    ...openAi("busy", 402, 402, "This would exceed your credits, given your requests in flight.", {
      metadata: { reason: "in_flight_budget_exhausted" },
    }),
    headers: { "retry-after": "1" },
  },
  "OpenRouter, moderation": openAi("other", 403, 403, "Your input was flagged.", { metadata: { reasons: ["x"] } }),
  "Bedrock, token throttle": openAi(
    "busy",
    429,
    "ThrottlingException",
    "Too many tokens, please wait before trying again.",
  ),
  "Z.ai, concurrency": openAi("busy", 429, "1302", "您当前使用该API的并发数过高"),
  "Z.ai, five hours": openAi("quota", 429, "1308", "Usage limit reached for 5 hour. Your limit will reset at 18:00"),
  "Z.ai, weekly": openAi("quota", 429, "1310", "Weekly/Monthly Limit Exhausted. Your limit will reset on Monday"),
  "DeepSeek, no balance": openAi("credit", 402, "invalid_request_error", "Insufficient Balance"),
  "OpenCode Zen, free tier": anthropic("denied", 403, "FreeTierError", "Free models are for use in OpenCode."),
  "anyone, a wait of two hours": { ...openAi("quota", 429, "", "Later."), headers: { "retry-after": "7200" } },
  "anyone, a bad request about a quota": openAi(
    "other",
    400,
    "",
    'The field "quota" exceeded its length: unauthorized',
  ),
}
