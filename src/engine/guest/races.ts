import type { Lineage, Task } from "./lineage.ts"

export type Races = ReturnType<typeof createRaces>

/** Tells the work that only the loser of a `Promise.race` or `Promise.any` waits for. In doubt, work is not lost. */
export function createRaces(lineage: Lineage) {
  const owners = new WeakMap<object, Task>()
  const losers = new Set<object>()
  /** The tasks that have code waiting for a promise. */
  const waiters = new Map<object, Set<Task | undefined>>()
  /** A script with no race pays nothing for this. */
  let isFollowing = false

  function addUntilSettled(set: Set<object>, promise: Promise<unknown>) {
    if (set.has(promise)) return
    set.add(promise)
    lineage.whenSettled(promise, () => set.delete(promise))
  }

  /** These promises and all that they wait for. A task is behind them once all of its promises are. */
  function behind(first: Iterable<object>) {
    const promises = new Set(first)
    const tasks = new Set<Task | undefined>()
    const counts = new Map<Task, number>()
    for (const promise of promises) {
      const task = owners.get(promise)
      if (!task?.promises.has(promise)) continue
      counts.set(task, (counts.get(task) ?? 0) + 1)
      if (counts.get(task) !== task.promises.size) continue
      tasks.add(task)
      for (const part of task.parts) promises.add(part)
    }
    return { promises, tasks }
  }

  lineage.onWait = (promise, handler) => {
    if (!isFollowing) return
    const { task } = lineage.current().scope
    // A built-in handler passes the value on to another promise, which matters only if something waits for that.
    const runsCode = handler === "await" || (typeof handler === "function" && !/\[native code]\s*}$/.test(`${handler}`))
    // One promise adopts another in a job of its own, while any task may be current.
    if (task && (runsCode || !task.hasReturned)) addUntilSettled(task.parts, promise)
    if (!runsCode) return
    if (!waiters.has(promise)) lineage.whenSettled(promise, () => waiters.delete(promise))
    waiters.set(promise, (waiters.get(promise) ?? new Set()).add(task))
  }
  lineage.onDrop = (promise) => {
    const { task } = lineage.current().scope
    if (!task?.isExecutor) task?.parts.delete(promise)
  }

  const races = {
    /** In a script that has a race, `f()` is compiled to `leave(enter(), f())`. */
    enter(isExecutor = false): Task {
      isFollowing = true
      const outer = lineage.current().scope.task
      const task: Task = { outer, promises: new Set(), parts: new Set(), hasReturned: false, isExecutor }
      lineage.rescope({ task })
      return task
    },
    leave<T>(task: Task, value: T): T {
      lineage.rescope({ task: task.outer })
      task.outer = undefined
      task.hasReturned = true
      for (const promise of lineage.promisesIn(value)) {
        races.started(promise)
        if (owners.has(promise)) continue
        owners.set(promise, task)
        addUntilSettled(task.promises, promise)
      }
      return value
    },
    started(promise: Promise<unknown>) {
      const { task } = lineage.current().scope
      if (task) addUntilSettled(task.parts, promise)
    },
    decided(entrants: unknown[]) {
      isFollowing = true
      for (const entrant of entrants) if (entrant instanceof Promise) addUntilSettled(losers, entrant)
    },
    lost(): Set<object> {
      if (losers.size === 0) return losers
      const { promises, tasks } = behind(losers)
      const wanted = [...waiters].filter(([, waiting]) => [...waiting].some((task) => !tasks.has(task)))
      for (const promise of behind(wanted.map(([promise]) => promise)).promises) promises.delete(promise)
      return promises
    },
  }
  return races
}
