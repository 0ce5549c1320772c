import { unlessAborted } from "../../util/abort.ts"
import type { Execution } from "../execution.ts"
import type { AgentStep, Assignment, Busy, Refused, Turn, Unavailable } from "../host.ts"
import { type Choice, troubleText } from "./availability.ts"
import type { Pacer } from "./pacer.ts"
import { probe } from "./probe.ts"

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
  readonly #step: AgentStep
  /** The step's own model, and then the fallbacks that have not turned it down. */
  #models: string[]
  readonly #signal: AbortSignal
  #hasStarted = false
  #isTrial = false
  /** Since its last served request. */
  #refusals = 0
  #serverErrors = 0

  constructor(execution: Execution, step: AgentStep, { model, fallbacks = [] }: Assignment, signal: AbortSignal) {
    this.model = model
    this.#execution = execution
    this.#step = step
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
      await cost.admit({ id: this.#step.id, model: this.model, hasStarted }, signal, (why) => tell("waiting", why))
      // A session stays with the model that it has moved to, whose cache holds it.
      const models = [...new Set([this.model, ...this.#models])].filter((model) => this.#models.includes(model))
      const choice = availability.choose(models)
      if (!choice) tell("retrying", "Waits for its model.")
      const { model, isTrial } = choice ?? (await availability.waitFor(models, signal))
      if (!choice) record.note(`The run waited for ${model}, which was unavailable.`)
      const pacer = this.#pacerOf(model)
      // A request that is refused for its size would otherwise keep its place at the front, and nobody would be served.
      await pacer.enter(signal, hasStarted && this.#refusals < 2, record.visitor(this.#step.id)).catch((error) => {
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
    const { availability, record } = this.#execution
    if (turn?.kind === "answer") {
      this.responded()
      this.#execution.cost.forecast.end(this.#step.id)
    }
    const choice = { model: this.model, isTrial: this.#isTrial }
    this.#isTrial = false
    const busy = turn?.kind === "busy" ? turn : undefined
    if (busy) this.#refusals++
    const paced = this.pacer.leave(choice.isTrial ? undefined : busy, record.visitor(this.#step.id)) ?? turn
    if (paced?.kind === "failed" && paced.refusal) return this.#turnedDown(choice, paced.message, paced.refusal)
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
    return this.#takeOut(choice, refusal)
  }

  close(): void {
    this.#execution.cost.leave(this.#step.id)
  }

  #begin({ model, isTrial }: Choice) {
    this.model = model
    this.#isTrial = isTrial
    this.#hasStarted = true
    this.#execution.cost.enter(this.#step.id)
  }

  /** One break is common. Another may mean a provider that takes requests and answers none. */
  #suspicion(broke: Break | undefined): Unavailable | undefined {
    const isSuspect = broke && (broke.isRepeat || this.#execution.availability.hasTrouble(this.model))
    return isSuspect ? { kind: "unavailable", cause: "outage", message: broke.message } : undefined
  }

  /** It is the model's fault if a probe is refused in the same way, and otherwise the step's. */
  async #turnedDown(choice: Choice, message: string, { status, isTooLong }: Refused): Promise<Turn> {
    const { availability, record } = this.#execution
    const refusal: Unavailable = { kind: "unavailable", cause: "rejected", message }
    // It was sent before the trouble was known.
    if (availability.hasTrouble(choice.model) && !choice.isTrial) return refusal
    try {
      const probed = await this.#probe()
      const isAlike = probed?.kind === "failed" && probed.refusal && probed.refusal.status === status
      if (isAlike) return this.#takeOut(choice, refusal)
      if (probed?.kind === "answer" && choice.isTrial) availability.served(choice.model)
    } finally {
      if (choice.isTrial) availability.endTrial(choice.model)
    }
    const [own, ...fallbacks] = this.#models
    const others = fallbacks.filter((model) => model !== choice.model)
    // Only a step that is too long for its last fallback is worth holding the run for, until its own model is back.
    const goesOn = choice.model !== own && (others.length > 0 || isTooLong)
    if (!goesOn) return { kind: "failed", message }
    this.#models = this.#models.filter((model) => model !== choice.model)
    record.note(
      `The fallback ${choice.model} was passed over for a step that it ${isTooLong ? "is too small for" : "refused"}.`,
    )
    return refusal
  }

  #takeOut(choice: Choice, refusal: Unavailable): Unavailable {
    const { availability, record } = this.#execution
    // With no fallback, the hold or the stop says it.
    if (this.#models.length > 1 && !availability.hasTrouble(choice.model))
      record.note(`A fallback was needed. ${troubleText(choice.model, refusal)}`)
    availability.refused(choice, refusal)
    return refusal
  }

  async #isUp(): Promise<boolean> {
    const probed = await this.#probe()
    return probed?.kind === "answer" || probed?.kind === "failed"
  }

  /** Steps that fail together share one. */
  #probe(): Promise<Turn | undefined> {
    const { probes } = this.#execution
    const { model } = this
    const probed =
      probes.get(model) ??
      probe(this.#execution, this.#step, model, this.pacer.traffic).finally(() => probes.delete(model))
    probes.set(model, probed)
    return unlessAborted(probed, this.#signal)
  }

  #pacerOf(model: string): Pacer {
    return this.#execution.setup.pacerFor(model.slice(0, model.indexOf("/")))
  }
}

const stillRefusing = ({ message }: Busy): Unavailable => ({ kind: "unavailable", cause: "busy", message })
