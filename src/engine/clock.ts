export interface Clock {
  now(): number
  /** One of the script's timers. Gives back the function that cancels it. */
  setTimer(ms: number, fire: () => void): () => void
  /** The script waits for nothing but timers. */
  idle(): void
}

export const realClock: Clock = {
  now: () => Date.now(),
  setTimer(ms, fire) {
    const timer = setTimeout(fire, ms)
    return () => clearTimeout(timer)
  },
  idle() {},
}

/** Real time, but a wait during which nothing else could happen is skipped. */
export function hurriedClock(): Clock {
  const timers = new Set<{ due: number; fire(): void }>()
  let skipped = 0
  const now = () => Date.now() + skipped
  return {
    now,
    setTimer(ms, fire) {
      const timer = {
        due: now() + ms,
        fire() {
          cancel()
          fire()
        },
      }
      const cancelReal = realClock.setTimer(ms, timer.fire)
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
