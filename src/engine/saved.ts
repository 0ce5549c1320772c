import type { ContractEvent } from "./contract-events.ts"
import type { RunEvent } from "./events.ts"

/** How a call ended. The script is given these one at a time, in `order`. */
export interface Ending {
  /** The place of its event in the journal. */
  order: number
  at: number
  outputTokens: number
  changedFiles: boolean
}

/** What earlier sittings of a run left that this one can use. */
export class Saved {
  readonly results = new Map<string, Ending & { value: unknown }>()
  readonly contracts = new Map<string, ContractEvent[]>()
  /** The latest change to files that the script has been told of. */
  #changedAt = -1

  constructor(events: readonly RunEvent[]) {
    const outputTokens = new Map<string, number>()
    for (const [order, event] of events.entries()) {
      if (!("id" in event)) continue
      const { id, at } = event
      if (event.type === "step.queued") outputTokens.delete(id)
      else if (event.type === "step.started") this.results.delete(id)
      else if (event.type === "step.used") outputTokens.set(id, (outputTokens.get(id) ?? 0) + event.usage.output)
      else if (event.type === "contract") this.contracts.set(id, [...(this.contracts.get(id) ?? []), event.event])
      else if (event.type === "timer.fired") {
        this.results.set(id, { order, at, outputTokens: 0, changedFiles: false, value: null })
      } else if (event.type === "step.finished" && event.outcome.status === "done") {
        const { changedFiles, outcome } = event
        this.results.set(id, { order, at, outputTokens: outputTokens.get(id) ?? 0, changedFiles, value: outcome.value })
      }
    }
  }

  /**
   * A result is stale if it is older than a change to files that came before its call. Saved results are all
   * handed over before any new one, so lanes that do not wait for a repeated step never see its change.
   */
  find(id: string) {
    const result = this.results.get(id)
    return result && result.order > this.#changedAt ? result : undefined
  }

  handedOver({ order, changedFiles }: Ending): void {
    if (changedFiles) this.#changedAt = Math.max(this.#changedAt, order)
  }
}
