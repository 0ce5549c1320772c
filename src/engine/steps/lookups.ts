import { deferred } from "../../util/abort.ts"
import { Gate } from "../../util/gate.ts"

/** Each may hold a step's files, or run a search. */
const AT_ONCE = 8

/** The work on the cache of one execution. */
export class Lookups {
  readonly gate = new Gate(AT_ONCE)
  #batch: { open: number; done: PromiseWithResolvers<void> } | undefined

  /** Steps that the script made in one go come out in one go, so that those that must run still start as siblings. */
  async together<T>(lookUp: () => Promise<T>): Promise<T> {
    this.#batch ??= { open: 0, done: deferred() }
    const batch = this.#batch
    batch.open++
    try {
      return await lookUp()
    } finally {
      if (this.#batch === batch) this.#batch = undefined
      if (--batch.open === 0) batch.done.resolve()
      await batch.done.promise
    }
  }
}
