import { messageOf } from "../errors.ts"
import type { Script } from "../script/script.ts"
import { Evaluation, ScriptFailure } from "./evaluate.ts"
import type { EndStatus, RunEvent } from "./events.ts"
import { limitMessage } from "./limits.ts"
import { type RunSetup, Sitting } from "./sitting.ts"
import type { RunState } from "./state.ts"
import { Steps } from "./steps.ts"

/** A run that is under way. It starts as soon as it is made. */
export class Run {
  readonly id: string
  readonly script: Script
  readonly state: RunState
  readonly events: readonly RunEvent[]
  /** Resolves when every worker has stopped and the journal is closed. Never rejects. */
  readonly done: Promise<RunState>
  readonly #sitting: Sitting
  readonly #steps: Steps
  readonly #evaluation: Evaluation

  constructor(setup: RunSetup) {
    this.#sitting = new Sitting(setup)
    this.#steps = new Steps(this.#sitting)
    this.#evaluation = new Evaluation(this.#sitting, this.#steps)
    this.id = setup.start.runId
    this.script = setup.script
    this.state = this.#sitting.state
    this.events = this.#sitting.events
    this.done = this.#run()
  }

  subscribe(listener: (event: RunEvent) => void): () => void {
    this.#sitting.listeners.add(listener)
    return () => this.#sitting.listeners.delete(listener)
  }

  stop(reason: string): void {
    this.#sitting.stop(reason)
  }

  /** Adds a line to the report's notes, unless the run is over. */
  note(text: string): void {
    if (this.state.status === "running") this.#sitting.note(text)
  }

  /** The script gets `null` for the step. */
  skip(stepId: string): void {
    this.#steps.skip(stepId)
  }

  /** Resolves once the script has made every step that it can for now, or the run has ended. */
  async quiet(): Promise<void> {
    await Promise.race([this.#evaluation.quiet, this.done])
  }

  async #run(): Promise<RunState> {
    const sitting = this.#sitting
    const { minutes } = this.state.start.limits
    const overTime = () => this.stop(limitMessage("minutes", `The time limit of ${minutes} min is reached`))
    const timer = minutes && setTimeout(overTime, Math.min(minutes * 60_000, 2 ** 31 - 1))
    for (const { code, message, position } of sitting.setup.script.warnings) {
      // An unknown option is noted when it is met, so that one known only at run time is too.
      if (code !== "unknown-option") sitting.note(position ? `Line ${position.line}: ${message}` : message)
    }
    const ending = await this.#evaluation.run().then(
      (result) => ({ result }),
      (error: unknown) => ({ error, stopReason: sitting.stopReason }),
    )
    clearTimeout(timer)
    sitting.end()
    await this.#steps.ended()
    let status: EndStatus = this.state.problems.length > 0 ? "partial" : "completed"
    if ("error" in ending) {
      const { error, stopReason } = ending
      const isStop = stopReason !== undefined && !(error instanceof ScriptFailure)
      status = isStop ? "stopped" : "failed"
      const problem = isStop
        ? ({ kind: "stop", message: stopReason } as const)
        : ({ kind: "script", message: messageOf(error) } as const)
      sitting.emit({ type: "problem", problem })
    }
    await sitting.close(status, "result" in ending ? ending.result : null)
    return this.state
  }
}
