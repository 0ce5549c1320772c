import { setMaxListeners } from "node:events"
import { unlessAborted } from "../abort.ts"
import { messageOf } from "../errors.ts"
import type { Options } from "../options.ts"
import type { Script } from "../script/script.ts"
import type { Clock } from "./clock.ts"
import type { EndStatus, EventOf, NewEvent, RunEvent } from "./events.ts"
import { Gate } from "./gate.ts"
import type { Host } from "./host.ts"
import { limitMessage, spentLimit } from "./limits.ts"
import type { Machine } from "./machine.ts"
import { Overwrites } from "./overwrites.ts"
import type { Pacer } from "./pacer.ts"
import { RunState } from "./state.ts"

export interface Journal {
  /** Throws if the event could not be written. */
  append(event: RunEvent): void
  /** Resolves once all that was appended would survive a power cut. */
  flush(): Promise<void>
  close(): void
}

export interface RunSetup {
  script: Script
  start: Omit<EventOf<"run.started">, "type" | "at" | "sources" | "name" | "description" | "phases">
  options: Pick<Options, "concurrency" | "silenceMs">
  host: Host
  machine: Machine
  journal: Journal
  clock: Clock
  pacerFor(provider: string): Pacer
  /** Finds the script that `workflow()` names in the file `from`. */
  load(target: string, from: string): Promise<Script>
  /** For a resume: the events so far, the labels of steps to run again, and the user's hint for contracts. */
  resume?: { events: readonly RunEvent[]; from?: string[]; hint?: string }
}

/** One go at a run, from its start or a resume to its end: its events, its limits and its stop. */
export class Sitting {
  readonly setup: RunSetup
  readonly events: RunEvent[]
  readonly state: RunState
  readonly listeners = new Set<(event: RunEvent) => void>()
  /** A step holds one of these while it works. */
  readonly slots: Gate
  readonly overwrites: Overwrites
  stopReason: string | undefined
  readonly #abort = new AbortController()
  #isRecording = true
  #flushed = 0
  #steps = 0
  #spentReason: string | undefined

  constructor(setup: RunSetup) {
    const { script, clock } = setup
    const start: EventOf<"run.started"> = {
      type: "run.started",
      at: clock.now(),
      ...setup.start,
      name: script.meta.name,
      description: script.meta.description,
      phases: script.meta.phases.map((phase) => phase.title),
      sources: [script.entry, ...script.modules].map(({ path, text }) => ({ path, text })),
    }
    this.setup = setup
    this.events = [...(setup.resume?.events ?? []), start]
    this.state = RunState.from(this.events)
    this.slots = new Gate(setup.options.concurrency)
    this.overwrites = new Overwrites(this.state, (problem) => this.emit({ type: "problem", problem }))
    setMaxListeners(0, this.#abort.signal)
    this.#write(start)
  }

  /** Aborts when the run is stopped, or is over. */
  get signal(): AbortSignal {
    return this.#abort.signal
  }

  get isWindingDown(): boolean {
    return this.#spentReason !== undefined
  }

  /** Gives the event's place in the journal. */
  emit(created: NewEvent): { order: number; at: number } {
    const event = { ...created, at: this.setup.clock.now() }
    const order = this.events.push(event) - 1
    this.state.apply(event)
    this.#write(event)
    for (const listener of this.listeners) listener(event)
    return { order, at: event.at }
  }

  note(text: string): void {
    if (!this.state.notes.has(text)) this.emit({ type: "note", text })
  }

  /** Resolves once the event at `order` is on disk. One flush serves all the events before it. */
  async flush(order: number): Promise<void> {
    if (order < this.#flushed) return
    const written = this.events.length
    await this.setup.journal.flush().catch((error) => this.#loseJournal(error))
    this.#flushed = written
  }

  /** Writes the last event, and closes the journal. */
  async close(status: EndStatus, result: unknown): Promise<void> {
    await this.flush(this.emit({ type: "run.ended", status, result }).order)
    this.#isRecording = false
    this.setup.journal.close()
  }

  stop(reason: string): void {
    if (this.signal.aborted) return
    this.stopReason = reason
    this.end()
  }

  /** Ends all work, with no blame on it. */
  end(): void {
    this.#abort.abort(new Error("The run is over."))
  }

  /** Counts steps that are about to be made. If they would pass the limit, it stops the run, and gives false. */
  admitSteps(count: number, andMore = false): boolean {
    const limit = this.state.start.limits.steps ?? Number.POSITIVE_INFINITY
    const before = this.#steps
    this.#steps += count
    if (count === 0 || this.#steps <= limit) return true
    const wanted = `${andMore ? "over " : ""}${count} ${before ? "more " : ""}step${count === 1 ? "" : "s"}`
    const ran = before ? ` after ${before}` : ""
    this.#spentReason ??= limitMessage("steps", `The script asked for ${wanted}${ran}, and the limit is ${limit}`)
    this.stopIfDrained()
    return false
  }

  /** Whether a limit forbids another model request. From then on, the run ends as soon as no step holds a slot. */
  mustWindDown(): boolean {
    this.#spentReason ??= spentLimit(this.state.start.limits, this.state.usage)
    return this.isWindingDown
  }

  /** Requests in flight are paid for already, so their answers are waited for. */
  stopIfDrained(): void {
    if (this.#spentReason && this.slots.inside === 0) this.stop(this.#spentReason)
  }

  /** For a step that may not go on: it stays unfinished until the run has stopped. */
  untilStopped(signal: AbortSignal): Promise<never> {
    this.stopIfDrained()
    return unlessAborted(new Promise<never>(() => {}), signal)
  }

  #write(event: RunEvent) {
    if (!this.#isRecording) return
    try {
      this.setup.journal.append(event)
    } catch (error) {
      this.#loseJournal(error)
    }
  }

  #loseJournal(error: unknown) {
    this.#isRecording = false
    this.stop(`The run's journal could not be written (${messageOf(error)}). Make room on the disk, then resume.`)
  }
}
