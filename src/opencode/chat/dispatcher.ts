import * as z from "zod/mini"
import type { AgentStep, Question } from "../../engine/host.ts"
import type { Run } from "../../engine/run.ts"
import { deferred, unlessAborted } from "../../util/abort.ts"
import { oneLine } from "../../util/text.ts"
import type { Role } from "../agents/roles.ts"
import type { Route } from "../worker.ts"
import { type ChatAdapter, type ListedCall, questionCall } from "./adapter.ts"
import { DISMISSED, INTERRUPTED, NOT_LISTED, notAsked } from "./messages.ts"
import { type CallEnd, Ticket } from "./ticket.ts"

/** More calls than this in one response take longer to type than they are worth. */
const MAX_BATCH = 32
const MAX_MISSES = 2
/** The agent reads all its earlier turns on each new one, so a long chain would cost the square of its length. */
const MAX_TURNS = 12
/** For the agent's request to reach the provider before the steps' do. */
const HEAD_START_MS = 150
/** For the host to finish cancelling the workers of lost calls. A late cancel would hit their next turn. */
const CANCEL_MS = 1000
const RUN: ListedCall = { tool: "workflow-run", args: {} }
const TICKET_ID = /wf-[a-z0-9]{6}/
const Answers = z.object({ answers: z.array(z.array(z.string())) })

interface OpenQuestion extends Question {
  answer(text: string | undefined): void
  timesListed: number
}

/** A step that goes by `task()`. */
interface Offer {
  ticket: Ticket
  agent: string
  label: string
  /** Whether the workflow agent has been told of it. */
  isListed: boolean
  /** With `false`, the step is opened directly after all. */
  route(byCall: boolean): void
}

/** Decides which calls the workflow agent makes next, and lets no call do anything but what was listed. */
export class Dispatcher {
  /** Goes up whenever the agent does something that moves the run on. */
  progress = 0
  readonly #adapter: ChatAdapter
  /** Tickets that no call has claimed yet. */
  readonly #waiting = new Map<string, Offer>()
  /** Claimed tickets whose step is not over. */
  readonly #working = new Map<string, Ticket>()
  readonly #byCall = new Map<string, Ticket>()
  readonly #questions: OpenQuestion[] = []
  /** The question that is on the screen, and the call that put it there. */
  #shown: { callId: string; question: OpenQuestion } | undefined
  #run: Run | undefined
  /** Set once steps go direct. They wait for it to resolve. */
  #hold: PromiseWithResolvers<void> | undefined
  /** `leaving`: the agent is being stopped, which its calls must not take for the user's doing. */
  #agent: "present" | "leaving" | "gone" = "present"
  #turns = 0
  #isRepeating = false
  /** Calls of the agent that are waiting in `next`. */
  #waiters = 0
  #timesRunListed = 0
  #misses = 0
  #unlabelled = 0
  #change = deferred()
  readonly #freed = deferred<undefined>()

  constructor(adapter: ChatAdapter) {
    this.#adapter = adapter
  }

