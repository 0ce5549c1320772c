import type { Command, Input, Loaded, Moment, Request, Thrown } from "../sandbox/protocol.ts"
import type { Context, Lineage } from "./lineage.ts"

export interface Outside {
  send(command: string, isCall: boolean): void
  /** Calls one of the thread's pure functions. Both ways it is JSON. */
  borrow(request: string): string
  load(module: string): Promise<{ default: (args: unknown) => Promise<unknown> }>
}

export type Core = ReturnType<typeof createCore>

/** The script's one line to the engine: calls go out, and inputs come in. */
export function createCore(outside: Outside, lineage: Lineage) {
  interface Pending {
    kind: Request["kind"]
    context: Context
    promise: Promise<unknown>
    stack: string
    resolve(value: unknown): void
    reject(error: Error): void
  }
  const { stringify, parse } = JSON
  const pending = new Map<number, Pending>()
  let calls = 0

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
    waiting.resolve(value)
  }

  const core = {
    moment: { now: 0, spent: 0 } as Moment,
    seed: 0,
    budget: null as number | null,
    phase: undefined as string | undefined,
    abandoned: 0,
    /** Exceptions of failed steps, which the report lists already. */
    reported: new WeakSet<object>(),
    resultLists: new WeakSet<object>(),

    json: (value: unknown, indent?: number): string => stringify(value, keepData, indent),
    send: (command: Command) => outside.send(core.json(command), command.type === "call"),
    missingAwait: () => new TypeError("This is a promise, not its result. Put `await` before the call that made it"),

    call<T>(request: Request): Promise<T> {
      const { stack = "" } = new Error()
      const context = lineage.current()
      core.send({ type: "call", call: ++calls, request, phase: core.phase, stack, changedAt: context.point.changedAt })
      const { promise, resolve, reject } = Promise.withResolvers<unknown>()
      pending.set(calls, { kind: request.kind, context, promise, stack, resolve, reject })
      return promise as Promise<T>
    },
    lastCall: () => calls,
    cancel(call: number) {
      if (pending.delete(call)) core.send({ type: "cancel", call })
    },

    borrow<T>(name: string, ...args: unknown[]): T {
      const { value, error, type } = parse(outside.borrow(stringify([name, args])))
      if (error === undefined) return value
      throw type === "RangeError" ? new RangeError(error) : new TypeError(error)
    },

    describe(error: unknown): Thrown {
      if (error instanceof Error) return { name: error.name, message: String(error.message), stack: error.stack ?? "" }
      return { name: "Error", message: String(error), stack: "" }
    },

    /** An exception that ends a part of the script, but not the rest. */
    lose(what: string, error: unknown) {
      if (!core.reported.has(error as object)) core.send({ type: "lost", what, error: core.describe(error) })
    },

    fail: (error: unknown) => core.send({ type: "throw", error: core.describe(error) }),

    run({ module, path, args }: Loaded): Promise<unknown> {
      const chain = [...lineage.current().scope.chain, path]
      return outside.load(module).then((script) => lineage.within({ chain }, () => script.default(args)))
    },

    receive(text: string) {
      const input: Input = parse(text)
      core.moment = { now: input.now, spent: input.spent }
      if (input.type === "settle") return settle(input)
      core.budget = input.budget
      core.seed = input.seed
      Object.assign(globalThis, { args: input.args })
      core
        .run(input)
        .then((value) => {
          const data = typeof value === "function" ? null : value
          core.send({ type: "return", value: data ?? null, abandoned: core.abandoned })
        })
        .catch(core.fail)
    },
  }
  lineage.onUnhandled = (error) => core.lose("Code that nothing waited for threw.", error)
  return core
}
