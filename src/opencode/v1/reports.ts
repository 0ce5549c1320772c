import type { Hooks } from "@opencode-ai/plugin"
import type { OpencodeClient } from "@opencode-ai/sdk/v2/client"
import type { Part, ToolPart, ToolStateCompleted } from "@opencode-ai/sdk/v2/types"
import { keepLatest } from "../../util/lists.ts"
import { logged } from "../../util/log.ts"
import { WORKFLOW_AGENT } from "../agents/names.ts"
import { type Conversations, MAX_WAITING } from "../chat/conversations.ts"
import { reportMessage, shownOf } from "../chat/messages.ts"

type Message = Parameters<NonNullable<Hooks["experimental.chat.messages.transform"]>>[1]["messages"][number]

/** What the plugin has put on the screen, and no model reads. */
const isOutcome = ({ parts }: Message) => parts.every((part) => part.type === "text" && part.ignored)

const NOT_ENDED = "The workflow had not ended when this was written. /workflow status shows how it stands."

/**
 * Makes a report the result of the chat's `task()` call. No hook can hold or rewrite a call that has failed, so for a
 * run that outlasts its workflow agent the chat waits before its next request, and the stored call is put right.
 */
export class Reports {
  readonly #client: OpencodeClient
  readonly #conversations: Conversations
  /** By part, until it is read back: a request that follows an interruption may have been read before it was stored. */
  readonly #completed = new Map<string, ToolStateCompleted>()

  /** The reports that are all that their chat's next request needs, by that chat. */
  readonly #enough = new Map<string, string>()
  /** The chats whose current request is cut down to such a report. */
  readonly #brief = new Set<string>()

  constructor(client: OpencodeClient, conversations: Conversations) {
    this.#client = client
    this.#conversations = conversations
  }

  async afterTask(
    chatId: string,
    result: { output: string; metadata?: { sessionId?: string; background?: boolean } },
  ): Promise<void> {
    const { sessionId = this.#conversations.startedBy(chatId) ?? "", background } = result.metadata ?? {}
    result.metadata = { ...result.metadata, sessionId }
    const conversation = this.#conversations.unreported(sessionId)
    if (background) await this.#conversations.detach(sessionId)
    else if (conversation)
      result.output = (conversation.isOver && (await this.#conversations.report(sessionId))) || NOT_ENDED
    if (conversation?.isOver && conversation.isReportEnough)
      keepLatest(this.#enough.set(chatId, result.output), MAX_WAITING)
  }

  isBrief(chatId: string): boolean {
    return this.#brief.has(chatId)
  }

  /** The host follows a command with a request of full size. Unless the chat owes another answer, the report will do. */
  cutDown(messages: Message[]): void {
    const [before, , call, hidden] = [-4, -3, -2, -1].map((at) => messages.at(at))
    const chatId = hidden?.info.sessionID ?? ""
    const report = this.#enough.get(chatId)
    this.#enough.delete(chatId)
    this.#brief.delete(chatId)
    const isAnswered =
      !before || (before.info.role === "assistant" && before.info.finish !== "tool-calls") || isOutcome(before)
    const isCommands = call?.parts.some((part) => part.type === "tool" && part.state.input.command)
    const part = hidden?.parts.find((each) => each.type === "text")
    if (!report || !hidden || !part?.synthetic || !isCommands || !isAnswered) return
    messages.splice(0, messages.length, { ...hidden, parts: [{ ...part, text: reportMessage(report).text }] })
    keepLatest(this.#brief.add(chatId), MAX_WAITING)
  }

  /** Waits for the runs of the chat's calls, and changes `messages` to match. */
  async beforeRequest(messages: { parts: Part[] }[]): Promise<void> {
    const calls = messages.flatMap(({ parts }) => parts).filter((part) => part.type === "tool")
    // An agent that was given a second task has two calls, and the report is the later one's.
    const latest = new Map(calls.map((call) => ["metadata" in call.state && call.state.metadata?.sessionId, call]))
    await Promise.all([...latest].map(([agentId, call]) => this.#complete(call, String(agentId))))
    await this.#showStatus(calls.at(-1), messages.at(-1)?.parts ?? [])
  }

  async #complete(call: ToolPart, agentId: string): Promise<void> {
    const completed = this.#completed.get(call.id)
    if (completed) {
      if (call.state.status === "completed" && call.state.output === completed.output) this.#completed.delete(call.id)
      else call.state = completed
      return
    }
    const conversation = this.#conversations.unreported(agentId)
    if (conversation?.chatId !== call.sessionID || conversation.isDetached || call.state.status === "pending") return
    const { input, metadata: { interrupted: _, ...metadata } = {}, time } = call.state
    const shared = { input, metadata, title: String(input.description) }
    // It is taken last, as the user may interrupt this wait and start another.
    const report = this.#conversations.report(agentId)
    if (!conversation.isOver)
      await this.#store({ ...call, state: { ...shared, status: "running", time: { start: time.start } } })
    const output = (await report) ?? ""
    void this.#conversations.takeReport(agentId)
    if (call.state.status === "completed" && call.state.output === output) return
    call.state = { ...shared, status: "completed", output, time: { start: time.start, end: Date.now() } }
    this.#completed.set(call.id, call.state)
    keepLatest(this.#completed, MAX_WAITING)
    await this.#store(call)
  }

  /** The TUI does not show a call's result. The host follows a command's call with a hidden message, which can. */
  async #showStatus(call: ToolPart | undefined, [hidden, ...others]: Part[]): Promise<void> {
    if (call?.state.status !== "completed" || hidden?.type !== "text" || !hidden.synthetic || others.length > 0) return
    const { input, output } = call.state
    if (!input.command || input.subagent_type !== WORKFLOW_AGENT || !hidden.text.startsWith("Summarize the task"))
      return
    const id = `${hidden.id}w`
    const text = this.#conversations.takeOutcomes(call.sessionID) ?? shownOf(output)
    await this.#store({ ...hidden, id, text, synthetic: false, ignored: true })
  }

  /** Never fails: the model gets the report even if the chat's record cannot be changed. */
  async #store(part: Part): Promise<void> {
    const { sessionID, messageID, id: partID } = part
    await this.#client.part
      .update({ sessionID, messageID, partID, part })
      .catch(logged("A report could not be stored in its chat"))
  }
}
