import type { CommandInvocation } from "@opencode/plugin/promise/command"
import type { Context } from "@opencode/plugin/promise/plugin"
import type { SessionContext, SessionRetry } from "@opencode/plugin/promise/session"
import { deferred, unlessAborted } from "../../util/abort.ts"
import { messageOf } from "../../util/errors.ts"
import { keepLatest } from "../../util/lists.ts"
import { logged } from "../../util/log.ts"
import { fence, oneLine, plain } from "../../util/text.ts"
import { WORKFLOW_AGENT } from "../agents/names.ts"
import { type ChatAdapter, USUAL_OUTPUT_LIMITS } from "../chat/adapter.ts"
import type { SlashCommand } from "../chat/commands.ts"
import { type Conversations, MAX_WAITING } from "../chat/conversations.ts"
import { rulesHost } from "../chat/host.ts"
import { readCommand } from "../chat/manage.ts"
import { INTERRUPTED, OUTCOME_SHOWN, type ReportMessage, reportMessage, SUM_UP } from "../chat/messages.ts"
import type { Request } from "../chat/request.ts"
import { CLOSING_MS } from "../chat/watchdog.ts"
import { keepLastMessage } from "./register.ts"
import { MARK } from "./translate.ts"

/** In the metadata of what the plugin has answered itself. */
export const OUTPUT = "workflowOutput"
const SHOWN = "This is the output of a command, which the user has seen. It needs no answer."
const STARTED = "The message is a command that is being carried out for the user. Say only that it has started."
const GOES_ON = "The chat's model failed. The workflow goes on."

interface Command {
  request: Request
  title: string
  /** The chat's, once the command's message has had its turn. */
  model?: SessionContext["model"]
}

/** A command that is being carried out. */
interface Started {
  /** Resolves once its report is in the chat's inbox. */
  posted: Promise<void>
  /** Aborted when the user interrupts the chat. */
  interruption: AbortController
  wasWoken?: boolean
}

/**
 * Slash commands. The host runs a command's subagent in the background, where Esc does not reach it.
 * So a command is a message in the chat, which the model only acknowledges, and the chat is kept from going idle
 * until the run is over. The run does not depend on that acknowledgement. A chat's commands run one after another.
 */
export class Commands {
  readonly #ctx: Context
  readonly #conversations: Conversations
  readonly #adapter: () => ChatAdapter
  /** Commands whose message is yet to reach its turn, by their mark. */
  readonly #queued = new Map<unknown, Command>()
  /** Commands whose message has had its turn, and that are yet to start, by their chat. */
  readonly #due = new Map<string, Command[]>()
  /** The mark of a message that a compaction has swallowed before its turn, by its chat. */
  readonly #swallowed = new Map<string, unknown>()
  /** By the chat that waits for it. */
  readonly #started = new Map<string, Started>()
  /** The chats whose model is acknowledging a command, with the timer that cuts that short once the run is over. */
  readonly #acknowledging = new Map<string, NodeJS.Timeout | undefined>()
  /** The chats that the plugin itself is interrupting. */
  readonly #cutShort = new Set<string>()
  /** The chats with a command's output in their inbox. */
  readonly #unread = new Set<string>()

  /** The latest report that the model needs nothing else to answer, by its chat. */
  readonly #enough = new Map<string, string>()

  constructor(ctx: Context, conversations: Conversations, adapter: () => ChatAdapter) {
    this.#adapter = adapter
    this.#ctx = ctx
    this.#conversations = conversations
  }

