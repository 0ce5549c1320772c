import type { Question } from "../../engine/host.ts"
import type { Run } from "../../engine/run.ts"
import type { RunState } from "../../engine/state.ts"
import { parseOptions } from "../../options.ts"
import { outcomeText } from "../../report/outcome.ts"
import { reportText, termsText } from "../../report/text.ts"
import { serve } from "../../runs/launch.ts"
import type { Wish } from "../../runs/requests.ts"
import { Starting } from "../../runs/starting.ts"
import { RunStore } from "../../runs/store.ts"
import { outline } from "../../script/views/outline.ts"
import { unlessAborted } from "../../util/abort.ts"
import { messageOf } from "../../util/errors.ts"
import { logError, logged } from "../../util/log.ts"
import type { User } from "../permissions/user.ts"
import { CHAT_DELETED } from "../wire/turn.ts"
import type { ChatAdapter, ListedCall } from "./adapter.ts"
import { type Block, placeBlocks } from "./blocks.ts"
import { GOAL } from "./commands.ts"
import { Dispatcher } from "./dispatcher.ts"
import { chatHost, type Sessions } from "./host.ts"
import { answerTo, isSaved } from "./manage.ts"
import { failed, heldMessage, INTERRUPTED, neverOpened, notRun, reportMessage, wentOn } from "./messages.ts"
import { boundsFor } from "./output.ts"
import { withOwnRun } from "./own-runs.ts"
import { parseRequest, type Request } from "./request.ts"
import { AgentSpending } from "./spending.ts"
import { start } from "./start.ts"
import { toastProgress } from "./toasts.ts"
import { Watchdog } from "./watchdog.ts"
import { MADE_WAY } from "./wishes.ts"

export interface Reply {
  run?: string
  plan?: string
  error?: string
  next: ListedCall[]
}

/**
 * One task of the workflow agent: at most one run, and the report that the main agent gets for it.
 * Only a stop ends the run early. If the agent ends first, or is given up, the run goes on without it.
 */
export class Conversation {
  readonly dispatcher: Dispatcher
  readonly sessionId: string
  readonly chatId: string
  /** No call of the chat waits for the report. */
  isDetached: boolean
  /** Whether the call that started the agent is known. Another plugin's `task` may not name its child. */
  hasCall: boolean
  /** The error that ended the agent's turn, on a host that tells of it before it has stored it. */
  error: string | undefined
  readonly #adapter: ChatAdapter
  readonly #command: Request | undefined
  readonly #starting: Starting
  readonly #blocks: Block[]
  readonly #sessions: Sessions
  readonly #watchdog: Watchdog
  readonly #spending: AgentSpending
  readonly #unwatch: () => void
  #opening: Promise<unknown> = Promise.resolve()
  /** Set once the agent has no more part in the run. Resolves when the run, if there is to be one, goes on alone. */
  #takeover: Promise<void> | undefined
  #run: Run | undefined
  #report: Promise<string> | undefined
  #outcome: string | undefined
  #isBackground = false
  /** The plugin itself has interrupted the agent. */
  #wasGivenUp = false
  #hasFailed = false
  #stopReason: string | undefined
  /** What the main agent is told if no run is waited for. */
  #message: string | undefined

