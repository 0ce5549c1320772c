import type { ContractEvent } from "./contract-events.ts"
import type { Activity, Amount, EndStatus, EventOf, Hold, Outcome, Problem, RunEvent, Usage } from "./events.ts"
import { addUsage, NO_USAGE } from "./usage.ts"

export type StepStatus = "queued" | Activity | Outcome["status"] | "stopped"

export interface StepState extends Omit<EventOf<"step.queued">, "type" | "at"> {
  status: StepStatus
  /** What it waits for, or why it is retrying. */
  detail?: string
  /** From an earlier execution, or from an earlier run. */
  reused: boolean
  cache?: EventOf<"step.cache">["cache"]
  sessionId?: string
  agent?: string
  model?: string
  /** Its own model, if `model` is a fallback. */
  inPlaceOf?: string
  /** The latest fallback that had a part in it, even if its own model then came back. */
  fallback?: string
  queuedAt: number
  startedAt?: number
  endedAt?: number
  /** For a reused step, what it cost when it ran. */
  usage: Usage
  outcome?: Outcome
  /** The answers that were turned down, after each of which the worker was asked again. */
  repairs: { answer: string; why: string }[]
  calls: EventOf<"step.called">[]
  /** A contract's record, over all executions. */
  contract: ContractEvent[]
  /** For a contract's step, how long that record was when the step was made. */
  placeInContract?: number
}

/** What a run's start, or one resume of it, did and spent. */
export type ExecutionState = Pick<
  RunState,
  "start" | "status" | "updatedAt" | "endedAt" | "steps" | "problems" | "usage" | "agentUsage" | "usageByModel"
>

/** A run as of its latest execution: a fold of its events. */
export class RunState {
  start: EventOf<"run.started">
  status: EndStatus | "running" = "running"
  result: unknown = null
  /** The time of the latest event. */
  updatedAt: number
  endedAt: number | undefined
  executions = 1
  readonly earlierExecutions: ExecutionState[] = []
  phase: string | undefined
  /** In the order that the script made them. */
  steps = new Map<string, StepState>()
  waits: EventOf<"step.waited">[] = []
  loops = new Map<number, EventOf<"loop.round">>()
  logs: EventOf<"log">[] = []
  problems: Problem[] = []
  notes = new Set<string>()
  /** While there is one, no new step starts. The status stays `running`. */
  readonly holds = new Map<Hold["kind"], Hold>()
  /** Of all executions. One that `isTaken` has reached a worker. */
  readonly wishes: { text: string; mission?: string; isTaken?: boolean }[] = []
  approved: Amount | undefined
  /** What the workers of this execution have spent on each model. */
  usageByModel = new Map<string, Usage>()
  /** The notes that are shown while it runs. */
  warnings: string[] = []
  /** Spent in this execution. */
  usage = NO_USAGE
  /** The workflow agent's part of that. */
  agentUsage = NO_USAGE
  /** Spent in all executions. */
  totalUsage = NO_USAGE
  /** Each step as it stood when it last ran. */
  readonly #ran = new Map<string, StepState>()
  /** By session, since a resume may go on in one. */
  readonly #calls = new Map<string, StepState["calls"]>()

  constructor(start: EventOf<"run.started">) {
    this.start = start
    this.updatedAt = start.at
  }

  static from(events: readonly RunEvent[]): RunState {
    const [first, ...rest] = events
    if (first?.type !== "run.started") throw new Error("A run's first event must be run.started")
    const state = new RunState(first)
    for (const event of rest) state.apply(event)
    return state
  }

