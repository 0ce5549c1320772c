import type { AssistantMessage, Message, Part, TextPart } from "@opencode-ai/sdk/v2/types"
import type { Turn } from "../../engine/host.ts"
import { type Refusal, sortRefusal } from "../wire/refusal.ts"
import { type Ending, endFor, type Response, turnOf } from "../wire/turn.ts"

export interface StoredMessage {
  info: Message
  parts: Part[]
}

type Reply = StoredMessage & { info: AssistantMessage }
type HostError = NonNullable<AssistantMessage["error"]>

const isReply = (message: StoredMessage): message is Reply => message.info.role === "assistant"
export const isCompaction = ({ parts }: StoredMessage) => parts.some((part) => part.type === "compaction")
export const isUnfinishedCompaction = (message: StoredMessage) =>
  isReply(message)
    ? Boolean(message.info.summary && (message.info.error || !message.info.finish))
    : isCompaction(message)

/** How the latest turn ended, from the session's messages. */
export function latestTurn(messages: StoredMessage[]): Turn {
  const since = sincePrompt(messages)
  const replies = (beforeCompaction(since) ?? since).filter(isReply)
  const responses = replies.filter(({ info }) => !info.summary).map(responseOf)
  return turnOf(responses, endingOf(replies.at(-1)))
}

/** Whether the latest turn had ended before the host compacted the session. */
export function isSettled(messages: StoredMessage[]): boolean {
  return beforeCompaction(sincePrompt(messages)) !== undefined
}

function sincePrompt(messages: StoredMessage[]): StoredMessage[] {
  const isPrompt = ({ info, parts }: StoredMessage) =>
    info.role === "user" && parts.some((part) => part.type === "text" && !part.synthetic)
  return messages.slice(messages.findLastIndex(isPrompt) + 1)
}

/** The host compacts a session whose final answer has filled its context, and then tells the model to continue. */
function beforeCompaction(messages: StoredMessage[]): StoredMessage[] | undefined {
  const at = messages.findIndex((message, index) => {
    const before = messages[index - 1]
    if (!isCompaction(message) || !before || !isReply(before) || before.info.summary) return false
    const { end } = responseOf(before)
    return end === "stop" || end === "length"
  })
  return at < 0 ? undefined : messages.slice(0, at)
}

/** The host's own retries add to one message, and each starts from nothing. Only the last is a response. */
function responseOf({ info, parts }: Reply): Response {
  const own = parts.slice(parts.findLastIndex((part) => part.type === "step-start") + 1)
  const texts = own.filter((part) => part.type === "text").filter((part) => !part.ignored)
  const hasCalls = callsIn(own).some(({ state }) => state.status !== "error" || !state.metadata?.interrupted)
  const end = info.error?.name === "MessageOutputLengthError" ? "length" : endFor(info.finish)
  return {
    text: texts.flatMap((part) => (isCommentary(part) ? [] : part.text)).join(""),
    hasContent: parts.some((part) => part.type === "text" || part.type === "reasoning" || part.type === "tool"),
    end: hasCalls && info.finish && end !== "filtered" ? "calls" : end,
  }
}

/** The metadata is kept under the provider's name. */
function isCommentary({ metadata = {} }: TextPart): boolean {
  return Object.values(metadata).some((fields) => Object(fields).phase === "commentary")
}

/** The calls that the host ran, not the provider. */
function callsIn(parts: Part[]) {
  return parts.filter((part) => part.type === "tool").filter((call) => !call.metadata?.providerExecuted)
}

function endingOf(last: Reply | undefined): Ending | undefined {
  if (last?.info.error)
    return last.info.error.name === "MessageAbortedError" ? { kind: "aborted" } : refusalOf(last.info.error)
  const refused = callsIn(last?.parts ?? []).find(
    ({ state }) => state.status === "error" && /^The user (rejected|dismissed)/.test(state.error),
  )
  return refused && { kind: "refused", tool: refused.tool }
}

export function refusalOf(error: HostError): Refusal {
  switch (error.name) {
    case "ProviderAuthError":
      return { kind: "denied", message: error.data.message }
    case "APIError": {
      const { message, statusCode: status, responseBody: body, responseHeaders: headers = {} } = error.data
      const after = headers["retry-after"] ?? ""
      const waitMs =
        Number(headers["retry-after-ms"]) ||
        (/^[\d.]*$/.test(after) ? 1000 * Number(after) : Date.parse(after) - Date.now()) ||
        undefined
      return sortRefusal({
        message,
        status,
        body,
        waitMs,
        isUnreachable: status === undefined && error.data.isRetryable,
      })
    }
    case "ContextOverflowError": {
      // The host takes Bedrock's throttle, "Too many tokens, please wait", for a full context.
      const { message, responseBody = "" } = error.data
      const isThrottle = /ThrottlingException|too many tokens(?: per \w+)?, please wait/i.test(message + responseBody)
      return isThrottle ? { kind: "busy", message } : { kind: "other", message, isTooLong: true }
    }
    default: {
      // The host's own errors come with their stack.
      const [message = ""] = String(error.data.message ?? error.name).split(/\n\s+at /, 1)
      return sortRefusal({ message, body: message })
    }
  }
}
