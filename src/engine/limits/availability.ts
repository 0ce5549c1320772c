import { deferred, unlessAborted } from "../../util/abort.ts"
import { type Clock, timeOfDay } from "../../util/clock.ts"
import { oneLine } from "../../util/text.ts"
import { type Control, LimitReached } from "../control.ts"
import type { Unavailable } from "../host.ts"

/** Where someone can see the wait, and stop it. */
const DEFAULT_WAIT_MINUTES = 360
/** A timer stands still while a laptop sleeps, so a wait is many short ones, each followed by a look at the time. */
const TICK_MS = 2000
/** An outage always gets this long, since a short one is no reason to end a run. */
const OUTAGE_MINUTES = 2
const FIRST_GAP_MS = 15_000
const LONGEST_GAP_MS = 10 * 60_000

const WORDS: Record<Unavailable["cause"], string> = {
  quota: "has no quota left",
  credit: "has no credit left",
  outage: "is down",
  busy: "keeps refusing requests",
  denied: "refuses access",
  rejected: "refuses every request",
}

export const troubleText = (model: string, { cause, message }: Unavailable) =>
  `${model} ${WORDS[cause]}: ${oneLine(message, 600).replace(/[^.!?。]$/, "$&.")}`

interface Trouble {
  refusal: Unavailable
  /** The trials that have failed. */
  trials: number
  nextTrialAt: number
  isOnTrial: boolean
}

/** A model that a step may use. After a trial, the step owes a call of `served`, `refused` or `endTrial`. */
export interface Choice {
  model: string
  isTrial: boolean
}

interface Waiter extends PromiseWithResolvers<Choice> {
  models: string[]
}

/**
 * Which models can be used now. One that has run out is left alone until its reset, or for longer each time. Then one
 * step's next request is its trial. While a step has no model, the run is held.
 */
export class Availability {
  readonly #control: Control
  readonly #clock: Clock
  readonly #waitMinutes: number
  /** Credit comes back only if someone pays, and a model that rejects everything may be gone. Those are waited for only if the user has set a wait. */
  readonly #isWaitSet: boolean
  readonly #troubles = new Map<string, Trouble>()
  readonly #waiters = new Set<Waiter>()
  /** The model that a step has left the wait to try. The wait is not over until that has succeeded. */
  #trying: string | undefined
  /** When the wait began, moved on by any time asleep. */
  #since: number | undefined
  #shown: string | undefined
  #cancelTick: (() => void) | undefined

