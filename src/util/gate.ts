/** One that is told, if it had to wait, whose leaving let it in. */
export interface Visitor {
  name: string
  waitedFor(name: string): void
}

type Admit = (inPlaceOf?: Visitor) => void

/** Lets at most `limit` through at once, in order of arrival. */
export class Gate {
  limit: number
  inside = 0
  readonly #returning = new Set<Admit>()
  readonly #waiting = new Set<Admit>()

  constructor(limit: number) {
    this.limit = limit
  }

  /** How many wait to get in. */
  get queued(): number {
    return this.#returning.size + this.#waiting.size
  }

  /** `returning`: it has been in before, and goes ahead of those that have not. */
  enter(signal: AbortSignal, returning = false, visitor?: Visitor): Promise<void> {
    const queue = returning ? this.#returning : this.#waiting
    return new Promise((resolve, reject) => {
      signal.throwIfAborted()
      const abort = () => {
        queue.delete(admit)
        reject(signal.reason)
      }
      const admit: Admit = (inPlaceOf) => {
        signal.removeEventListener("abort", abort)
        if (inPlaceOf) visitor?.waitedFor(inPlaceOf.name)
        resolve()
      }
      signal.addEventListener("abort", abort)
      queue.add(admit)
      this.admit()
    })
  }

  leave(visitor?: Visitor): void {
    this.inside--
    this.admit(visitor)
  }

  /** Call after raising the limit. */
  admit(inPlaceOf?: Visitor): void {
    for (const queue of [this.#returning, this.#waiting]) {
      for (const admit of queue) {
        if (this.inside >= this.limit) return
        queue.delete(admit)
        this.inside++
        admit(inPlaceOf)
      }
    }
  }

  /** For one that is inside: lets another in while it waits. It counts as inside again however that ends. */
  async outside<T>(signal: AbortSignal, wait: () => Promise<T>, visitor?: Visitor): Promise<T> {
    this.leave(visitor)
    try {
      const result = await wait()
      await this.enter(signal, true, visitor)
      return result
    } catch (error) {
      this.inside++
      throw error
    }
  }

  async through<T>(signal: AbortSignal, work: () => Promise<T>, visitor?: Visitor): Promise<T> {
    await this.enter(signal, false, visitor)
    try {
      return await work()
    } finally {
      this.leave(visitor)
    }
  }
}
