import { askStarting } from "../../runs/starting.ts"
import { RunStore } from "../../runs/store.ts"
import { keepLatest } from "../../util/lists.ts"
import { WORKFLOW_TOOLS } from "../../workflow-parse-tool.ts"
import { WORKFLOW_AGENT } from "../agents/names.ts"
import type { User } from "../permissions/user.ts"
import { CHAT_DELETED } from "../wire/turn.ts"
import type { ChatAdapter } from "./adapter.ts"
import { takeBlocks } from "./blocks.ts"
import { Conversation } from "./conversation.ts"
import type { Sessions } from "./host.ts"
import { INTERRUPTED, REPORT_INTRO } from "./messages.ts"
import { commandPrompt, type Request } from "./request.ts"
import type { Ticket } from "./ticket.ts"
import { granted, wishIn } from "./wishes.ts"

const COMMAND = /workflow command [\da-f-]{36}/
/** Of what waits for a chat that may have been closed or deleted, and so may wait for good. A report is in the journal too. */
export const MAX_WAITING = 20

/** How long after a chat's call its workflow agent is expected. */
const EXPECTED_MS = 30_000

/** The workflow agents at work in one folder, by their sessions, and the way of each report to its chat. */
export class Conversations {
  /** Until the agent's turn is over. */
  readonly #open = new Map<string, Conversation>()
  /** Until the run is over too. */
  readonly #running = new Set<Conversation>()
  /** The latest of each session, until its chat has the report. */
  readonly #unreported = new Map<string, Conversation>()
  /** Those of them whose run is over. */
  readonly #settled = new Set<Conversation>()
  /** Those whose report has been taken, until their outcome is on the screen. */
  readonly #unshown = new Set<Conversation>()
  /** Sessions that were detached before they were prompted. */
  readonly #detached = new Set<string>()
  /** What was typed after a slash, by the prompt that stands for it. */
  readonly #commands = new Map<string, Request>()

  /** The calls for a workflow agent that has yet to begin. */
  #expected: { chatId: string; until: number; prompt: string; model?: string }[] = []

  /** A chat is about to call for a workflow agent, with these args. */
  expect(chatId: string, now: number, args: unknown): void {
    const { prompt, model } = Object(args)
    const call = { chatId, until: now + EXPECTED_MS, prompt: String(prompt).trim(), model: model || undefined }
    this.#expected = [...this.#expected.filter(({ until }) => until > now), call]
  }

  /** While the agent's turn lasts. */
  get(sessionId: string): Conversation | undefined {
    return this.#open.get(sessionId)
  }

  /** Until the chat has the report, which may be long after the agent's turn. */
  unreported(sessionId: string): Conversation | undefined {
    return this.#unreported.get(sessionId)
  }

