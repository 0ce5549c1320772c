import { childOf } from "../../util/abort.ts"
import { messageOf, UserError } from "../../util/errors.ts"
import { LimitReached } from "../control.ts"
import type { Outcome } from "../events.ts"
import type { Execution } from "../execution.ts"
import type { Ending } from "../replay/saved.ts"

export interface Performed {
  outcome: Outcome
  changedFiles?: boolean
}

export type Finished = Ending & { outcome: Outcome }

class Skipped extends Error {}

/** The steps that are in flight. Whatever its kind, each ends in one event, or is left unfinished by a stop. */
export class RunningSteps {
  readonly #execution: Execution
  readonly #running = new Map<string, { controller: AbortController; ended: Promise<unknown> }>()

  constructor(execution: Execution) {
    this.#execution = execution
  }

  get count(): number {
    return this.#running.size
  }

  /** Runs a step that has been queued. Gives nothing if it was left unfinished, and never rejects. */
  run(id: string, perform: (signal: AbortSignal) => Promise<Performed>, finished: (step: Finished) => void = () => {}) {
    const execution = this.#execution
    const controller = childOf(execution.control.signal)
    const ended = this.#attempt(perform, controller.signal).then(async (performed) => {
      // However it ended, what it did to the files is recorded before the journal is closed.
      const hasChanged = await execution.edits.hasChanged(id)
      const seen = execution.edits.takeReads(id)
      controller.release()
      this.#running.delete(id)
      if (!performed) return undefined
      const { outcome, changedFiles = hasChanged } = performed
      const place = execution.record.emit({ type: "step.finished", id, outcome, changedFiles, seen })
      finished({
        ...place,
        outcome,
        changedFiles,
        outputTokens: execution.record.state.steps.get(id)?.usage.output ?? 0,
      })
      execution.control.stopIfDrained()
      return outcome
    })
    this.#running.set(id, { controller, ended })
    return ended
  }

  skip(id: string): void {
    this.#running.get(id)?.controller.abort(new Skipped("Skipped by the user."))
  }

  async ended(): Promise<void> {
    await Promise.all([...this.#running.values()].map((step) => step.ended))
  }

  async #attempt(
    perform: (signal: AbortSignal) => Promise<Performed>,
    signal: AbortSignal,
  ): Promise<Performed | undefined> {
    const { control } = this.#execution
    try {
      const performed = control.isHeld() ? control.untilReleased(signal).then(() => perform(signal)) : perform(signal)
      return await performed.catch((error) => {
        if (error instanceof LimitReached) return control.untilStopped(signal)
        throw error
      })
    } catch (error) {
      if (signal.reason instanceof Skipped) {
        return { outcome: { status: "skipped", error: signal.reason.message }, changedFiles: true }
      }
      if (signal.aborted) return undefined
      // A script can catch and mend its own mistake. Anything else went wrong around the step, and loses only the step.
      const outcome = { status: "failed", error: messageOf(error), throws: error instanceof UserError } as const
      return { outcome }
    }
  }
}
