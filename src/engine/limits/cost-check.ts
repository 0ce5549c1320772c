import type { Limits, Options } from "../../options.ts"
import { deferred, unlessAborted } from "../../util/abort.ts"
import { counted, dollars, shortNumber } from "../../util/numbers.ts"
import { oneLine } from "../../util/text.ts"
import type { Control } from "../control.ts"
import type { Amount, RunEvent } from "../events.ts"
import type { Host } from "../host.ts"
import type { Recorder } from "../recorder.ts"
import { tokensOf } from "../usage.ts"
import { Forecast, type Measure } from "./forecast.ts"
import { sizeOf, spreadFirstWave, type Task } from "./sizes.ts"

/** A first wave is let finish, since the forecast rests on it, unless it spends this many times the threshold. */
const FIRST_WAVE_ALLOWANCE = 5
/** A forecast that may be off by more than this share is given with a range. */
const SHOWN_DOUBT = 0.1
const UNITS = ["cost", "tokens"] as const
const GO_ON = "Go on"
const YES = /^(go on|go|y|yes|ok|continue|是|继续)[.!。]?$/i

export interface CostSetup {
  askAbove: Options["askAbove"]
  /** The user's own, without a script's. */
  limits: Limits
  /** The events of earlier runs of the workflow. */
  earlier(): (readonly RunEvent[])[]
  /** In bytes, by its path from the run's folder. 0 if the project has no such file. */
  sizeOfFile(path: string): number
}

/** Holds a run whose spending and forecast together pass `askAbove`, and asks the user. */
export class CostCheck {
  readonly #record: Recorder
  readonly #control: Control
  readonly #host: Host
  readonly forecast: Forecast
  readonly #above: Amount = { cost: Number.POSITIVE_INFINITY, tokens: Number.POSITIVE_INFINITY }
  /** A cost limit never sees a model with no price, so that model's tokens are still watched. */
  readonly #onlyUnpriced: boolean
  #unpricedTokens = 0
  /** Set if it may ask. */
  readonly #sizeOfFile: CostSetup["sizeOfFile"] | undefined
  /** How many more steps may start, whatever the forecast, to make it surer. */
  #samples = 0
  /** The steps that may have a request in flight. */
  readonly #working = new Set<string>()
  #idle = deferred()
  #check: Promise<void> | undefined
  #answer: ((answer: string) => void) | undefined

