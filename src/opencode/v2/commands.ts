import type { CommandInvocation } from "@opencode/plugin/promise/command"
import type { Context } from "@opencode/plugin/promise/plugin"
import type { SessionContext } from "@opencode/plugin/promise/session"
import { messageOf } from "../../errors.ts"
import { oneLine } from "../../text.ts"
import { WORKFLOW_AGENT } from "../agents.ts"
import type { SlashCommand } from "../chat/commands.ts"
import type { Conversations } from "../chat/conversations.ts"
import { manage, readCommand } from "../chat/manage.ts"
import { INTERRUPTED, reportMessage } from "../chat/messages.ts"
import type { Request } from "../chat/request.ts"
import { keepLastMessage } from "./offer.ts"

/** In a message's metadata: the id of the command that it stands for. */
const MARK = "workflowCommand"
const SHOWN = "The message is the output of a command, which the user has seen. Acknowledge it in a few words."
const STARTED = "The message is a command that is being carried out for the user. Say only that it has started."

interface Command {
  request: Request
  title: string
}

/**
 * Slash commands. The host runs a command's subagent in the background, where Esc does not reach it.
 * So a command is a message in the chat, which the model only acknowledges, and the chat is kept from going idle
 * until the workflow agent is done. A chat's commands run one after another.
 */
export class Commands {
  readonly #ctx: Context
  readonly #conversations: Conversations
  /** Commands whose message is yet to reach its turn, by their mark. */
  readonly #queued = new Map<unknown, Command>()
  /** Commands whose message has had its turn, and that are yet to start, by their chat. */
  readonly #due = new Map<string, (Command & Pick<SessionContext, "model">)[]>()
  /** The mark of a message that a compaction has swallowed before its turn, by its chat. */
  readonly #swallowed = new Map<string, unknown>()
  /** The workflow agent's session, by the chat that waits for it. */
  readonly #awaited = new Map<string, string>()

  constructor(ctx: Context, conversations: Conversations) {
    this.#ctx = ctx
    this.#conversations = conversations
  }

  async run({ name, script }: SlashCommand, { sessionID, prompt }: CommandInvocation): Promise<void> {
    const request = readCommand(prompt.text, script, this.#ctx.location.directory)
    const typed = `/${name} ${prompt.text}`.trim()
    const startsRun = request.script || request.resume
    const mark = startsRun ? crypto.randomUUID() : "shown"
    if (startsRun) this.#queued.set(mark, { request, title: oneLine(typed, 80) })
    const text = startsRun ? typed : await manage(request, this.#ctx.location.directory).catch(messageOf)
    await this.#ctx.session.prompt({ sessionID, text, metadata: { [MARK]: mark }, delivery: "queue" })
  }

  /** Starts the command that the request's last message stands for, and cuts the request down to that message. */
  async beforeRequest(request: SessionContext): Promise<void> {
    const { sessionID: chatId, model } = request
    const mark = request.messages.at(-1)?.metadata?.[MARK] ?? this.#swallowed.get(chatId)
    this.#swallowed.delete(chatId)
    if (!mark) return
    keepLastMessage(request, mark === "shown" ? SHOWN : STARTED)
    const command = this.#queued.get(mark)
    if (!command) return
    this.#queued.delete(mark)
    this.#due.set(chatId, [...(this.#due.get(chatId) ?? []), { ...command, model }])
    await this.#startNext(chatId)
  }

  async beforeCompaction(chatId: string): Promise<void> {
    const messages = await this.#ctx.session.context({ sessionID: chatId })
    const mark = messages.findLast((message) => message.type === "user")?.metadata?.[MARK]
    if (this.#queued.has(mark)) this.#swallowed.set(chatId, mark)
  }

  /** The chat is about to go idle. A message that is added now keeps its turn going. */
  async awaitReport(chatId: string): Promise<void> {
    await this.#startNext(chatId)
    const agentId = this.#awaited.get(chatId)
    if (!agentId) return
    await this.#ctx.session.wait({ sessionID: agentId })
    await this.#report(chatId, agentId, true)
  }

  /** The chat's turn was interrupted or has failed, and its commands end with it. */
  async abandon(chatId: string, wasInterrupted: boolean): Promise<void> {
    this.#due.delete(chatId)
    this.#swallowed.delete(chatId)
    const agentId = this.#awaited.get(chatId)
    if (!agentId) return
    this.#conversations.end(agentId, wasInterrupted ? INTERRUPTED : "The chat's model failed.")
    await Promise.all([this.#report(chatId, agentId, false), this.#ctx.session.interrupt({ sessionID: agentId })])
  }

  async #startNext(chatId: string): Promise<void> {
    const command = this.#awaited.has(chatId) ? undefined : this.#due.get(chatId)?.shift()
    if (!command) return
    const { session } = this.#ctx
    const agent = await this.#ctx.agent.get({ agentID: WORKFLOW_AGENT })
    const spec = { parentID: chatId, title: command.title, agent: WORKFLOW_AGENT }
    const { id } = await session.create({ ...spec, model: agent.data.model ?? command.model })
    this.#awaited.set(chatId, id)
    await session.prompt({ sessionID: id, text: this.#conversations.hold(command.request) })
  }

  async #report(chatId: string, agentId: string, resume: boolean): Promise<void> {
    if (this.#awaited.get(chatId) === agentId) this.#awaited.delete(chatId)
    const report = await this.#conversations.takeReport(agentId)
    if (report) await postReport(this.#ctx, chatId, report, resume)
  }
}

/** For a report that no `subagent` call can carry. Without `resume`, the model reads it in the chat's next turn. */
export async function postReport({ session }: Context, chatId: string, report: string, resume: boolean): Promise<void> {
  const description = oneLine(report.split("\n", 1)[0] ?? "", 200)
  await session.synthetic({ sessionID: chatId, text: reportMessage(report), description, resume })
}
