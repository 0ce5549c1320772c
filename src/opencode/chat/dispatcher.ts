import { deferred, unlessAborted } from "../../abort.ts"
import type { Job, Question } from "../../engine/host.ts"
import type { Run } from "../../engine/run.ts"
import { oneLine } from "../../text.ts"
import type { Role } from "../roles.ts"
import type { Opening } from "../worker.ts"
import { type Call, questionCall, type Surface } from "./surface.ts"
import { Ticket } from "./ticket.ts"

/** More calls than this in one response take longer to type than they are worth. */
export const MAX_BATCH = 32
const MAX_MISSES = 2
const RUN: Call = { tool: "workflow-run", args: {} }

interface OpenQuestion extends Question {
  answer(text: string | undefined): void
  timesListed: number
}

/** Decides which calls the workflow agent makes next, and lets no call do anything but what was listed. */
export class Dispatcher {
  /** Goes up whenever the agent does something that moves the run on. */
  progress = 0
  readonly #surface: Surface
  /** Tickets that no call has claimed yet. */
  readonly #waiting = new Map<string, Ticket>()
  /** Claimed tickets whose step is not over. */
  readonly #working = new Map<string, Ticket>()
  readonly #byCall = new Map<string, Ticket>()
  readonly #questions: OpenQuestion[] = []
  #run: Run | undefined
  #isDirect = false
  #timesRunListed = 0
  #misses = 0
  #change = deferred()

  constructor(surface: Surface) {
    this.#surface = surface
  }

  get hasQuestion(): boolean {
    return this.#questions.length > 0
  }

  /** The call that puts the script's question, as it should be. Throws if the script has none. */
  questionCall(): Call {
    const [question] = this.#questions
    if (!question) throw new Error("That call is not listed. Call workflow-next.")
    return questionCall(question)
  }

  begin(run: Run): void {
    const { needsDirect } = run.script.plan
    const { canNest, options } = this.#surface
    this.#run = run
    if (!canNest || options.dispatch === "direct" || (options.dispatch === "auto" && needsDirect)) this.goDirect()
    void run.done.then(() => this.#changed())
  }

  /** From now on, steps are opened through the SDK. They start at once, a model turn before `workflow-run` is called. */
  goDirect(): void {
    this.#isDirect = true
    for (const ticket of this.#waiting.values()) ticket.routed.resolve(undefined)
    this.#waiting.clear()
  }

  async hire(job: Job, role: Role, signal: AbortSignal): Promise<Opening | undefined> {
    // A step that is made while calls are out would have to wait for the slowest of them.
    const wouldWait = this.#working.size > 0 && this.#surface.options.dispatch === "auto"
    if (this.#isDirect || !job.fromScript || job.options.isolation || wouldWait) return undefined
    const ticket = new Ticket(this.#surface.driver, role.agent, job.label)
    this.#waiting.set(ticket.id, ticket)
    this.#changed()
    try {
      return await unlessAborted(ticket.routed.promise, signal)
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
    this.#changed()
    try {
      return await unlessAborted(promise, signal)
    } finally {
      if (this.#questions.includes(open)) this.#questions.splice(this.#questions.indexOf(open), 1)
    }
  }

  /** What the person said to the question that was listed. */
  answer(text: string | undefined): void {
    this.progress++
    this.#questions.shift()?.answer(text)
  }

  /** Holds a `task()` call until its step may start, and gives the call as it should be. Throws for any other call. */
  async claim(callId: string, given: unknown): Promise<Call> {
    const ticket = this.#waiting.get(/wf-[a-z0-9]{6}/.exec(JSON.stringify(given ?? "").toLowerCase())?.[0] ?? "")
    if (!ticket) throw new Error("That call is not listed, or has been made already. Call workflow-next.")
    this.progress++
    this.#waiting.delete(ticket.id)
    this.#working.set(ticket.id, ticket)
    this.#byCall.set(callId, ticket)
    void ticket.closed.promise.then(() => {
      this.#working.delete(ticket.id)
      this.#changed()
    })
    ticket.routed.resolve(ticket)
    if (!(await ticket.released.promise)) throw new Error("That step is over. Call workflow-next.")
    return this.#surface.taskCall({ agent: ticket.agent, description: oneLine(ticket.label, 200), prompt: ticket.id })
  }

  /** The ticket that a child session was given as its prompt. */
  ticket(prompt: string): Ticket | undefined {
    return this.#working.get(prompt)
  }

  /** What the agent is told in place of a worker's answer. The last receipt of a batch says what comes next. */
  async receipt(callId: string): Promise<{ ok: boolean; next?: Call[] }> {
    const ticket = this.#byCall.get(callId)
    this.#byCall.delete(callId)
    ticket?.end()
    const ok = (await ticket?.closed.promise)?.status === "done"
    // The rest of the response may still be streaming in. If it is not, the agent falls back on `workflow-next`.
    if (this.#working.size > 0 || this.#hasUnmadeCalls()) return { ok }
    return { ok, next: await this.next() }
  }

  /** A `task()` call has failed, so it gets no receipt. */
  callFailed(callId: string, wasInterrupted: boolean): void {
    const ticket = this.#byCall.get(callId)
    if (!ticket) return
    this.#byCall.delete(callId)
    // The stop comes first, or the script would take the interrupted step for a failed one, and go on.
    if (wasInterrupted && !ticket.isAbortExpected) this.#run?.stop("Interrupted by the user.")
    if (!ticket.end()) this.goDirect()
  }

  /** Waits until there is something to call, or the run has ended. `isRunCall`: it is `workflow-run` that waits. */
  async next(isRunCall = false): Promise<Call[]> {
    const run = this.#run
    if (this.#hasUnmadeCalls()) this.#misses++
    while (run?.state.status === "running") {
      const change = this.#change.promise
      await run.quiet()
      const calls = run.state.status === "running" && this.#working.size === 0 ? this.#calls(isRunCall) : []
      if (calls.length > 0) return calls
      await change
    }
    await run?.done
    return []
  }

  #calls(isRunCall: boolean): Call[] {
    const [question] = this.#questions
    // An agent that will not put the question is no reason to hang: it counts as unanswered.
    if (question && question.timesListed++ > MAX_MISSES) this.answer(undefined)
    else if (question) return [this.questionCall()]
    const tickets = [...this.#waiting.values()]
    const isTooMany = tickets.length > MAX_BATCH && this.#surface.options.dispatch === "auto"
    if (isTooMany || this.#misses >= MAX_MISSES) this.goDirect()
    // An agent that will not call `workflow-run` waits just as well in the call that it did make.
    if (this.#isDirect) return isRunCall || this.#timesRunListed++ >= MAX_MISSES ? [] : [RUN]
    for (const ticket of tickets) ticket.isListed = true
    return tickets.map(({ agent, label, id }) =>
      this.#surface.taskCall({ agent, description: oneLine(label, 40), prompt: id }),
    )
  }

  #hasUnmadeCalls(): boolean {
    return [...this.#waiting.values()].some((ticket) => ticket.isListed)
  }

  #changed() {
    this.#change.resolve()
    this.#change = deferred()
  }
}
