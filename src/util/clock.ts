export interface Clock {
  now(): number
  /** One of the engine's own timers, which keeps no process alive. Gives back the function that cancels it. */
  setTimer(ms: number, fire: () => void): () => void
  /** One that the script has set. */
  setScriptTimer(ms: number, fire: () => void): () => void
  /** The script waits for nothing but timers. */
  idle(): void
}

function setTimer(ms: number, fire: () => void): () => void {
  const timer = setTimeout(fire, ms).unref()
  return () => clearTimeout(timer)
}

export const realClock: Clock = { now: () => Date.now(), setTimer, setScriptTimer: setTimer, idle() {} }

/**
 * A time-out that counts only the time for which this process runs. After Ctrl-Z or a laptop's sleep, a plain timer
 * fires at once, ahead of all the news that has piled up. The count starts again whenever `isAlive` says so,
 * and stands still while `isPaused` does.
 * Gives back the function that cancels it.
 */
export function awakeTimeout(
  clock: Clock,
  ms: number,
  fire: () => void,
  { isAlive, isPaused }: { isAlive?(): boolean; isPaused?(): boolean } = {},
): () => void {
  const ticks = Math.max(10, Math.ceil(ms / 1000))
  let counted = 0
  let cancel = clock.setTimer(ms / ticks, function tick() {
    counted = isAlive?.() ? 0 : counted + Number(!isPaused?.())
    if (counted < ticks) cancel = clock.setTimer(ms / ticks, tick)
    else fire()
  })
  return () => cancel()
}

/** In local time, with the date unless it is today's. */
export function timeOfDay(at: number, now: number): string {
  const date = new Date(at)
  const time = date.toTimeString().slice(0, 5)
  if (date.toDateString() === new Date(now).toDateString()) return time
  return `${time} on ${date.toDateString().slice(0, 10)}`
}

/** Real time, but a wait during which nothing else could happen is skipped. */
export function hurriedClock(): Clock {
  const timers = new Set<{ due: number; fire(): void }>()
  let skipped = 0
  const now = () => Date.now() + skipped
  return {
    now,
    setTimer,
    setScriptTimer(ms, fire) {
      const timer = {
        due: now() + ms,
        fire() {
          cancel()
          fire()
        },
      }
      const cancelReal = setTimer(ms, timer.fire)
      function cancel() {
        cancelReal()
        timers.delete(timer)
      }
      timers.add(timer)
      return cancel
    },
    idle() {
      if (timers.size === 0) return
      const next = [...timers].reduce((a, b) => (b.due < a.due ? b : a))
      skipped += Math.max(0, next.due - now())
      next.fire()
    },
  }
}