  /** `command`: what the user typed after a slash, which counts whatever the model makes of it. `blocks`: of the prompt. */
  constructor(adapter: ChatAdapter, sessions: Sessions, command?: Request, blocks: Block[] = []) {
    const { sessionId, chatId } = sessions
    this.dispatcher = new Dispatcher(adapter)
    this.sessionId = sessionId
    this.chatId = chatId
    this.isDetached = sessionId === chatId
    this.hasCall = this.isDetached || command !== undefined
    this.#adapter = adapter
    this.#command = command
    this.#starting = command?.starting ?? new Starting(adapter.directory, { chatId })
    this.#blocks = blocks
    this.#sessions = sessions
    this.#watchdog = new Watchdog({
      need: () => (this.isOver ? "finished" : this.#run || command ? "spare" : "needed"),
      progress: () => this.dispatcher.progress,
      isWaiting: () => this.dispatcher.isWaitedFor,
      clock: adapter.clock,
      silenceMs: silenceOf(adapter),
      giveUp: (cause) => {
        this.#wasGivenUp = true
        this.#takeover ??= this.#takeOver(cause)
      },
    })
    this.#spending = new AgentSpending(adapter, sessionId)
    this.#unwatch = adapter.driver.watch(sessionId, (event) => {
      this.#watchdog.see(event)
      if (event.type === "retry") this.dispatcher.requestFailed()
    })
  }

  /** Whether the agent has nothing left to call. */
  get isOver(): boolean {
    return this.#run && !this.#isBackground ? this.#run.state.status !== "running" : this.#message !== undefined
  }

  /** Whether neither a call nor the host will bring the report to the chat. */
  get needsPosting(): boolean {
    const isAnnounced = this.#adapter.announcesEnd && this.chatId !== this.sessionId && !this.#wasGivenUp
    return this.isDetached && !isAnnounced
  }

  /**
   * Whether the chat's model needs only the report: the plugin shows all that matters of a goal that the user typed.
   * If the workflow agent has failed, the provider may refuse any request with no tools.
   */
  get isReportEnough(): boolean {
    return (
      this.#command !== undefined && this.#run?.state.start.name === GOAL && !this.#isBackground && !this.#hasFailed
    )
  }

  /** The first call for a slash command is listed, and is no `task()`. */
  get hostTools(): Dispatcher["hostTools"] {
    return { ...this.dispatcher.hostTools, ...(this.#command && !this.#run && { task: false }) }
  }

  /** `workflow-parse`. Once a run is open, a second call opens no other. */
  async parse(given: unknown, approve: User["approve"]): Promise<Reply> {
    if (this.#takeover) return { next: [] }
    return {
      ...(await this.#openOnce(given, approve)),
      next: await this.dispatcher.next(),
    }
  }

  /** `workflow-next`. */
  async next(approve: User["approve"]): Promise<Reply> {
    await this.#opening
    if (this.#run || this.#message) return { next: await this.dispatcher.next() }
    if (this.#command) return this.parse(undefined, approve)
    return { error: "No run is open. Call workflow-parse first.", next: [{ tool: "workflow-parse", args: {} }] }
  }

  /** `workflow-run`. */
  async runDirect(approve: User["approve"]): Promise<Reply> {
    await this.#opening
    if (!this.#run) return this.next(approve)
    this.dispatcher.goDirect()
    this.dispatcher.release()
    return { next: await this.dispatcher.next(true) }
  }

  /** Call before each of the agent's model requests. Gives false if it has been given up. */
  allowsTurn(): boolean {
    this.dispatcher.countTurn()
    return this.#watchdog.allowsTurn()
  }

  /** The workflow agent's turn is over, in whatever way. */
  end(): void {
    this.#takeover ??= this.#takeOver()
  }

  /** The workflow agent's turn was interrupted: by the user, unless the plugin did it. */
  agentInterrupted(): void {
    if (!this.#wasGivenUp) this.stop(INTERRUPTED)
  }

  /** Stops the run, or keeps it from starting, unless it is in the background. */
  stop(reason: string): void {
    this.#stopReason ??= reason
    if (!this.#isBackground) this.#run?.stop(this.#stopReason)
  }

  /** Does what the user has said to a run that keeps its chat busy. Tells whether it has. */
  steer(wish: Wish | undefined): boolean {
    const run = this.#run
    if (!run || this.#isBackground || this.isDetached || this.isOver) return false
    const isPaused = run.state.holds.has("pause")
    // The message would otherwise wait behind the pause, unread, with whatever limit it gives.
    if (isPaused && !wish) run.stop(MADE_WAY)
    // Only the user's answer to the question about the cost ends that hold.
    if (!wish || (wish === "go" && !isPaused)) return false
    serve(run, { type: wish })
    return true
  }

  /** Stops the run even if it is in the background, as when the host shuts down. */
  async dispose(reason: string): Promise<void> {
    this.#watchdog.stop()
    this.#stopReason = reason
    this.#run?.stop(reason)
    await this.#run?.done
  }

  /** Resolves when nothing of this conversation is running any more. Call it after `end`. */
  async settled(): Promise<void> {
    await this.#takeover
    await this.#run?.done
  }

  /** What the main agent gets in place of the workflow agent's last words. Call it after `end`. */
  report(): Promise<string> {
    this.#report ??= this.#makeReport().catch(messageOf)
    return this.#report
  }

  /** What the user is to see of the run that `report` tells of. Only the first caller gets it. */
  takeOutcome(): string | undefined {
    const outcome = this.#outcome
    this.#outcome = undefined
    return outcome
  }

  /** Puts a report into the chat as a message. A chat that the user has just interrupted is never woken. */
  post(report: string, wake: boolean): Promise<void> {
    if (this.#stopReason === CHAT_DELETED) return Promise.resolve()
    const isInterrupted = this.chatId === this.sessionId && this.#stopReason === INTERRUPTED
    return this.#adapter.post(this.chatId, reportMessage(report, this.takeOutcome()), wake && !isInterrupted)
  }

  async #makeReport(): Promise<string> {
    await this.#takeover
    if (!this.#run || this.#isBackground) return this.#message ?? `Nothing was run. ${this.#stopReason}`
    const state = await this.#run.done
    this.#outcome = outcomeText(state)
    return this.#textOf(state)
  }

  /** `given`: why the agent is given up, if it has not ended by itself. */
  async #takeOver(given?: string): Promise<void> {
    const { driver } = this.#adapter
    this.#watchdog.stop()
    this.#unwatch()
    this.dispatcher.dismissAgent()
    // If the host is gone, so is the agent.
    if (given) await driver.abort(this.sessionId).catch(logged("The workflow agent could not be stopped"))
    await this.#opening
    if (!this.isOver && !this.#stopReason) await this.#explainAndOpen(given ?? (await this.#causeOfEnd()))
    this.#starting.end()
    this.dispatcher.goOnAlone()
    await this.#spending.end()
  }

  async #explainAndOpen(cause: string): Promise<void> {
    this.#hasFailed = true
    if (this.#command) await this.#openOnce(undefined, this.#adapter.approveIn?.(this.sessionId))
    if (this.#stopReason) return
    if (this.#run) this.#run.note(wentOn(cause))
    else this.#message ??= neverOpened(cause)
  }

  async #causeOfEnd(): Promise<string> {
    if (this.error) return failed(this.error)
    const turn = await this.#adapter.driver.lastTurn(this.sessionId).catch((error) => ({ message: messageOf(error) }))
    return "message" in turn ? failed(turn.message) : "stopped without making its calls"
  }

  #openOnce(given: unknown, approve: User["approve"] | undefined): Promise<Omit<Reply, "next">> {
    const opening = this.#opening.then(async (): Promise<Omit<Reply, "next">> => {
      try {
        if (this.#run) return { run: this.#run.id }
        if (this.#stopReason) return { error: this.#stopReason }
        const { directory } = this.#adapter
        const request =
          this.#command ??
          placeBlocks({ model: this.#sessions.model, ...parseRequest(given) }, this.#blocks, (name) =>
            isSaved(name, directory),
          )
        return await this.#open({ ...request, starting: this.#starting }, approve)
      } catch (error) {
        this.#message = notRun(messageOf(error), this.#blocks.length > 0)
        return { error: messageOf(error) }
      }
    })
    this.#opening = opening
    return opening
  }

  async #open(request: Request, approve: User["approve"] | undefined): Promise<Omit<Reply, "next">> {
    const hostFor = (model?: string) =>
      chatHost(this.#adapter, {
        ...this.#sessions,
        model,
        approve,
        attachments: request.attachments,
        ask: (question, signal) => this.#ask(question, signal),
        dispatch: (step, role, signal) => this.dispatcher.createWorker(step, role, signal),
      })
    const permit = async (edits: string) => {
      const saving = { label: "save", command: "", cwd: this.#adapter.directory, edits }
      await (await hostFor()).permit(saving, () => {}, new AbortController().signal)
    }
    const { directory, outputLimits } = this.#adapter
    const place = { directory, outputLimits, chatId: this.chatId }
    const run =
      (await answerTo(request, place, permit)) ??
      (await start(await withOwnRun(request, place), { adapter: this.#adapter, chatId: this.chatId, hostFor }))
    if (typeof run === "string") {
      this.#message = run
      return {}
    }
    this.#run = run
    this.#spending.countInto(run)
    toastProgress(run, this.#adapter)
    if (this.#stopReason) run.stop(this.#stopReason)
    if (request.background) this.#sendToBackground(run)
    else this.dispatcher.begin(run)
    run.done
      .then(() => this.dispatcher.isQuestionShown && this.#adapter.withdrawQuestion(this.sessionId))
      .catch(logged("A question could not be withdrawn"))
    return { run: run.id, plan: outline(run.script.plan) }
  }

  async #ask(question: Question, signal: AbortSignal): Promise<string | undefined> {
    if (!this.#isBackground) return this.dispatcher.ask(question, signal)
    if (!question.holdsRun || !this.#run) return undefined
    // The chat's model is not woken: the answer is the user's to give, and comes as a command.
    await this.#adapter.post(this.chatId, heldMessage(question.text, this.#run.id), false)
    return unlessAborted(new Promise<never>(() => {}), signal)
  }

  #sendToBackground(run: Run) {
    this.#isBackground = true
    this.dispatcher.goDirect()
    this.#message =
      `Workflow ${run.state.start.name} is running in the background as run ${run.id}. Its report will arrive in this ` +
      "chat by itself, so there is no need to wait or ask. /workflow status shows it, and /workflow stop ends it." +
      [termsText(run.state), ...run.state.warnings]
        .filter(Boolean)
        .map((text) => `\n${text}`)
        .join("")
    run.done
      .then((state) =>
        this.#stopReason === CHAT_DELETED
          ? undefined
          : this.#adapter.post(this.chatId, reportMessage(this.#textOf(state), outcomeText(state)), true),
      )
      .catch((error) => {
        logError(`The report of run ${run.id} could not be put into its chat`, error)
        this.#adapter.toast(`See the report with: opencode-workflow show ${run.id}`, "warning")
      })
  }

  #textOf(state: RunState): string {
    const { directory, outputLimits } = this.#adapter
    return reportText(state, boundsFor(state, new RunStore(directory), outputLimits))
  }
}

/** Options that are not valid are reported when the run is opened. */
function silenceOf(adapter: ChatAdapter): number {
  try {
    return adapter.options.silenceMs
  } catch {
    return parseOptions({}).silenceMs
  }
}
