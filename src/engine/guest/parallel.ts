import type { Core } from "./core.ts"
import type { Lineage } from "./lineage.ts"

/** `parallel`, `mapParallel` and `pipeline`, and the joins that JavaScript has itself. */
export function parallelGlobals(core: Core, lineage: Lineage) {
  const started = (entry: unknown) => (typeof entry === "function" ? entry() : entry)
  const all = Promise.all.bind(Promise)

  for (const name of ["all", "allSettled"] as const) {
    const native: (parts: unknown[]) => Promise<unknown> = Promise[name].bind(Promise)
    Object.assign(Promise, { [name]: (parts: Iterable<unknown>) => lineage.join([...parts].map(started), native) })
  }
  for (const name of ["race", "any"] as const) {
    const native: (parts: unknown[]) => Promise<unknown> = Promise[name].bind(Promise)
    Object.assign(Promise, {
      [name](parts: unknown[]) {
        return native(parts).finally(() => {
          core.abandoned = core.lastCall()
        })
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
        return lineage.resume(lineage.pause(lane(item, index)), await lineage.held)
      } catch (error) {
        core.lose(`Entry ${index + 1} of ${name}() threw, and became null.`, error)
        return null
      }
    })
    return lineage.join(running, all)
  }

  return {
    parallel(...given: unknown[]) {
      const spread = typeof given[0] === "function" || (given.length > 1 && given[0] instanceof Promise)
      return lanes("parallel", spread ? given : given[0], started)
    },

    mapParallel(items: unknown, each: unknown) {
      if (typeof each !== "function") throw new TypeError("mapParallel() needs a function after the list")
      return lanes("mapParallel", items, (item, index) => started(each(item, index)))
    },

    pipeline(items: unknown, ...stages: unknown[]) {
      const functions = stages.filter((stage) => typeof stage === "function")
      if (functions.length < stages.length) {
        throw new TypeError("Each stage of pipeline() must be a function, as in (previous, item) => agent(…)")
      }
      return lanes("pipeline", items, async (item, index) => {
        let previous = item
        for (const stage of functions) {
          previous = lineage.resume(lineage.pause(stage(previous, item, index)), await lineage.held)
          if (previous === null) break
        }
        return previous
      })
    },
  }
}
