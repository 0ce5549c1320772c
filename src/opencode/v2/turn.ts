import type { SessionMessageAssistant, SessionMessageInfo, SessionStructuredError } from "@opencode/client"
import type { Turn } from "../../engine/host.ts"
import { type Refusal, sortRefusal } from "../wire/refusal.ts"
import { type Ending, endFor, type Response, turnOf } from "../wire/turn.ts"
import { fromHostWord } from "./translate.ts"

/** The messages since the latest prompt. An empty one only lets the session go on. */
export function sincePrompt(messages: SessionMessageInfo[]): SessionMessageInfo[] {
  return messages.slice(messages.findLastIndex((message) => message.type === "user" && message.text) + 1)
}

/** How a turn ended, from its messages. `compacted`: its responses before a compaction. */
export function latestTurn(messages: SessionMessageInfo[], compacted: Response[] = []): Turn {
  const responses = messages.filter((message) => message.type === "assistant").map(responseOf)
  return turnOf([...compacted, ...responses], endingOf(messages))
}

function responseOf(step: SessionMessageAssistant): Response {
  const texts = step.content.filter((part) => part.type === "text")
  const end = endFor(step.finish)
  const goesOn = callsOf(step).length > 0 && !step.error && step.finish && end !== "filtered"
  return {
    text: texts.flatMap((part) => (part.native?.phase === "commentary" ? [] : part.text)).join(""),
    hasContent: step.content.length > 0,
    end: goesOn ? "calls" : end,
  }
}

function endingOf(messages: SessionMessageInfo[]): Ending | undefined {
  const idle = messages.findLast((message) => message.type === "idle")
  const last = messages.findLast((message) => message.type === "assistant")
  const refused = (last ? callsOf(last) : []).find(
    ({ state }) => state.status === "error" && /^The user (declined|dismissed)/.test(state.error.message),
  )
  if (refused) return { kind: "refused", tool: fromHostWord(refused.name) }
  const error = idle?.error ?? last?.error
  if (idle?.outcome === "interrupted" || error?.type === "aborted") return { kind: "aborted" }
  return error && refusalOf(error)
}

/** The host's own sorting goes by words, and calls every 403 a bad key. It is used only where there is no status. */
export function refusalOf({ type, message, status, response, retryAfterMs }: SessionStructuredError): Refusal {
  const assumed = { "provider.rate-limit": 429, "provider.auth": 401 }[type]
  const isKnown = status !== undefined && status >= 400
  const isUnreachable = !isKnown && ["provider.transport", "provider.internal"].includes(type)
  return sortRefusal({
    message,
    status: isKnown ? status : assumed,
    body: response?.body,
    waitMs: retryAfterMs,
    isUnreachable,
  })
}

/** The calls that the host ran, not the provider. */
export function callsOf(step: SessionMessageAssistant) {
  return step.content.filter((part) => part.type === "tool").filter((call) => !call.executed)
}
