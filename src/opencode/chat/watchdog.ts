import type { Clock } from "../../util/clock.ts"
import type { SessionEvent } from "../driver.ts"
import { failed } from "./messages.ts"

/** How long one request may hold a run up, unless `silenceMs` is less. */
const PATIENCE_MS = 60_000
/** The same, once all that is left for the agent is to say "done". */
export const CLOSING_MS = 10_000
const TICK_MS = 250
/** Model requests in a row with nothing to show for them. */
const MAX_IDLE_TURNS = { needed: 10, spare: 10, finished: 3 }
/** In one response. A full batch of calls takes under 2,000. */
const MAX_CHUNKS = 10_000

/** `needed`: only the agent can tell which workflow is meant. `spare`: the run can do without it. */
export type Need = "needed" | "spare" | "finished"

export interface Watched {
  need(): Need
  /** Goes up whenever the agent moves the run on. */
  progress(): number
  /** Whether the agent is waiting for a reply to a call. */
  isWaiting(): boolean
  clock: Clock
  silenceMs: number
  /** `cause` completes "The workflow agent". */
  giveUp(cause: string): void
}

/** Decides when the workflow agent's model has had its chance. */
export class Watchdog {
  readonly #watched: Watched
  #cancelTick: (() => void) | undefined
  #isStopped = false
  #sinceProgress = { progress: 0, turns: 0, failures: 0 }
  #request = { waitedMs: 0, chunks: 0 }

  constructor(watched: Watched) {
    this.#watched = watched
  }

  /** Call before each of the agent's model requests, repeated ones too. */
  allowsTurn(): boolean {
    if (this.#isStopped) return false
    this.#request = { waitedMs: 0, chunks: 0 }
    // Ticks are counted, not time, so that a suspended process has not waited.
    this.#cancelTick ??= this.#nextTick()
    if (++this.#counts().turns > MAX_IDLE_TURNS[this.#watched.need()])
      this.#giveUp("kept making model requests with no progress")
    return !this.#isStopped
  }

  see(event: SessionEvent): void {
    const isNeeded = this.#watched.need() === "needed"
    if (event.type === "model") {
      // It may be typing out long args.
      if (isNeeded) this.#request.waitedMs = 0
      if (++this.#request.chunks > MAX_CHUNKS) this.#giveUp("wrote without end")
    }
    if (event.type === "compacting" && !isNeeded) this.#giveUp("ran out of context")
    if (event.type !== "retry") return
    const isRepeated = ++this.#counts().failures > 1 && !isNeeded
    const isLong =
      !["busy", "outage", "other"].includes(event.cause) ||
      (event.retryAt ?? 0) - this.#watched.clock.now() > this.#patienceMs()
    if (isRepeated || isLong) this.#giveUp(failed(event.message))
  }

  stop(): void {
    this.#isStopped = true
    this.#cancelTick?.()
  }

  #nextTick() {
    return this.#watched.clock.setTimer(TICK_MS, () => this.#tick())
  }

  #tick() {
    this.#cancelTick = this.#nextTick()
    this.#request.waitedMs = this.#watched.isWaiting() ? 0 : this.#request.waitedMs + TICK_MS
    const patienceMs = this.#patienceMs()
    if (this.#request.waitedMs > patienceMs) this.#giveUp(`made no progress for ${patienceMs / 1000} s`)
  }

  #patienceMs(): number {
    const most = { needed: Infinity, spare: PATIENCE_MS, finished: CLOSING_MS }
    return Math.min(this.#watched.silenceMs, most[this.#watched.need()])
  }

  #counts() {
    const progress = this.#watched.progress()
    if (progress !== this.#sinceProgress.progress) this.#sinceProgress = { progress, turns: 0, failures: 0 }
    return this.#sinceProgress
  }

  #giveUp(cause: string) {
    if (this.#isStopped) return
    this.stop()
    this.#watched.giveUp(cause)
  }
}