  /** The session of a workflow agent that a call of this chat has started without naming it: one that is done, if any. */
  startedBy(chatId: string): string | undefined {
    const unnamed = [...this.#unreported.values()].filter((each) => each.chatId === chatId && !each.hasCall)
    const found = unnamed.find(({ sessionId, isOver }) => isOver || !this.#open.has(sessionId)) ?? unnamed[0]
    if (found) found.hasCall = true
    return found?.sessionId
  }

  /** While the agent's turn or the run lasts. */
  running(sessionId: string): Conversation | undefined {
    return [...this.#running].findLast((conversation) => conversation.sessionId === sessionId)
  }

  /** Gives a prompt that stands for the command until `begin` meets it. */
  hold(command: Request): string {
    const prompt = `workflow command ${crypto.randomUUID()}`
    this.#commands.set(prompt, command)
    keepLatest(this.#commands, MAX_WAITING)
    // Version 1 titles a new chat from it. Only words are kept, since the host expands an `@`.
    return `${prompt}: run ${(command.script ?? "").replace(/^.*[\\/]|[^\p{L}\p{N}-]/gu, " ").trim()}`
  }

  /** A workflow agent has been given a prompt. Gives what its model should read. */
  begin(adapter: ChatAdapter, sessions: Sessions, prompt: string): string {
    const { sessionId } = sessions
    if (this.#open.has(sessionId) || prompt.includes(REPORT_INTRO)) return prompt
    // Another plugin may have added to the prompt.
    const held = COMMAND.exec(prompt)?.[0] ?? ""
    const command = this.#commands.get(held)
    this.#commands.delete(held)
    const calls = this.#expected.filter(({ chatId, until }) =>
      sessions.chatId === sessionId ? until > adapter.clock.now() : chatId === sessions.chatId,
    )
    const same = calls.find((call) => call.prompt === prompt.trim())
    const called = same ?? calls[0]
    this.#expected = this.#expected.filter((call) => call !== called)
    const hasLostChat = called !== undefined && sessions.chatId === sessionId
    const { prompt: short, blocks } = takeBlocks(prompt)
    const conversation = new Conversation(adapter, { ...sessions, hasLostChat, model: same?.model }, command, blocks)
    if (this.#detached.delete(sessionId)) conversation.isDetached = true
    this.#open.set(sessionId, conversation)
    this.#unreported.set(sessionId, conversation)
    this.#running.add(conversation)
    return command ? commandPrompt(command) : short
  }

  /** `signal`: aborts only if the agent is interrupted. */
  async callTool(
    name: string,
    args: unknown,
    { sessionId, signal, approve }: { sessionId: string; signal?: AbortSignal; approve: User["approve"] },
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

  /** A session's turn is over, in whatever way. Its run need not be. Resolves once a report that nothing waits for is posted. */
  async turnEnded(sessionId: string): Promise<void> {
    this.#end(sessionId)
    if (this.#unreported.get(sessionId)?.needsPosting) await this.post(sessionId, true)
  }

  /** The call that started this workflow agent has returned, and left it in the background. */
  async detach(sessionId: string): Promise<void> {
    const conversation = this.#unreported.get(sessionId)
    if (conversation) conversation.isDetached = true
    else keepLatest(this.#detached.add(sessionId), MAX_WAITING)
    if (!this.#open.has(sessionId)) await this.turnEnded(sessionId)
  }

  /** The call that started this workflow agent was interrupted, so it can have no result. */
  async callInterrupted(sessionId: string): Promise<void> {
    this.#unreported.get(sessionId)?.stop(INTERRUPTED)
    await this.post(sessionId, false)
  }

  /** The user has written to a chat. Gives the text that its model should read. */
  said(directory: string, chatId: string, text: string): string {
    const wish = wishIn(text)
    const wasStarting = wish && askStarting(new RunStore(directory), wish, { chatId })
    const steered = [...this.#running].filter((each) => each.chatId === chatId && each.steer(wish))
    return wish && (wasStarting || steered.length > 0) ? granted(text, wish) : text
  }

  /** A chat's turn has been cut short. Stops the runs that it was waiting for. */
  chatInterrupted(chatId: string): void {
    for (const conversation of this.#running) {
      if (conversation.chatId === chatId && !conversation.isDetached) conversation.stop(INTERRUPTED)
    }
  }

  /** Stops the runs of a chat, or of a workflow agent, that is deleted. Those in the background too. */
  sessionDeleted(id: string): void {
    for (const conversation of this.#running) {
      if (conversation.chatId === id || conversation.sessionId === id) void conversation.dispose(CHAT_DELETED)
    }
  }

  /** Ends the agent's part, and waits for the report. Gives nothing for any other session, or once it has been taken. */
  report(sessionId: string): Promise<string> | undefined {
    this.#end(sessionId)
    return this.#unreported.get(sessionId)?.report()
  }

  /** The same, for the one who hands the report over. */
  takeReport(sessionId: string): Promise<string> | undefined {
    const report = this.report(sessionId)
    const conversation = this.#unreported.get(sessionId)
    if (conversation) {
      this.#settled.delete(conversation)
      keepLatest(this.#unshown.add(conversation), MAX_WAITING)
    }
    this.#unreported.delete(sessionId)
    return report
  }

  /** The outcomes of the runs that a chat's model has been told of, and its user has not. */
  takeOutcomes(chatId: string): string | undefined {
    const outcomes = [...this.#unshown].flatMap((conversation) => {
      const outcome = conversation.chatId === chatId && conversation.takeOutcome()
      if (outcome) this.#unshown.delete(conversation)
      return outcome || []
    })
    return outcomes.join("\n\n") || undefined
  }

  /** Takes the report, and puts it into its chat as a message. Tells whether there was one. */
  async post(sessionId: string, wake: boolean): Promise<boolean> {
    const conversation = this.#unreported.get(sessionId)
    const report = await this.takeReport(sessionId)
    if (report) await conversation?.post(report, wake)
    return Boolean(report)
  }

  /** The sessions of the workflow agents whose turn lasts. */
  get atWork(): string[] {
    return [...this.#open.keys()]
  }

  async dispose(reason: string): Promise<void> {
    await Promise.all([...this.#running].map((conversation) => conversation.dispose(reason)))
  }

  #end(sessionId: string) {
    const conversation = this.#open.get(sessionId)
    if (!conversation) return
    this.#open.delete(sessionId)
    conversation.end()
    void conversation.settled().then(() => this.#free(conversation))
  }

  #free(conversation: Conversation) {
    this.#running.delete(conversation)
    if (this.#unreported.get(conversation.sessionId) === conversation) this.#settled.add(conversation)
    for (const old of [...this.#settled].slice(0, -MAX_WAITING)) {
      this.#settled.delete(old)
      if (this.#unreported.get(old.sessionId) === old) this.#unreported.delete(old.sessionId)
    }
  }
}
