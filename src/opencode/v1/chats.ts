import type { Hooks, PluginInput, ToolContext } from "@opencode-ai/plugin"
import type { Event, ToolPart } from "@opencode-ai/sdk/v2/types"
import { messageOf } from "../../errors.ts"
import { parseOptions } from "../../options.ts"
import { fence } from "../../text.ts"
import { WORKFLOW_AGENT } from "../agents.ts"
import { Conversations, INTERRUPTED } from "../chat/conversations.ts"
import { manage } from "../chat/manage.ts"
import { parseCommand } from "../chat/request.ts"
import type { Surface } from "../chat/surface.ts"
import type { Configured } from "./config.ts"
import { pluginDriver, type V1Driver } from "./driver.ts"
import { relayThrough } from "./relay.ts"

type Args<Name extends keyof Hooks> = Parameters<Extract<Hooks[Name], (...args: never[]) => unknown>>

const CANCELLED = /^(Task cancelled|Tool execution aborted|Cancelled)$|: (The operation was )?aborted\.?$/i

/** Everything that the plugin does in a chat of OpenCode 1. It is loaded when a workflow is first asked for. */
export class Chats {
  readonly #driver: V1Driver
  readonly #surface: Surface
  readonly #conversations = new Conversations()

  constructor(input: PluginInput, options: unknown, { canNest, outputLimits }: Configured) {
    const driver = pluginDriver(input)
    this.#driver = driver
    this.#surface = {
      driver,
      directory: input.directory,
      // Read when a run needs them: a plugin that throws while it loads is dropped without a word.
      get options() {
        return parseOptions(options)
      },
      canNest,
      outputLimits,
      taskCall: ({ agent, description, prompt }) => ({
        tool: "task",
        args: { subagent_type: agent, description, prompt },
      }),
      toast: (message, variant) => void driver.toast(message, variant),
      async deliver(chatId, text) {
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
    return this.#conversations.callTool(name, args, { sessionId: context.sessionID, signal: context.abort, approve })
  }

  async command(script: string | undefined, ...[input, { parts }]: Args<"command.execute.before">): Promise<void> {
    const request = parseCommand(input.arguments, script)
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
      part.text = this.#conversations.begin(this.#surface, sessionID, part.text)
      return
    }
    const ticket = this.#conversations.ticket(part.text)
    if (!ticket) return
    const { prompt, rules } = await ticket.meet(sessionID)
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
    const call = tool === "task" ? await dispatcher.claim(callID, args) : dispatcher.questionCall()
    for (const name of Object.keys(args)) delete args[name]
    Object.assign(args, call.args)
  }

  async afterTool(...[{ tool, sessionID, callID }, result]: Args<"tool.execute.after">): Promise<void> {
    const dispatcher = this.#conversations.get(sessionID)?.dispatcher
    // A command's subtask that has failed comes here with no result.
    if (!result) return
    if (dispatcher && tool === "task") result.output = JSON.stringify(await dispatcher.receipt(callID))
    else if (dispatcher && tool === "question") {
      dispatcher.answer(result.metadata.answers?.[0]?.join(", ") || undefined)
      result.output = JSON.stringify({ next: await dispatcher.next() })
    } else if (tool === "task") {
      const child: string = result.metadata?.sessionId
      if (result.metadata?.background) return
      result.output = (await this.#conversations.takeReport(child)) ?? result.output
    }
  }

  /** No hook can rewrite a `task()` that failed, so its report is added each time the main agent's model is called. */
  async addLostReports(...[, { messages }]: Args<"experimental.chat.messages.transform">): Promise<void> {
    if (this.#conversations.reports.size === 0) return
    for (const part of messages.flatMap(({ parts }) => parts)) {
      if (part.type !== "tool" || part.state.status !== "error") continue
      const report = await this.#conversations.reports.get(String(part.state.metadata?.sessionId))
      if (report) part.state = { ...part.state, error: `${part.state.error}\n${fence("workflow-report", report)}` }
    }
  }

  event(event: Event): void {
    this.#driver.feed(event)
    if (event.type === "session.idle") this.#conversations.end(event.properties.sessionID)
    if (event.type === "session.error" && event.properties.error?.name === "MessageAbortedError") {
      this.#conversations.get(event.properties.sessionID ?? "")?.end(INTERRUPTED)
    }
    if (event.type === "message.part.updated" && event.properties.part.type === "tool")
      this.#toolUpdated(event.properties.part)
  }

  async dispose(): Promise<void> {
    await this.#conversations.dispose()
  }

  #toolUpdated({ sessionID, callID, state }: ToolPart) {
    if (state.status !== "error") return
    this.#conversations.get(sessionID)?.dispatcher.callFailed(callID, CANCELLED.test(state.error))
  }
}
