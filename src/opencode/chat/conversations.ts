import { WORKFLOW_TOOLS } from "../../workflow-parse-tool.ts"
import { WORKFLOW_AGENT } from "../agents.ts"
import type { Person } from "../person.ts"
import { Conversation, type Sessions } from "./conversation.ts"
import { INTERRUPTED, REPORT_INTRO } from "./messages.ts"
import { commandPrompt, type Request } from "./request.ts"
import type { Surface } from "./surface.ts"
import type { Ticket } from "./ticket.ts"

const COMMAND = /workflow command [\da-f-]{36}/

/** The workflow agents at work in one folder, by their sessions. */
export class Conversations {
  /** Until the agent's turn is over. */
  readonly #open = new Map<string, Conversation>()
  /** Until the run is over too. */
  readonly #running = new Set<Conversation>()
  /** The latest of each session, until its chat has the report. */
  readonly #unreported = new Map<string, Conversation>()
  /** Sessions that were detached before they were prompted. */
  readonly #detached = new Set<string>()
  /** What was typed after a slash, by the prompt that stands for it. */
  readonly #commands = new Map<string, Request>()

  /** While the agent's turn lasts. */
  get(sessionId: string): Conversation | undefined {
    return this.#open.get(sessionId)
  }

  /** Until the chat has the report, which may be long after the agent's turn. */
  unreported(sessionId: string): Conversation | undefined {
    return this.#unreported.get(sessionId)
  }

  /** While the agent's turn or the run lasts. */
  running(sessionId: string): Conversation | undefined {
    return [...this.#running].findLast((conversation) => conversation.sessionId === sessionId)
  }

  /** Gives a prompt that stands for the command until `begin` meets it. */
  hold(command: Request): string {
    const prompt = `workflow command ${crypto.randomUUID()}`
    this.#commands.set(prompt, command)
    // Version 1 titles a new chat from it. Only words are kept, since the host expands an `@`.
    return `${prompt}: run ${(command.script ?? "").replace(/^.*[\\/]|[^\p{L}\p{N}-]/gu, " ").trim()}`
  }

  /** A workflow agent has been given a prompt. Gives what its model should read. */
  begin(surface: Surface, sessions: Sessions, prompt: string): string {
    const { sessionId } = sessions
    if (this.#open.has(sessionId) || prompt.startsWith(REPORT_INTRO)) return prompt
    // Another plugin may have added to the prompt.
    const held = COMMAND.exec(prompt)?.[0] ?? ""
    const command = this.#commands.get(held)
    this.#commands.delete(held)
    const conversation = new Conversation(surface, sessions, command)
    if (this.#detached.delete(sessionId)) conversation.isDetached = true
    this.#open.set(sessionId, conversation)
    this.#unreported.set(sessionId, conversation)
    this.#running.add(conversation)
    return command ? commandPrompt(command) : prompt
  }

  /** `signal`: aborts only if the agent is interrupted. */
  async callTool(
    name: string,
    args: unknown,
    { sessionId, signal, approve }: { sessionId: string; signal?: AbortSignal; approve: Person["approve"] },
  ): Promise<string> {
    const conversation = this.#open.get(sessionId)
    const tool = WORKFLOW_TOOLS[name]
    if (!conversation || !tool) throw new Error(`Only the ${WORKFLOW_AGENT} subagent uses ${name}. Hand it the task.`)
    const interrupt = () => conversation.agentInterrupted()
    signal?.addEventListener("abort", interrupt)
    try {
      return JSON.stringify(await tool.call(conversation, args, approve))
    } finally {
      signal?.removeEventListener("abort", interrupt)
    }
  }

  /** The ticket that a child session's prompt names. */
  ticket(prompt: string): Ticket | undefined {
    return [...this.#running].flatMap(({ dispatcher }) => dispatcher.ticket(prompt) ?? [])[0]
  }

  /** The agent's turn is over, in whatever way. Its run need not be. */
  end(sessionId: string): void {
    const conversation = this.#open.get(sessionId)
    if (!conversation) return
    this.#open.delete(sessionId)
    conversation.end()
    void conversation.settled().then(() => this.#running.delete(conversation))
  }

  /** The call that started this workflow agent has returned, and left it in the background. */
  detach(sessionId: string): void {
    const conversation = this.#unreported.get(sessionId)
    if (conversation) conversation.isDetached = true
    else this.#detached.add(sessionId)
  }

  /** A chat's turn has been cut short. Stops the runs that it was waiting for. */
  chatInterrupted(chatId: string): void {
    for (const conversation of this.#running) {
      if (conversation.chatId === chatId && !conversation.isDetached) conversation.stop(INTERRUPTED)
    }
  }

  /** Ends the agent's part, and waits for the report. Gives nothing for any other session, or once it has been taken. */
  report(sessionId: string): Promise<string> | undefined {
    this.end(sessionId)
    return this.#unreported.get(sessionId)?.report()
  }

  /** The same, for the one who hands the report over. */
  takeReport(sessionId: string): Promise<string> | undefined {
    const report = this.report(sessionId)
    this.#unreported.delete(sessionId)
    return report
  }

  async dispose(reason: string): Promise<void> {
    await Promise.all([...this.#running].map((conversation) => conversation.dispose(reason)))
  }
}