  /** Which of the host's own tools the agent has a use for now. It would pay for the others' descriptions. */
  get hostTools(): { task: boolean; question: boolean } {
    return { task: this.#adapter.canNest && !this.#hold, question: this.#questions.length > 0 }
  }

  get isQuestionShown(): boolean {
    return this.#shown !== undefined
  }

  /** Whether a call of the agent is waiting for steps, or for the user. */
  get isWaitedFor(): boolean {
    return this.#waiters > 0 || this.#working.size > 0 || this.#shown !== undefined
  }

  begin(run: Run): void {
    const { needsDirect } = run.script.plan
    const { canNest, options } = this.#adapter
    this.#run = run
    if (!canNest || options.dispatch === "direct" || (options.dispatch === "auto" && needsDirect)) this.goDirect()
    void run.done.then(() => this.#changed())
  }

  /** The agent is about to make a model request. */
  countTurn(): void {
    this.#turns++
    if (this.#isRepeating) this.#dropCalls()
    this.#isRepeating = false
    this.release(HEAD_START_MS)
  }

  /**
   * Lets direct steps start. They need not wait for `workflow-run`, but must not go ahead of the request that asks for it:
   * if they filled the provider, the agent would be refused, and given up.
   */
  release(afterMs = 0): void {
    if (this.#hold) this.#adapter.clock.setTimer(afterMs, this.#hold.resolve)
  }

  /** From now on, steps are opened through the SDK. */
  goDirect(): void {
    this.#hold ??= deferred()
    for (const offer of this.#waiting.values()) offer.route(false)
    this.#waiting.clear()
  }

  /** From now on, nothing that the agent does counts. */
  dismissAgent(): void {
    this.#agent = "leaving"
    this.#changed()
  }

  /** The agent has stopped. Steps and questions no longer wait for it. */
  goOnAlone(): void {
    this.#agent = "gone"
    this.goDirect()
    this.release()
    this.#adapter.clock.setTimer(CANCEL_MS, () => this.#dropCalls())
    this.#changed()
  }

  /** The agent's request has failed and will be repeated. Any calls that it had made are lost. */
  requestFailed(): void {
    this.#isRepeating = true
  }

  /** Their steps go on in their own sessions. */
  #dropCalls() {
    for (const ticket of this.#byCall.values()) ticket.end("dropped")
    this.#byCall.clear()
  }

  async createWorker(step: AgentStep, role: Role, signal: AbortSignal): Promise<Route | undefined> {
    const ticket = await this.#route(step, role, signal)
    if (!ticket && this.#hold) await unlessAborted(this.#hold.promise, signal)
    return ticket
  }

  async #route(step: AgentStep, role: Role, signal: AbortSignal): Promise<Ticket | undefined> {
    // A step that is made while calls are out would have to wait for the slowest of them.
    const wouldWait = this.#working.size > 0 && this.#adapter.options.dispatch === "auto"
    if (
      this.#hold ||
      !step.fromScript ||
      step.options.isolation ||
      step.options.cwd ||
      step.earlier?.sessionId ||
      wouldWait
    )
      return undefined
    // A step with no label goes by the start of its prompt, which may hold an answer: the agent must not see that.
    const label = step.options.label ? step.label : `step ${++this.#unlabelled}`
    const ticket = new Ticket(this.#adapter.driver)
    const routed = deferred<boolean>()
    this.#waiting.set(ticket.id, { ticket, agent: role.agent, label, isListed: false, route: routed.resolve })
    this.#changed()
    try {
      return (await unlessAborted(routed.promise, signal)) ? ticket : undefined
    } catch (error) {
      this.#waiting.delete(ticket.id)
      ticket.close(undefined)
      throw error
    }
  }

  async ask(question: Question, signal: AbortSignal): Promise<string | undefined> {
    const { promise, resolve } = deferred<string | undefined>()
    const open = { ...question, answer: resolve, timesListed: 0 }
    this.#questions.push(open)
    if (question.holdsRun) this.#freeAgent()
    this.#changed()
    try {
      return await unlessAborted(promise, signal)
    } finally {
      if (this.#questions.includes(open)) this.#questions.splice(this.#questions.indexOf(open), 1)
    }
  }

  /** No step will end before the user has answered, so no call may wait for one: the agent could not put the question. */
  #freeAgent() {
    this.goDirect()
    for (const ticket of this.#working.values()) ticket.recall()
    this.#working.clear()
    this.#freed.resolve(undefined)
  }

  /** Before a call of any tool but the plugin's, in version 1's words. Holds it until it may go ahead, and gives its args as they should be. */
  async beforeCall(tool: string, callId: string, given: unknown): Promise<ListedCall["args"]> {
    if (this.#agent !== "present" || (tool !== "task" && tool !== "question")) throw new Error(NOT_LISTED)
    return (tool === "question" ? this.#claimQuestion(callId) : await this.#claimTicket(callId, given)).args
  }

  /** After a call. Gives what the agent is told in place of its output, or nothing if it was not claimed. */
  async afterCall(callId: string, metadata: unknown): Promise<string | undefined> {
    if (this.#shown?.callId === callId) {
      this.#answer(metadata)
      return JSON.stringify({ next: await this.next() })
    }
    const ticket = this.#byCall.get(callId)
    if (!ticket) return undefined
    this.#byCall.delete(callId)
    ticket.end("ended")
    const ok = (await Promise.race([ticket.closed, this.#freed.promise]))?.status === "done"
    // The last receipt of a batch says what comes next. The rest of the response may still be streaming in.
    // If it is not, the agent falls back on `workflow-next`.
    const isLast = this.#working.size === 0 && !this.#hasUnmadeCalls()
    return JSON.stringify({ ok, next: isLast ? await this.next() : undefined })
  }

  /** The host has found nobody to answer the question that this call put. */
  questionUnanswered(callId: string): void {
    if (this.#shown?.callId === callId) this.#answer(undefined)
  }

  /** The user has turned down the question that this call put. */
  questionDismissed(callId: string): void {
    if (this.#shown?.callId !== callId) return
    this.#shown = undefined
    this.#run?.stop(DISMISSED)
  }

  /** A call has failed, so it gets no reply. Its question is put again, unless a dropped call has left it on the screen. */
  callFailed(callId: string, how: CallEnd): void {
    if (this.#shown?.callId === callId && how !== "dropped") this.#shown = undefined
    this.#changed()
    const ticket = this.#agent === "present" && this.#byCall.get(callId)
    if (!ticket) return
    this.#byCall.delete(callId)
    // The stop comes first, or the script would take the interrupted step for a failed one, and go on.
    if (how === "interrupted" && !ticket.isAbortExpected) this.#run?.stop(INTERRUPTED)
    if (!ticket.end(how)) this.goDirect()
  }

  /** The ticket that a child session's prompt names. */
  ticket(prompt: string): Ticket | undefined {
    return [...this.#working.values()].find((ticket) => prompt.includes(ticket.id))
  }

  #claimQuestion(callId: string): ListedCall {
    const [question] = this.#questions
    if (!question || this.#shown) throw new Error(NOT_LISTED)
    this.#shown = { callId, question }
    return questionCall(question)
  }

  /** Takes what the user said to the question on the screen from the metadata of its call. */
  #answer(metadata: unknown) {
    const question = this.#shown?.question
    this.#shown = undefined
    if (question) this.#settle(question, Answers.safeParse(metadata).data?.answers[0]?.join(", ") || undefined)
  }

  /**
   * Only a model's call can put a question. OpenCode 2 does let a plugin run the `question` tool, but its TUI never
   * shows that form, as the event has no location.
   */
  #leaveUnasked(question: OpenQuestion) {
    this.#run?.note(notAsked(question.text))
    this.#settle(question, undefined)
  }

  #settle(question: OpenQuestion, text: string | undefined) {
    this.progress++
    if (this.#questions[0] === question) this.#questions.shift()
    question.answer(text)
    this.#changed()
  }

  async #claimTicket(callId: string, given: unknown): Promise<ListedCall> {
    const offer = this.#waiting.get(TICKET_ID.exec(JSON.stringify(given ?? "").toLowerCase())?.[0] ?? "")
    if (!offer) throw new Error(NOT_LISTED)
    const { ticket, agent, label } = offer
    this.progress++
    this.#waiting.delete(ticket.id)
    this.#working.set(ticket.id, ticket)
    this.#byCall.set(callId, ticket)
    void ticket.closed.then(() => {
      this.#working.delete(ticket.id)
      this.#changed()
    })
    offer.route(true)
    if (!(await ticket.released())) throw new Error("That step is over. Call workflow-next.")
    return this.#adapter.taskCall({ agent, description: oneLine(label, 200), prompt: ticket.id })
  }

  /** Waits until there is something to call, or the run has ended. `isRunCall`: it is `workflow-run` that waits. */
  async next(isRunCall = false): Promise<ListedCall[]> {
    if (this.#hasUnmadeCalls()) this.#misses++
    this.#waiters++
    return this.#nextCalls(isRunCall).finally(() => this.#waiters--)
  }

  async #nextCalls(isRunCall: boolean): Promise<ListedCall[]> {
    const run = this.#run
    while (run?.state.status === "running") {
      const change = this.#change.promise
      await run.quiet()
      if (this.#agent !== "present") return []
      const isFree = this.#working.size === 0 && !this.#shown
      const calls = run.state.status === "running" && isFree ? this.#calls(isRunCall) : []
      if (calls.length > 0) return calls
      await change
    }
    await run?.done
    return []
  }

  #calls(isRunCall: boolean): ListedCall[] {
    const [question] = this.#questions
    // An agent that will not put the question is no reason to hang.
    if (question && question.timesListed++ > MAX_MISSES) this.#leaveUnasked(question)
    else if (question) return [questionCall(question)]
    const offers = [...this.#waiting.values()]
    const isTooDear = offers.length > MAX_BATCH || (offers.length > 0 && (this.#turns >= MAX_TURNS || this.#hasHits()))
    if ((isTooDear && this.#adapter.options.dispatch === "auto") || this.#misses >= MAX_MISSES) this.goDirect()
    // An agent that will not call `workflow-run` waits just as well in the call that it did make.
    if (this.#hold) return isRunCall || this.#timesRunListed++ >= MAX_MISSES ? [] : [RUN]
    for (const offer of offers) offer.isListed = true
    return offers.map(({ agent, label, ticket }) =>
      this.#adapter.taskCall({ agent, description: oneLine(label, 40), prompt: ticket.id }),
    )
  }

  /** Of a run that takes answers from earlier ones, the agent's turns would be much of the time and the cost. */
  #hasHits(): boolean {
    return [...(this.#run?.state.steps.values() ?? [])].some(({ cache }) => cache?.is === "hit")
  }

  #hasUnmadeCalls(): boolean {
    return [...this.#waiting.values()].some((offer) => offer.isListed)
  }

  #changed() {
    this.#change.resolve()
    this.#change = deferred()
    const [question] = this.#questions
    if (this.#agent === "gone" && question && !this.#shown) this.#leaveUnasked(question)
  }
}
