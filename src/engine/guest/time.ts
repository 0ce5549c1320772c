import type { Core } from "./core.ts"
import type { Lineage } from "./lineage.ts"

/** The clock, timers and chance. Each depends on the inputs alone, so a resume gives the same values. */
export function timeGlobals(core: Core, lineage: Lineage) {
  const NativeDate = Date
  const timers = new Map<number, number>()
  const streams = new Map<number, number>()
  let timerIds = 0
  let origin: number | undefined

  /** Time stands still between inputs, but for a creep that lets a busy wait end. */
  function now() {
    core.moment.now += 1 / 256
    return Math.floor(core.moment.now)
  }

  /** SplitMix32, with one stream for each seed of the lineage. */
  function nextBits() {
    const { seed } = lineage.current().point
    const state = ((streams.get(seed) ?? seed ^ core.seed) + 0x9e3779b9) | 0
    streams.set(seed, state)
    let bits = Math.imul(state ^ (state >>> 16), 0x21f0aaad)
    bits = Math.imul(bits ^ (bits >>> 15), 0x735a2d97)
    return (bits ^ (bits >>> 15)) >>> 0
  }

  function schedule(id: number, repeat: boolean, callback: () => unknown, ms: unknown): number {
    const fired = core.call({ kind: "timer", ms: Math.min(Math.max(Number(ms) || 0, 1), 2 ** 31 - 1) })
    fired
      .then(() => {
        if (repeat) schedule(id, repeat, callback, ms)
        else timers.delete(id)
        return callback()
      })
      .catch(core.fail)
    // Outside `new Promise(…)`, the code that sets a timer does not wait for it.
    lineage.onDrop(fired)
    timers.set(id, core.lastCall())
    return id
  }

  function timer(repeat: boolean) {
    return (callback: (...args: unknown[]) => unknown, ms?: unknown, ...args: unknown[]) =>
      schedule(++timerIds, repeat, () => callback(...args), ms)
  }

  function clear(id: number) {
    core.cancel(timers.get(id) ?? 0)
    timers.delete(id)
  }

  NativeDate.now = now
  Math.random = () => (nextBits() * 2 ** 21 + (nextBits() >>> 11)) / 2 ** 53

  return {
    Date: new Proxy(NativeDate, {
      construct: (target, args, newTarget) => Reflect.construct(target, args.length > 0 ? args : [now()], newTarget),
      apply: () => new NativeDate(now()).toString(),
    }),
    setTimeout: timer(false),
    setInterval: timer(true),
    clearTimeout: clear,
    clearInterval: clear,
    queueMicrotask: (callback: () => void) => void Promise.resolve().then(callback).catch(core.fail),
    performance: {
      now() {
        origin ??= now()
        return now() - origin
      },
    },
    crypto: {
      randomUUID: () =>
        "xxxxxxxx-xxxx-4xxx-yxxx-xxxxxxxxxxxx".replace(/[xy]/g, (place) =>
          (place === "x" ? nextBits() & 15 : (nextBits() & 3) | 8).toString(16),
        ),
    },
  }
}
