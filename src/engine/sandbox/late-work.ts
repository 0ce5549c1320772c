import type { Command, Input, ThreadRequest } from "./protocol.ts"
import { Sandbox } from "./sandbox.ts"

/** A timer that has set this many more, one from another, is taken to go on for ever. */
const MAX_TICKS = 1000
const MAX_FIRINGS = 20_000
/** How often a run waits for code that nothing awaits to wake up. Such code may poll for ever, and pay for each step. */
const MAX_WAITS = 25

interface Timer {
  call: number
  /** By the script's clock. */
  due: number
  stack: string
}

/** The timers that would start a step, if they were left to run. */
interface Outlook {
  awaited: number[]
  /** One that would do so without end, as an interval that nothing clears does. */
  endless?: number | undefined
}

/**
 * Tells which timers of a script that has returned lead to more steps, and which are only time-outs. The source cannot
 * show that, so a copy of the script is given the same inputs, and then its timers' ends with no wait. Nothing that the
 * copy asks for is carried out.
 */
export class LateWork {
  readonly #history: { input: Input; modules: ThreadRequest["modules"] }[] = []
  readonly #timers = new Map<number, Timer>()
  #awaited = new Set<number>()
  /** Timers that an awaited one has set on its way to the step. */
  readonly #onTheWay = new Set<number>()
  #waitsLeft: number

  constructor(hasEndlessLoop: boolean) {
    this.#waitsLeft = hasEndlessLoop ? 0 : MAX_WAITS
  }

  /** The script was given this input, and said that. */
  saw(input: Input, modules: ThreadRequest["modules"], commands: Command[]): void {
    this.#history.push({ input, modules })
    if (input.type === "settle") this.#timers.delete(input.call)
    for (const timer of timersIn(commands, input.now)) {
      this.#timers.set(timer.call, timer)
      if (input.type === "settle" && this.#isAwaited(input.call)) this.#onTheWay.add(timer.call)
    }
    if (commands.some(isStep)) this.#onTheWay.clear()
    for (const call of cancelledIn(commands)) this.#timers.delete(call)
  }

  get hasTimers(): boolean {
    return this.#timers.size > 0
  }

  /** For a script that has nothing left but timers and `losers`. `givenUp` is where one was set whose steps are lost. */
  async decide(losers: Set<number>, signal: AbortSignal): Promise<{ waits: boolean; givenUp?: string | undefined }> {
    const calls = [...this.#timers.keys()].filter((call) => !losers.has(call))
    if (calls.length === 0) return { waits: false }
    if (calls.some((call) => this.#isAwaited(call))) return { waits: true }
    const { awaited, endless } = await this.#lookAhead(calls, signal)
    signal.throwIfAborted()
    this.#awaited = new Set(awaited)
    if (awaited.length > 0 && this.#waitsLeft-- > 0) return { waits: true }
    return { waits: false, givenUp: this.#timers.get(awaited[0] ?? endless ?? 0)?.stack }
  }

  #isAwaited(call: number): boolean {
    return this.#awaited.has(call) || this.#onTheWay.has(call)
  }

  async #lookAhead(calls: number[], signal: AbortSignal): Promise<Outlook> {
    const copy = Sandbox.open()
    const interrupt = () => copy.interrupt()
    signal.addEventListener("abort", interrupt)
    try {
      return await this.#play(calls, async (input, modules = []) => {
        signal.throwIfAborted()
        const { commands, fault } = await copy.send(input, { modules, maxCalls: Number.POSITIVE_INFINITY })
        return fault ? undefined : commands
      })
    } finally {
      signal.removeEventListener("abort", interrupt)
      await copy.close()
    }
  }

  /** If the copy passes a limit of the sandbox, every timer is waited for, and the script itself shows the fault. */
  async #play(
    calls: number[],
    send: (input: Input, modules?: ThreadRequest["modules"]) => Promise<Command[] | undefined>,
  ): Promise<Outlook> {
    for (const { input, modules } of this.#history) if (!(await send(input, modules))) return { awaited: calls }
    let { now = 0, spent = 0 } = this.#history.at(-1)?.input ?? {}
    const chains = calls
      .flatMap((call) => this.#timers.get(call) ?? [])
      .map((first) => ({ first, ticks: 0, hasStep: false }))
    let queue = chains.map((chain) => ({ ...chain.first, chain }))
    for (let firings = 0; firings < MAX_FIRINGS; firings++) {
      const next = queue.sort((a, b) => b.due - a.due || b.call - a.call).pop()
      if (!next) break
      const { call, due, chain } = next
      if (++chain.ticks > MAX_TICKS) continue
      now = Math.max(now, due)
      const mark = { seed: 0, changedAt: -1 }
      const commands = await send({ type: "settle", call, answer: { value: null }, mark, now, spent })
      if (!commands) return { awaited: calls }
      chain.hasStep ||= commands.some(isStep)
      for (const timer of timersIn(commands, now)) queue.push({ ...timer, chain })
      const cancelled = new Set(cancelledIn(commands))
      if (cancelled.size > 0) queue = queue.filter((timer) => !cancelled.has(timer.call))
    }
    const untried = new Set(queue.map(({ call }) => call))
    const working = chains.filter(({ hasStep, first }) => hasStep || untried.has(first.call))
    return {
      awaited: working.filter(({ ticks }) => ticks <= MAX_TICKS).map(({ first }) => first.call),
      endless: working.find(({ ticks }) => ticks > MAX_TICKS)?.first.call,
    }
  }
}

const isStep = (command: Command) => command.type === "call" && command.request.kind !== "timer"

function timersIn(commands: Command[], now: number): Timer[] {
  return commands.flatMap((command) =>
    command.type === "call" && command.request.kind === "timer"
      ? { call: command.call, due: now + command.request.ms, stack: command.stack }
      : [],
  )
}

const cancelledIn = (commands: Command[]) =>
  commands.flatMap((command) => (command.type === "cancel" ? command.call : []))
