import { setTimeout as sleep } from "node:timers/promises"
import type { SessionInboxEnqueued } from "@opencode/client"
import type { SessionContext } from "@opencode/plugin/promise/session"
import { deferred } from "../../util/abort.ts"
import { keepLatest } from "../../util/lists.ts"
import { REPORT_INTRO } from "../chat/messages.ts"
import { keepLastMessage } from "./register.ts"

/** The host's notice follows a subagent's end at once. This is for a release that marks it in another way. */
const NOTICE_MS = 2000
const MAX_CHILDREN = 1000

/**
 * `subagent` calls that return before their work is done: all from OpenCode 2.3 on, and before that those with
 * `background`. When the child ends, the host wakes its parent with a notice that holds the child's last words.
 * A chat is kept from going idle meanwhile, or `opencode run` would exit and Esc would not reach the run.
 */
export class BackgroundCalls {
  readonly #children = new Map<string, Record<"ended" | "announced", PromiseWithResolvers<void>>>()
  /** The ids of their notices, which bear no other mark in a request. */
  readonly #notices = new Set<string | undefined>()
  /** The chat that waits for a workflow agent, by that agent. */
  readonly #awaited = new Map<string, string>()
  /** Lets a waiting chat go on. */
  readonly #release = new Map<string, () => void>()
  /** Chats that were interrupted while they waited, until the user writes again. */
  readonly #interrupted = new Set<string>()

  /** A workflow agent or a ticket's worker is about to start. Only its call's result tells whether that is in the background. */
  expect(childId: string): void {
    this.#children.set(childId, { ended: deferred(), announced: deferred() })
    keepLatest(this.#children, MAX_CHILDREN)
  }

  /** A session's turn is over, and its report, if it has one, is posted. */
  ended(sessionId: string): void {
    this.#children.get(sessionId)?.ended.resolve()
  }

  enqueued({ sessionID, inboxID, item }: SessionInboxEnqueued["data"]): void {
    const child = item.type === "synthetic" && this.#children.get(String(item.payload.metadata?.childID))
    if (child) {
      keepLatest(this.#notices.add(inboxID), MAX_CHILDREN)
      child.announced.resolve()
    }
    if (item.type !== "user") return
    this.#interrupted.delete(sessionID)
    this.#release.get(sessionID)?.()
  }

  /** Resolves once the child has ended and its notice is in the parent's inbox, so that the notice costs no turn of its own. */
  async finished(childId: string): Promise<void> {
    const child = this.#children.get(childId)
    await child?.ended.promise
    await Promise.race([child?.announced.promise, sleep(NOTICE_MS, undefined, { ref: false })])
  }

  /** The chat's call has left this workflow agent at work. */
  follow(chatId: string, agentId: string): void {
    this.#awaited.set(agentId, chatId)
    void this.finished(agentId).then(() => {
      this.#awaited.delete(agentId)
      this.#release.get(chatId)?.()
    })
  }

  isAwaited(agentId: string): boolean {
    return this.#awaited.has(agentId)
  }

  /** The chat is about to go idle. Resolves when it has a report or a message of the user's to read. */
  async hold(chatId: string): Promise<void> {
    if (this.#agentsOf(chatId).length === 0) return
    await new Promise<void>((resolve) => this.#release.set(chatId, resolve))
    this.#release.delete(chatId)
  }

  /** The user has interrupted the chat. Gives the workflow agents that it was waiting for. */
  interrupt(chatId: string): string[] {
    const agents = this.#agentsOf(chatId)
    if (agents.length > 0) keepLatest(this.#interrupted.add(chatId), MAX_CHILDREN)
    this.#release.get(chatId)?.()
    return agents
  }

  endsWithNotice({ messages }: SessionContext): boolean {
    return this.#notices.has(messages.at(-1)?.id)
  }

  /**
   * A worker's notice holds its answer, which is for the script alone. A workflow agent's says only "done", or "failed"
   * of a run that goes on, and the report takes its place.
   */
  dropNotices(request: SessionContext): void {
    const wasWoken = this.endsWithNotice(request)
    request.messages = request.messages.filter(({ id }, at, all) => {
      // Providers refuse a request that ends with the model's own words.
      const isAlone = all[at - 1]?.role === "assistant" && (all[at + 1]?.role ?? "assistant") === "assistant"
      return isAlone || !this.#notices.has(id)
    })
    // The host wakes an interrupted chat too. Its model must not take that as its turn to go on with the work.
    if (wasWoken && this.#interrupted.has(request.sessionID)) keepLastMessage(request, REPORT_INTRO)
  }

  #agentsOf(chatId: string): string[] {
    return [...this.#awaited].flatMap(([agentId, chat]) => (chat === chatId ? agentId : []))
  }
}
