import { append } from "../../util/lists.ts"
import type { EventOf, RunEvent, Usage } from "../events.ts"
import { addUsage, NO_USAGE } from "../usage.ts"
import { stillToSpend, sum } from "./estimate.ts"

/** With fewer siblings than this, one dear step would decide the forecast. */
const ENOUGH = 3
/** A mean is rough while it may be off by more than this share. */
const ROUGH = 0.2
/** Only the latest siblings count, which keeps a forecast's own cost small. */
const MOST = 100

/** A number of dollars or tokens. */
export type Measure = (usage: Usage) => number

interface Tracked {
  siblings: Siblings
  size: number
  usage: Usage
  first?: Usage
  model?: string
  status: "queued" | "started" | "over"
}

/** The workers that one call of the script makes in one phase. */
interface Siblings {
  site: string
  /** The model that they ask for, once one of them has got that far. */
  model?: string
  queued: number
  /** Of the queued steps together. */
  size: number
  /** The latest that have started. */
  started: Tracked[]
}

export interface Outlook {
  /** What the steps that exist will still spend. */
  more: number
  /** The standard error of `more`, as far as it rests on siblings. */
  error: number
  /** Whether more samples would help, and the most that a step of a fan-out should cost. */
  isRough: boolean
  each: number
  /** The queued steps that are not in `more`, as nothing like them has run. */
  unknown: number
  /** The steps that it rests on: siblings, and those of earlier runs. */
  basis: { finished: number; unfinished: number; earlier: number }
}

/** The standard errors within which a mean of so many samples is right 95 times in 100: close to Student's t. */
const marginFor = (count: number) => 2 + 4 / Math.max(1, count - 1)

const siteOf = ({ kind, phase, position }: EventOf<"step.queued">) =>
  JSON.stringify([kind, phase, position?.line, position?.column])

/** What the steps that a run has made will cost, from their siblings or else from earlier runs. A fold of its events. */
export class Forecast {
  /** Workers that have not started. */
  queued = 0
  readonly #steps = new Map<string, Tracked>()
  readonly #sites = new Map<string, Siblings>()
  /** Those with a step that is not over. */
  readonly #open = new Set<Siblings>()
  readonly #readEarlier: () => (readonly RunEvent[])[]
  #earlier: Map<string, Usage[]> | undefined

  /** `readEarlier` gives the events of earlier runs. It is called at most once, and only for a fan-out. */
  constructor(readEarlier: () => (readonly RunEvent[])[] = () => []) {
    this.#readEarlier = readEarlier
  }

  see(event: RunEvent): void {
    // A step with no prompt is reused.
    if (
      event.type === "step.queued" &&
      event.prompt !== undefined &&
      (event.kind === "agent" || event.kind === "judge")
    )
      this.#add(event.id, siteOf(event), event.prompt.length)
    const step = "id" in event ? this.#steps.get(event.id) : undefined
    if (!step) return
    if (event.type === "step.started") {
      if (step.status === "queued" && step.siblings.started.push(step) > MOST) step.siblings.started.shift()
      step.model = event.model
      this.#move(step, "started")
    }
    if (event.type === "step.used") {
      step.first ??= event.usage
      step.usage = addUsage(step.usage, event.usage)
    }
    if (event.type === "step.finished" || event.type === "step.reused") this.#move(step, "over")
  }

  /** For a queued step: its size, with more than its prompt counted. */
  resize(id: string, size: number): void {
    const step = this.#steps.get(id)
    if (step?.status !== "queued") return
    step.siblings.size += size - step.size
    step.size = size
  }

  /** Whether all these steps are workers of one call. */
  areSiblings(ids: string[]): boolean {
    const sites = new Set(ids.map((id) => this.#steps.get(id)?.siblings))
    return sites.size === 1 && !sites.has(undefined)
  }

  expect(id: string, model: string): void {
    const step = this.#steps.get(id)
    if (step) step.siblings.model = model
  }

  /** Its worker has answered. The events tell that only after its slot has gone to the next step. */
  end(id: string): void {
    const step = this.#steps.get(id)
    if (step) this.#move(step, "over")
  }

  /** Of the steps that are not over. */
  get models(): string[] {
    return [...new Set([...this.#open].flatMap(({ model, started }) => started.at(-1)?.model ?? model ?? []))]
  }

  /** `isFirm`: leave out what rests on too few steps to hold a run for. */
  outlook(measure: Measure, isFirm: boolean): Outlook {
    const basis = { finished: 0, unfinished: 0, earlier: 0 }
    const outlook: Outlook = { more: 0, error: 0, isRough: false, each: 0, unknown: 0, basis }
    for (const siblings of this.#open) {
      const { started, queued, size } = siblings
      const isMeasured = started.length >= ENOUGH && started.some(({ status }) => status === "over")
      const earlier = isMeasured || queued + started.length < ENOUGH ? undefined : this.#earlierOf(siblings)
      if (earlier) {
        const each = sum(earlier.map(measure)) / earlier.length
        const underWay = started.map(({ status, usage }) =>
          status === "over" ? 0 : Math.max(0, each - measure(usage)),
        )
        outlook.more += each * queued + sum(underWay)
        outlook.each = Math.max(outlook.each, each)
        basis.earlier += earlier.length
      } else if (isMeasured || (!isFirm && started.some(({ first }) => first))) {
        const samples = started.map(({ usage, first = NO_USAGE, size, status }) => ({
          spent: measure(usage),
          first: measure(first),
          firstRead: first.cacheRead,
          size,
          isOver: status === "over",
        }))
        const { underWay, each, error } = stillToSpend(samples, size / Math.max(1, queued))
        outlook.more += underWay + queued * each
        outlook.error = Math.hypot(outlook.error, queued * error)
        outlook.each = Math.max(outlook.each, queued && each)
        outlook.isRough ||= queued > 0 && marginFor(samples.length) * error > ROUGH * each
        for (const { isOver } of samples) basis[isOver ? "finished" : "unfinished"]++
      } else outlook.unknown += queued
    }
    return outlook
  }

  #add(id: string, site: string, size: number) {
    const siblings = this.#sites.get(site) ?? { site, queued: 0, size: 0, started: [] }
    this.#sites.set(site, siblings)
    this.#open.add(siblings)
    this.#steps.set(id, { siblings, size, usage: NO_USAGE, status: "queued" })
    this.queued++
    siblings.queued++
    siblings.size += size
  }

  #move(step: Tracked, status: Tracked["status"]) {
    const { siblings } = step
    if (step.status === "queued") {
      this.queued--
      siblings.queued--
      siblings.size -= step.size
    }
    step.status = status
    this.#open.add(siblings)
    if (siblings.queued === 0 && siblings.started.every((each) => each.status === "over")) this.#open.delete(siblings)
  }

  /** What the same call's steps cost in earlier runs, on the same model. */
  #earlierOf({ site, model }: Siblings): Usage[] | undefined {
    if (!this.#earlier) {
      this.#earlier = new Map()
      for (const events of this.#readEarlier()) {
        const run = new Forecast()
        for (const event of events) run.see(event)
        for (const { site, started } of run.#sites.values()) {
          for (const step of started)
            if (step.status === "over" && step.first) append(this.#earlier, `${site} ${step.model}`, step.usage)
        }
      }
    }
    return this.#earlier.get(`${site} ${model}`)
  }
}
