import { messageOf } from "../../errors.ts"
import { WORKFLOW_TOOLS } from "../../workflow-parse-tool.ts"
import { WORKFLOW_AGENT } from "../agents.ts"
import type { Person } from "../person.ts"
import { Conversation } from "./conversation.ts"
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
  /** The latest report of each session, until the main agent has it. */
  readonly reports = new Map<string, Promise<string>>()
  /** What was typed after a slash, by the prompt that stands for it. */
  readonly #commands = new Map<string, Request>()

  get(sessionId: string): Conversation | undefined {
    return this.#open.get(sessionId)
  }

  /** Gives a prompt that stands for the command until `begin` meets it. */
  hold(command: Request): string {
    const prompt = `workflow command ${crypto.randomUUID()}`
    this.#commands.set(prompt, command)
    return prompt
  }

  /** A workflow agent has been given a prompt. Gives what its model should read. */
  begin(surface: Surface, sessionId: string, prompt: string): string {
    if (this.#open.has(sessionId) || prompt.startsWith(REPORT_INTRO)) return prompt
    // Another plugin may have added to the prompt.
    const held = COMMAND.exec(prompt)?.[0] ?? ""
    const command = this.#commands.get(held)
    this.#commands.delete(held)
    const conversation = new Conversation(surface, sessionId, command)
    this.#open.set(sessionId, conversation)
    this.#running.add(conversation)
    return command ? commandPrompt(command) : prompt
  }

  /** `signal`: aborts only if the user interrupts. */
  async callTool(
    name: string,
    args: unknown,
    { sessionId, signal, approve }: { sessionId: string; signal?: AbortSignal; approve: Person["approve"] },
  ): Promise<string> {
    const conversation = this.#open.get(sessionId)
    const tool = WORKFLOW_TOOLS[name]
    if (!conversation || !tool) throw new Error(`Only the ${WORKFLOW_AGENT} subagent uses ${name}. Hand it the task.`)
    const interrupt = () => conversation.end(INTERRUPTED)
    signal?.addEventListener("abort", interrupt)
    try {
      return JSON.stringify(await tool.call(conversation, args, approve))
    } finally {
      signal?.removeEventListener("abort", interrupt)
    }
  }

  /** The ticket that a child session's prompt names. */
  ticket(prompt: string): Ticket | undefined {
    return [...this.#open.values()].flatMap(({ dispatcher }) => dispatcher.ticket(prompt) ?? [])[0]
  }

  /** The agent's turn is over, in whatever way. */
  end(sessionId: string, reason?: string): void {
    const conversation = this.#open.get(sessionId)
    if (!conversation) return
    this.#open.delete(sessionId)
    conversation.end(reason)
    this.reports.set(sessionId, conversation.report().catch(messageOf))
    void conversation.settled().then(() => this.#running.delete(conversation))
  }

  /** Ends the conversation and hands over its report, once. Gives nothing for any other session. */
  takeReport(sessionId: string, reason?: string): Promise<string> | undefined {
    this.end(sessionId, reason)
    const report = this.reports.get(sessionId)
    this.reports.delete(sessionId)
    return report
  }

  async dispose(): Promise<void> {
    await Promise.all([...this.#running].map((conversation) => conversation.dispose()))
  }
}
