/** Lets at most `limit` through at once, in order of arrival. */
export class Gate {
  limit: number
  inside = 0
  readonly #returning = new Set<() => void>()
  readonly #waiting = new Set<() => void>()

  constructor(limit: number) {
    this.limit = limit
  }

  /** How many wait to get in. */
  get queued(): number {
    return this.#returning.size + this.#waiting.size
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

  /** For one that is inside: lets another in while it waits. It counts as inside again however that ends. */
  async outside<T>(signal: AbortSignal, wait: () => Promise<T>): Promise<T> {
    this.leave()
    try {
      const result = await wait()
      await this.enter(signal, true)
      return result
    } catch (error) {
      this.inside++
      throw error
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
