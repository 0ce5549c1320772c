import { prepareArgs } from "../../script/args.ts"
import { ScriptError } from "../../script/diagnostics/diagnostic.ts"
import { deferred, unlessAborted } from "../../util/abort.ts"
import { messageOf, UserError } from "../../util/errors.ts"
import type { Outcome } from "../events.ts"
import type { Execution } from "../execution.ts"
import type { EarlierWork } from "../host.ts"
import type { Program } from "../sandbox/program.ts"
import type { Answer, Call, Loaded, Request } from "../sandbox/protocol.ts"
import { Labels } from "../sharing/labels.ts"
import { makeStep } from "../steps/index.ts"
import type { RunningSteps } from "../steps/running.ts"
import type { Step, StepContext } from "../steps/step.ts"
import { isFailedCommand } from "./failed-commands.ts"
import { type Ending, Saved, type SavedResult } from "./saved.ts"

const MAX_WORKFLOW_DEPTH = 16

/** The end of a call, on its way to the script. With no `ending`, it took no time and left no record. */
export interface Delivery {
  call: number
  answer: Answer
  id?: string
  isTimer?: boolean
  ending?: Ending
  reused?: boolean
}

interface Asked {
  from: Call
  step: Step
  id: string
  saved?: SavedResult
  earlier?: EarlierWork
}

/**
 * Turns the script's calls into steps and timers, and hands their ends back one at a time.
 * Saved ends go first, in the order in which they once came, so a resumed script takes the path that it took before.
 */
export class Calls {
  readonly saved: Saved
  readonly #execution: Execution
  readonly #program: Program
  readonly #context: StepContext
  readonly #results = new Map<number, { id: string; label: string; outcome: Outcome }>()
  readonly #open = new Set<number>()
  readonly #timers = new Map<number, () => void>()
  readonly #instant: Promise<Delivery>[] = []
  /** Latest first. */
  readonly #replayed: (Delivery & { ending: Ending })[] = []
  readonly #fresh: Delivery[] = []
  #arrival = deferred()
  #quiet = deferred()
  #isWaiting = false

  constructor(execution: Execution, steps: RunningSteps, program: Program) {
    this.saved = new Saved(execution.record.events, execution.setup.resume?.from, execution.setup.resume?.hint)
    this.#execution = execution
    this.#program = program
    const resultOf = (call: number) => this.#results.get(call)
    const labels = new Labels(execution.record.state)
    this.#context = { ...execution, running: steps, saved: this.saved, labels, resultOf }
  }

  /** Whether an end is waiting to be handed over. */
  get hasDelivery(): boolean {
    return this.#instant.length + this.#replayed.length + this.#fresh.length > 0
  }

  /** Resolved while the script has done all that it can, and waits for an end. */
  get quiet(): Promise<void> {
    return this.#quiet.promise
  }

  get hasTimers(): boolean {
    return this.#timers.size > 0
  }

  /** The calls, other than timers, whose end the script is still owed. */
  get open(): ReadonlySet<number> {
    return this.#open
  }

