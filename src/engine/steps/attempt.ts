import { DEFAULT_MAX_TURNS } from "../../script/step-options.ts"
import { childOf, unlessAborted } from "../../util/abort.ts"
import { awakeTimeout, timeOfDay } from "../../util/clock.ts"
import { cutMiddle } from "../../util/text.ts"
import { earlierFeedback, FOLLOW_UPS, firstPrompt, followUp, newTask, revision } from "../answer/prompts.ts"
import { AnswerReader, type Doubt } from "../answer/reader.ts"
import { refereeStep, settle } from "../answer/referee.ts"
import { withoutReasoning } from "../answer/tags.ts"
import { LimitReached } from "../control.ts"
import type { Activity, Outcome } from "../events.ts"
import type { Execution } from "../execution.ts"
import type { AgentStep, Answer, Assignment, Turn, Unavailable, Worker, WorkerWatch } from "../host.ts"
import { Access } from "../limits/access.ts"
import { Repeats } from "../limits/repeats.ts"
import { Silence } from "../limits/silence.ts"
import { StepSharing } from "../sharing/step.ts"
import { tokensOf } from "../usage.ts"
import { calledEvent } from "./called.ts"
import { StepInputs } from "./inputs.ts"

/** Responses that may break off or stall with no tool call finished between them. */
const MAX_BREAKS = 3
const MAX_KEPT_CHARS = 20_000
/** A wait up to this long is OpenCode's own first back-off, and not the provider's wish. */
const HOST_BACKOFF_MS = 3000
const SHOWN_WAIT_MS = 30_000

/** Why the engine itself cut a turn short. */
interface Cut {
  kind: "silent" | "repeating" | "limit" | "tokens" | "time" | "turns" | "cost" | "news"
}

/** How the worker goes on. With no `ask`, its request is simply made again. */
interface Next {
  ask: string | undefined
}

const isTurn = (turn: Turn | Cut): turn is Turn => "message" in turn || "text" in turn
const isBreak = ({ kind }: Turn | Cut) => kind === "broken" || kind === "silent"
const causeOf = (turn: Turn | Cut) =>
  "message" in turn ? turn.message : turn.kind === "cost" ? "The run was held." : "The model went silent."
const failed = (error: string): Outcome => ({ status: "failed", error })

/** One worker doing one task, turn by turn, until it has given its whole answer or is given up. */
export class StepAttempt {
  /** Whether it has used an editing tool. */
  hasEdited = false
  /** Set when trying again would be wrong. */
  final = false
  readonly #execution: Execution
  readonly #step: AgentStep
  readonly #assignment: Assignment
  readonly #inputs: StepInputs
  readonly #signal: AbortSignal
  readonly #access: Access
  readonly #sharing: StepSharing
  readonly #reader: AnswerReader
  readonly #repeats = new Repeats()
  #worker: Worker | undefined
  #directory = ""
  /** Set once it has a session. */
  #begun: { sessionId: string | undefined; model: string } | undefined
  #activity: Activity = "running"
  #tokens = 0
  #requests = 0
  #breaks = 0
  #isOverdue = false
  /** It works for another attempt, whose session the step keeps. */
  #isAside = false
  #cancelTimeout = () => {}
  /** The turn that is under way. */
  #turn: { silence: Silence; cut(cause: Cut | Unavailable): void } | undefined

  constructor(execution: Execution, step: AgentStep, assignment: Assignment, inputs: StepInputs, signal: AbortSignal) {
    this.#inputs = inputs
    this.#execution = execution
    this.#step = step
    this.#assignment = assignment
    this.#signal = signal
    this.#access = new Access(execution, step, assignment, signal)
    this.#sharing = new StepSharing(execution, step, assignment.cacheRules, () => inputs.names())
    this.#reader = new AnswerReader({ ...step, schema: step.options.schema })
  }

  async createWorker(): Promise<void> {
    this.#worker = await this.#execution.setup.host.createWorker(this.#step, this.#watch, this.#signal)
  }

  async close(outcome?: Outcome): Promise<void> {
    this.#cancelTimeout()
    this.#access.close()
    await this.#sharing.close()
    await this.#worker?.close(outcome)
  }

