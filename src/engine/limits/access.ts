import { unlessAborted } from "../../util/abort.ts"
import type { Execution } from "../execution.ts"
import type { Assignment, Busy, Turn, Unavailable } from "../host.ts"
import { type Choice, troubleText } from "./availability.ts"
import type { Pacer } from "./pacer.ts"
import { isUp } from "./probe.ts"

/** How many turns may end in server errors, while the provider serves others, before the step is lost. */
const MAX_SERVER_ERRORS = 3

/** Says why a worker that has started makes no request. */
export type Waiting = (activity: "waiting" | "retrying", detail: string) => void

interface Break {
  message: string
  /** Its worker has got nowhere since the last one. */
  isRepeat: boolean
}

/** One worker's way to a model: past the run's holds and its cost, to a model that is available and has room. */
export class Access {
  /** Of the turn that is under way, or else the latest. */
  model: string
  readonly #execution: Execution
  readonly #id: string
  /** The step's own model, and then its fallbacks. */
  readonly #models: string[]
  readonly #signal: AbortSignal
  #hasStarted = false
  #isTrial = false
  /** Since its last served request. */
  #refusals = 0
  #serverErrors = 0

  constructor(execution: Execution, id: string, { model, fallbacks = [] }: Assignment, signal: AbortSignal) {
    this.model = model
    this.#execution = execution
    this.#id = id
    this.#models = [...new Set([model, ...fallbacks])]
    this.#signal = signal
  }

  get pacer(): Pacer {
    return this.#pacerOf(this.model)
  }

  /** If so, the host need not repeat a request that fails. */
  get isTrial(): boolean {
    return this.#isTrial
  }

  /** Resolves once a turn may be sent to `model`. The caller then owes one `leave`. */
  async enter(waiting: Waiting): Promise<void> {
    const { control, availability, cost, record } = this.#execution
    const [signal, hasStarted] = [this.#signal, this.#hasStarted]
    const tell: Waiting = (activity, detail) => hasStarted && waiting(activity, detail)
    for (;;) {
      if (!hasStarted) await control.untilReleased(signal, "provider")
      await cost.admit({ id: this.#id, model: this.model, hasStarted }, signal, (why) => tell("waiting", why))
      // A session stays with the model that it has moved to, whose cache holds it.
      const models = hasStarted ? [...new Set([this.model, ...this.#models])] : this.#models
      const choice = availability.choose(models)
      if (!choice) tell("retrying", "Waits for its model.")
      const { model, isTrial } = choice ?? (await availability.waitFor(models, signal))
      if (!choice) record.note(`The run waited for ${model}, which was unavailable.`)
      const pacer = this.#pacerOf(model)
      // A request that is refused for its size would otherwise keep its place at the front, and nobody would be served.
      await pacer.enter(signal, hasStarted && this.#refusals < 2).catch((error) => {
        if (isTrial) availability.endTrial(model)
        throw error
      })
      const isHeld = hasStarted ? cost.interrupts : control.isHeld("provider")
      if (!isHeld && (isTrial || !availability.hasTrouble(model))) return this.#begin({ model, isTrial })
      pacer.leave(undefined)
      if (isTrial) availability.endTrial(model)
    }
  }

  /** The model has begun to do what it was asked. */
  responded(): void {
    if (this.#isTrial) this.#execution.availability.served(this.model)
    this.#isTrial = false
  }

  served(): void {
    this.#refusals = 0
    this.#serverErrors = 0
    this.pacer.served()
    this.responded()
  }

  /**
   * Gives what the turn amounts to. After `unavailable`, the worker goes on with whatever `enter` finds for it.
   * `broke`: how its response stalled or broke off, if it did.
   */
  async leave(turn: Turn | undefined, broke?: Break): Promise<Turn | undefined> {
    const { availability } = this.#execution
    if (turn?.kind === "answer") {
      this.responded()
      this.#execution.cost.forecast.end(this.#id)
    }
    const choice = { model: this.model, isTrial: this.#isTrial }
    this.#isTrial = false
    const busy = turn?.kind === "busy" ? turn : undefined
    if (busy) this.#refusals++
    const paced = this.pacer.leave(choice.isTrial ? undefined : busy) ?? turn
    const refusal =
      paced?.kind === "unavailable" ? paced : busy && choice.isTrial ? stillRefusing(busy) : this.#suspicion(broke)
    if (!refusal) {
      if (choice.isTrial) availability.endTrial(choice.model)
      return paced
    }
    const { cause, message } = refusal
    // Another model would only hide a key that needs mending.
    if (cause === "denied" && choice.model === this.#models[0]) return { kind: "fatal", message }
    if (cause === "outage" && !availability.hasTrouble(choice.model) && (await this.#isUp())) {
      if (broke) return paced
      return ++this.#serverErrors < MAX_SERVER_ERRORS ? refusal : { kind: "failed", message }
    }
    if (!availability.hasTrouble(choice.model)) this.#note(choice.model, refusal)
    availability.refused(choice, refusal)
    return refusal
  }

  close(): void {
    this.#execution.cost.leave(this.#id)
  }

  #begin({ model, isTrial }: Choice) {
    this.model = model
    this.#isTrial = isTrial
    this.#hasStarted = true
    this.#execution.cost.enter(this.#id)
  }

  /** One break is common. Another may mean a provider that takes requests and answers none. */
  #suspicion(broke: Break | undefined): Unavailable | undefined {
    const isSuspect = broke && (broke.isRepeat || this.#execution.availability.hasTrouble(this.model))
    return isSuspect ? { kind: "unavailable", cause: "outage", message: broke.message } : undefined
  }

  /** Steps that fail together share one probe. */
  #isUp(): Promise<boolean> {
    const { probes } = this.#execution
    const { model } = this
    const probe =
      probes.get(model) ??
      isUp(this.#execution, this.#id, model, this.pacer.traffic).finally(() => probes.delete(model))
    probes.set(model, probe)
    return unlessAborted(probe, this.#signal)
  }

  /** With no fallback, the hold or the stop says it. */
  #note(model: string, refusal: Unavailable) {
    if (this.#models.length > 1) this.#execution.record.note(`A fallback was needed. ${troubleText(model, refusal)}`)
  }

  #pacerOf(model: string): Pacer {
    return this.#execution.setup.pacerFor(model.slice(0, model.indexOf("/")))
  }
}

const stillRefusing = ({ message }: Busy): Unavailable => ({ kind: "unavailable", cause: "busy", message })
