import { setTimeout as sleep } from "node:timers/promises"
import { isDeepStrictEqual } from "node:util"
import type { SessionInfo } from "@opencode/client"
import type { Context } from "@opencode/plugin/promise/plugin"
import type { SessionContext, SessionPrompt } from "@opencode/plugin/promise/session"
import type { ToolContext } from "@opencode/plugin/promise/tool"
import type { Options } from "../../options.ts"
import { unlessAborted } from "../../util/abort.ts"
import { realClock } from "../../util/clock.ts"
import { messageOf } from "../../util/errors.ts"
import { keepLatest } from "../../util/lists.ts"
import { logError, logged } from "../../util/log.ts"
import { WORKFLOW_AGENT_PROMPT } from "../../workflow-agent-prompt.ts"
import { WORKFLOW_TOOLS } from "../../workflow-parse-tool.ts"
import { namesWorkflowAgent, WORKFLOW_AGENT } from "../agents/names.ts"
import { type ChatAdapter, USUAL_OUTPUT_LIMITS } from "../chat/adapter.ts"
import { Conversations } from "../chat/conversations.ts"
import { INTERRUPTED, isPlugins, REPORT_INTRO, spentReply } from "../chat/messages.ts"
import type { Ticket } from "../chat/ticket.ts"
import { CLOSING_MS } from "../chat/watchdog.ts"
import { configuredOptions } from "../configured.ts"
import { ruleFor } from "../permissions/rules.ts"
import { metadataOf } from "../sharing/shape.ts"
import { BackgroundCalls } from "./background.ts"
import { Commands, post } from "./commands.ts"
import { V2Driver } from "./driver.ts"
import type { HostEvent } from "./events.ts"
import { pluginApi, subscribe } from "./plugin-api.ts"
import { keepLastMessage, keepOwnPrompt, keepTools } from "./register.ts"
import { fromHostRules, fromHostWord, MARK, STEP_MARK, toHostRules, toHostWord } from "./translate.ts"
import { approveIn } from "./user.ts"

declare const toolHook: Context["tool"]["hook"]
type Call = Parameters<Parameters<typeof toolHook<"execute.before">>[1]>[0]
type EndedCall = Parameters<Parameters<typeof toolHook<"execute.after">>[1]>[0]

/** A worker that is stopped before its first request stays listed, so the list needs a bound. */
const MAX_STARTING = 1000
/** The host puts this before a subagent's prompt. */
const PREFACE = /^You are a subagent spawned by another session\.\n/m
/** The user's global rules come after a plugin agent's, and a session's after both. Each step is held to the caller's. */
const AGENT_RULES = [
  ruleFor("*", "ask"),
  ...[...Object.keys(WORKFLOW_TOOLS), "task", "question"].map((name) => ruleFor(name, "allow")),
]

/** Everything that the plugin does in a chat of OpenCode 2. It is loaded when a workflow is first asked for. */
export class Chats {
  readonly commands: Commands
  readonly #ctx: Context
  readonly #driver: V2Driver
  readonly #conversations = new Conversations()
  readonly #background = new BackgroundCalls()
  /** Workers that a ticket has opened, until their first model request. */
  readonly #starting = new Map<string, Ticket>()
  /** Resolves once the reports of its interrupted calls are in a chat's inbox, by that chat. */
  readonly #stopping = new Map<string, Promise<unknown>>()

