import type { Usage } from "../../engine/events.ts"
import type { Run } from "../../engine/run.ts"
import { addUsage, NO_USAGE } from "../../engine/usage.ts"
import { RunStore } from "../../runs/store.ts"
import { logError, logged } from "../../util/log.ts"
import type { ChatAdapter } from "./adapter.ts"

/** Counts the workflow agent's requests into its run: those before the run opens, and those after its end too. */
export class AgentSpending {
  readonly #adapter: ChatAdapter
  readonly #sessionId: string
  readonly #unwatch: () => void
  #run: Run | undefined
  #uncounted: Usage | undefined

  constructor(adapter: ChatAdapter, sessionId: string) {
    this.#adapter = adapter
    this.#sessionId = sessionId
    this.#unwatch = adapter.driver.watch(sessionId, (event) => {
      if (event.type !== "used") return
      this.#uncounted = addUsage(this.#uncounted ?? NO_USAGE, event.usage)
      this.#count()
    })
  }

  countInto(run: Run): void {
    this.#run = run
    this.#count()
  }

  /** Call once the agent's turn is over. Resolves when the run's state and journal have all that it spent. */
  async end(): Promise<void> {
    // This waits for the usage of its last request, which travels apart from the end of its turn.
    if (this.#run) await this.#adapter.driver.lastTurn(this.#sessionId).catch(logged("A turn could not be read"))
    this.#unwatch()
    const [run, usage] = [this.#run, this.#uncounted]
    if (!run || !usage) return
    const event = { type: "run.used", at: (await run.done).updatedAt, usage } as const
    run.state.apply(event)
    try {
      new RunStore(this.#adapter.directory).append(run.id, event)
    } catch (error) {
      logError(`The workflow agent's last requests could not be added to run ${run.id}`, error)
    }
  }

  #count() {
    if (!this.#uncounted || this.#run?.state.status !== "running") return
    this.#run.spent(this.#uncounted)
    this.#uncounted = undefined
  }
}
