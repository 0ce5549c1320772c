import type { SessionMessageAssistant, SessionMessageInfo, SessionStructuredError } from "@opencode/client"
import type { Turn } from "../../engine/host.ts"
import { ABORTED, causeOf, failedTurn, finishedTurn, refusedTurn, UNFINISHED } from "../wire/failure.ts"
import { fromHostWord } from "./words.ts"

/** The messages since the latest prompt. */
export function latestTurn(messages: SessionMessageInfo[]): SessionMessageInfo[] {
  return messages.slice(messages.findLastIndex((message) => message.type === "user") + 1)
}

export function turnOf(messages: SessionMessageInfo[]): Turn {
  const steps = messages.filter((message) => message.type === "assistant")
  const idle = messages.findLast((message) => message.type === "idle")
  const last = steps.at(-1)
  const refused =
    last &&
    callsOf(last).find(
      ({ state }) => state.status === "error" && /^The user (declined|dismissed)/.test(state.error.message),
    )
  if (refused) return refusedTurn(fromHostWord(refused.name))
  if (idle?.outcome === "interrupted") return ABORTED
  const error = idle?.error ?? last?.error
  if (error) return errorTurn(error)
  if (!last || callsOf(last).length > 0) return UNFINISHED
  // The host has the model go on with an answer that was cut off, so the pieces make it up together.
  const before = steps.findLastIndex((step) => step !== last && (callsOf(step).length > 0 || step.finish === "stop"))
  const parts = steps.slice(before + 1).flatMap((step) => step.content)
  return finishedTurn(
    parts.flatMap((part) => (part.type === "text" ? [part.text] : [])),
    last.finish,
  )
}

export function causeOfError({ type, message, status, response }: SessionStructuredError): ReturnType<typeof causeOf> {
  if (/^provider\.(auth|quota|(?!rate).*-limit)$/.test(type)) return "fatal"
  return causeOf(`${message} ${response?.body ?? ""}`, type === "provider.rate-limit" ? 429 : status)
}

function errorTurn(error: SessionStructuredError): Turn {
  if (error.type === "aborted") return ABORTED
  if (error.type === "output-limit") return finishedTurn([], "length")
  return failedTurn(error.message, causeOfError(error))
}

/** The calls that the host ran, not the provider. */
export function callsOf(step: SessionMessageAssistant) {
  return step.content.filter((part) => part.type === "tool").filter((call) => !call.executed)
}
