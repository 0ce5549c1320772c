import { awakeTimeout, type Clock } from "../../util/clock.ts"
import type { WorkerState } from "../host.ts"

/** What all the workers of one provider have heard from it. */
export class Traffic {
  /** Goes up with every piece of output. */
  heard = 0
  /** The requests that it is working on with nothing to show yet. */
  unseen = 0
}

/** Watches one turn for a model that has gone silent. */
export class Silence {
  readonly #traffic: Traffic
  readonly #cancel: () => void
  #state: WorkerState = "queued"
  #hasNews = false
  #heard: number

  constructor(clock: Clock, traffic: Traffic, ms: number, fire: () => void) {
    this.#traffic = traffic
    this.#heard = traffic.heard
    this.#cancel = awakeTimeout(clock, ms, fire, { isAlive: () => this.#isAlive() })
  }

  see(state: WorkerState): void {
    this.#traffic.unseen += Number(state === "unseen") - Number(this.#state === "unseen")
    if (state === "writing" || this.#state === "unseen") this.#traffic.heard++
    this.#state = state
    this.#hasNews = true
  }

  end(): void {
    this.see("occupied")
    this.#cancel()
  }

  #isAlive(): boolean {
    const { heard, unseen } = this.#traffic
    // A local server keeps requests waiting, without a word, for as long as it is busy with others.
    const isInLine = this.#state === "queued" && (heard !== this.#heard || unseen > 0)
    const isAlive = this.#hasNews || isInLine || (this.#state !== "queued" && this.#state !== "writing")
    this.#hasNews = false
    this.#heard = heard
    return isAlive
  }
}
