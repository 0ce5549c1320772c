import { setTimeout as sleep } from "node:timers/promises"
import type { Outcome } from "../../engine/events.ts"
import type { Turn } from "../../engine/host.ts"
import { deferred } from "../../util/abort.ts"
import type { Driver, Prompt, Rule, SessionSpec } from "../driver.ts"
import { ABORTED } from "../wire/turn.ts"
import type { Route } from "../worker.ts"

/** `dropped`: the host lost the call, as when the workflow agent's response broke off. Nobody meant to stop the step. */
export type CallEnd = "ended" | "interrupted" | "dropped"

export type TicketDriver = Pick<Driver, "createSession" | "prompt" | "lastTurn" | "abort" | "watch">

const ABORT_AGAIN_MS = 50
const MAX_ABORTS = 20

/** How far the engine has got with the step. */
type StepState =
  | { is: "queued" }
  /** It has a slot. */
  | { is: "opened"; rules: Rule[] }
  | { is: "prompted"; rules: Rule[]; prompt: Prompt }
  /** The run itself is aborting its turn. */
  | { is: "stopping" }
  | { is: "closed"; outcome: Outcome | undefined }

/** How far the host has got with the call. */
type CallState =
  { is: "starting" } | { is: "running"; childId: string } | { is: "over"; how: CallEnd; childId: string | undefined }

/**
 * Joins a step to the `task()` call that carries it. The model knows only the ticket's id. The call is held until the
 * step has a slot; then the child session is named to the engine, and gets the real prompt in place of the id.
 */
export class Ticket implements Route {
  readonly id = `wf-${Math.random().toString(36).slice(2, 8).padEnd(6, "0")}`
  readonly #driver: TicketDriver
  #step: StepState = { is: "queued" }
  #call: CallState = { is: "starting" }
  /** Whether the child has set about its first request. */
  #hasBegun = false
  #change = deferred()
  /** Resolves when the step is over. */
  readonly closed = this.#untilClosed()

  constructor(driver: TicketDriver) {
    this.#driver = driver
  }

  /** If so, an interruption of the call is not the user's doing. */
  get isAbortExpected(): boolean {
    return this.#step.is === "stopping" || this.#step.is === "closed"
  }

  // The step's side.

  async open(spec: SessionSpec): Promise<string> {
    this.#setStep({ is: "opened", rules: spec.rules })
    while (this.#call.is === "starting") await this.#change.promise
    return this.#call.childId ?? this.#driver.createSession(spec)
  }

  async firstTurn(sessionId: string, prompt: Prompt): Promise<Turn> {
    const driver = this.#driver
    if (!this.#childId) return driver.prompt(sessionId, prompt)
    const unwatch = driver.watch(sessionId, ({ type }) => {
      this.#hasBegun ||= type === "model"
    })
    if (this.#step.is === "opened") this.#setStep({ ...this.#step, is: "prompted", prompt })
    while (this.#call.is !== "over") await this.#change.promise
    unwatch()
    // Once the run has stopped this turn, the session may be on its next one, or be a resumed run's.
    if (this.#call.how !== "dropped" || this.isAbortExpected) return driver.lastTurn(sessionId)
    // The host may or may not have stopped the child. Unless it had finished, it goes on in its own session.
    await driver.abort(sessionId)
    // A child that was stopped before its first request may never have got the prompt.
    if (!this.#hasBegun && !this.isAbortExpected) return driver.prompt(sessionId, prompt)
    const turn = await driver.lastTurn(sessionId)
    const wasCut = turn.kind === "failed" && turn.message === ABORTED
    return wasCut ? { kind: "broken", message: "OpenCode dropped the call that started the step." } : turn
  }

  async abort(sessionId: string): Promise<void> {
    const wasPrompted = this.#step.is === "prompted"
    this.#setStep({ is: "stopping" })
    for (let count = 1; ; count++) {
      // The host forgets an abort that arrives before the child has begun.
      const isEarly = wasPrompted && !this.#hasBegun && this.#call.is === "running"
      await this.#driver.abort(sessionId)
      if (!isEarly || count === MAX_ABORTS) return
      await sleep(ABORT_AGAIN_MS)
    }
  }

  close(outcome: Outcome | undefined): void {
    this.#setStep({ is: "closed", outcome })
  }

  // The call's side.

  /** Resolves when the call may go ahead, to `false` if the step or the call ended first. */
  async released(): Promise<boolean> {
    while (this.#step.is === "queued" && this.#call.is !== "over") await this.#change.promise
    return !this.isAbortExpected && this.#call.is !== "over"
  }

  /** The call's child has been given the ticket's id. Gives what it must have instead, and throws if the step is over. */
  async meet(childId: string, given: string): Promise<{ prompt: Prompt; rules: Rule[] }> {
    if (this.#call.is !== "starting") throw new Error("This ticket has been used.")
    this.#setCall({ is: "running", childId })
    while (this.#step.is === "queued" || this.#step.is === "opened") await this.#change.promise
    if (this.#step.is !== "prompted") throw new Error("This step was stopped.")
    const { prompt, rules } = this.#step
    // Anything beside the id was added by another plugin.
    return { prompt: { ...prompt, text: given.replace(this.id, () => prompt.text ?? "") }, rules }
  }

  /** Lets go of a call whose step has not started. The step will be opened directly. */
  recall(): void {
    if (this.#step.is === "queued") this.end("ended")
  }

  /** The call is over, in whatever way. Tells whether it had made a child. */
  end(how: CallEnd): boolean {
    this.#setCall({ is: "over", how, childId: this.#childId })
    return this.#childId !== undefined
  }

  async #untilClosed(): Promise<Outcome | undefined> {
    while (this.#step.is !== "closed") await this.#change.promise
    return this.#step.outcome
  }

  get #childId(): string | undefined {
    return this.#call.is === "starting" ? undefined : this.#call.childId
  }

  #setStep(next: StepState) {
    if (this.#step.is !== "closed") this.#step = next
    this.#changed()
  }

  #setCall(next: CallState) {
    if (this.#call.is !== "over") this.#call = next
    this.#changed()
  }

  #changed() {
    this.#change.resolve()
    this.#change = deferred()
  }
}
