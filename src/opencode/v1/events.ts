import type { AssistantMessage, Event, Part, SessionStatus } from "@opencode-ai/sdk/v2/types"
import type { SessionEvent } from "../driver.ts"
import { causeOf } from "../wire/failure.ts"

/** Turns one session's events into the driver's. */
export class Progress {
  /** The latest assistant message that the events have shown to its end. */
  completed: string | undefined
  /** The latest error. A prompt that the host cannot start is explained nowhere else. */
  error: AssistantMessage["error"]
  wasCompacted = false
  /** Called when `completed` or `error` changes. */
  changed = () => {}
  readonly #calls = new Map<string, "running" | "ended">()
  #goesOn = false

  translate(event: Event): SessionEvent[] {
    switch (event.type) {
      case "message.part.delta":
        return [{ type: "model" }]
      case "message.part.updated":
        return this.#part(event.properties.part)
      case "session.status":
        return statusEvents(event.properties.status)
      case "message.updated": {
        const { info } = event.properties
        if (info.role !== "assistant") return []
        if (info.summary && !info.finish) this.#goesOn = true
        if (info.time.completed) this.completed = info.id
        this.changed()
        return []
      }
      case "session.error":
        this.error ??= event.properties.error
        this.changed()
        return []
      case "permission.asked": {
        const { id, permission, patterns, always, metadata } = event.properties
        const command = typeof metadata.command === "string" ? { command: metadata.command } : {}
        return [{ type: "permission.asked", request: { id, permission, patterns, always, ...command } }]
      }
      case "permission.replied":
        return [{ type: "permission.replied", id: event.properties.requestID, reply: event.properties.reply }]
      default:
        return []
    }
  }

  #part(part: Part): SessionEvent[] {
    switch (part.type) {
      case "step-start":
      case "reasoning":
        return [{ type: "model" }]
      case "compaction":
        this.wasCompacted = true
        return [{ type: "compacting" }]
      case "tool":
        return this.#tool(part)
      case "step-finish": {
        const { input, output, reasoning, cache } = part.tokens
        const usage = {
          input,
          output: output + reasoning,
          cacheRead: cache.read,
          cacheWrite: cache.write,
          cost: part.cost,
        }
        // Some providers finish with "stop" after a tool call, and the host goes on all the same.
        const more = this.#goesOn || part.reason === "tool-calls" || part.reason === "unknown"
        this.#goesOn = false
        return [{ type: "used", usage, more }]
      }
      default:
        return []
    }
  }

  #tool({ id, callID: callId, tool, state, metadata }: Extract<Part, { type: "tool" }>): SessionEvent[] {
    if (state.status === "pending") return [{ type: "model" }]
    const known = this.#calls.get(id)
    // The host updates a part on every chunk of output, and again when it prunes old output.
    if (known === "ended") return []
    const events: SessionEvent[] = known ? [] : [{ type: "tool", callId, tool, status: "running" }]
    if (!known && !metadata?.providerExecuted) this.#goesOn = true
    this.#calls.set(id, state.status === "running" ? "running" : "ended")
    if (state.status === "running") return events
    if (state.status === "error" && state.metadata?.interrupted) this.#goesOn = false
    return [...events, { type: "tool", callId, tool, status: state.status === "completed" ? "done" : "failed" }]
  }
}

function statusEvents(status: SessionStatus): SessionEvent[] {
  if (status.type === "idle") return []
  if (status.type === "busy") return [{ type: "model" }]
  // An action is the offer to pay that comes with a spent plan.
  const cause = status.action ? "fatal" : causeOf(status.message)
  return [{ type: "retry", cause, message: status.message, retryAt: status.next }]
}
