import { Gate } from "./gate.ts"
import type { Turn } from "./host.ts"

/** After this many pauses with no answer between them, about two minutes, the provider is given up. */
const MAX_PAUSES = 7
const MAX_PAUSE_MS = 10 * 60_000
/** A provider that has refused nothing for this long is probed boldly. */
const CALM_MS = 60_000

/**
 * Finds how many workers one provider takes at once. A refusal lowers the limit to the number that it is serving;
 * answers raise it again. When it serves none, everybody pauses, for longer each time.
 */
export class Pacer {
  readonly #gate = new Gate(Number.POSITIVE_INFINITY)
  readonly #pauseMs: number
  #answers = 0
  #pauses = 0
  #refusedAt = 0

  constructor(pauseMs = 1000) {
    this.#pauseMs = pauseMs
  }

  /** Resolves once the provider should have room. The caller then owes one `leave`. */
  enter(signal: AbortSignal, returning: boolean): Promise<void> {
    return this.#gate.enter(signal, returning)
  }

  /** Gives the turn back, as `fatal` if the provider cannot be waited for. */
  leave<T extends Turn | undefined>(turn: T): T | Turn {
    try {
      if (turn?.kind === "answer") this.#answered()
      return turn?.kind === "busy" ? this.#refused(turn) : turn
    } finally {
      this.#gate.leave()
    }
  }

  #answered() {
    const gate = this.#gate
    this.#pauses = 0
    if (Date.now() - this.#refusedAt > CALM_MS) gate.limit++
    else if (++this.#answers >= 2 * gate.limit) {
      this.#answers = 0
      gate.limit++
    }
  }

  #refused(turn: Extract<Turn, { kind: "busy" }>): Turn {
    const gate = this.#gate
    this.#refusedAt = Date.now()
    this.#answers = 0
    gate.limit = Math.min(gate.limit, gate.inside - 1)
    if (gate.limit > 0) return turn
    const pause = Math.max(this.#pauseMs * 2 ** this.#pauses++, (turn.retryAt ?? 0) - Date.now())
    if (this.#pauses > MAX_PAUSES || pause > MAX_PAUSE_MS) {
      // The gate opens again for later runs, and only once this run has had the time to stop.
      this.#pauses = 0
      this.#reopen(this.#pauseMs)
      return { kind: "fatal", message: `The provider keeps refusing requests: ${turn.message}` }
    }
    this.#reopen(pause)
    return turn
  }

  #reopen(afterMs: number) {
    setTimeout(() => {
      // An outage says nothing of how many the provider takes otherwise.
      this.#refusedAt = 0
      this.#gate.limit = Math.max(1, this.#gate.limit)
      this.#gate.admit()
    }, afterMs).unref()
  }
}