  constructor(ctx: Context, unloaded: AbortSignal) {
    this.#ctx = ctx
    this.#driver = new V2Driver(pluginApi(ctx, unloaded))
    this.commands = new Commands(ctx, this.#conversations, () => this.#adapter(false))
    const see = (event: HostEvent) =>
      void this.#see(event).catch(logged(`The event ${event.type} could not be handled`))
    subscribe(ctx, unloaded, see).catch(
      (error) => unloaded.aborted || logError("OpenCode's events have stopped", error),
    )
  }

  async begin({ id, parentID, permissions }: SessionInfo, { prompt }: SessionPrompt): Promise<void> {
    // The rules of a session with no parent are the caller's, and must not be lost.
    const own = parentID ? [] : fromHostRules(permissions)
    if (!isDeepStrictEqual(own.slice(-AGENT_RULES.length), AGENT_RULES))
      await this.#ctx.session.update({ sessionID: id, permissions: toHostRules([...own, ...AGENT_RULES]) })
    const canNest = await canStartSubagents(this.#ctx, id)
    if (!this.#conversations.get(id)) this.#background.expect(id)
    const sessions = { sessionId: id, chatId: parentID ?? id }
    prompt.text = this.#conversations.begin(this.#adapter(canNest), sessions, prompt.text.replace(PREFACE, ""))
  }

  async beforePrompt(message: SessionPrompt): Promise<void> {
    const { sessionID, prompt, metadata } = message
    if (!metadata?.[MARK] && !isPlugins(prompt.text))
      prompt.text = this.#conversations.said(this.#ctx.location.directory, sessionID, prompt.text)
    // The report of an interrupted run would otherwise come after the answer to this message, such as a resume's report.
    const posted = Promise.all([this.#stopping.get(sessionID), this.commands.stopping(sessionID)])
    await unlessAborted(posted, AbortSignal.timeout(CLOSING_MS)).catch(logged("A stopped run's report is late"))
    await this.#meetTicket(message)
  }

  async #meetTicket(message: SessionPrompt): Promise<void> {
    const { sessionID, prompt: given } = message
    const ticket = this.#conversations.ticket(given.text)
    if (!ticket) return
    const { prompt, rules } = await ticket.meet(sessionID, given.text.replace(PREFACE, ""))
    this.#background.expect(sessionID)
    this.#starting.set(sessionID, ticket)
    keepLatest(this.#starting, MAX_STARTING)
    given.text = prompt.text ?? ""
    message.metadata = { ...message.metadata, ...metadataOf(prompt.shape) }
    await this.#ctx.session.update({ sessionID, permissions: toHostRules(rules), metadata: { [STEP_MARK]: true } })
    await this.#driver.prepare(sessionID, prompt)
  }

  callTool(name: string, args: unknown, { sessionID: sessionId, signal }: ToolContext): Promise<string> {
    const approve = approveIn(this.#ctx, this.#driver, sessionId)
    return this.#conversations.callTool(name, args, { sessionId, signal, approve })
  }

  async beforeRequest(request: SessionContext): Promise<void> {
    const { sessionID, tools } = request
    const ticket = this.#starting.get(sessionID)
    this.#starting.delete(sessionID)
    // The abort came while the host was still taking the prompt, and found nothing to stop.
    if (ticket?.isAbortExpected) throw new Error("This step was stopped.")
    const conversation = this.#conversations.get(sessionID)
    const isEndedAgent = !conversation && request.agent === WORKFLOW_AGENT
    if (isEndedAgent && this.#background.endsWithNotice(request)) throw new Error("The workflow agent has ended.")
    this.#background.dropNotices(request)
    if (isEndedAgent) keepLastMessage(request, REPORT_INTRO)
    if (!conversation) return this.commands.beforeRequest(request)
    if (!conversation.allowsTurn()) throw new Error("The plugin has stopped the workflow agent.")
    const needed: Record<string, unknown> = { ...WORKFLOW_TOOLS, ...conversation.hostTools }
    keepTools(request, (name) => Boolean(needed[fromHostWord(name)]) && name === toHostWord(name))
    keepOwnPrompt(request, WORKFLOW_AGENT_PROMPT)
    shortenSpentReplies(request)
    if (tools.subagent) tools.subagent.description = 'Starts a step. Call it only when "next" lists it.'
  }

  async beforeIdle(sessionId: string): Promise<void> {
    const isOwnChat = this.#conversations.get(sessionId)?.chatId === sessionId
    const isPosted = isOwnChat && (await this.#conversations.post(sessionId, true))
    if (isPosted) return
    if (this.#background.isAwaited(sessionId)) return this.#reportBeforeNotice(sessionId)
    if (!(await this.commands.awaitReport(sessionId))) await this.#background.hold(sessionId)
  }

  /** The host's notice then wakes the chat, which reads both in one turn. */
  async #reportBeforeNotice(agentId: string): Promise<void> {
    await this.#conversations.report(agentId)
    await this.#conversations.post(agentId, false)
  }

  async beforeTool(call: Call): Promise<void> {
    const dispatcher = this.#conversations.get(call.sessionID)?.dispatcher
    if (!dispatcher && namesWorkflowAgent(call.input)) {
      this.#conversations.expect(call.sessionID, realClock.now(), call.input)
      // The host invites follow-ups, such as "Stop", which an agent would read only after its run. A new one takes them.
      const { sessionID, ...fresh } = Object(call.input)
      if (this.#conversations.running(sessionID)) call.input = fresh
    }
    if (!dispatcher || call.tool in WORKFLOW_TOOLS) return
    call.input = await dispatcher.beforeCall(fromHostWord(call.tool), call.id, call.input)
  }

  async afterTool(call: EndedCall): Promise<void> {
    const dispatcher = this.#conversations.get(call.sessionID)?.dispatcher
    if (call.tool === "subagent" && !dispatcher) return this.#handOverReport(call)
    if (call.status === "error" && isDismissal(call.error)) return dispatcher?.questionDismissed(call.id)
    if (call.status === "error") return dispatcher?.questionUnanswered(call.id)
    if (call.tool === "subagent" && isInBackground(call))
      await this.#background.finished(String(call.result.metadata?.sessionID))
    const reply = await dispatcher?.afterCall(call.id, call.result.metadata)
    if (reply) replaceOutput(call, reply)
  }

  /** The host closes, or reloads the plugin because its config or source has changed. The next copy knows of no run. */
  async dispose(withinMs: number): Promise<void> {
    const stopped = this.#conversations.dispose("OpenCode was closed, or has reloaded the plugin.")
    const ending = this.#conversations.atWork.map(async (sessionID) => {
      const posted = this.#conversations.post(sessionID, false)
      // The report may be held up. An agent that outlived this copy would then give the chat its own last words.
      await Promise.race([posted, sleep(withinMs / 2)])
      await Promise.all([posted, this.#ctx.session.interrupt({ sessionID })])
    })
    await Promise.all([...ending, stopped].map((each) => each.catch(logged("A run could not be ended cleanly"))))
  }

  /** The main agent's call waits here for the run, and gets the report in place of the workflow agent's last words. */
  async #handOverReport(call: EndedCall): Promise<void> {
    const conversations = this.#conversations
    const agentId = String(
      call.status === "error"
        ? call.error.message.match(/sessionID: (\w+)/)?.[1]
        : (call.result.metadata?.sessionID ??
            (namesWorkflowAgent(call.input) && conversations.startedBy(call.sessionID))),
    )
    if (!conversations.unreported(agentId)) return
    if (isInBackground(call)) {
      this.#background.follow(call.sessionID, agentId)
      return conversations.detach(agentId)
    }
    // If the call is interrupted meanwhile, its failure takes the report.
    await conversations.report(agentId)
    // A failure cannot be made a result.
    if (call.status === "error") return void (await conversations.post(agentId, true))
    const report = await conversations.takeReport(agentId)
    if (report) replaceOutput(call, report)
  }

  async #see({ type, data }: HostEvent): Promise<void> {
    const { sessionID } = data
    const conversations = this.#conversations
    if (type === "session.inbox.enqueued") this.#background.enqueued(data)
    if (type === "session.deleted") this.#background.ended(sessionID)
    if (type === "session.deleted") conversations.sessionDeleted(sessionID)
    if (type === "session.tool.failed") {
      const dispatcher = conversations.running(sessionID)?.dispatcher
      if (isDismissal(data.error)) dispatcher?.questionDismissed(data.id)
      dispatcher?.callFailed(data.id, data.error.type === "aborted" ? "interrupted" : "ended")
      // No hook follows the main agent's call if it was interrupted.
      const posted = conversations.callInterrupted(String(data.metadata?.sessionID))
      const all = Promise.allSettled([this.#stopping.get(sessionID), posted])
      this.#stopping.set(sessionID, all)
      await all
      if (this.#stopping.get(sessionID) === all) this.#stopping.delete(sessionID)
      await posted
    }
    if (!type.startsWith("session.execution.")) return
    if (type === "session.execution.interrupted") {
      conversations.running(sessionID)?.agentInterrupted()
      conversations.chatInterrupted(sessionID)
      this.commands.chatInterrupted(sessionID)
      for (const agentId of this.#background.interrupt(sessionID)) conversations.running(agentId)?.stop(INTERRUPTED)
    }
    const hasFailed = type === "session.execution.failed"
    const ended = conversations.turnEnded(sessionID).finally(() => this.#background.ended(sessionID))
    await Promise.all([ended, hasFailed && this.commands.chatFailed(sessionID)])
    const shown = conversations.takeOutcomes(sessionID)
    if (shown) await this.commands.show(sessionID, shown)
  }

  #adapter(canNest: boolean): ChatAdapter {
    const ctx = this.#ctx
    let options: Options | undefined
    return {
      driver: this.#driver,
      directory: ctx.location.directory,
      get options() {
        options ??= configuredOptions(ctx.options, ctx.location.directory)
        return options
      },
      canNest,
      addedRules: AGENT_RULES,
      clock: realClock,
      outputLimits: USUAL_OUTPUT_LIMITS,
      taskCall: (args) => ({ tool: "subagent", args }),
      // Only a TUI plugin can show one.
      toast() {},
      showsRequests: true,
      announcesEnd: false,
      post: (chatId, message, wake) => post(ctx, chatId, message, wake),
      approveIn: (sessionId) => approveIn(ctx, this.#driver, sessionId),
      // A plugin can neither answer a question nor dismiss it.
      withdrawQuestion: (sessionID) => ctx.session.interrupt({ sessionID }),
    }
  }
}

/** `opencode run` too turns a question down, in words of its own. That means only that nobody is there. */
const isDismissal = ({ message }: { message: string }) => message.startsWith("The user dismissed")

const isInBackground = (call: EndedCall) => call.status === "completed" && call.result.metadata?.status === "running"

function shortenSpentReplies({ messages }: SessionContext): void {
  const latest = messages.findLastIndex(({ role }) => role === "assistant")
  for (const { content } of messages.slice(0, latest)) {
    for (const part of content) {
      if (part.type !== "tool-result" || part.result.type !== "text") continue
      Object.assign(part, { result: { type: "text", value: spentReply(String(part.result.value)) } })
    }
  }
}

function replaceOutput(call: Extract<EndedCall, { status: "completed" }>, content: string): void {
  // The host cuts only output of which it is not told whether it is cut.
  call.result = { ...call.result, content, metadata: { ...call.result.metadata, truncated: false } }
}

/** A plugin cannot read the config. The `subagent` tool checks the depth first, and then whether the agent exists. */
async function canStartSubagents(ctx: Context, sessionID: string): Promise<boolean> {
  const tool = (await ctx.tool.list()).find(({ id }) => id === "subagent")
  // The host's own has an Effect schema. Another plugin's might start a subagent for the trial call.
  if (!tool || !("ast" in tool.input)) return false
  const context = { sessionID, signal: new AbortController().signal } as ToolContext
  const refusal = await tool.execute({ agent: "", description: "", prompt: "" }, context).catch(messageOf)
  return String(refusal).startsWith("Unknown agent")
}
