import { setMaxListeners } from "node:events"
import type { Limits } from "../options.ts"
import { deferred, unlessAborted } from "../util/abort.ts"
import { Gate } from "../util/gate.ts"
import type { Hold, NewEvent } from "./events.ts"
import { limitMessage, type Spent, spentLimit } from "./limits/spending.ts"

/** It only moves down this list. */
export type ControlState =
  | { is: "going" }
  /** A limit is reached. Requests in flight are paid for already, so their answers are waited for. */
  | { is: "winding-down"; reason: string }
  | { is: "stopped"; reason: string }
  /** The script has returned or failed. */
  | { is: "ended" }

/** Thrown when a limit of the run keeps a step from going on. */
export class LimitReached extends Error {}

/** Whether a run may go on: its limits, its slots, its holds and its stop. */
export class Control {
  /** A step holds one of these while it works. */
  readonly slots: Gate
  readonly concurrency: number
  readonly #limits: Limits
  readonly #spent: () => Spent
  readonly #emit: (event: NewEvent) => void
  readonly #holds = new Set<Hold["kind"]>()
  #change = deferred()
  readonly #abort = new AbortController()
  #state: ControlState = { is: "going" }
  #steps = 0

  constructor(limits: Limits, concurrency: number, spent: () => Spent, emit: (event: NewEvent) => void = () => {}) {
    this.slots = new Gate(concurrency)
    this.#limits = limits
    this.#spent = spent
    this.concurrency = concurrency
    this.#emit = emit
    setMaxListeners(0, this.#abort.signal)
  }

  get state(): ControlState {
    return this.#state
  }

  /** Aborts when the run is stopped, or has ended. */
  get signal(): AbortSignal {
    return this.#abort.signal
  }

  stop(reason: string): void {
    this.#finish({ is: "stopped", reason })
  }

  isHeld(except?: Hold["kind"]): boolean {
    return [...this.#holds].some((kind) => kind !== except)
  }

  /** Until it is released, no new step starts. Those that have started go on. A stop ends every hold. */
  hold(hold: Hold): void {
    if (this.signal.aborted) return
    this.#holds.add(hold.kind)
    this.slots.limit = 0
    this.#emit({ type: "run.held", hold })
  }

  /** Does nothing if there is no hold of that kind. */
  release(kind: Hold["kind"]): void {
    if (this.signal.aborted || !this.#holds.delete(kind)) return
    this.#emit({ type: "run.released", kind })
    if (this.isHeld()) return
    this.slots.limit = this.concurrency
    this.slots.admit()
    this.#changed()
  }

  /** For a step that has not started. Throws `LimitReached` if the run winds down meanwhile. */
  async untilReleased(signal: AbortSignal, except?: Hold["kind"]): Promise<void> {
    while (this.isHeld(except)) {
      if (this.#state.is === "winding-down") throw new LimitReached()
      await unlessAborted(this.#change.promise, signal)
    }
  }

  /** Ends all work, with no blame on it. */
  end(): void {
    this.#finish({ is: "ended" })
  }

  /** Counts steps that are about to be made. If they would pass the limit, it winds the run down, and gives false. */
  admitSteps(count: number, andMore = false): boolean {
    const { steps: limit = Number.POSITIVE_INFINITY } = this.#limits
    const before = this.#steps
    this.#steps += count
    if (count === 0 || this.#steps <= limit) return true
    const wanted = `${andMore ? "over " : ""}${count} ${before ? "more " : ""}step${count === 1 ? "" : "s"}`
    const ran = before ? ` after ${before}` : ""
    this.#windDown(limitMessage("steps", `The script asked for ${wanted}${ran}, and the limit is ${limit}`))
    this.stopIfDrained()
    return false
  }

  /** Whether another model request may be made. Once a limit forbids one, the run winds down. */
  admitRequest(): boolean {
    this.#windDown(spentLimit(this.#limits, this.#spent()))
    return this.#state.is === "going"
  }

  /** A run that is winding down stops as soon as no step holds a slot. */
  stopIfDrained(): void {
    if (this.#state.is === "winding-down" && this.slots.inside === 0) this.stop(this.#state.reason)
  }

  /** For a step that may not go on: it stays unfinished until the run has stopped. */
  untilStopped(signal: AbortSignal): Promise<never> {
    this.stopIfDrained()
    return unlessAborted(new Promise<never>(() => {}), signal)
  }

  #windDown(reason: string | undefined) {
    if (!reason || this.#state.is !== "going") return
    this.#state = { is: "winding-down", reason }
    this.#changed()
  }

  #changed() {
    this.#change.resolve()
    this.#change = deferred()
  }

  #finish(state: ControlState) {
    if (this.signal.aborted) return
    this.#state = state
    this.#abort.abort(new Error("The run is over."))
  }
}