  constructor(control: Control, clock: Clock, waitMinutes: number | undefined, isWatched: boolean) {
    this.#control = control
    this.#clock = clock
    this.#waitMinutes = waitMinutes ?? (isWatched ? DEFAULT_WAIT_MINUTES : 0)
    this.#isWaitSet = waitMinutes !== undefined
    control.signal.addEventListener("abort", () => this.#cancelTick?.())
  }

  hasTrouble(model: string): boolean {
    return this.#troubles.has(model)
  }

  /** The first of the models that can be used, or is due for a trial. */
  choose(models: string[]): Choice | undefined {
    for (const model of models) {
      const trouble = this.#troubles.get(model)
      if (!trouble) return { model, isTrial: false }
      if (trouble.isOnTrial || trouble.nextTrialAt > this.#clock.now()) continue
      trouble.isOnTrial = true
      return { model, isTrial: true }
    }
    return undefined
  }

  /** Until `choose` gives one. If none will be back in the time allowed, it stops the run. */
  async waitFor(models: string[], signal: AbortSignal): Promise<Choice> {
    const waiter = { models, ...deferred<Choice>() }
    const chosen = unlessAborted(waiter.promise, signal)
    this.#waiters.add(waiter)
    this.#review()
    try {
      return await chosen
    } catch (error) {
      this.#waiters.delete(waiter)
      void waiter.promise.then(({ model, isTrial }) => isTrial && this.endTrial(model), String)
      throw error
    }
  }

  refused({ model, isTrial }: Choice, refusal: Unavailable): void {
    const before = this.#troubles.get(model)
    // It was sent before the trouble was known, and tells nothing new.
    if (before && !isTrial) return
    const now = this.#clock.now()
    const trials = before ? before.trials + 1 : 0
    const gap = Math.min(FIRST_GAP_MS * 2 ** trials, LONGEST_GAP_MS)
    // A provider that has named a wrong time once is not tried as often as it likes.
    const named = refusal.retryAt && Math.max(refusal.retryAt, before ? now + gap : now)
    const nextTrialAt = refusal.cause === "denied" ? Number.POSITIVE_INFINITY : named || now + gap
    this.#troubles.set(model, { refusal, trials, nextTrialAt, isOnTrial: false })
    if (this.#trying === model) this.#trying = undefined
  }

  /** A trial has succeeded. */
  served(model: string): void {
    this.#troubles.delete(model)
    this.#since = undefined
    this.endTrial(model)
  }

  /** A trial has shown nothing, as when its step was skipped. */
  endTrial(model: string): void {
    const trouble = this.#troubles.get(model)
    if (trouble) trouble.isOnTrial = false
    if (this.#trying === model) this.#trying = undefined
    this.#review()
  }

  #review() {
    const control = this.#control
    if (control.signal.aborted) return
    for (const waiter of this.#waiters) {
      const choice = control.state.is === "going" ? this.choose(waiter.models) : "limit"
      if (!choice) continue
      this.#waiters.delete(waiter)
      if (choice === "limit") waiter.reject(new LimitReached())
      else waiter.resolve(choice)
      if (choice !== "limit" && choice.isTrial) this.#trying = choice.model
    }
    if (this.#waiters.size === 0 && !this.#trying) {
      this.#shown = undefined
      return control.release("provider")
    }
    this.#since ??= this.#clock.now()
    this.#cancelTick ??= this.#nextTick()
    for (const { models } of this.#waiters) {
      if (this.#hopesOf(models).length === 0) return control.stop(this.#whyStop(models))
    }
    const [first] = this.#waiters
    if (first && !this.#trying) this.#show(first.models)
  }

  #nextTick(): () => void {
    const setAt = this.#clock.now()
    return this.#clock.setTimer(TICK_MS, () => {
      // Sleep does not count against the allowed wait: the first trial after it may find the network still down.
      const lateMs = this.#clock.now() - setAt - TICK_MS
      if (this.#since !== undefined && lateMs > TICK_MS) this.#since += lateMs
      this.#cancelTick = undefined
      this.#review()
    })
  }

  /** The troubles that may be over before the deadline. */
  #hopesOf(models: string[]): Trouble[] {
    const now = this.#clock.now()
    return models
      .flatMap((model) => this.#troubles.get(model) ?? [])
      .filter(
        ({ refusal, isOnTrial }) =>
          isOnTrial || (this.#passes(refusal) && Math.max(now, refusal.retryAt ?? 0) < this.#deadlineFor(refusal)),
      )
  }

  #minutesFor({ cause }: Unavailable): number {
    return Math.max(this.#waitMinutes, cause === "outage" ? OUTAGE_MINUTES : 0)
  }

  #deadlineFor(refusal: Unavailable): number {
    return (this.#since ?? this.#clock.now()) + this.#minutesFor(refusal) * 60_000
  }

  #passes({ cause, retryAt }: Unavailable): boolean {
    if (cause === "credit" || cause === "rejected") return this.#isWaitSet || retryAt !== undefined
    return cause !== "denied"
  }

  #show(models: string[]) {
    const hopes = this.#hopesOf(models)
    const deadline = Math.max(...hopes.map(({ refusal }) => this.#deadlineFor(refusal)))
    const resets = hopes.flatMap(({ refusal, nextTrialAt }) => (refusal.retryAt ? nextTrialAt : []))
    const end = resets.length > 0 ? "" : " No time is given for its return, so it is tried again now and then."
    const hold = { kind: "provider", reason: this.#textOf(models) + end, until: Math.min(deadline, ...resets) } as const
    const shown = JSON.stringify([hold.until, hopes.map(({ refusal }) => refusal.cause)])
    if (shown !== this.#shown) this.#control.hold(hold)
    this.#shown = shown
  }

  #whyStop(models: string[]): string {
    const now = this.#clock.now()
    const refusals = models.flatMap((model) => this.#troubles.get(model)?.refusal ?? [])
    const reset = Math.min(...refusals.flatMap(({ retryAt = 0 }) => (retryAt > now ? retryAt : [])))
    const minutes = Math.max(...refusals.map((refusal) => this.#minutesFor(refusal)))
    const allowed = `the allowed wait of ${minutes} min`
    const why = Number.isFinite(reset)
      ? `It resets at ${timeOfDay(reset, now)}, in ${Math.ceil((reset - now) / 60_000)} min, which is beyond ${allowed}.`
      : minutes > 0 && refusals.some((refusal) => this.#passes(refusal))
        ? `It did not come back within ${allowed}.`
        : "No time is given for its return."
    const wayOut =
      "To wait longer, set waitMinutes in the plugin's options or pass --wait. To go on with another model, set fallback."
    return `${this.#textOf(models)} ${why} ${wayOut}`
  }

  #textOf(models: string[]): string {
    const texts = models.flatMap((model) => {
      const refusal = this.#troubles.get(model)?.refusal
      return refusal ? troubleText(model, refusal) : []
    })
    return texts.join(" ")
  }
}
