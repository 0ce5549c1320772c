import type { Briefing, Mark, Sources } from "../sandbox/protocol.ts"

/** One call in the script's code, with all that runs on from it. Its sets hold only promises that have not settled. */
export interface Task {
  outer: Task | undefined
  /** What the call gave: one promise, or a list of them. */
  promises: Set<object>
  /** What it started or waits for. */
  parts: Set<object>
  hasReturned: boolean
  /** In `new Promise(…)`, a promise that is not kept is still how the work gets done. */
  isExecutor: boolean
}

/** A point in the script's history: a result that arrived (`call`), or a place where lanes met. */
export interface Point extends Mark {
  /** Greater than that of every parent. */
  order: number
  parents: Point[]
  call?: number
  name?: string
  isUsed?: boolean
}

/** What the running code is inside of. */
export interface Scope {
  briefings: Briefing[]
  chain: string[]
  /** Inside `phase(title, body)`, which holds for that body alone. */
  inPhase?: { phase: string | undefined }
  task?: Task | undefined
}

export interface Context {
  point: Point
  scope: Scope
}

/** What a promise waited for, once it has settled. `source`: the result that is its value. */
interface Trace {
  point?: Point
  source?: Point | undefined
}

interface Pause extends Context {
  trace: Trace | undefined
}

export type Lineage = ReturnType<typeof createLineage>

/**
 * Follows which results led to the running code, across `await`, `.then` and joins.
 * It relies on results arriving one at a time, with the job queue drained between them.
 */
