import type { Clock } from "../util/clock.ts"
import type { Visitor } from "../util/gate.ts"
import type { EndStatus, EventOf, NewEvent, Problem, RunEvent } from "./events.ts"
import { RunState } from "./state.ts"

export interface Journal {
  /** Throws if the event could not be written. */
  append(event: RunEvent): void
  /** Resolves once all that was appended would survive a power cut. */
  flush(): Promise<void>
  close(): void
}

/** A run's events: each goes into the state, the journal and the listeners, in that order. */
export class Recorder {
  readonly events: RunEvent[]
  readonly state: RunState
  readonly listeners = new Set<(event: RunEvent) => void>()
  readonly #clock: Pick<Clock, "now">
  /** Gone once it is closed, or could not be written. */
  #journal: Journal | undefined
  readonly #closeJournal: () => void
  #onLost: (error: unknown) => void = () => {}
  #flushed = 0

  /** `earlier`: the events that the journal holds already. */
  constructor(
    earlier: readonly RunEvent[],
    start: EventOf<"run.started">,
    journal: Journal,
    clock: Pick<Clock, "now">,
  ) {
    this.events = [...earlier, start]
    this.state = RunState.from(this.events)
    this.#journal = journal
    this.#closeJournal = () => journal.close()
    this.#clock = clock
  }

  /** Writes the start. `onLost` is called once, if the journal cannot be written. */
  open(onLost: (error: unknown) => void): void {
    this.#onLost = onLost
    this.#write(this.state.start)
  }

  /** Gives the event's place in the journal. */
  emit(created: NewEvent): { order: number; at: number } {
    const event = { ...created, at: this.#clock.now() }
    const order = this.events.push(event) - 1
    this.state.apply(event)
    this.#write(event)
    for (const listener of this.listeners) listener(event)
    return { order, at: event.at }
  }

  note(text: string): void {
    if (!this.state.notes.has(text)) this.emit({ type: "note", text })
  }

  warn(text: string): void {
    if (!this.state.notes.has(text)) this.emit({ type: "note", text, isWarning: true })
  }

  problem(problem: Problem): void {
    this.emit({ type: "problem", problem })
  }

  /** The step `id` in a queue. */
  visitor(id: string): Visitor {
    return { name: id, waitedFor: (other) => void this.emit({ type: "step.waited", id, for: other }) }
  }

  /** Resolves once the event at `order` is on disk. One flush serves all the events before it. */
  async flush(order: number): Promise<void> {
    if (order < this.#flushed) return
    const written = this.events.length
    await this.#journal?.flush().catch((error) => this.#lose(error))
    this.#flushed = written
  }

  /** Writes the last event, and closes the journal. */
  async close(status: EndStatus, result: unknown): Promise<void> {
    await this.flush(this.emit({ type: "run.ended", status, result }).order)
    this.#journal = undefined
    this.#closeJournal()
  }

  #write(event: RunEvent) {
    try {
      this.#journal?.append(event)
    } catch (error) {
      this.#lose(error)
    }
  }

  #lose(error: unknown) {
    if (!this.#journal) return
    this.#journal = undefined
    this.#onLost(error)
  }
}
