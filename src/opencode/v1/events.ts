import type { AssistantMessage, Event, Part, SessionStatus } from "@opencode-ai/sdk/v2/types"
import type { SessionEvent } from "../driver.ts"
import { editsIn } from "../permissions/edits.ts"
import { sortRefusal } from "../wire/refusal.ts"
import { MALFORMED, toolCall } from "../wire/tool-call.ts"
import { refusalOf } from "./turn.ts"

/** Turns one session's events into the driver's. */
export class Progress {
  /** The latest assistant message that the events have shown to its end. */
  completed: string | undefined
  /** The latest error. A prompt that the host cannot start is explained nowhere else. */
  error: AssistantMessage["error"]
  /** The first assistant message that the events have shown. */
  first: string | undefined
  /** The host took an error for a full context, and may have begun to compact the session. */
  hasOverflowed = false
  /** Called when `completed` or `error` changes. */
  changed = () => {}
  readonly #calls = new Map<string, "running" | "ended">()
  /** The calls whose input is still coming in. */
  readonly #pending = new Set<string>()
  /** The `step-finish` parts whose usage has been told. */
  readonly #finished = new Set<string>()
  #goesOn = false

  /** What stored parts tell of calls and usage that their events have not. Those events then tell it no more. */
  missedIn(parts: Part[]): SessionEvent[] {
    return parts.flatMap((part) => (part.type === "tool" || part.type === "step-finish" ? this.#part(part) : []))
  }

  translate(event: Event): SessionEvent[] {
    switch (event.type) {
      case "message.part.delta":
        return [{ type: "model", output: "seen" }]
      case "message.part.updated":
        return this.#part(event.properties.part)
      case "session.status":
        return statusEvents(event.properties.status)
      case "message.updated": {
        const { info } = event.properties
        if (info.role !== "assistant") return []
        this.first ??= info.id
        if (info.summary && !info.finish) this.#goesOn = true
        if (info.time.completed) this.completed = info.id
        this.changed()
        return []
      }
      case "session.error": {
        const { error } = event.properties
        this.error ??= error
        this.changed()
        if (error?.name !== "ContextOverflowError") return []
        this.hasOverflowed = true
        return refusalOf(error).kind === "busy" ? [{ type: "retry", cause: "busy", message: error.data.message }] : []
      }
      case "permission.asked": {
        const { id, permission, patterns, always, metadata } = event.properties
        const command = typeof metadata.command === "string" ? { command: metadata.command } : {}
        const edits = permission === "edit" ? editsIn(metadata) : undefined
        return [{ type: "permission.asked", request: { id, permission, patterns, always, ...command, edits } }]
      }
      case "session.deleted":
        return [{ type: "deleted" }]
      case "permission.replied":
        return [{ type: "permission.replied", id: event.properties.requestID, reply: event.properties.reply }]
      default:
        return []
    }
  }

  #part(part: Part): SessionEvent[] {
    switch (part.type) {
      case "step-start":
        this.#pending.clear()
        return [{ type: "model" }, { type: "begun" }]
      case "reasoning":
        return [{ type: "model", output: "seen" }]
      case "compaction":
        return [{ type: "compacting" }]
      case "tool":
        return this.#tool(part)
      case "step-finish": {
        if (this.#finished.has(part.id)) return []
        this.#finished.add(part.id)
        const { input, output, reasoning, cache } = part.tokens
        const usage = {
          input,
          output: output + reasoning,
          cacheRead: cache.read,
          cacheWrite: cache.write,
          cost: part.cost,
        }
        // Some providers finish with "stop" after a tool call, and the host goes on all the same.
        const more = this.#goesOn
        const isBroken = !more && (part.reason === "tool-calls" || part.reason === "unknown")
        this.#goesOn = false
        return [{ type: "used", usage, more }, ...(isBroken ? [{ type: "broken" } as const] : [])]
      }
      default:
        return []
    }
  }

  #tool({ id, callID, tool, state, metadata }: Extract<Part, { type: "tool" }>): SessionEvent[] {
    // The host tells nothing more of a call until all of its input has come.
    const typing: SessionEvent = { type: "model", output: "unseen" }
    if (state.status === "pending") return this.#pending.add(id) && [typing]
    const known = this.#calls.get(id)
    // The host updates a part on every chunk of output, and again when it prunes old output.
    if (known === "ended") return []
    const call = { id: callID, tool, input: state.input, startedAt: state.time.start }
    const events: SessionEvent[] = known ? [] : [{ type: "tool", ...toolCall({ ...call, status: "running" }) }]
    if (this.#pending.delete(id) && this.#pending.size > 0) events.push(typing)
    if (!known && !metadata?.providerExecuted) this.#goesOn = true
    this.#calls.set(id, state.status === "running" ? "running" : "ended")
    if (state.status === "running") return events
    if (state.status === "error" && state.metadata?.interrupted) this.#goesOn = false
    const result =
      state.status === "completed"
        ? ({ status: "done", output: state.output } as const)
        : ({ status: "failed", output: state.error } as const)
    const ended = { ...call, ...(tool === MALFORMED.tool ? MALFORMED : result), endedAt: state.time.end }
    return [...events, { type: "tool", ...toolCall(ended) }]
  }
}

function statusEvents(status: SessionStatus): SessionEvent[] {
  if (status.type === "idle") return []
  if (status.type === "busy") return [{ type: "model" }]
  // An action is the offer to pay that comes with a spent plan, whose code is not shown.
  const body = status.action && JSON.stringify({ code: "usage_limit_reached" })
  const { kind, message, retryAt } = sortRefusal({ message: status.message, body, waitMs: status.next - Date.now() })
  return [{ type: "retry", cause: kind, message, retryAt: kind === "other" ? status.next : retryAt }]
}
