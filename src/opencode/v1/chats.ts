import type { Hooks, PluginInput, ToolContext } from "@opencode-ai/plugin"
import type { Event, ToolPart } from "@opencode-ai/sdk/v2/types"
import { messageOf } from "../../errors.ts"
import { parseOptions } from "../../options.ts"
import { fence } from "../../text.ts"
import { WORKFLOW_TOOLS } from "../../workflow-parse-tool.ts"
import { WORKFLOW_AGENT } from "../agents.ts"
import { Conversation } from "../chat/conversation.ts"
import { manage } from "../chat/manage.ts"
import { commandPrompt, parseCommand, type Request } from "../chat/request.ts"
import type { Surface } from "../chat/surface.ts"
import type { Configured } from "./config.ts"
import { pluginDriver, type V1Driver } from "./driver.ts"
import { relayThrough } from "./relay.ts"

type Args<Name extends keyof Hooks> = Parameters<Extract<Hooks[Name], (...args: never[]) => unknown>>

const INTERRUPTED = /^(Task cancelled|Tool execution aborted|Cancelled)$|: (The operation was )?aborted\.?$/i

/** Everything that the plugin does in a chat of OpenCode 1. It is loaded when a workflow is first asked for. */
export class Chats {
  readonly #driver: V1Driver
  readonly #surface: Surface
  /** By the workflow agent's session, until its turn and its run are over. */
  readonly #conversations = new Map<string, Conversation>()
  /** The latest report of each workflow agent's session, until the main agent has it. */
  readonly #reports = new Map<string, Promise<string>>()
  /** What was typed after a slash, by the prompt that stands for it. */
  readonly #commands = new Map<string, Request>()
  readonly #running = new Set<Conversation>()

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
      questionCall({ text, choices = [] }) {
        const listed = choices.map((label) => ({ label, description: "" }))
        return { tool: "question", args: { questions: [{ question: text, header: "Workflow", options: listed }] } }
      },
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
    return this.#conversations.has(sessionId)
  }

  async callTool(name: string, args: unknown, context: ToolContext): Promise<string> {
    const conversation = this.#conversations.get(context.sessionID)
    const tool = WORKFLOW_TOOLS[name]
    if (!conversation || !tool) throw new Error(`Only the ${WORKFLOW_AGENT} subagent uses ${name}. Hand it the task.`)
    const interrupt = () => conversation.end("Interrupted by the user.")
    context.abort.addEventListener("abort", interrupt)
    try {
      return JSON.stringify(await tool.call(conversation, args, relayThrough(context, this.#driver)))
    } finally {
      context.abort.removeEventListener("abort", interrupt)
    }
  }

  async command(script: string | undefined, ...[input, { parts }]: Args<"command.execute.before">): Promise<void> {
    const request = parseCommand(input.arguments, script)
    const [subtask] = parts
    if (subtask?.type !== "subtask") return
    if (request.script || request.resume) {
      subtask.prompt = `workflow command ${crypto.randomUUID()}`
      subtask.description = `/${input.command} ${input.arguments}`.trim().slice(0, 80)
      this.#commands.set(subtask.prompt, request)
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
      return this.#begin(sessionID, part)
    }
    const [ticket] = [...this.#conversations.values()].flatMap(({ dispatcher }) => dispatcher.ticket(part.text) ?? [])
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
      this.#end(child)
      result.output = (await this.#reports.get(child)) ?? result.output
      this.#reports.delete(child)
    }
  }

  /** No hook can rewrite a `task()` that failed, so its report is added each time the main agent's model is called. */
  async addLostReports(...[, { messages }]: Args<"experimental.chat.messages.transform">): Promise<void> {
    if (this.#reports.size === 0) return
    for (const part of messages.flatMap(({ parts }) => parts)) {
      if (part.type !== "tool" || part.state.status !== "error") continue
      const report = await this.#reports.get(String(part.state.metadata?.sessionId))
      if (report) part.state = { ...part.state, error: `${part.state.error}\n${fence("workflow-report", report)}` }
    }
  }

  event(event: Event): void {
    this.#driver.feed(event)
    if (event.type === "session.idle") this.#end(event.properties.sessionID)
    if (event.type === "session.error" && event.properties.error?.name === "MessageAbortedError") {
      this.#conversations.get(event.properties.sessionID ?? "")?.end("Interrupted by the user.")
    }
    if (event.type === "message.part.updated" && event.properties.part.type === "tool")
      this.#toolUpdated(event.properties.part)
  }

  async dispose(): Promise<void> {
    await Promise.all([...this.#running].map((conversation) => conversation.dispose()))
  }

  #toolUpdated({ sessionID, callID, state }: ToolPart) {
    if (state.status !== "error") return
    this.#conversations.get(sessionID)?.dispatcher.callFailed(callID, INTERRUPTED.test(state.error))
  }

  #begin(sessionId: string, part: { text: string }) {
    if (this.has(sessionId)) return
    const command = this.#commands.get(part.text)
    this.#commands.delete(part.text)
    if (command) part.text = commandPrompt(command)
    const conversation = new Conversation(this.#surface, sessionId, command)
    this.#conversations.set(sessionId, conversation)
    this.#running.add(conversation)
  }

  #end(sessionId: string) {
    const conversation = this.#conversations.get(sessionId)
    if (!conversation) return
    this.#conversations.delete(sessionId)
    conversation.end()
    this.#reports.set(sessionId, conversation.report().catch(messageOf))
    void conversation.settled().then(() => this.#running.delete(conversation))
  }
}