  async run({ name, script }: SlashCommand, { sessionID, prompt }: CommandInvocation): Promise<void> {
    const place = { directory: this.#ctx.location.directory, chatId: sessionID, outputLimits: USUAL_OUTPUT_LIMITS }
    const request = await readCommand(prompt.text, script, {
      ...place,
      host: () => rulesHost(this.#adapter(), sessionID),
    })
    const typed = `/${name} ${prompt.text}`.trim()
    if (typeof request === "string") return this.#show(sessionID, typed, request)
    const mark = crypto.randomUUID()
    const attachments = prompt.files?.map(({ uri, name }) => ({ url: uri, name }))
    this.#queued.set(mark, { request: { ...request, attachments }, title: oneLine(typed, 80) })
    // Output that waits in an idle chat would get a turn of its own before a queued message.
    const delivery = this.#unread.delete(sessionID) && (await this.#isIdle(sessionID)) ? "steer" : "queue"
    await this.#ctx.session.prompt({ sessionID, text: typed, metadata: { [MARK]: mark }, delivery })
  }

  /** The TUI shows it at once. It starts no turn, and the model reads it in the next. */
  async #show(sessionID: string, typed: string, output: string): Promise<void> {
    const text = `${SHOWN}\n${fence("output", output)}`
    const description = plain(`${typed}\n${output}`)
    await this.#ctx.session.synthetic({ sessionID, text, description, metadata: { [OUTPUT]: true }, resume: false })
    this.#unread.add(sessionID)
  }

  async #isIdle(sessionID: string): Promise<boolean> {
    const { busy = 0, idle = 0 } = (await this.#ctx.session.get({ sessionID })).time
    return busy <= idle
  }

  /**
   * Starts the command that the request's last message stands for, and cuts the request down to that message.
   * Any other request of a chat waits for the run, which keeps the chat busy if its model has failed.
   */
  async beforeRequest(request: SessionContext): Promise<void> {
    const { sessionID: chatId, model } = request
    // The host or another plugin may have added a message after the command's.
    const marks = request.messages.map(({ metadata }) => metadata?.[MARK])
    const mark = marks.at(-1) ?? marks.findLast((each) => this.#queued.has(each)) ?? this.#swallowed.get(chatId)
    this.#swallowed.delete(chatId)
    this.#unread.delete(chatId)
    this.#acknowledged(chatId)
    if (mark) keepLastMessage(request, STARTED)
    else if (this.#endsWithEnough(request)) keepLastMessage(request, SUM_UP)
    const started = this.#started.get(chatId)
    if (this.#makeDue(chatId, mark, model)) {
      this.#acknowledging.set(chatId, undefined)
      await this.#startNext(chatId)
    } else if (started) {
      await started.posted
      // This request was put together before the report came, so it can only delay the one that has it.
      if (!started.interruption.signal.aborted) this.#limitAcknowledgement(chatId)
    }
  }

  /** Whether such a report is all that the chat has yet to answer. */
  #endsWithEnough({ sessionID, messages }: SessionContext): boolean {
    const report = this.#enough.get(sessionID)
    const isReport = messages.at(-1)?.content.some((part) => part.type === "text" && part.text === report)
    return Boolean(isReport) && messages.at(-2)?.role === "assistant"
  }

  /** An acknowledgement that has failed is repeated at once, to wait in `beforeRequest`, or not at all. */
  beforeRetry(retry: SessionRetry): void {
    if (!this.#acknowledging.has(retry.sessionID)) return
    retry.decision = this.#started.has(retry.sessionID) ? { retry: true, delay: 0 } : { retry: false }
  }

  async beforeCompaction(chatId: string): Promise<void> {
    const messages = await this.#ctx.session.context({ sessionID: chatId })
    const mark = messages.findLast((message) => message.type === "user")?.metadata?.[MARK]
    if (this.#queued.has(mark)) this.#swallowed.set(chatId, mark)
  }

  /** For an idle chat. The host may give the message a turn of its own, which is then a small one. */
  async show(sessionID: string, description: string): Promise<void> {
    const metadata = { [MARK]: "shown" }
    await this.#ctx.session.synthetic({ sessionID, text: OUTCOME_SHOWN, description, metadata, resume: false })
  }

  /** The chat is about to go idle. A message that is added now keeps its turn going. Tells whether it had to wait. */
  async awaitReport(chatId: string): Promise<boolean> {
    this.#acknowledged(chatId)
    await this.#startNext(chatId)
    const started = this.#started.get(chatId)
    await started?.posted
    return started !== undefined
  }

  /** The chat's commands end with its turn. */
  chatInterrupted(chatId: string): void {
    if (this.#cutShort.delete(chatId)) return
    this.#acknowledged(chatId)
    for (const { request } of this.#due.get(chatId) ?? []) request.starting?.end()
    this.#due.delete(chatId)
    this.#swallowed.delete(chatId)
    this.#started.get(chatId)?.interruption.abort()
  }

  /** If the chat's command has been interrupted, resolves once its report is in the inbox. */
  stopping(chatId: string): Promise<void> | undefined {
    const started = this.#started.get(chatId)
    return started?.interruption.signal.aborted ? started.posted : undefined
  }

  /** The chat's turn has failed for good. Its commands go on, and it is woken so that Esc can still stop them. */
  async chatFailed(chatId: string): Promise<void> {
    this.#acknowledged(chatId)
    this.#makeDue(chatId, this.#swallowed.get(chatId))
    this.#swallowed.delete(chatId)
    await this.#startNext(chatId)
    const started = this.#started.get(chatId)
    if (!started || started.wasWoken) return
    started.wasWoken = true
    await this.#ctx.session.synthetic({ sessionID: chatId, text: GOES_ON, description: GOES_ON })
  }

  #makeDue(chatId: string, mark: unknown, model?: Command["model"]): boolean {
    const command = this.#queued.get(mark)
    if (command) this.#due.set(chatId, [...(this.#due.get(chatId) ?? []), { ...command, model }])
    return this.#queued.delete(mark)
  }

  async #startNext(chatId: string): Promise<void> {
    const command = this.#started.has(chatId) ? undefined : this.#due.get(chatId)?.shift()
    if (this.#due.get(chatId)?.length === 0) this.#due.delete(chatId)
    if (!command) return
    const posted = deferred()
    const started: Started = { posted: posted.promise, interruption: new AbortController() }
    const { signal } = started.interruption
    this.#started.set(chatId, started)
    const prompted = this.#promptAgent(chatId, command)
    prompted
      .then((agentId) => this.#reportOf(agentId, signal))
      .catch((error) => ({ report: `Nothing was run.\n${messageOf(error)}`, isEnough: false }))
      .then(({ report, isEnough }) => {
        const message = report && reportMessage(report, this.#conversations.takeOutcomes(chatId))
        if (message && isEnough) keepLatest(this.#enough.set(chatId, message.text), MAX_WAITING)
        return message ? post(this.#ctx, chatId, message, !signal.aborted) : undefined
      })
      .catch(logged("A report could not be put into its chat"))
      .finally(() => {
        this.#started.delete(chatId)
        if (this.#acknowledging.has(chatId)) this.#limitAcknowledgement(chatId)
        posted.resolve()
      })
    // Its failure is in the report.
    await Promise.allSettled([prompted])
  }

  async #promptAgent(chatId: string, { title, model, request }: Command): Promise<string> {
    const { session } = this.#ctx
    const agent = await this.#ctx.agent.get({ agentID: WORKFLOW_AGENT })
    const chosen = agent.data.model ?? model ?? (await session.get({ sessionID: chatId })).model
    const { id } = await session.create({ parentID: chatId, title, agent: WORKFLOW_AGENT, model: chosen })
    await session.prompt({ sessionID: id, text: this.#conversations.hold(request) })
    return id
  }

  async #reportOf(agentId: string, signal: AbortSignal): Promise<{ report?: string; isEnough?: boolean }> {
    const { session } = this.#ctx
    try {
      await unlessAborted(session.wait({ sessionID: agentId }), signal)
    } catch {
      this.#conversations.unreported(agentId)?.stop(INTERRUPTED)
      await session.interrupt({ sessionID: agentId })
    }
    const conversation = this.#conversations.unreported(agentId)
    return { report: await this.#conversations.takeReport(agentId), isEnough: conversation?.isReportEnough }
  }

  /** The report is in the inbox, and must not wait long behind a request that stalls. */
  #limitAcknowledgement(chatId: string) {
    this.#acknowledged(chatId)
    const cutShort = () => {
      this.#acknowledging.delete(chatId)
      this.#cutShort.add(chatId)
      this.#ctx.session
        .interrupt({ sessionID: chatId, resume: true })
        .catch(logged("A stalled chat could not be interrupted"))
    }
    this.#acknowledging.set(chatId, setTimeout(cutShort, CLOSING_MS).unref())
  }

  #acknowledged(chatId: string) {
    clearTimeout(this.#acknowledging.get(chatId))
    this.#acknowledging.delete(chatId)
  }
}

/** For a report that no `subagent` call can carry. Without `resume`, the model reads it in the chat's next turn. */
export async function post(
  { session }: Context,
  chatId: string,
  message: ReportMessage,
  resume: boolean,
): Promise<void> {
  await session.synthetic({ sessionID: chatId, text: message.text, description: message.shown, resume })
}
