import type { Hooks, PluginInput, ToolContext } from "@opencode-ai/plugin"
import type { Event, ToolPart } from "@opencode-ai/sdk/v2/types"
import type { Options } from "../../options.ts"
import { realClock } from "../../util/clock.ts"
import { logged } from "../../util/log.ts"
import { WORKFLOW_TOOLS } from "../../workflow-parse-tool.ts"
import { namesWorkflowAgent, WORKFLOW_AGENT } from "../agents/names.ts"
import type { ChatAdapter } from "../chat/adapter.ts"
import { Conversations } from "../chat/conversations.ts"
import { rulesHost } from "../chat/host.ts"
import { readCommand } from "../chat/manage.ts"
import { isPlugins, reportMessage, SUM_UP, spentReply } from "../chat/messages.ts"
import { configuredOptions } from "../configured.ts"
import { metadataOf } from "../sharing/shape.ts"
import { MALFORMED } from "../wire/tool-call.ts"
import { answerAtOnce, answerParts, subtaskParts } from "./answers.ts"
import { COMMAND_TEXT, type Configured, EDITING_TOOLS } from "./config.ts"
import { pluginDriver, type V1Driver } from "./driver.ts"
import { relayThrough } from "./relay.ts"
import { Reports } from "./reports.ts"
import { refusalOf } from "./turn.ts"

type Args<Name extends keyof Hooks> = Parameters<Extract<Hooks[Name], (...args: never[]) => unknown>>

/** How the host begins the message that tells a chat of the end of a background subagent. */
const TASK_NOTICE = /^<task id="(\w+)"/m

/** The plugin's own tools, and the one that the host calls in place of a malformed call. */
const isDispatchers = (tool: string) => tool in WORKFLOW_TOOLS || tool === MALFORMED.tool

/** Everything that the plugin does in a chat of OpenCode 1. It is loaded when a workflow is first asked for. */
export class Chats {
  readonly #driver: V1Driver
  readonly #directory: string
  readonly #options: unknown
  readonly #configured: Configured
  readonly #conversations = new Conversations()
  readonly #reports: Reports
  /** The call behind each open question of a workflow agent. */
  readonly #questionCalls = new Map<string, string>()
  /** Set if another plugin has replaced `task`: the names of all tools, which it may have granted to its children. */
  #foreignTools: string[] | undefined

  constructor(input: PluginInput, options: unknown, configured: Configured) {
    this.#driver = pluginDriver(input)
    this.#reports = new Reports(this.#driver.client, this.#conversations)
    this.#directory = input.directory
    this.#options = options
    this.#configured = configured
  }

  has(sessionId: string): boolean {
    return this.#conversations.get(sessionId) !== undefined
  }

