import type { Command, Input, Loaded, Moment, Request, Thrown } from "../sandbox/protocol.ts"
import type { Context, Lineage } from "./lineage.ts"
import type { Races } from "./races.ts"
import type { Texts } from "./texts.ts"

export interface Outside {
  send(command: string, isCall: boolean): void
  /** Calls one of the thread's pure functions. Both ways it is JSON. */
  callHost(request: string): string
  load(module: string): Promise<{ default: (args: unknown) => Promise<unknown> }>
}

export type Core = ReturnType<typeof createCore>

/** The script's one line to the engine: calls go out, and inputs come in. */
export function createCore(outside: Outside, lineage: Lineage, races: Races, texts: Texts) {
  interface Pending {
    kind: Request["kind"]
    givesText: boolean
    context: Context
    promise: Promise<unknown>
    stack: string
    resolve(value: unknown): void
    reject(error: Error): void
  }
  const { stringify, parse } = JSON
  const pending = new Map<number, Pending>()
  /** Text was used as an object, and the report does not say so yet. It must, even if the script catches the error. */
  const mistakes = new Set<unknown>()
  let calls = 0
  let hasReturned = false

  /** JSON would turn these into `{}` without a word. */
  function keepData(_key: string, value: unknown) {
    if (typeof value !== "object") return typeof value === "bigint" ? String(value) : value
    if (value instanceof Promise) throw core.missingAwait()
    if (value instanceof Set) return [...value]
    if (value instanceof Map) return Object.fromEntries(value)
    return value instanceof Error ? { ...value, name: value.name, message: value.message } : value
  }

  function settle({ call, answer, mark }: Extract<Input, { type: "settle" }>) {
    const waiting = pending.get(call)
    if (!waiting) return
    pending.delete(call)
    const value = "value" in answer ? answer.value : undefined
    const isResult = !["judge", "timer", "load"].includes(waiting.kind)
    lineage.arrive(waiting.context, waiting.promise, value, isResult ? { ...mark, call } : undefined)
    if ("error" in answer) {
      const error = Object.assign(new Error(answer.error), { stack: `Error: ${answer.error}\n${waiting.stack}` })
      if (!answer.mistake) core.reported.add(error)
      return waiting.reject(error)
    }
    if (isResult && Array.isArray(value)) core.resultLists.add(value)
    if (waiting.givesText && typeof value === "string") texts.watch(value, "a step with no schema gives a string")
    waiting.resolve(value)
  }

  function losers(): number[] {
    const lost = races.lost()
    return lost.size === 0 ? [] : [...pending].flatMap(([call, { promise }]) => (lost.has(promise) ? call : []))
  }

  function reportCaught() {
    const places = new Map([...mistakes].map((error) => [core.describe(error).stack, error]))
    for (const error of places.values()) core.lose("The script went on after this error.", error)
    mistakes.clear()
  }

  const core = {
    moment: { now: 0, spent: 0 } as Moment,
    seed: 0,
    budget: null as number | null,
    phase: undefined as string | undefined,
    args: undefined as unknown,
    /** Exceptions of failed steps, which the report lists already. */
    reported: new WeakSet<object>(),
    resultLists: new WeakSet<object>(),

    json: (value: unknown, indent?: number): string => stringify(value, keepData, indent),
    send: (command: Command) => outside.send(core.json(command), command.type === "call"),
    isWork: (value: unknown) => typeof value === "function" || value instanceof Promise,
    missingAwait: () => new TypeError("This is a promise, not its result. Put `await` before the call that made it"),

    call<T>(request: Request): Promise<T> {
      const { stack = "" } = new Error()
      const context = lineage.current()
      const { phase } = context.scope.inPhase ?? core
      const firstToUse = request.kind === "timer" || request.kind === "load" ? [] : lineage.takeUnused()
      core.send({ type: "call", call: ++calls, request, phase, stack, changedAt: context.point.changedAt, firstToUse })
      const { promise, resolve, reject } = Promise.withResolvers<unknown>()
      const givesText = request.kind === "agent" && !Object(request.options).schema
      pending.set(calls, { kind: request.kind, givesText, context, promise, stack, resolve, reject })
      races.started(promise)
      return promise as Promise<T>
    },
    lastCall: () => calls,
    cancel(call: number) {
      if (pending.delete(call)) core.send({ type: "cancel", call })
    },

    callHost<T>(name: string, ...args: unknown[]): T {
      const { value, error, type } = parse(outside.callHost(stringify([name, args])))
      if (error === undefined) return value
      throw type === "RangeError" ? new RangeError(error) : new TypeError(error)
    },

    describe(error: unknown): Thrown {
      if (error instanceof Error) return { name: error.name, message: String(error.message), stack: error.stack ?? "" }
      return { name: "Error", message: String(error), stack: "" }
    },

    /** An exception that ends a part of the script, but not the rest. */
    lose(what: string, error: unknown) {
      mistakes.delete(error)
      if (!core.reported.has(error as object)) core.send({ type: "lost", what, error: core.describe(error) })
    },

    fail: (error: unknown) => core.send({ type: "throw", error: core.describe(error) }),

    run({ module, path, args }: Loaded): Promise<unknown> {
      const chain = [...lineage.current().scope.chain, path]
      return outside.load(module).then((script) => lineage.within({ chain }, () => script.default(args)))
    },

    receive(text: string) {
      const input: Input = parse(text)
      if (input.type === "losers") return core.send({ type: "losers", calls: losers() })
      core.moment = { now: input.now, spent: input.spent }
      if (input.type === "settle") return settle(input)
      core.budget = input.budget
      core.seed = input.seed
      core.args = input.args
      Object.assign(globalThis, { args: input.args })
      if (typeof input.args === "string" && /^\s*\{/.test(input.args)) {
        texts.watch(input.args, 'the args are not valid JSON. Write them as {"name": "value"}')
      }
      core
        .run(input)
        .then((value) => {
          if ([value].flat().some((each) => typeof each === "function")) {
            throw new TypeError(
              "The script returns a function, which nothing calls. Write `return main()` or `return parallel(list)`",
            )
          }
          hasReturned = true
          reportCaught()
          core.send({ type: "return", value: value ?? null })
        })
        .catch(core.fail)
    },
  }
  texts.onMistake = (error) => {
    mistakes.add(error)
    if (!hasReturned) return
    reportCaught()
    core.reported.add(error)
  }
  lineage.onUnhandled = (error) => core.lose("Code that nothing waited for threw.", error)
  return core
}
