import type { OpenCodeEvent, PermissionRequest, SessionMessageInfo, TokenUsageInfo } from "@opencode/client"
import type { ToolCall } from "../../engine/host.ts"
import type { SessionEvent } from "../driver.ts"
import { editsIn } from "../permissions/edits.ts"
import { MALFORMED, toolCall } from "../wire/tool-call.ts"
import type { Response } from "../wire/turn.ts"
import { fromHostWord } from "./translate.ts"
import { callsOf, refusalOf } from "./turn.ts"

export const EVENT_TYPES = [
  "session.step.started",
  "session.text.delta",
  "session.text.ended",
  "session.reasoning.delta",
  "session.tool.input.delta",
  "session.tool.input.started",
  "session.tool.called",
  "session.tool.success",
  "session.tool.failed",
  "session.step.ended",
  "session.step.failed",
  "session.compaction.started",
  "session.compaction.ended",
  "session.retry.scheduled",
  "session.execution.succeeded",
  "session.execution.failed",
  "session.execution.interrupted",
  "session.inbox.enqueued",
  "session.deleted",
  "permission.asked",
  "permission.replied",
] as const

export type HostEvent = Extract<OpenCodeEvent, { type: (typeof EVENT_TYPES)[number] }>

type KnownCall = Pick<ToolCall, "tool"> & Partial<Pick<ToolCall, "input" | "status" | "startedAt">>

/** Turns one session's events into the driver's. What a stored message has told, its events do not tell again. */
export class Progress {
  /** What the model has written since the latest prompt, by message. A compaction takes it out of the host's reply. */
  readonly written = new Map<string, Response>()
  readonly #calls = new Map<string, KnownCall>()
  readonly #counted = new Set<string>()
  readonly #stepsWithCalls = new Set<string>()

  translate({ id, type, data, created }: HostEvent): SessionEvent[] {
    switch (type) {
      case "session.step.started":
        return [{ type: "model" }, { type: "begun" }]
      case "session.text.delta":
      case "session.reasoning.delta":
      case "session.tool.input.delta":
        return [{ type: "model", output: "seen" }]
      case "session.text.ended": {
        const response = this.written.get(data.assistantMessageID) ?? { text: "", hasContent: true, end: "broken" }
        if (data.native?.phase !== "commentary") response.text += data.text
        this.written.set(data.assistantMessageID, response)
        return []
      }
      case "session.tool.input.started":
        this.#call(data).tool = data.name
        return [{ type: "model", output: "unseen" }]
      case "session.tool.called":
        this.#call(data).input = data.input
        if (!data.executed) this.#stepsWithCalls.add(data.assistantMessageID)
        return this.#advance(data, "running", created)
      case "session.tool.success":
        return this.#advance(data, "done", created, textOf(data.content))
      case "session.tool.failed":
        if (!data.executed) this.#stepsWithCalls.add(data.assistantMessageID)
        return this.#advance(data, "failed", created, data.error.message)
      case "session.step.ended": {
        const hasCalls = this.#stepsWithCalls.has(data.assistantMessageID)
        const response = this.written.get(data.assistantMessageID)
        // One that was cut off stays broken: a model that has only a summary of it cannot write the rest.
        if (response && (hasCalls || data.finish === "stop")) response.end = "calls"
        return this.#used(data.assistantMessageID, data, hasCalls || data.finish === "length")
      }
      case "session.step.failed":
        return this.#used(data.assistantMessageID, data, false)
      case "session.compaction.started":
        return [{ type: "compacting" }]
      case "session.compaction.ended":
        return this.#used(id, data, true)
      case "session.retry.scheduled": {
        const { kind, message, retryAt } = refusalOf(data.error)
        return [{ type: "retry", cause: kind, message, retryAt }]
      }
      case "permission.asked":
        return [this.#asked(data)]
      case "session.deleted":
        return [{ type: "deleted" }]
      case "permission.replied":
        return [{ type: "permission.replied", id: data.requestID, reply: data.reply }]
      default:
        return []
    }
  }

  /** The calls and usage in these messages that no event has brought yet. */
  catchUp(messages: SessionMessageInfo[]): SessionEvent[] {
    return messages
      .filter((message) => message.type === "assistant")
      .flatMap((step) => {
        const calls = callsOf(step)
        const events = calls.flatMap(({ id, name, state, time }) => {
          if (state.status === "streaming") return []
          const at = { assistantMessageID: step.id, id }
          const known = this.#call(at)
          Object.assign(known, { tool: name, input: state.input, startedAt: known.startedAt ?? time.ran })
          const status = ({ running: "running", completed: "done", error: "failed" } as const)[state.status]
          const output = state.status === "completed" ? textOf(state.content) : undefined
          return this.#advance(at, status, time.completed ?? time.created, output)
        })
        return [...events, ...this.#used(step.id, step, calls.length > 0 && !step.error)]
      })
  }

  /** Some providers number their calls afresh in each response. */
  #call({ assistantMessageID, id }: CallAddress): KnownCall {
    const call = this.#calls.get(`${assistantMessageID} ${id}`) ?? { tool: "unknown" }
    this.#calls.set(`${assistantMessageID} ${id}`, call)
    return call
  }

  #advance(at: CallAddress, status: ToolCall["status"], time: number, output?: string): SessionEvent[] {
    const known = this.#call(at)
    if (known.status && (known.status !== "running" || status === "running")) return []
    known.startedAt ??= time
    const call = { id: at.id, tool: fromHostWord(known.tool), input: known.input ?? {}, startedAt: known.startedAt }
    const events: SessionEvent[] = known.status ? [] : [{ type: "tool", ...toolCall({ ...call, status: "running" }) }]
    known.status = status
    if (status === "running") return events
    const result = known.input ? { status, output } : MALFORMED
    return [...events, { type: "tool", ...toolCall({ ...call, ...result, endedAt: time }) }]
  }

  #used(key: string, { tokens, cost = 0 }: { tokens?: TokenUsageInfo; cost?: number }, more: boolean): SessionEvent[] {
    if (!tokens || this.#counted.has(key)) return []
    this.#counted.add(key)
    const { input, output, reasoning, cache } = tokens
    const usage = { input, output: output + reasoning, cacheRead: cache.read, cacheWrite: cache.write, cost }
    return [{ type: "used", usage, more }]
  }

  #asked({ id, action, resources, save = [], source, metadata }: PermissionRequest): SessionEvent {
    const edits = action === "edit" ? editsIn(metadata) : undefined
    const request = { id, permission: fromHostWord(action), patterns: resources, always: save, edits }
    // The request holds the parts of a command. The whole of it is in the call.
    const command = source && this.#call({ assistantMessageID: source.messageID, id: source.id }).input?.command
    const whole = typeof command === "string" ? { ...request, command } : request
    return { type: "permission.asked", request: whole }
  }
}

const textOf = (content: readonly { type: string; text?: string }[]) =>
  content.map((part) => part.text ?? JSON.stringify(part)).join("\n")

interface CallAddress {
  assistantMessageID: string
  id: string
}