  /** Starts the calls that the script made in one go, or none of them if that would pass the step limit. */
  start(calls: Call[], after: string | undefined, andMore: boolean): void {
    const steps = calls.flatMap((call) => this.#describe(call, after) ?? [])
    const fresh = steps.filter(({ saved }) => !saved)
    // A timer may be a step's time-out. That it once ran out says nothing of a step that gets a new try.
    const mayReplayTimers = fresh.every(({ id }) => this.saved.unfinished.has(id))
    for (const { call, request } of calls) {
      if (request.kind === "timer") this.#startTimer(call, request.ms, after, mayReplayTimers)
    }
    const { control, cost } = this.#execution
    if (!control.admitSteps(fresh.length, andMore)) return
    for (const step of steps) this.#queue(step, after)
    for (const step of cost.arrange(fresh.map((asked) => ({ ...asked, task: asked.step.agent })))) this.#perform(step)
  }

  cancel(call: number): void {
    this.#timers.get(call)?.()
    this.#timers.delete(call)
  }

  cancelTimers(): void {
    for (const call of this.#timers.keys()) this.cancel(call)
  }

  /** Waits for the next end. A new one is on disk by the time that it is given. */
  async next(): Promise<Delivery> {
    const { signal } = this.#execution.control
    if (!this.hasDelivery) {
      this.#isWaiting = true
      this.#quiet.resolve()
      await unlessAborted(this.#arrival.promise, signal)
    }
    const delivery = (await this.#instant.shift()) ?? this.#replayed.pop() ?? (this.#fresh.shift() as Delivery)
    this.#open.delete(delivery.call)
    if (delivery.id && delivery.ending) this.#context.labels.ended(delivery.id, delivery.ending.order)
    if (delivery.reused && delivery.id) this.#execution.record.emit({ type: "step.reused", id: delivery.id })
    else if (delivery.ending) await this.#execution.record.flush(delivery.ending.order)
    signal.throwIfAborted()
    return delivery
  }

  /** Gives the step that a call asks for. What takes no step is answered at once. */
  #describe(from: Call, after: string | undefined): Asked | undefined {
    const { call, request } = from
    if (request.kind === "timer") return undefined
    this.#open.add(call)
    if (request.kind === "load") return void this.#instant.push(this.#load(call, request))
    try {
      const step = makeStep(request, this.#context)
      const id = this.saved.idFor([step.kind, step.identity], after)
      if (step.agent) this.#context.labels.add(id, step.agent)
      // What started from an earlier conversation of its source is as stale as what saw older files.
      const changedAt = Math.max(from.changedAt ?? -1, step.agent?.source?.order ?? -1)
      const { from: labels, hint } = this.#execution.setup.resume ?? {}
      const { sessions } = this.saved
      if (step.kind === "contract") return { from, step, id }
      if (labels?.includes(step.label))
        return { from, step, id, earlier: hint ? sessions.find(id, changedAt, hint) : undefined }
      return { from, step, id, saved: this.saved.find(id, changedAt), earlier: sessions.find(id, changedAt) }
    } catch (error) {
      if (!(error instanceof UserError)) throw error
      return void this.#instant.push(Promise.resolve({ call, answer: { error: error.message, mistake: true } }))
    }
  }

  #queue({ from, step, id, saved }: Asked, after: string | undefined) {
    const { call, stack } = from
    const { kind, label, phase = from.phase } = step
    const joins = from.firstToUse.flatMap((used) => {
      const { id = "", outcome } = this.#results.get(used) ?? {}
      const { kind } = this.#execution.record.state.steps.get(id) ?? {}
      return id !== after && outcome?.status === "done" && isFailedCommand(kind, outcome.value) ? id : []
    })
    const prompt = saved ? undefined : step.prompt
    this.#execution.record.emit({
      type: "step.queued",
      id,
      kind,
      label,
      phase,
      prompt,
      files: step.agent?.options.files,
      cwd: step.agent?.options.cwd,
      after,
      joins: joins.length > 0 ? joins : undefined,
      position: this.#program.locate(stack),
    })
    if (!saved) return
    this.#results.set(call, { id, label, outcome: { status: "done", value: saved.value } })
    this.#replay({ call, id, answer: { value: saved.value }, ending: saved, reused: true })
  }

  #perform({ from: { call }, step, id, earlier }: Asked) {
    const { label } = step
    const perform = (signal: AbortSignal) => step.perform(id, signal, earlier)
    void this.#context.running.run(id, perform, ({ outcome, ...ending }) => {
      this.#results.set(call, { id, label, outcome })
      const throws = outcome.status === "failed" && outcome.throws
      const answer = throws ? { error: outcome.error } : { value: outcome.status === "done" ? outcome.value : null }
      this.#arrive({ call, id, answer, ending })
    })
  }

  #startTimer(call: number, ms: number, after: string | undefined, mayReplay: boolean) {
    const id = this.saved.idFor(["timer", ms, after], after)
    const answer = { value: null }
    const saved = mayReplay && this.saved.find(id)
    if (saved) return this.#replay({ call, answer, isTimer: true, ending: saved })
    const cancel = this.#execution.setup.clock.setScriptTimer(ms, () => {
      this.#timers.delete(call)
      const place = this.#execution.record.emit({ type: "timer.fired", id })
      this.#arrive({ call, answer, isTimer: true, ending: { ...place, outputTokens: 0, changedFiles: false } })
    })
    this.#timers.set(call, cancel)
  }

  async #load(call: number, { target, args, chain }: Extract<Request, { kind: "load" }>): Promise<Delivery> {
    try {
      const script = await this.#execution.setup.load(target, chain.at(-1) ?? "")
      const { path } = script.entry
      if (chain.includes(path)) throw new UserError(`Workflows may not form a cycle: ${[...chain, path].join(" → ")}`)
      if (chain.length >= MAX_WORKFLOW_DEPTH) throw new UserError(`Workflows nest at most ${MAX_WORKFLOW_DEPTH} deep`)
      const value: Loaded = { path, args: await prepareArgs(script, args), module: this.#program.add(script) }
      return { call, answer: { value } }
    } catch (error) {
      // A code frame would let a script read any file by naming it.
      const [first] = error instanceof ScriptError ? error.diagnostics : []
      const where = first?.position ? ` (${first.position.file}:${first.position.line})` : ""
      const message = first ? `"${target}" cannot run: ${first.message}${where} ${first.fix}` : messageOf(error)
      return { call, answer: { error: message, mistake: true } }
    }
  }

  #replay(delivery: Delivery & { ending: Ending }) {
    const queue = this.#replayed
    let low = 0
    for (let high = queue.length; low < high; ) {
      const middle = (low + high) >> 1
      if ((queue[middle]?.ending.order ?? 0) > delivery.ending.order) low = middle + 1
      else high = middle
    }
    queue.splice(low, 0, delivery)
  }

  #arrive(delivery: Delivery) {
    this.#fresh.push(delivery)
    this.#arrival.resolve()
    this.#arrival = deferred()
    if (this.#isWaiting) this.#quiet = deferred()
    this.#isWaiting = false
  }
}