export function createLineage() {
  const MAX_SOURCES = 150
  const nativeThen = Promise.prototype.then
  const traces = new WeakMap<object, Trace>()
  const joinedSources = new WeakMap<object, (Point | undefined)[]>()
  const handled = new WeakSet<object>()
  let order = 0
  let latest: { point?: Point; value?: unknown } = {}
  let current: Context = { point: { order, parents: [], seed: 0, changedAt: -1 }, scope: { briefings: [], chain: [] } }

  function union(points: (Point | undefined)[], seed?: number): Point {
    const parents = [...new Set(points)].filter((point) => point !== undefined)
    const newest = parents.reduce((a, b) => (a.order > b.order ? a : b))
    const covered = parents.length <= 3 && parents.every((point) => point === newest || newest.parents.includes(point))
    if (covered && seed === undefined) return newest
    const changedAt = parents.reduce((latest, point) => Math.max(latest, point.changedAt), -1)
    return { order: ++order, parents, seed: seed ?? newest.seed, changedAt }
  }

  const sourceOf = (value: unknown) => (Object.is(value, latest.value) ? latest.point : undefined)

  function track(promise: Promise<unknown>, parts: Trace[] = []): Trace {
    const known = traces.get(promise)
    if (known) return known
    const trace: Trace = {}
    const settled = (value: unknown) => {
      if (parts.length > 0) {
        // The seed must not depend on which part ended last.
        const seed = parts.reduce((sum, part) => (sum + (part.point?.seed ?? 0)) | 0, 1)
        current = { ...current, point: union([current.point, ...parts.map((part) => part.point)], seed) }
        const sources = parts.map((part) => part.source)
        if (Array.isArray(value)) joinedSources.set(value, sources)
      }
      Object.assign(trace, { point: current.point, source: sourceOf(value) })
    }
    traces.set(promise, trace)
    nativeThen.call(promise, settled, settled)
    return trace
  }

  function name(value: unknown, source: Point | undefined, names: string | (string | null)[]) {
    if (source && typeof names === "string") source.name = names
    joinedSources.get(value as object)?.forEach((part, index) => {
      const partName = typeof names === "string" ? `${names}[${index}]` : names[index]
      if (part && partName) part.name = partName
    })
  }

  const lineage = {
    /** The operand of the `await` that is being entered. */
    held: undefined as unknown,
    current: () => current,
    order: () => order,

    /** `await x` is compiled to `resume(pause(x), await held, variable)`. */
    pause(operand: unknown): Pause {
      lineage.held = operand
      if (operand instanceof Promise) {
        handled.add(operand)
        lineage.onWait(operand, "await")
      }
      return { ...current, trace: traces.get(operand as object) }
    },
    resume<T>(pause: Pause, value: T, names?: string | (string | null)[]): T {
      current = { point: union([pause.point, current.point, pause.trace?.point]), scope: pause.scope }
      if (names) name(value, pause.trace?.source ?? sourceOf(value), names)
      return value
    },
    /** Wraps a call whose promise, or list of them, is kept to be awaited later. */
    keep<T>(value: T): T {
      if (typeof value === "object") for (const promise of lineage.promisesIn(value)) track(promise)
      return value
    },
    promisesIn(value: unknown): Promise<unknown>[] {
      const list = Array.isArray(value) && value[0] instanceof Promise ? value : [value]
      return list.filter((each) => each instanceof Promise)
    },
    /** Unlike `.then`, this does not count as waiting for the promise. */
    whenSettled: (promise: Promise<unknown>, listener: () => void) => void nativeThen.call(promise, listener, listener),
    /** `handler` is what will be given the promise's value. */
    onWait: (_promise: Promise<unknown>, _handler: unknown) => {},
    onDrop: (_promise: Promise<unknown>) => {},
    /** QuickJS says nothing of a rejection that nobody handles. */
    onUnhandled: (_error: unknown) => {},
    /** Wraps a call whose value is not used. Gives a promise of its end, which never rejects. */
    drop(value: unknown) {
      if (!(value instanceof Promise)) return undefined
      lineage.onDrop(value)
      return nativeThen.call(value, undefined, (error) => handled.has(value) || lineage.onUnhandled(error))
    },
    dropping:
      (callback: (...args: unknown[]) => unknown) =>
      (...args: unknown[]) =>
        void lineage.drop(callback(...args)),
    /** `combine` is `Promise.all` or the like. What follows it has waited for every part. */
    join<T>(parts: unknown[], combine: (parts: unknown[]) => Promise<T>): Promise<T> {
      const traced = parts.map((part) => (part instanceof Promise ? track(part) : {}))
      const joined = combine(parts)
      track(joined, traced)
      return joined
    },
    /** Makes current the end of a call that was made in `context`. With `result`, its value is one to be judged. */
    arrive(context: Context, promise: Promise<unknown>, value: unknown, result?: Mark & { call: number }) {
      const changedAt = Math.max(context.point.changedAt, result?.changedAt ?? -1)
      const source = result && { ...result, changedAt, order: ++order, parents: [context.point] }
      current = { point: source ?? context.point, scope: context.scope }
      latest = source ? { point: source, value } : {}
      traces.set(promise, { point: current.point, source })
    },
    rescope(change: Partial<Scope>) {
      current = { point: current.point, scope: { ...current.scope, ...change } }
    },
    within<T>(change: Partial<Scope>, body: () => T): T {
      const outer = current.scope
      lineage.rescope(change)
      try {
        return body()
      } finally {
        current = { ...current, scope: outer }
      }
    },
    /** The results that led here, less those that were given before. */
    takeUnused(): number[] {
      const calls: number[] = []
      for (let points = [current.point], point = points.pop(); point; point = points.pop()) {
        if (point.isUsed) continue
        point.isUsed = true
        if (point.call !== undefined) calls.push(point.call)
        for (const parent of point.parents) points.push(parent)
      }
      return calls
    },
    /** The results that led here and arrived after `since`. */
    sources(since = 0): Sources {
      const sources: Sources["sources"] = []
      const frontier = new Set([current.point])
      while (frontier.size > 0) {
        let newest: Point | undefined
        for (const point of frontier) if (!newest || point.order > newest.order) newest = point
        if (!newest || newest.order <= since) break
        if (newest.call !== undefined) {
          if (sources.length === MAX_SOURCES) return { sources, more: true }
          sources.push({ call: newest.call, name: newest.name })
        }
        frontier.delete(newest)
        for (const parent of newest.parents) frontier.add(parent)
      }
      return { sources, more: false }
    },
  }

  function then(this: Promise<unknown>, ...handlers: unknown[]) {
    const context = current
    handled.add(this)
    lineage.onWait(this, handlers[0])
    const [fulfilled, rejected] = handlers.map((handler) =>
      typeof handler === "function"
        ? (value: unknown) => handler(lineage.resume({ ...context, trace: traces.get(this) }, value))
        : undefined,
    )
    return nativeThen.call(this, fulfilled, rejected)
  }
  Object.assign(Promise.prototype, { then })
  return lineage
}
