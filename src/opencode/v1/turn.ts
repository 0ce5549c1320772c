import type { AssistantMessage, Message, Part } from "@opencode-ai/sdk/v2/types"
import type { Turn } from "../../engine/host.ts"
import { ABORTED, causeOf, failedTurn, finishedTurn, refusedTurn, UNFINISHED } from "../wire/failure.ts"

export interface StoredMessage {
  info: Message
  parts: Part[]
}

/** How a turn ended, from the session's last message. */
export function turnOf(last: StoredMessage | undefined): Turn {
  if (last?.info.role !== "assistant") return UNFINISHED
  const { info, parts } = last
  if (info.error) return errorTurn(info.error)
  const calls = parts.filter((part) => part.type === "tool").filter((call) => !call.metadata?.providerExecuted)
  const refused = calls.find(
    ({ state }) => state.status === "error" && /^The user (rejected|dismissed)/.test(state.error),
  )
  if (refused) return refusedTurn(refused.tool)
  if (info.summary) return UNFINISHED
  const texts = parts.flatMap((part) => (part.type === "text" && !part.ignored ? [part.text] : []))
  return finishedTurn(texts, calls.length > 0 && info.finish !== "length" ? "tool-calls" : info.finish)
}

/**
 * The host compacts a session whose final answer has filled its context, and then tells the model to continue.
 * Gives how the latest turn ended if that was settled before such a compaction.
 */
export function turnBeforeCompaction(messages: StoredMessage[]): Turn | undefined {
  const isPrompt = ({ info, parts }: StoredMessage) =>
    info.role === "user" && parts.some((part) => part.type === "text" && !part.synthetic)
  let last: StoredMessage | undefined
  for (const message of messages.slice(messages.findLastIndex(isPrompt) + 1)) {
    const { info, parts } = message
    if (info.role === "assistant" && info.finish && !info.summary && !info.error) last = message
    if (!last || !parts.some((part) => part.type === "compaction")) continue
    const turn = turnOf(last)
    if (turn !== UNFINISHED) return turn
  }
  return undefined
}

export function errorTurn(error: NonNullable<AssistantMessage["error"]>): Turn {
  switch (error.name) {
    case "MessageAbortedError":
      return ABORTED
    case "MessageOutputLengthError":
      return finishedTurn([], "length")
    case "ProviderAuthError":
      return { kind: "fatal", message: error.data.message }
    case "APIError": {
      const { message, statusCode, responseBody = "" } = error.data
      return failedTurn(message, causeOf(`${message} ${responseBody}`, statusCode))
    }
    default: {
      // The host's own errors come with their stack.
      const [message = ""] = error.data.message.split(/\n\s+at /, 1)
      return failedTurn(message, causeOf(message))
    }
  }
}
