import type { Clock } from "../../util/clock.ts"
import { Gate, type Visitor } from "../../util/gate.ts"
import type { Busy, Turn } from "../host.ts"
import { Traffic } from "./silence.ts"

/** After this many pauses with no request served between them, about two minutes, the provider is given up. */
const MAX_PAUSES = 7
/** A provider that has refused nothing for this long is probed boldly. */
const CALM_MS = 60_000

/**
 * Finds how many workers one provider takes at once. A refusal lowers the limit to the number that it is serving;
 * served requests raise it again. When it serves none, everybody pauses, for longer each time.
 */
export class Pacer {
  readonly traffic = new Traffic()
  readonly #gate = new Gate(Number.POSITIVE_INFINITY)
  readonly #clock: Clock
  readonly #pauseMs: number
  #served = 0
  #pauses = 0
  #refusedAt = 0

  constructor(clock: Clock, pauseMs = 1000) {
    this.#clock = clock
    this.#pauseMs = pauseMs
  }

  /** Resolves once the provider should have room. The caller then owes one `leave`. */
  enter(signal: AbortSignal, returning: boolean, visitor?: Visitor): Promise<void> {
    return this.#gate.enter(signal, returning, visitor)
  }

  /** Gives back the refusal that ended the turn, if one did: as `unavailable` once the provider is given up. */
  leave(refusal: Busy | undefined, visitor?: Visitor): Turn | undefined {
    const turn = refusal && this.#refused(refusal)
    this.#gate.leave(visitor)
    return turn
  }

  /** The provider has served one request, whether or not that ended a turn. */
  served(): void {
    const gate = this.#gate
    this.#pauses = 0
    if (this.#clock.now() - this.#refusedAt <= CALM_MS && ++this.#served < 2 * gate.limit) return
    this.#served = 0
    gate.limit++
    gate.admit()
  }

  #refused(turn: Busy): Turn {
    const gate = this.#gate
    this.#refusedAt = this.#clock.now()
    this.#served = 0
    gate.limit = Math.min(gate.limit, gate.inside - 1)
    if (gate.limit > 0) return turn
    const pause = Math.max(this.#pauseMs * 2 ** this.#pauses++, (turn.retryAt ?? 0) - this.#clock.now())
    if (this.#pauses > MAX_PAUSES) {
      // The gate opens again for later runs, and for other models.
      this.#pauses = 0
      this.#reopen(this.#pauseMs)
      return { kind: "unavailable", cause: "busy", message: turn.message }
    }
    this.#reopen(pause)
    return turn
  }

  #reopen(afterMs: number) {
    this.#clock.setTimer(afterMs, () => {
      // An outage says nothing of how many the provider takes otherwise.
      this.#refusedAt = 0
      this.#gate.limit = Math.max(1, this.#gate.limit)
      this.#gate.admit()
    })
  }
}