  /** The steps that this execution's contracts finished in earlier ones. */
  get earlierSteps(): StepState[] {
    return [...this.#ran.values()].filter(({ id, parent }) => parent && this.steps.has(parent) && !this.steps.has(id))
  }

  /** The record of each contract that any execution has started. */
  get contracts(): ContractEvent[][] {
    return [...this.#ran.values()].map(({ contract }) => contract).filter((past) => past.length > 0)
  }

  apply(event: RunEvent): void {
    switch (event.type) {
      case "run.started":
        this.#resume(event)
        break
      case "step.waited":
        this.waits.push(event)
        break
      case "phase":
        this.phase = event.title
        break
      case "log":
        this.logs.push(event)
        break
      case "loop.round":
        this.loops.set(event.loop, event)
        break
      case "problem":
        this.problems.push(event.problem)
        break
      case "note":
        this.notes.add(event.text)
        if (event.isWarning) this.warnings.push(event.text)
        break
      case "wish":
        this.wishes.push({ text: event.text, mission: event.mission })
        break
      case "run.used":
        this.agentUsage = addUsage(this.agentUsage, event.usage)
        this.#spend(event.usage)
        break
      case "run.held":
        this.holds.set(event.hold.kind, event.hold)
        break
      case "run.approved":
        this.approved = event.upTo
        break
      case "run.released":
        this.holds.delete(event.kind)
        break
      case "run.ended":
        this.#end(event)
        break
      case "step.queued": {
        const { type: _, at, ...step } = event
        const contract = this.#ran.get(step.id)?.contract ?? []
        const fresh = { status: "queued", reused: false, queuedAt: at, usage: NO_USAGE } as const
        const placeInContract = this.steps.get(step.parent ?? "")?.contract.length
        this.steps.set(step.id, { ...step, ...fresh, repairs: [], calls: [], contract, placeInContract })
        break
      }
      case "timer.fired":
      case "file.changed":
      case "file.edited":
      case "step.undone":
        break
      default:
        this.#update(event)
    }
    this.updatedAt = event.at
  }

  #update(
    event: EventOf<
      | "step.started"
      | "step.activity"
      | "step.called"
      | "step.cache"
      | "step.used"
      | "step.finished"
      | "step.reused"
      | "contract"
    >,
  ) {
    const step = this.steps.get(event.id)
    if (!step) return
    switch (event.type) {
      case "step.started":
        Object.assign(step, { status: "running", sessionId: event.sessionId, agent: event.agent, model: event.model })
        Object.assign(step, { inPlaceOf: event.inPlaceOf, detail: undefined })
        if (event.inPlaceOf) step.fallback = event.model
        step.startedAt ??= event.at
        if (event.sessionId) step.calls = this.#calls.get(event.sessionId) ?? step.calls
        if (event.sessionId) this.#calls.set(event.sessionId, step.calls)
        break
      case "step.activity":
        Object.assign(step, { status: event.activity, detail: event.detail })
        if (event.turnedDown !== undefined) step.repairs.push({ answer: event.turnedDown, why: event.detail ?? "" })
        break
      case "step.called":
        step.calls.push(event)
        break
      case "step.cache": {
        const { cache, sessionId, agent, model, at } = event
        step.cache = cache
        if (cache.is === "hit") Object.assign(step, { sessionId, agent, model, reused: true, startedAt: at })
        break
      }
      case "step.used":
        step.usage = addUsage(step.usage, event.usage)
        if (step.model)
          this.usageByModel.set(step.model, addUsage(this.usageByModel.get(step.model) ?? NO_USAGE, event.usage))
        this.#spend(event.usage)
        break
      case "step.finished": {
        const { outcome } = event
        Object.assign(step, { status: outcome.status, outcome, detail: undefined, endedAt: event.at })
        if (outcome.status === "done") this.#ran.set(step.id, step)
        // A contract answers for its own steps: losing one round need not lose the contract.
        else if (!step.parent) this.problems.push({ kind: "step", step: step.label, message: outcome.error })
        break
      }
      case "step.reused": {
        const {
          prompt,
          sessionId,
          agent,
          model,
          inPlaceOf,
          outcome,
          usage = NO_USAGE,
          repairs = [],
          calls = [],
        } = this.#ran.get(step.id) ?? {}
        Object.assign(step, { prompt, sessionId, agent, model, inPlaceOf, outcome, usage, repairs, calls })
        step.cache = this.#ran.get(step.id)?.cache
        Object.assign(step, { status: "done", reused: true, startedAt: event.at, endedAt: event.at })
        break
      }
      case "contract":
        step.contract.push(event.event)
        if (event.event.type === "wished")
          Object.assign(this.wishes[event.event.number] ?? {}, { mission: step.prompt, isTaken: true })
        this.#ran.set(step.id, step)
    }
  }

  #spend(usage: Usage) {
    this.usage = addUsage(this.usage, usage)
    this.totalUsage = addUsage(this.totalUsage, usage)
  }

  #resume(start: EventOf<"run.started">) {
    // Its process was killed.
    if (this.status === "running") this.#end({ type: "run.ended", status: "stopped", result: null, at: this.updatedAt })
    const { status, updatedAt, endedAt, steps, problems, usage, agentUsage, usageByModel } = this
    const spent = { usage, agentUsage, usageByModel }
    this.earlierExecutions.push({ start: this.start, status, updatedAt, endedAt, steps, problems, ...spent })
    Object.assign(this, {
      start,
      status: "running",
      result: null,
      phase: undefined,
      endedAt: undefined,
      usage: NO_USAGE,
    })
    Object.assign(this, { steps: new Map(), loops: new Map(), logs: [], problems: [], notes: new Set() })
    this.holds.clear()
    Object.assign(this, { warnings: [], waits: [], agentUsage: NO_USAGE, usageByModel: new Map() })
    this.executions++
  }

  #end({ status, result, at }: EventOf<"run.ended">) {
    this.status = status
    this.result = result
    this.endedAt = at
    this.holds.clear()
    for (const step of this.steps.values()) {
      if (!step.outcome) Object.assign(step, { status: "stopped", detail: undefined, endedAt: at })
    }
  }
}
