import { formatDiagnostic } from "../script/diagnostics/diagnostic.ts"
import { explainThrown } from "../script/diagnostics/runtime-error.ts"
import type { Position } from "../script/script.ts"
import type { Execution } from "./execution.ts"
import { Calls } from "./replay/calls.ts"
import { digest } from "./replay/saved.ts"
import { LateWork } from "./sandbox/late-work.ts"
import { Program } from "./sandbox/program.ts"
import type { Call, Command, Fault, Input, Moment, Thrown } from "./sandbox/protocol.ts"
import { SANDBOX_LIMITS, Sandbox } from "./sandbox/sandbox.ts"
import type { RunningSteps } from "./steps/running.ts"

const MAX_NOTICES = 10_000
const MAX_IDLE_TIMERS = 1000

const FAULTS: Record<Exclude<Fault, "calls">, [message: string, fix: string]> = {
  time: [
    `The script computed for over ${SANDBOX_LIMITS.cpuMs / 1000} s without waiting for a step.`,
    "Look for an endless loop, and hand heavy work to sh().",
  ],
  memory: [
    `The script ran out of memory: it may use ${SANDBOX_LIMITS.memoryBytes / 2 ** 20} MB.`,
    "Look for a list or text that grows without end, and keep large data in files.",
  ],
  stack: ["The script ran out of stack.", "Look for a function that calls itself without end."],
  output: [
    `The script sent over ${SANDBOX_LIMITS.outputChars / 1e6} million characters of prompts and logs in one go.`,
    "Look for an endless loop, and keep large data in files.",
  ],
}

const UNENDING: [string, string] = [
  "The script has returned, and code that nothing waits for keeps starting steps on a timer. Its later steps were not run.",
  "Put `await` before that code, or end its loop or clear its interval before the script returns.",
]

/** The script cannot go on. The message has its position, a code frame and a fix. */
export class ScriptFailure extends Error {}

/** The script's life: it is given one input at a time, and what it says each time is carried out. */
export class Evaluation {
  readonly #execution: Execution
  readonly #steps: RunningSteps
  readonly #program = new Program()
  readonly #calls: Calls
  readonly #late: LateWork
  #returned: Extract<Command, { type: "return" }> | undefined
  #notices = 0

  constructor(execution: Execution, steps: RunningSteps) {
    this.#execution = execution
    this.#steps = steps
    this.#calls = new Calls(execution, steps, this.#program)
    this.#late = new LateWork(execution.setup.script.warnings.some(({ code }) => code === "endless-loop"))
  }

  get quiet(): Promise<void> {
    return this.#calls.quiet
  }

  /** Gives what the script returned. Rejects with a `ScriptFailure`, or because the run was stopped. */
  async run(): Promise<unknown> {
    const sandbox = Sandbox.open()
    const interrupt = () => sandbox.interrupt()
    this.#execution.control.signal.addEventListener("abort", interrupt)
    try {
      return await this.#converse(sandbox)
    } finally {
      this.#execution.control.signal.removeEventListener("abort", interrupt)
      this.#calls.cancelTimers()
      await sandbox.close()
    }
  }

