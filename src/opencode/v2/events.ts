import type { OpenCodeEvent, PermissionRequest, SessionMessageInfo, TokenUsageInfo } from "@opencode/client"
import type { SessionEvent } from "../driver.ts"
import { callsOf, causeOfError } from "./turn.ts"
import { fromHostWord } from "./words.ts"

export const EVENT_TYPES = [
  "session.step.started",
  "session.text.delta",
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
  "permission.asked",
  "permission.replied",
] as const

export type HostEvent = Extract<OpenCodeEvent, { type: (typeof EVENT_TYPES)[number] }>

interface Call {
  tool: string
  command?: unknown
  status?: "running" | "done" | "failed"
}

/** Turns one session's events into the driver's. What a stored message has told, its events do not tell again. */
export class Progress {
  readonly #calls = new Map<string, Call>()
  readonly #counted = new Set<string>()
  readonly #stepsWithCalls = new Set<string>()

  translate({ id, type, data }: HostEvent): SessionEvent[] {
    switch (type) {
      case "session.step.started":
      case "session.text.delta":
      case "session.reasoning.delta":
      case "session.tool.input.delta":
        return [{ type: "model" }]
      case "session.tool.input.started":
        this.#call(data).tool = data.name
        return [{ type: "model" }]
      case "session.tool.called":
        this.#call(data).command = data.input.command
        if (!data.executed) this.#stepsWithCalls.add(data.assistantMessageID)
        return this.#advance(data, "running")
      case "session.tool.success":
        return this.#advance(data, "done")
      case "session.tool.failed":
        return this.#advance(data, "failed")
      case "session.step.ended":
        return this.#used(
          data.assistantMessageID,
          data,
          this.#stepsWithCalls.has(data.assistantMessageID) || data.finish === "length",
        )
      case "session.step.failed":
        return this.#used(data.assistantMessageID, data, false)
      case "session.compaction.started":
        return [{ type: "compacting" }]
      case "session.compaction.ended":
        return this.#used(id, data, true)
      case "session.retry.scheduled":
        return [{ type: "retry", cause: causeOfError(data.error), message: data.error.message, retryAt: data.at }]
      case "permission.asked":
        return [this.#asked(data)]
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
        const events = calls.flatMap(({ id, name, state: { status } }) => {
          if (status === "streaming") return []
          const at = { assistantMessageID: step.id, id }
          this.#call(at).tool = name
          return this.#advance(at, ({ running: "running", completed: "done", error: "failed" } as const)[status])
        })
        return [...events, ...this.#used(step.id, step, calls.length > 0 && !step.error)]
      })
  }

  /** Some providers number their calls afresh in each response. */
  #call({ assistantMessageID, id }: CallAddress): Call {
    const call = this.#calls.get(`${assistantMessageID} ${id}`) ?? { tool: "unknown" }
    this.#calls.set(`${assistantMessageID} ${id}`, call)
    return call
  }

  #advance(at: CallAddress, status: NonNullable<Call["status"]>): SessionEvent[] {
    const call = this.#call(at)
    if (call.status && (call.status !== "running" || status === "running")) return []
    const steps = call.status || status === "running" ? [status] : (["running", status] as const)
    call.status = status
    return steps.map((status) => ({ type: "tool", callId: at.id, tool: fromHostWord(call.tool), status }))
  }

  #used(key: string, { tokens, cost = 0 }: { tokens?: TokenUsageInfo; cost?: number }, more: boolean): SessionEvent[] {
    if (!tokens || this.#counted.has(key)) return []
    this.#counted.add(key)
    const { input, output, reasoning, cache } = tokens
    const usage = { input, output: output + reasoning, cacheRead: cache.read, cacheWrite: cache.write, cost }
    return [{ type: "used", usage, more }]
  }

  #asked({ id, action, resources, save = [], source }: PermissionRequest): SessionEvent {
    const request = { id, permission: fromHostWord(action), patterns: resources, always: save }
    // The request holds the parts of a command. The whole of it is in the call.
    const command = source && this.#call({ assistantMessageID: source.messageID, id: source.id }).command
    return { type: "permission.asked", request: typeof command === "string" ? { ...request, command } : request }
  }
}

interface CallAddress {
  assistantMessageID: string
  id: string
}
