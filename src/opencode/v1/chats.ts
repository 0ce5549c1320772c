import type { Hooks, PluginInput, ToolContext } from "@opencode-ai/plugin"
import type { Event, ToolPart } from "@opencode-ai/sdk/v2/types"
import { messageOf } from "../../errors.ts"
import { parseOptions } from "../../options.ts"
import { WORKFLOW_AGENT } from "../agents.ts"
import { Conversations } from "../chat/conversations.ts"
import { manage, readCommand } from "../chat/manage.ts"
import { reportMessage, spentReply } from "../chat/messages.ts"
import type { Surface } from "../chat/surface.ts"
import type { Configured } from "./config.ts"
import { pluginDriver, type V1Driver } from "./driver.ts"
import { relayThrough } from "./relay.ts"
import { Reports } from "./reports.ts"
import { refusalOf } from "./turn.ts"

type Args<Name extends keyof Hooks> = Parameters<Extract<Hooks[Name], (...args: never[]) => unknown>>

/** How the host begins the message that tells a chat of the end of a background subagent. */
const TASK_NOTICE = /^<task id="(\w+)"/

/** Everything that the plugin does in a chat of OpenCode 1. It is loaded when a workflow is first asked for. */
export class Chats {
  readonly #driver: V1Driver
  readonly #surface: Surface
  readonly #conversations = new Conversations()
  readonly #reports: Reports
  /** The call behind each open question of a workflow agent. */
  readonly #questionCalls = new Map<string, string>()

  constructor(input: PluginInput, options: unknown, { canNest, outputLimits }: Configured) {
    const driver = pluginDriver(input)
    this.#driver = driver
    this.#reports = new Reports(driver.client, this.#conversations)
    this.#surface = {
      driver,
      directory: input.directory,
      // Read when a run needs them: a plugin that throws while it loads is dropped without a word.
      get options() {
        return parseOptions(options)
      },
      canNest,
      addedRules: [],
      outputLimits,
      taskCall: ({ agent, description, prompt }) => ({
        tool: "task",
        args: { subagent_type: agent, description, prompt },
      }),
      toast: (message, variant) => void driver.toast(message, variant),
      withdrawQuestion: (sessionId) => driver.withdrawQuestion(sessionId),
      async deliver(chatId, report) {
        const text = reportMessage(report)
        const { agent, model: chosen } = await driver.session(chatId)
        const model = chosen && { providerID: chosen.providerID, modelID: chosen.modelID }
        const message = { sessionID: chatId, agent, model, variant: chosen?.variant, noReply: true }
        await driver.client.session.prompt({ ...message, parts: [{ type: "text", text }] }, { throwOnError: true })
      },
    }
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
    const request = readCommand(input.arguments, script, this.#surface.directory)
    const [subtask] = parts
    if (subtask?.type !== "subtask") return
    if (request.script || request.resume) {
      subtask.prompt = this.#conversations.hold(request)
      subtask.description = `/${input.command} ${input.arguments}`.trim().slice(0, 80)
      return
    }
    const text = await manage(request, this.#surface.directory).catch(messageOf)
    const aside = "The text above is the output of /workflow, which the user has seen. Acknowledge it in a few words."
    parts.splice(
      0,
      1,
      ...([
        { type: "text", text },
        { type: "text", text: aside, synthetic: true },
      ] as typeof parts),
    )
  }

  async message(...[{ sessionID }, { message, parts }]: Args<"chat.message">): Promise<void> {
    const [part] = parts
    if (part?.type !== "text") return
    if (message.agent === WORKFLOW_AGENT) {
      // The host has attached whatever an `@` in the request names.
      parts.splice(1)
      const { parentId: chatId = sessionID } = await this.#driver.session(sessionID)
      part.text = this.#conversations.begin(this.#surface, { sessionId: sessionID, chatId }, part.text)
      return
    }
    const report = part.synthetic && (await this.#conversations.takeReport(TASK_NOTICE.exec(part.text)?.[1] ?? ""))
    if (report) {
      part.text = reportMessage(report)
      return
    }
    const ticket = this.#conversations.ticket(part.text)
    if (!ticket) return
    const { prompt, rules } = await ticket.meet(sessionID, part.text)
    part.text = prompt.text ?? ""
    Object.assign(message, { model: prompt.model, system: prompt.system })
    await this.#driver.addRules(sessionID, rules)
  }

  async beforeRequest(...[{ sessionID, agent, message }]: Args<"chat.params">): Promise<void> {
    const conversation = agent === WORKFLOW_AGENT ? this.#conversations.get(sessionID) : undefined
    if (!conversation) return
    if (!conversation.allowsTurn()) throw new Error("The workflow agent was given up.")
    // The host reads this after the hook. Most runs ask nothing, and need not pay for the tool's description.
    message.tools = { ...message.tools, question: conversation.dispatcher.hasQuestion }
  }

  /** The project's instructions and environment are for workers: the workflow agent would pay for them on every turn. */
  trimSystem(...[{ sessionID = "" }, { system }]: Args<"experimental.chat.system.transform">): void {
    const start = this.has(sessionID) ? (system[0]?.indexOf("\nYou are powered by the model") ?? -1) : -1
    if (start > 0) system[0] = system[0]?.slice(0, start) ?? ""
  }

  async beforeTool(...[{ tool, sessionID, callID }, { args }]: Args<"tool.execute.before">): Promise<void> {
    const dispatcher = this.#conversations.get(sessionID)?.dispatcher
    if (!dispatcher || (tool !== "task" && tool !== "question")) return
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
    else if (tool === "task" && args?.subagent_type === WORKFLOW_AGENT) await this.#reports.afterTask(result)
  }

  /** In a chat with the workflow agent itself, the report takes the place of its last words. */
  async afterText(...[{ sessionID }, output]: Args<"experimental.text.complete">): Promise<void> {
    const conversation = this.#conversations.get(sessionID)
    if (conversation?.chatId !== sessionID || !conversation.isOver) return
    output.text = (await this.#conversations.takeReport(sessionID)) ?? output.text
  }

  async afterCompaction(...[{ sessionID }, output]: Args<"experimental.compaction.autocontinue">): Promise<void> {
    if (await this.#driver.settledTurn(sessionID)) output.enabled = false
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
  }

  event(event: Event): void {
    this.#driver.feed(event)
    if (event.type === "session.idle") this.#idle(event.properties.sessionID).catch(() => {})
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

  async #idle(sessionId: string) {
    // A chat that waits for a run goes idle only if it is interrupted.
    this.#conversations.chatInterrupted(sessionId)
    const conversation = this.#conversations.get(sessionId)
    this.#conversations.end(sessionId)
    // The host tells a chat of the end of a background subagent, unless that was cancelled.
    const isUntold = conversation?.isDetached && (conversation.chatId === sessionId || conversation.wasGivenUp)
    const report = isUntold && (await this.#conversations.takeReport(sessionId))
    if (report) await this.#surface.deliver(conversation.chatId, report)
  }

  #toolUpdated({ sessionID, callID, state }: ToolPart) {
    if (state.status !== "error") return
    // These exact words are the host's: a worker's own error comes with a prefix.
    // A call is also marked `interrupted` when the agent is, but then `session.error` has stopped the run already.
    const how = state.error === "Task cancelled" ? "interrupted" : state.metadata?.interrupted ? "dropped" : "ended"
    this.#conversations.running(sessionID)?.dispatcher.callFailed(callID, how)
  }
}