  /** With no setup, as in a simulation, it never asks. */
  constructor(setup: CostSetup | undefined, record: Recorder, control: Control, host: Host) {
    this.#record = record
    this.#control = control
    this.#host = host
    this.forecast = new Forecast(setup?.earlier)
    this.#onlyUnpriced = setup?.limits.cost !== undefined
    if (!setup || setup.limits.tokens !== undefined) return
    this.#sizeOfFile = setup.sizeOfFile
    this.#above.tokens = setup.askAbove.tokens
    if (!this.#onlyUnpriced) this.#above.cost = setup.askAbove.cost
    record.listeners.add((event) => {
      this.forecast.see(event)
      if (event.type === "step.used") this.#unpricedTokens += this.#measures.tokens(event.usage)
    })
  }

  /** Whether even the steps that have started are to make no further request. */
  get interrupts(): boolean {
    return this.#passes(this.#spent, this.forecast.queued > 0 ? FIRST_WAVE_ALLOWANCE : 1)
  }

  /** Takes the sizes of steps that were queued together, and gives the order in which to start them. */
  arrange<T extends { id: string; task?: Task }>(steps: T[]): T[] {
    const sizeOfFile = this.#sizeOfFile
    if (!sizeOfFile) return steps
    const sized = steps.map((step) => ({ ...step, size: step.task ? sizeOf(step.task, sizeOfFile) : 0 }))
    for (const { id, task, size } of sized) if (task) this.forecast.resize(id, size)
    // Under a limit, the order says what is to be done first. And neighbours with one context share the prompt cache.
    const { cost, tokens, outputTokens, minutes } = this.#record.state.start.limits
    const [first] = steps
    const isAlike = ({ task }: T) =>
      task?.attached?.[0] === first?.task?.attached?.[0] && task?.options.from === first?.task?.options.from
    const isFree = !(cost || tokens || outputTokens || minutes) && steps.every(isAlike)
    return isFree && this.forecast.areSiblings(steps.map(({ id }) => id))
      ? spreadFirstWave(sized, this.#control.concurrency)
      : steps
  }

  /** Resolves once the step may make a request. `waiting` is called if it must wait for that. */
  async admit(
    { id, model, hasStarted }: { id: string; model: string; hasStarted: boolean },
    signal: AbortSignal,
    waiting: (why: string) => void,
  ): Promise<void> {
    this.forecast.expect(id, model)
    while (hasStarted ? this.interrupts : this.#check || (this.#samples-- <= 0 && this.#passes(this.#total(true)))) {
      signal.throwIfAborted()
      waiting("Waits for your answer about the cost.")
      this.leave(id)
      this.#check ??= this.#holdAndAsk().finally(() => {
        this.#check = undefined
      })
      await unlessAborted(this.#check, signal)
    }
  }

  enter(id: string): void {
    this.#working.add(id)
  }

  leave(id: string): void {
    if (this.#working.delete(id) && this.#working.size === 0) this.#idle.resolve()
  }

  /** Answers yes, if the question has been put. */
  goOn(): void {
    this.#answer?.(GO_ON)
  }

  async #holdAndAsk(): Promise<void> {
    const control = this.#control
    const reason = "The run may cost more than askAbove allows. The steps in flight finish first, to measure them."
    control.hold({ kind: "forecast", reason })
    while (this.#working.size > 0) {
      this.#idle = deferred()
      await unlessAborted(this.#idle.promise, control.signal)
    }
    if (this.#passes(this.#total(true))) {
      this.#samples = this.#samplesWanted()
      if (this.#samples === 0) await this.#ask()
    }
    control.signal.throwIfAborted()
    control.release("forecast")
    control.release("question")
  }

  /** A rough forecast is not put to the user while another whole wave can run for less than `askAbove`. */
  #samplesWanted(): number {
    const { concurrency } = this.#control
    const outlooks = UNITS.map((unit) => ({ unit, ...this.forecast.outlook(this.#measures[unit], true) }))
    if (!outlooks.some(({ isRough }) => isRough)) return 0
    const room = outlooks.flatMap(({ unit, each, basis }) => [
      Math.floor(Math.max(0, this.#above[unit] - this.#spent[unit]) / Math.max(each, Number.MIN_VALUE)),
      // No more than it rests on, since the figure for each may be far too low.
      Math.max(concurrency, basis.finished),
    ])
    return Math.min(...room) >= concurrency ? Math.min(...room) : 0
  }

  async #ask(): Promise<void> {
    const control = this.#control
    const total = this.#total(false)
    const figures = this.#figures(total)
    const name = oneLine(this.#record.state.start.name, 80)
    const answer = deferred<string | undefined>()
    const asking = new AbortController()
    control.hold({ kind: "question", reason: figures })
    control.release("forecast")
    this.#answer = answer.resolve
    const question = { text: `Workflow ${name} is held. ${figures} Go on?`, choices: [GO_ON, "Stop"], holdsRun: true }
    this.#host.ask(question, asking.signal).then(answer.resolve, () => answer.resolve(undefined))
    const said = await unlessAborted(answer.promise, control.signal).finally(() => {
      this.#answer = undefined
      asking.abort()
    })
    if (said === undefined)
      control.stop(`Stopped for its cost, as nobody could be asked. ${figures} ${this.#wayOn(total)}`)
    else if (!YES.test(said.trim())) control.stop(`Stopped by the user, for its cost. ${figures}`)
    else this.#record.emit({ type: "run.approved", upTo: { cost: 2 * total.cost, tokens: 2 * total.tokens } })
  }

  get #measures(): Record<keyof Amount, Measure> {
    return {
      cost: (usage) => usage.cost,
      tokens: (usage) => (this.#onlyUnpriced && usage.cost > 0 ? 0 : tokensOf(usage)),
    }
  }

  get #spent(): Amount {
    const { usage } = this.#record.state
    return { cost: usage.cost, tokens: this.#onlyUnpriced ? this.#unpricedTokens : tokensOf(usage) }
  }

  #total(isFirm: boolean): Amount {
    const total = (unit: keyof Amount) => this.#spent[unit] + this.forecast.outlook(this.#measures[unit], isFirm).more
    return { cost: total("cost"), tokens: total("tokens") }
  }

  #threshold(unit: keyof Amount): number {
    return Math.max(this.#above[unit], this.#record.state.approved?.[unit] ?? 0)
  }

  #passes({ cost, tokens }: Amount, times = 1): boolean {
    return cost > times * this.#threshold("cost") || tokens > times * this.#threshold("tokens")
  }

  #figures(total: Amount): string {
    const { queued, models } = this.forecast
    const { basis, unknown } = this.forecast.outlook(tokensOf, false)
    const from = [
      basis.finished > 0 && counted(basis.finished, "finished step"),
      basis.earlier > 0 && `${counted(basis.earlier, "step")} of earlier runs`,
      basis.unfinished > 0 && `${counted(basis.unfinished, "step")} that may cost much more yet`,
    ]
      .filter(Boolean)
      .join(" and ")
    const left = unknown > 0 ? `, without ${counted(unknown, "step")} of a kind that has not run yet` : ""
    return [
      `Spent: ${amountText(this.#spent)}.`,
      `Queued: ${counted(queued, "step")}, and any that the script makes later.`,
      `Model: ${models.join(", ")}.`,
      from
        ? `Forecast: ${amountText(total)} in all${left}, from ${from}.${this.#range(total)}`
        : "There is nothing to forecast from.",
    ].join(" ")
  }

  /** Two standard errors each way, as a factor, since costs have a long upper tail. */
  #range(total: Amount): string {
    const unit = total.cost > this.#threshold("cost") ? "cost" : "tokens"
    const { more, error } = this.forecast.outlook(this.#measures[unit], false)
    if (2 * error <= SHOWN_DOUBT * total[unit]) return ""
    const factor = Math.exp((2 * error) / more)
    const [low, high] = [more / factor, more * factor].map((amount) => this.#spent[unit] + amount)
    const text = (amount = 0) => (unit === "cost" ? dollars(amount) : `${shortNumber(Math.round(amount))} tokens`)
    return ` The steps differ, so expect ${text(low)} to ${text(high)}.`
  }

  #wayOn({ cost, tokens }: Amount): string {
    const roomy = (amount: number) => Number((1.5 * amount).toPrecision(2))
    const flag =
      cost > this.#threshold("cost") ? `--max-cost ${roomy(cost)}` : `--max-tokens ${Math.ceil(roomy(tokens))}`
    return `To go on, resume it with a limit of your own, such as ${flag}, or raise askAbove in the plugin's options.`
  }
}

function amountText({ cost, tokens }: Amount): string {
  const text = `${shortNumber(Math.round(tokens))} tokens`
  return cost > 0 ? `${dollars(cost)} (${text})` : text
}
