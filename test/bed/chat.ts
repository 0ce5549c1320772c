import { OUTCOME_SHOWN } from "../../src/opencode/chat/messages.ts"
import type { Api, Attached, Message, PermissionRequest, Question, SessionEntry, Version } from "./host/api.ts"
import { until } from "./wait.ts"

/** A session, used as a person at the TUI would. */
export class Chat {
  constructor(
    private readonly api: Api,
    private readonly version: Version,
    readonly id: string,
    readonly agent: string,
  ) {}

  /** Resolves when the turn has ended, with the main agent's last words. */
  send(text: string): Promise<string> {
    return this.#lastTextAfter(this.api.send(this.id, this.agent, text))
  }

  /** `/name text`. Resolves like `send`. */
  command(name: string, text = "", files: Attached[] = []): Promise<string> {
    return this.#lastTextAfter(this.api.command(this.id, this.agent, name, text, files))
  }

  #lastTextAfter(turn: Promise<unknown>): Promise<string> {
    const text = turn.then(() => this.lastText())
    // A test that kills the host never awaits the turn.
    text.catch(() => {})
    return text
  }

  async lastText(): Promise<string> {
    // A run's outcome may follow the turn at any moment.
    const isOutcome = ({ text, shown }: Message) => text === OUTCOME_SHOWN || (text === shown && /^Next: /m.test(text))
    return (await this.messages()).findLast((message) => !isOutcome(message))?.text ?? ""
  }

  async interrupt(sessionId = this.id): Promise<void> {
    await this.api.interrupt(sessionId)
  }

  messages(sessionId = this.id): Promise<Message[]> {
    return this.api.messages(sessionId)
  }

  children(sessionId = this.id): Promise<SessionEntry[]> {
    return this.api.children(sessionId)
  }

  /** The children of the latest workflow agent. */
  async workers(): Promise<SessionEntry[]> {
    const agent = (await this.children()).at(-1)
    return agent ? this.children(agent.id) : []
  }

  /** The pending requests that the TUI would show in this chat. */
  async permissions(): Promise<PermissionRequest[]> {
    return this.#visible(await this.api.permissions())
  }

  permission(): Promise<PermissionRequest> {
    return until("a permission request", async () => (await this.permissions())[0])
  }

  /** The pending questions that the TUI would show in this chat. */
  async questions(): Promise<Question[]> {
    return this.#visible(await this.api.questions())
  }

  question(): Promise<Question> {
    return until("a question", async () => (await this.questions())[0])
  }

  /** Version 1's TUI shows what the chat and its direct children ask. Version 2's shows what any descendant asks. */
  async #visible<Asked extends { sessionId: string }>(asked: Asked[]): Promise<Asked[]> {
    if (asked.length === 0) return asked
    const shown = new Set([this.id])
    for (const id of this.version === 1 ? [this.id] : shown) {
      for (const child of await this.children(id)) shown.add(child.id)
    }
    return asked.filter(({ sessionId }) => shown.has(sessionId))
  }
}
