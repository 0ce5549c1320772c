import { childOf } from "../abort.ts"
import { readAnswer, repairPrompt, schemaInstruction } from "./answer.ts"
import type { Activity, Outcome } from "./events.ts"
import type { Assignment, Job, Turn, Worker, WorkerWatch } from "./host.ts"
import type { Sitting } from "./sitting.ts"
import { tokensOf } from "./usage.ts"

const MAX_REPAIRS = 3
const MAX_NUDGES = 2
const NUDGE = "Your last response stalled and was interrupted. Go on with the task from where you were."

/** Thrown when a limit of the run keeps a step from going on. */
export class LimitReached extends Error {}

/** Why the engine itself cut a turn short. */
type Cut = "silent" | "limit" | "tokens" | "time"

export interface Task extends Job {
  /** The prompt with the engine's additions, all but the schema. */
  text: string
  maxTokens?: number
}

/** One worker doing one task: its turns, with pacing, repair, the watch for silence and the time-out. */
export class Work {
  /** `maybe`: it used a tool, such as a shell, that can change files. */
  wrote: "no" | "maybe" | "yes" = "no"
  /** Set when trying again would be wrong. */
  final = false
  readonly #sitting: Sitting
  readonly #task: Task
  readonly #assignment: Assignment
  readonly #signal: AbortSignal
  #worker: Worker | undefined
  #opened = false
  #activity: Activity = "running"
  #tokens = 0
  #deadline: number | undefined
  #silence: NodeJS.Timeout | undefined
  #cut: (cause: Cut) => void = () => {}

  constructor(sitting: Sitting, task: Task, assignment: Assignment, signal: AbortSignal) {
    this.#sitting = sitting
    this.#task = task
    this.#assignment = assignment
    this.#signal = signal
  }

  async hire(): Promise<void> {
    this.#worker = await this.#sitting.setup.host.hire(this.#task, this.#watch, this.#signal)
  }

  async close(outcome?: Outcome): Promise<void> {
    await this.#worker?.close(outcome)
  }

  async run(directory: string | undefined): Promise<Outcome> {
    const { schema } = this.#task.options
    let text = schema === undefined ? this.#task.text : `${this.#task.text}\n\n${schemaInstruction(schema)}`
    for (let repairs = 0; ; repairs++) {
      const turn = await this.#converse(text, directory)
      if (turn.kind !== "answer") return { status: "failed", error: turn.message }
      const reading = schema === undefined ? { value: turn.text } : readAnswer(turn.text, schema)
      if ("value" in reading) return { status: "done", value: reading.value }
      if (repairs === MAX_REPAIRS) {
        const error = `The answer did not match the schema after ${MAX_REPAIRS} repairs: ${reading.errors.join("; ")}`
        return { status: "failed", error, throws: true }
      }
      text = repairPrompt(reading.errors)
    }
  }

  /** Sends text, and sees the worker through refusals and silences to an answer or a failure. */
  async #converse(first: string, directory: string | undefined): Promise<Turn> {
    const { timeoutMs } = this.#task.options
    let text: string | undefined = first
    for (let nudges = 0; ; ) {
      const turn: Turn | Cut = await this.#pacedTurn(text, directory)
      if (turn === "limit") throw new LimitReached()
      if (turn === "time") return { kind: "failed", message: `The step timed out after ${timeoutMs} ms.` }
      if (turn === "tokens") return { kind: "failed", message: "The step used up its token budget." }
      if (turn === "silent") {
        if (nudges++ === MAX_NUDGES) return { kind: "failed", message: "The model went silent, again and again." }
        this.#show("retrying", "the model went silent")
        text = NUDGE
      } else if (turn.kind === "busy") {
        this.#show("retrying", turn.message)
        text = undefined
      } else if (turn.kind === "fatal") {
        this.#sitting.stop(turn.message)
        throw this.#sitting.signal.reason
      } else if (turn.kind === "answer") {
        return turn.text.trim() ? turn : { kind: "failed", message: "The worker gave an empty answer." }
      } else {
        this.final = turn.final ?? false
        return turn
      }
    }
  }

  async #pacedTurn(text: string | undefined, directory: string | undefined): Promise<Turn | Cut> {
    const { agent, model } = this.#assignment
    const pacer = this.#sitting.setup.pacerFor(model.slice(0, model.indexOf("/")))
    await pacer.enter(this.#signal, this.#opened)
    let turn: Turn | Cut | undefined
    try {
      if (this.#sitting.mustWindDown()) return "limit"
      if (this.#isOverBudget()) return "tokens"
      if (!this.#opened) {
        const sessionId = await this.#worker?.open(directory ?? this.#sitting.state.start.directory)
        this.#opened = true
        this.#sitting.emit({ type: "step.started", id: this.#task.id, sessionId, agent, model })
      }
      turn = await this.#turn(text)
    } finally {
      turn = pacer.leave(typeof turn === "string" ? undefined : turn) ?? turn
    }
    return turn as Turn | Cut
  }

  async #turn(text: string | undefined): Promise<Turn | Cut | undefined> {
    const { timeoutMs } = this.#task.options
    const turn = childOf(this.#signal)
    this.#cut = (cause) => turn.abort(cause)
    if (timeoutMs) this.#deadline ??= Date.now() + timeoutMs
    const timeout = this.#deadline && setTimeout(this.#cut, this.#deadline - Date.now(), "time")
    this.#watch.state("model")
    try {
      turn.signal.throwIfAborted()
      return await this.#worker?.send(text, turn.signal)
    } catch (error) {
      if (this.#signal.aborted || !turn.signal.aborted) throw error
      return turn.signal.reason
    } finally {
      this.#cut = () => {}
      clearTimeout(timeout)
      clearTimeout(this.#silence)
      turn.release()
    }
  }

  readonly #watch: WorkerWatch = {
    state: (state, detail) => {
      clearTimeout(this.#silence)
      if (state === "model")
        this.#silence = setTimeout(this.#cut, this.#sitting.setup.options.silenceMs, "silent").unref()
      this.#show(state === "model" || state === "occupied" ? "running" : state, detail)
    },
    used: (usage, more) => {
      this.#tokens += tokensOf(usage)
      this.#sitting.emit({ type: "step.used", id: this.#task.id, usage })
      if (more && this.#sitting.mustWindDown()) this.#cut("limit")
      else if (more && this.#isOverBudget()) this.#cut("tokens")
    },
    wrote: (sure) => {
      if (this.wrote !== "yes") this.wrote = sure ? "yes" : "maybe"
    },
  }

  #isOverBudget(): boolean {
    return this.#tokens > (this.#task.maxTokens ?? Number.POSITIVE_INFINITY)
  }

  #show(activity: Activity, detail?: string) {
    if (activity === this.#activity) return
    this.#activity = activity
    this.#sitting.emit({ type: "step.activity", id: this.#task.id, activity, detail })
  }
}