  async #converse(sandbox: Sandbox): Promise<unknown> {
    const { setup, record, control } = this.#execution
    const { state, events } = record
    const { signal } = control
    const { args, seed, limits } = state.start
    const maxCalls = (limits.steps ?? 0) + this.#calls.saved.size + 5000
    const script = { module: this.#program.add(setup.script), path: setup.script.entry.path, args }
    let input: Input = {
      type: "start",
      ...script,
      budget: limits.outputTokens ?? null,
      now: events[0]?.at ?? 0,
      seed,
      spent: 0,
    }
    let after: string | undefined
    for (let idleTimers = 0; ; ) {
      const modules = this.#program.takeUnsent()
      const { commands, fault } = await sandbox.send(input, { modules, maxCalls })
      signal.throwIfAborted()
      this.#late.saw(input, modules, commands)
      this.#carryOut(commands, fault, after)
      signal.throwIfAborted()
      if (await this.#isOver(sandbox, input)) return this.#returned?.value
      if (!this.#calls.hasDelivery && this.#steps.count === 0) setup.clock.idle()
      const { call, answer, id, ending, isTimer } = await this.#calls.next()
      const setAnother = commands.some((command) => command.type === "call")
      idleTimers = isTimer && this.#steps.count === 0 ? idleTimers + Number(setAnother) : 0
      if (idleTimers > MAX_IDLE_TIMERS) {
        const message = `The script waited on ${MAX_IDLE_TIMERS} timers in a row with no step between them.`
        throw this.#failure([message, "Look for an endless loop."])
      }
      after = id ?? after
      const mark = {
        seed: Number.parseInt(digest(id ?? "").slice(0, 8), 16) | 0,
        changedAt: ending?.changedFiles ? ending.order : -1,
      }
      const moment: Moment = { now: ending?.at ?? input.now, spent: input.spent + (ending?.outputTokens ?? 0) }
      input = { type: "settle", call, answer, mark, ...moment }
    }
  }

  /** Steps that the script left behind, and timers that lead to more, are waited for unless they lost a race. */
  async #isOver(sandbox: Sandbox, { now, spent }: Moment): Promise<boolean> {
    const { open } = this.#calls
    if (this.#returned) {
      const { control, record } = this.#execution
      if (open.size === 0 && !this.#late.hasTimers) return true
      const { commands } = await sandbox.send({ type: "losers", now, spent }, { modules: [], maxCalls: 0 })
      control.signal.throwIfAborted()
      const losers = new Set(commands.flatMap((command) => (command.type === "losers" ? command.calls : [])))
      if ([...open].some((call) => !losers.has(call))) return false
      const { waits, givenUp } = await this.#late.decide(losers, control.signal)
      if (givenUp)
        record.problem({ kind: "script", message: this.#failure(UNENDING, this.#program.locate(givenUp)).message })
      return !waits
    }
    if (open.size > 0 || this.#calls.hasDelivery || this.#calls.hasTimers) return false
    throw this.#failure(["The script waits for a promise that nothing will settle.", "Check each `new Promise`."])
  }

  #carryOut(commands: Command[], fault: Fault | undefined, after: string | undefined) {
    const thrown = commands.find((command) => command.type === "throw" || (fault && command.type === "lost"))
    const error = thrown && "error" in thrown ? thrown.error : undefined
    const position =
      fault === "time" ? this.#program.locateLoop(error?.stack ?? "") : this.#program.locate(error?.stack ?? "")
    if (fault && fault !== "calls") throw this.#failure(FAULTS[fault], position)
    const calls: Call[] = []
    for (const command of commands) {
      if (command.type === "call") calls.push(command)
      else if (command.type === "return") this.#returned = command
      else if (command.type !== "cancel" && command.type !== "throw" && command.type !== "losers" && !fault)
        this.#notice(command)
    }
    // Nothing that a failing script asked for in its last breath is paid for.
    if (error && !fault) throw new ScriptFailure(this.#explain(error))
    this.#calls.start(calls, after, fault === "calls")
    for (const command of commands) if (command.type === "cancel") this.#calls.cancel(command.call)
    if (fault && this.#execution.control.state.is === "going") throw this.#failure(FAULTS.output, position)
  }

  #notice(command: Exclude<Command, { type: "call" | "cancel" | "return" | "throw" | "losers" }>) {
    const execution = this.#execution
    const isProblem = command.type === "problem" || command.type === "lost"
    if (!isProblem && ++this.#notices > MAX_NOTICES) {
      execution.record.note(`Only the first ${MAX_NOTICES} logs, phases and loop rounds were recorded.`)
    } else if (command.type === "lost") {
      const message = `${command.what}\n${this.#explain(command.error)}`
      execution.record.problem({ kind: "script", message })
    } else if (command.type === "problem") {
      execution.record.problem({ kind: command.kind, message: command.message })
    } else {
      execution.record.emit(command.type === "round" ? { ...command, type: "loop.round" } : command)
    }
  }

  #explain({ name, message, stack }: Thrown): string {
    const { sources } = this.#program
    return explainThrown({ name, message, position: this.#program.locate(stack) }, sources)
  }

  #failure([message, fix]: [string, string], position?: Position): ScriptFailure {
    const diagnostic = { severity: "error", code: "limit", message, fix, position } as const
    return new ScriptFailure(formatDiagnostic(diagnostic, this.#program.sources))
  }
}