  /** `sessionId`: one from an earlier execution, to go on in. */
  async run(directory: string | undefined, sessionId?: string): Promise<Outcome> {
    const folder = directory ?? this.#execution.record.state.start.directory
    this.#directory = await this.#inputs.directory(folder)
    const { earlier, options } = this.#step
    let next = sessionId ? await this.#reopen(sessionId) : undefined
    if (!next) {
      const task = await this.#sharing.prepare(await this.#inputs.files(folder), this.#directory, this.#signal)
      const prompt = [task, ...(earlier ? earlierFeedback(earlier) : [])].join("\n\n")
      next = await this.#after(await this.#pacedTurn(firstPrompt(prompt, options.schema)))
    }
    for (next = await this.#withNews(next); !("status" in next); next = await this.#withNews(next))
      next = await this.#after(await this.#pacedTurn(next.ask && followUp(next.ask, options.schema)))
    return next
  }

  /** A worker that has given up, or may make no more requests, leaves the news to the next. */
  async #withNews(next: Outcome | Next): Promise<Outcome | Next> {
    const { news } = this.#step
    if (!news?.isWaiting() || ("status" in next && next.status !== "done") || this.#barrier()) return next
    return { ask: await news.take() }
  }

  /** Gives nothing if the session is gone. */
  async #reopen(sessionId: string): Promise<Outcome | Next | undefined> {
    const last = await this.#worker?.reopen?.(sessionId, this.#directory)
    if (!last) return undefined
    this.#begin(sessionId)
    if (this.#step.earlier?.isNewTask) return { ask: newTask(this.#step.text) }
    const unseen = this.#step.earlier?.unseen ?? []
    if (unseen.length > 0) return { ask: revision(unseen) }
    if (last.kind === "answer") return this.#read(last)
    const endsInResponse = last.partial !== undefined || (last.kind === "failed" && !last.final)
    if (endsInResponse) return { ask: FOLLOW_UPS.interrupted }
    // Its latest calls may be a fallback's.
    return { ask: this.#assignment.fallbacks?.length ? FOLLOW_UPS.moved : undefined }
  }

  async #after(turn: Turn | Cut): Promise<Outcome | Next> {
    const { timeoutMs, maxTurns = DEFAULT_MAX_TURNS } = this.#step.options
    switch (turn.kind) {
      case "answer":
        return this.#read(turn)
      case "failed":
        this.final = turn.final ?? false
        return failed(turn.message)
      case "fatal":
        this.#execution.control.stop(turn.message)
        throw this.#execution.control.signal.reason
      case "limit":
        throw new LimitReached()
      case "time":
        return failed(`The step timed out after ${timeoutMs} ms.`)
      case "tokens":
        return failed("The step used up its token budget.")
      case "turns":
        return failed(`The worker had no answer after ${maxTurns} model requests. To allow more, raise maxTurns.`)
      case "news":
        return { ask: undefined }
      default:
        return this.#recover(turn)
    }
  }

  async #read(answer: Answer): Promise<Outcome | Next> {
    const first = this.#reader.read(answer)
    const read = "candidates" in first ? settle(first, await this.#judge(first)) : first
    if ("ask" in read) this.#turnDown(answer.text, read.why)
    else if (read.status === "failed" && read.cannot !== undefined) this.final = true
    return read
  }

  /** In a session of its own, but in the step's slot and on its bill. Its own answer gets no judge. */
  async #judge(doubt: Doubt): Promise<Outcome | undefined> {
    if (this.#isAside) return undefined
    const execution = this.#execution
    const step = refereeStep(this.#step, doubt)
    const assignment = { ...execution.setup.host.assign(step.options), cacheRules: undefined }
    const judge = new StepAttempt(execution, step, assignment, new StepInputs(execution, step), this.#signal)
    judge.#isAside = true
    try {
      await judge.createWorker()
      return await judge.run(undefined)
    } finally {
      await judge.close()
    }
  }

  /** The turn was interrupted. What the session holds decides how it goes on. */
  async #recover(turn: Turn | Cut): Promise<Outcome | Next> {
    const last = await this.#worker?.lastTurn()
    // It may have finished in the moment before it was stopped.
    if (last?.kind === "answer") return this.#read(last)
    if (turn.kind === "repeating") {
      const { tool } = this.#repeats
      if (!tool || this.#repeats.tell()) return { ask: FOLLOW_UPS.repeating }
      return failed(`The worker kept making the same ${tool} call with the same result, even after a warning.`)
    }
    const { clock } = this.#execution.setup
    const waitMs = turn.kind === "busy" ? (turn.retryAt ?? 0) - clock.now() : 0
    const nextTry = waitMs > SHOWN_WAIT_MS ? `Next try at ${timeOfDay(clock.now() + waitMs, clock.now())}. ` : ""
    const why = nextTry + causeOf(turn)
    const partial = last?.partial && withoutReasoning(last.partial)
    if (isBreak(turn) && ++this.#breaks === MAX_BREAKS) {
      return failed(`The model's response broke off ${MAX_BREAKS} times in a row. ${why}`)
    }
    if (partial) this.#turnDown(partial, `The response broke off. ${why}`)
    else this.#show("retrying", why)
    if (waitMs > HOST_BACKOFF_MS)
      await unlessAborted(new Promise<void>((go) => clock.setTimer(waitMs, go)), this.#signal)
    if (!isBreak(turn) && partial === undefined) return { ask: undefined }
    this.#requests++
    // A request that ends in half a response is refused by some models, and only continued by the others.
    return { ask: FOLLOW_UPS.interrupted }
  }

  async #pacedTurn(text: string | undefined): Promise<Turn | Cut> {
    await this.#access.enter((activity, detail) => this.#show(activity, detail))
    let turn: Turn | Cut | undefined
    try {
      turn = this.#barrier() ?? (await this.#send(text))
    } finally {
      const broke = turn && isBreak(turn) ? { message: causeOf(turn), isRepeat: this.#breaks > 0 } : undefined
      turn = (await this.#access.leave(turn && isTurn(turn) ? turn : undefined, broke)) ?? turn
    }
    return turn as Turn | Cut
  }

  async #send(text: string | undefined): Promise<Turn | Cut | undefined> {
    this.#worker?.useModel?.(this.#access.model)
    if (!this.#begun) this.#begin(await this.#worker?.open(this.#directory))
    else if (this.#begun.model !== this.#access.model) {
      this.#begin(this.#begun.sessionId)
      // Gemini refuses to go on from another model's tool calls unless a user's message follows them.
      if (this.#requests > 0 || this.#step.earlier?.sessionId)
        text ??= followUp(FOLLOW_UPS.moved, this.#step.options.schema)
    }
    const { clock, options } = this.#execution.setup
    const turn = childOf(this.#signal)
    const cut = (cause: Cut | Unavailable) => turn.abort(cause)
    const silence = new Silence(clock, this.#access.pacer.traffic, options.silenceMs, () => cut({ kind: "silent" }))
    this.#turn = { silence, cut }
    this.#show("running")
    try {
      turn.signal.throwIfAborted()
      return await this.#worker?.send(text, turn.signal, this.#sharing.layout)
    } catch (error) {
      if (this.#signal.aborted || !turn.signal.aborted) throw error
      return turn.signal.reason
    } finally {
      this.#turn = undefined
      this.#sharing.settle(false)
      silence.end()
      turn.release()
    }
  }

  #begin(sessionId: string | undefined) {
    const { id, options, earlier } = this.#step
    const { agent, model: own } = this.#assignment
    const { model } = this.#access
    const isFirst = !this.#begun
    const feedback = earlier?.feedback.length ? earlier.feedback : undefined
    this.#begun = { sessionId, model }
    this.#activity = "running"
    if (this.#isAside) return
    const inPlaceOf = model === own ? undefined : own
    this.#execution.record.emit({ type: "step.started", id, sessionId, agent, model, inPlaceOf, feedback })
    if (!options.timeoutMs || !isFirst) return
    const expire = () => {
      this.#isOverdue = true
      this.#turn?.cut({ kind: "time" })
    }
    // Waiting for a provider, or for the answer about the cost, is not the step's own time.
    const isPaused = () => !this.#turn || this.#activity === "retrying"
    this.#cancelTimeout = awakeTimeout(this.#execution.setup.clock, options.timeoutMs, expire, { isPaused })
  }

  /** What keeps the worker from making another request. */
  #barrier(): Cut | undefined {
    const { maxTokens = Number.POSITIVE_INFINITY, options } = this.#step
    if (!this.#execution.control.admitRequest()) return { kind: "limit" }
    if (this.#isOverdue) return { kind: "time" }
    if (this.#tokens > maxTokens) return { kind: "tokens" }
    return this.#requests >= (options.maxTurns ?? DEFAULT_MAX_TURNS) ? { kind: "turns" } : undefined
  }

  readonly #watch: WorkerWatch = {
    state: (state, detail) => {
      this.#turn?.silence.see(state)
      if (state === "occupied" || state === "waiting") this.#access.responded()
      if (state === "retrying" && this.#access.isTrial)
        this.#turn?.cut({ kind: "unavailable", cause: "outage", message: detail ?? "" })
      this.#show(state === "retrying" || state === "waiting" ? state : "running", detail)
    },
    begun: () => this.#sharing.settle(true),
    used: (usage, more) => {
      this.#tokens += tokensOf(usage)
      this.#requests++
      this.#access.served()
      this.#execution.record.emit({ type: "step.used", id: this.#step.id, usage })
      const cause = more && (this.#barrier() ?? (this.#repeats.tool && ({ kind: "repeating" } as const)))
      if (cause) this.#turn?.cut(cause)
      else if (more && this.#execution.cost.interrupts) this.#turn?.cut({ kind: "cost" })
      else if (more && this.#step.news?.isWaiting()) this.#turn?.cut({ kind: "news" })
    },
    stop: (reason) => this.#execution.control.stop(reason),
    called: (call) => {
      this.#step.onCall?.(call)
      const { id, fromScript, options } = this.#step
      if (fromScript && !options.isolation) this.#execution.edits.see(id, this.#directory, call)
      this.hasEdited ||= call.writes === "yes" && call.status === "done"
      if (call.status === "running") return
      this.#execution.record.emit(calledEvent(this.#step.id, call))
      this.#repeats.see(call)
      if (call.status === "failed") return
      this.#execution.overwrites.see(this.#step.id, this.#directory, call)
      this.#breaks = 0
      this.#reader.sawWork()
    },
  }

  #turnDown(answer: string, why: string) {
    if (this.#isAside) return
    this.#activity = "retrying"
    const turnedDown = cutMiddle(answer, MAX_KEPT_CHARS)
    this.#execution.record.emit({
      type: "step.activity",
      id: this.#step.id,
      activity: "retrying",
      detail: why,
      turnedDown,
    })
  }

  #show(activity: Activity, detail?: string) {
    if (activity !== "running") this.#sharing.settle(false)
    if (activity === this.#activity) return
    this.#activity = activity
    this.#execution.record.emit({ type: "step.activity", id: this.#step.id, activity, detail })
  }
}
