/** Lets at most `limit` through at once, in order of arrival. */
export class Gate {
  limit: number
  inside = 0
  readonly #returning = new Set<() => void>()
  readonly #waiting = new Set<() => void>()

  constructor(limit: number) {
    this.limit = limit
  }

  /** `returning`: it has been in before, and goes ahead of those that have not. */
  enter(signal: AbortSignal, returning = false): Promise<void> {
    const queue = returning ? this.#returning : this.#waiting
    return new Promise((resolve, reject) => {
      signal.throwIfAborted()
      const abort = () => {
        queue.delete(admit)
        reject(signal.reason)
      }
      const admit = () => {
        signal.removeEventListener("abort", abort)
        resolve()
      }
      signal.addEventListener("abort", abort)
      queue.add(admit)
      this.admit()
    })
  }

  leave(): void {
    this.inside--
    this.admit()
  }

  /** Call after raising the limit. */
  admit(): void {
    for (const queue of [this.#returning, this.#waiting]) {
      for (const admit of queue) {
        if (this.inside >= this.limit) return
        queue.delete(admit)
        this.inside++
        admit()
      }
    }
  }

  async through<T>(signal: AbortSignal, work: () => Promise<T>): Promise<T> {
    await this.enter(signal)
    try {
      return await work()
    } finally {
      this.leave()
    }
  }
}