  callTool(name: string, args: unknown, context: ToolContext): Promise<string> {
    const approve = relayThrough(context, this.#driver)
    // The call's signal also aborts when the response breaks off, so only events tell of an interruption.
    return this.#conversations.callTool(name, args, { sessionId: context.sessionID, approve })
  }

  async command(script: string | undefined, ...[input, { parts }]: Args<"command.execute.before">): Promise<void> {
    const place = { directory: this.#directory, chatId: input.sessionID, outputLimits: this.#configured.outputLimits }
    const host = () => rulesHost(this.#adapter(), input.sessionID)
    const request = await readCommand(input.arguments, script, { ...place, host })
    const typed = `/${input.command} ${input.arguments}`.trim()
    const attachments = parts.flatMap((part) => (part.type === "file" ? { url: part.url, name: part.filename } : []))
    // The host would read an attached file whatever the rules say.
    const foreign = parts.filter(
      (part) => part.type !== "file" && !(part.type === "text" && part.text === COMMAND_TEXT),
    )
    const own =
      typeof request === "string"
        ? answerParts(typed, request)
        : subtaskParts(input.command, typed, this.#conversations.hold({ ...request, attachments }))
    parts.splice(0, parts.length, ...own, ...foreign)
  }

  /** Another plugin may have put parts of its own anywhere in a message. */
  async message(...[{ sessionID }, output]: Args<"chat.message">): Promise<void> {
    const { message, parts } = output
    if (message.agent === WORKFLOW_AGENT) return this.#begin(sessionID, output)
    if (await answerAtOnce(this.#driver.client, this.#directory, output)) return
    const texts = parts.filter((part) => part.type === "text")
    const isUsers = !texts.some(({ text, ignored }) => ignored || isPlugins(text))
    for (const part of texts) {
      const report = part.synthetic && (await this.#conversations.takeReport(TASK_NOTICE.exec(part.text)?.[1] ?? ""))
      if (report) part.text = reportMessage(report).text
      if (isUsers && !part.synthetic) part.text = this.#conversations.said(this.#directory, sessionID, part.text)
      const ticket = !report && this.#conversations.ticket(part.text)
      if (!ticket) continue
      const { prompt, rules } = await ticket.meet(sessionID, part.text)
      part.text = prompt.text ?? ""
      part.metadata = { ...part.metadata, ...metadataOf(prompt.shape) }
      Object.assign(message, { model: prompt.model, system: prompt.system })
      return this.#driver.addRules(sessionID, rules)
    }
  }

  async beforeRequest(...[{ sessionID, agent, message }]: Args<"chat.params">): Promise<void> {
    if (this.#reports.isBrief(sessionID))
      message.tools = Object.fromEntries((await this.#driver.toolNames()).map((name) => [name, false]))
    const conversation = agent === WORKFLOW_AGENT ? this.#conversations.get(sessionID) : undefined
    if (!conversation) return
    if (!conversation.allowsTurn()) throw new Error("The plugin has stopped the workflow agent.")
    const withheld = (this.#foreignTools ?? EDITING_TOOLS)
      .filter((name) => !isDispatchers(name))
      .map((name) => [name, false])
    // The host reads this after the hook.
    message.tools = { ...message.tools, ...Object.fromEntries(withheld), ...conversation.hostTools }
  }

  /** The project's instructions and environment are for workers: the workflow agent would pay for them on every turn. */
  trimSystem(...[{ sessionID = "" }, { system }]: Args<"experimental.chat.system.transform">): void {
    for (const [index, text] of system.entries()) {
      const [own = "", environment] = text.split("\nYou are powered by the model", 2)
      if (this.has(sessionID)) system[index] = own
      else if (environment && this.#reports.isBrief(sessionID)) system[index] = SUM_UP
    }
  }

  async beforeTool(...[{ tool, sessionID, callID }, { args }]: Args<"tool.execute.before">): Promise<void> {
    const dispatcher = this.#conversations.get(sessionID)?.dispatcher
    if (!dispatcher && namesWorkflowAgent(args)) this.#conversations.expect(sessionID, realClock.now(), args)
    if (!dispatcher || isDispatchers(tool)) return
    const listed = await dispatcher.beforeCall(tool, callID, args)
    for (const name of Object.keys(args)) delete args[name]
    Object.assign(args, listed)
  }

  async afterTool(...[{ tool, sessionID, callID, args }, result]: Args<"tool.execute.after">): Promise<void> {
    // A command's subtask that has failed comes here with no result.
    if (!result) return
    // A question can outlast the agent's turn.
    const reply = await this.#conversations.running(sessionID)?.dispatcher.afterCall(callID, result.metadata)
    if (reply) result.output = reply
    else if (tool === "task" && namesWorkflowAgent(args)) await this.#reports.afterTask(sessionID, result)
  }

  /** In a chat with the workflow agent itself, the report takes the place of its last words. */
  async afterText(...[{ sessionID }, output]: Args<"experimental.text.complete">): Promise<void> {
    const conversation = this.#conversations.get(sessionID)
    if (conversation?.chatId !== sessionID || !conversation.isOver) return
    output.text = (await this.#conversations.takeReport(sessionID)) ?? output.text
  }

  async afterCompaction(...[{ sessionID }, output]: Args<"experimental.compaction.autocontinue">): Promise<void> {
    if (await this.#driver.isSettled(sessionID)) output.enabled = false
  }

  /** Before a session's request is put together. */
  async editMessages(...[, { messages }]: Args<"experimental.chat.messages.transform">): Promise<void> {
    const calls = messages.flatMap(({ parts }) => parts).filter((part) => part.type === "tool")
    for (const call of calls) {
      const { state, sessionID, messageID } = call
      if (state.status === "completed" && this.has(sessionID) && messageID !== calls.at(-1)?.messageID)
        call.state = { ...state, output: spentReply(state.output) }
    }
    await this.#reports.beforeRequest(messages)
    this.#reports.cutDown(messages)
  }

  event(event: Event): void {
    this.#driver.feed(event)
    if (event.type === "session.idle")
      this.#idle(event.properties.sessionID).catch(logged("A report could not be put into its chat"))
    if (event.type === "session.deleted") this.#conversations.sessionDeleted(event.properties.sessionID)
    if (event.type === "session.error") {
      const { sessionID = "", error } = event.properties
      const conversation = this.#conversations.get(sessionID)
      if (error?.name === "MessageAbortedError") conversation?.agentInterrupted()
      else if (error && conversation) conversation.error = refusalOf(error).message
    }
    if (event.type === "question.asked" && this.has(event.properties.sessionID) && event.properties.tool)
      this.#questionCalls.set(event.properties.id, event.properties.tool.callID)
    if (event.type === "question.replied" || event.type === "question.rejected") {
      const { sessionID, requestID } = event.properties
      const callId = this.#questionCalls.get(requestID)
      this.#questionCalls.delete(requestID)
      if (callId && event.type === "question.rejected")
        this.#conversations.running(sessionID)?.dispatcher.questionDismissed(callId)
    }
    if (event.type === "message.part.updated" && event.properties.part.type === "tool")
      this.#toolUpdated(event.properties.part)
  }

  async dispose(): Promise<void> {
    await this.#conversations.dispose("OpenCode was closed.")
  }

  async #begin(sessionId: string, { message, parts }: Args<"chat.message">[1]) {
    // The host has attached whatever an `@` in the request names, as files and synthetic text.
    const texts = parts.filter((part) => part.type === "text")
    const typed = texts.some(({ synthetic }) => !synthetic) ? texts.filter(({ synthetic }) => !synthetic) : texts
    const [part] = typed
    if (!part) return
    const [{ parentId }, tools] = await Promise.all([this.#driver.session(sessionId), this.#driver.toolNames()])
    // Such a plugin's `task` gives its child rules of its own, in place of the step's.
    this.#foreignTools = tools.indexOf("task") === tools.lastIndexOf("task") ? undefined : tools
    // After this hook, the host makes a prompt's `tools` the session's rules.
    if (parentId) for (const name of Object.keys(message.tools ?? {})) delete message.tools?.[name]
    const request = typed.map(({ text }) => text).join("\n\n")
    part.text = this.#conversations.begin(this.#adapter(), { sessionId, chatId: parentId ?? sessionId }, request)
    parts.splice(0, parts.length, part)
  }

  async #idle(sessionId: string) {
    // A chat that waits for a run goes idle only if it is interrupted.
    this.#conversations.chatInterrupted(sessionId)
    await this.#conversations.turnEnded(sessionId)
    const shown = this.#conversations.takeOutcomes(sessionId)
    if (shown) await this.#driver.addMessage(sessionId, { shown })
  }

  #adapter(): ChatAdapter {
    const [driver, given, directory] = [this.#driver, this.#options, this.#directory]
    let options: Options | undefined
    return {
      driver,
      directory,
      // Read when a run needs them: a plugin that throws while it loads is dropped without a word.
      get options() {
        options ??= configuredOptions(given, directory)
        return options
      },
      canNest: this.#configured.canNest && !this.#foreignTools,
      addedRules: [],
      clock: realClock,
      outputLimits: this.#configured.outputLimits,
      // `opencode acp` passes on the requests of the editor's own sessions, and leaves any other unanswered.
      showsRequests: process.env.OPENCODE_CLIENT !== "acp",
      announcesEnd: !this.#foreignTools,
      taskCall: ({ agent, description, prompt }) => ({
        tool: "task",
        args: { subagent_type: agent, description, prompt },
      }),
      toast: (message, variant) => void driver.toast(message, variant),
      withdrawQuestion: (sessionId) => driver.withdrawQuestion(sessionId),
      post: (chatId, message) => driver.addMessage(chatId, message),
    }
  }

  #toolUpdated({ sessionID, callID, state }: ToolPart) {
    if (state.status !== "error") return
    // These exact words are the host's: a worker's own error comes with a prefix.
    // A call is also marked `interrupted` when the agent is, but then `session.error` has stopped the run already.
    const how = state.error === "Task cancelled" ? "interrupted" : state.metadata?.interrupted ? "dropped" : "ended"
    this.#conversations.running(sessionID)?.dispatcher.callFailed(callID, how)
  }
}
