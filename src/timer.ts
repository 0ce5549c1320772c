/**
 * A time-out that counts only the time for which this process runs. After Ctrl-Z or a laptop's sleep, a plain timer
 * fires at once, ahead of all the news that has piled up. The count starts again whenever `isAlive` says so.
 * Gives back the function that cancels it.
 */
export function awakeTimeout(ms: number, fire: () => void, isAlive: () => boolean = () => false): () => void {
  const ticks = Math.max(10, Math.ceil(ms / 1000))
  let counted = 0
  const timer = setInterval(() => {
    counted = isAlive() ? 0 : counted + 1
    if (counted < ticks) return
    clearInterval(timer)
    fire()
  }, ms / ticks)
  return () => clearInterval(timer)
}
