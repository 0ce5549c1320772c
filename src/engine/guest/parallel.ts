import type { Core } from "./core.ts"
import type { Lineage } from "./lineage.ts"
import type { Races } from "./races.ts"

/** `parallel`, `mapParallel` and `pipeline`, and the joins that JavaScript has itself. */
export function parallelGlobals(core: Core, lineage: Lineage, races: Races) {
  const started = (entry: unknown) => (typeof entry === "function" ? entry() : entry)
  const { isWork } = core
  const isThunk = (value: unknown): value is () => unknown => typeof value === "function" && value.length === 0
  const all = Promise.all.bind(Promise)

  for (const name of ["all", "allSettled"] as const) {
    const native: (parts: unknown[]) => Promise<unknown> = Promise[name].bind(Promise)
    Object.assign(Promise, { [name]: (parts: Iterable<unknown>) => lineage.join([...parts].map(started), native) })
  }
  for (const name of ["race", "any"] as const) {
    const native: (parts: unknown[]) => Promise<unknown> = Promise[name].bind(Promise)
    Object.assign(Promise, {
      [name](parts: Iterable<unknown>) {
        const entrants = [...parts].map(started)
        return native(entrants).finally(() => races.decided(entrants))
      },
    })
  }

  function listOf(value: unknown, name: string): unknown[] {
    if (value instanceof Promise) throw core.missingAwait()
    if (typeof value === "object" && value !== null && Symbol.iterator in value) return [...(value as unknown[])]
    const advice =
      typeof value === "string"
        ? "text. To get a list from a step, give its agent() a schema"
        : `${value === null ? "null, which is what a failed step gives" : typeof value}. Pass an array`
    throw new TypeError(`${name}() needs a list, but got ${advice}`)
  }

  /** Runs one lane for each item, all at once. A lane that throws gives `null`. */
  function lanes(name: string, items: unknown, lane: (item: unknown, index: number) => unknown) {
    const running = listOf(items, name).map(async (item, index) => {
      try {
        let value = lineage.resume(lineage.pause(lane(item, index)), await lineage.held)
        // As from `async (x) => () => agent(x)`.
        if (isThunk(value)) value = lineage.resume(lineage.pause(value()), await lineage.held)
        if (Array.isArray(value) && value.some(isThunk)) {
          throw new TypeError("This entry gives a list of functions, which nothing calls. Pass that list to parallel()")
        }
        return value
      } catch (error) {
        core.lose(`Entry ${index + 1} of ${name}() threw, and became null.`, error)
        return null
      }
    })
    return lineage.join(running, all)
  }

  return {
    parallel(...given: unknown[]) {
      const [first, ...rest] = given
      // `parallel(wanted && agent('a'), agent('b'))` has no list. `parallel(null, (x) => …)` has lost its list.
      const isEntry = (each: unknown) => each instanceof Promise || isThunk(each)
      if (first instanceof Promise && rest.length === 0) {
        // It may be all that `...steps` held, or a list that lacks its `await`.
        const error = core.missingAwait()
        return lanes("parallel", given, started).then((results) =>
          Array.isArray(results[0]) ? Promise.reject(error) : results,
        )
      }
      if (given.length === 0 || isWork(first) || (!first && rest.some(isEntry)))
        return lanes("parallel", given, started)
      if (rest.some((each) => isWork(each) || Array.isArray(each))) {
        throw new TypeError(
          "parallel() takes one list. Join lists as [...a, ...b], or use mapParallel(items, (item) => …)",
        )
      }
      return lanes("parallel", first, started)
    },

    mapParallel(items: unknown, each: unknown) {
      if (typeof each !== "function") throw new TypeError("mapParallel() needs a function after the list")
      return lanes("mapParallel", items, (item, index) => started(each(item, index)))
    },

    pipeline(items: unknown, ...stages: unknown[]) {
      const functions = stages.filter((stage) => typeof stage === "function")
      if (stages.length === 0 && Array.isArray(items) && items.some((item) => typeof item === "function")) {
        throw new TypeError("pipeline() takes a list of items, and then its stages: pipeline(items, first, second)")
      }
      if (functions.length < stages.length) {
        throw new TypeError("Each stage of pipeline() must be a function, as in (previous, item) => agent(…)")
      }
      return lanes("pipeline", items, async (item, index) => {
        let previous = item
        for (const stage of functions) {
          previous = lineage.resume(lineage.pause(stage(previous, item, index)), await lineage.held)
          if (isThunk(previous)) {
            previous = lineage.resume(lineage.pause(previous()), await lineage.held)
          }
          if (previous === null) break
        }
        return previous
      })
    },
  }
}
