import { deferred } from "../../abort.ts"
import type { Outcome } from "../../engine/events.ts"
import type { Turn } from "../../engine/host.ts"
import type { Driver, Prompt, Rule, SessionSpec } from "../driver.ts"
import { ABORTED } from "../wire/turn.ts"
import type { Opening } from "../worker.ts"

/** `dropped`: the host lost the call, as when the workflow agent's response broke off. Nobody meant to stop the step. */
export type CallEnd = "ended" | "interrupted" | "dropped"

/**
 * One step's way through a `task()` call. The model carries only the ticket's id. The call is held until the step
 * has a slot; then the child session is named to the engine, and gets the real prompt in place of the id.
 */
export class Ticket implements Opening {
  readonly id = `wf-${Math.random().toString(36).slice(2, 8).padEnd(6, "0")}`
  readonly agent: string
  readonly label: string
  /** Whether the workflow agent has been told of it. */
  isListed = false
  isAbortExpected = false
  /** Resolves to the ticket once a call has claimed it, or to nothing if the step is to be opened directly. */
  readonly routed = deferred<Ticket | undefined>()
  /** Resolves when the step is over. */
  readonly closed = deferred<Outcome | undefined>()
  /** Resolves when the call may go ahead, to `false` if the step ended before it had a slot. */
  readonly released = deferred<boolean>()
  readonly #driver: Driver
  /** Nothing if the call failed before it had made a child. */
  readonly #child = deferred<string | undefined>()
  readonly #prompt = deferred<Prompt | undefined>()
  readonly #callEnded = deferred<CallEnd>()
  #rules: Rule[] = []
  #hasChild = false
  #isCallOver = false

  constructor(driver: Driver, agent: string, label: string) {
    this.#driver = driver
    this.agent = agent
    this.label = label
  }

  async open(spec: SessionSpec): Promise<string> {
    this.#rules = spec.rules
    this.released.resolve(true)
    return (await this.#child.promise) ?? this.#driver.createSession(spec)
  }

  async firstTurn(sessionId: string, prompt: Prompt): Promise<Turn> {
    if (!this.#hasChild) return this.#driver.prompt(sessionId, prompt)
    let hasBegun = false
    const unwatch = this.#driver.watch(sessionId, ({ type }) => {
      hasBegun ||= type === "model"
    })
    this.#prompt.resolve(prompt)
    if ((await this.#callEnded.promise.finally(unwatch)) !== "dropped") return this.#driver.lastTurn(sessionId)
    // The host may or may not have stopped the child. Unless it had finished, it goes on in its own session.
    await this.#driver.abort(sessionId)
    // A child that was stopped before its first request may never have got the prompt.
    if (!hasBegun && !this.isAbortExpected) return this.#driver.prompt(sessionId, prompt)
    const turn = await this.#driver.lastTurn(sessionId)
    const wasCut = turn.kind === "failed" && turn.message === ABORTED
    return wasCut ? { kind: "broken", message: "OpenCode dropped the call that it ran under." } : turn
  }

  expectAbort(): void {
    this.isAbortExpected = true
  }

  close(outcome: Outcome | undefined): void {
    this.isAbortExpected = true
    this.released.resolve(false)
    this.#prompt.resolve(undefined)
    this.closed.resolve(outcome)
  }

  /** The call's child has been given the ticket's id. Gives what it must have instead, and throws if the step is over. */
  async meet(sessionId: string, given: string): Promise<{ prompt: Prompt; rules: Rule[] }> {
    if (this.#hasChild || this.#isCallOver) throw new Error("This ticket has been used.")
    this.#hasChild = true
    this.#child.resolve(sessionId)
    const prompt = await this.#prompt.promise
    if (!prompt) throw new Error("This step was stopped.")
    // Anything beside the id was added by another plugin.
    return { prompt: { ...prompt, text: given.replace(this.id, () => prompt.text ?? "") }, rules: this.#rules }
  }

  /** The call is over, in whatever way. Tells whether it had made a child. */
  end(how: CallEnd): boolean {
    this.#isCallOver = true
    this.released.resolve(false)
    this.#child.resolve(undefined)
    this.#callEnded.resolve(how)
    return this.#hasChild
  }
}
