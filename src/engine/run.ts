import type { Script } from "../script/script.ts"
import { messageOf } from "../util/errors.ts"
import { Evaluation, ScriptFailure } from "./evaluate.ts"
import type { EndStatus, Hold, RunEvent, Usage } from "./events.ts"
import { type Execution, type RunSetup, startExecution } from "./execution.ts"
import { limitMessage } from "./limits/spending.ts"
import { warnOfPlannedModels } from "./limits/unpriced.ts"
import { resumeNotes } from "./replay/notes.ts"
import type { RunState } from "./state.ts"
import { RunningSteps } from "./steps/running.ts"

const UNUSED_ARGS = "The script does not read args, so those that it was given have no effect."

/** A run that is under way. It starts as soon as it is made. */
export class Run {
  readonly id: string
  readonly script: Script
  readonly state: RunState
  readonly events: readonly RunEvent[]
  /** Resolves when every worker has stopped and the journal is closed. Never rejects. */
  readonly done: Promise<RunState>
  readonly #execution: Execution
  readonly #steps: RunningSteps
  readonly #evaluation: Evaluation

  constructor(setup: RunSetup) {
    this.#execution = startExecution(setup)
    this.#steps = new RunningSteps(this.#execution)
    this.#evaluation = new Evaluation(this.#execution, this.#steps)
    this.id = setup.start.runId
    this.script = setup.script
    this.state = this.#execution.record.state
    this.events = this.#execution.record.events
    this.done = this.#run()
  }

  subscribe(listener: (event: RunEvent) => void): () => void {
    this.#execution.record.listeners.add(listener)
    return () => this.#execution.record.listeners.delete(listener)
  }

  stop(reason: string): void {
    this.#execution.control.stop(reason)
  }

  /** No new step starts until `release` is called with the hold's kind. */
  hold(hold: Hold): void {
    this.#execution.control.hold(hold)
  }

  release(kind: Hold["kind"]): void {
    this.#execution.control.release(kind)
  }

  /** Ends the user's pause, or else answers the question about the cost with yes. */
  goOn(): void {
    if (this.state.holds.has("pause")) this.release("pause")
    else this.#execution.cost.goOn()
  }

  /** Adds a line to the report's notes, unless the run is over. */
  note(text: string): void {
    if (this.state.status === "running") this.#execution.record.note(text)
  }

  /** Adds to what a contract is to do, unless the run is over. */
  wish(text: string, mission: string | undefined): void {
    if (!this.#execution.control.signal.aborted) this.#execution.record.emit({ type: "wish", text, mission })
  }

  /** Counts a request of the workflow agent. */
  spent(usage: Usage): void {
    this.#execution.record.emit({ type: "run.used", usage })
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
    const execution = this.#execution
    const { minutes } = this.state.start.limits
    const overTime = () => this.stop(limitMessage("minutes", `The time limit of ${minutes} min is reached`))
    const cancelTimer = minutes
      ? execution.setup.clock.setTimer(Math.min(minutes * 60_000, 2 ** 31 - 1), overTime)
      : undefined
    for (const { code, message, position } of execution.setup.script.warnings) {
      // An unknown option is noted when it is met, so that one known only at run time is too.
      if (code !== "unknown-option") execution.record.note(position ? `Line ${position.line}: ${message}` : message)
    }
    const { args, sources } = this.state.start
    // Such args may be a model or a limit that was misunderstood.
    if (typeof args === "string" && args && !sources.some(({ text }) => /\bargs\b/.test(text)))
      execution.record.warn(UNUSED_ARGS)
    warnOfPlannedModels(execution)
    const ending = await this.#evaluation.run().then(
      (result) => ({ result }),
      (error: unknown) => ({ error, control: execution.control.state }),
    )
    cancelTimer?.()
    execution.control.end()
    await this.#steps.ended()
    const cleanedUp = await execution.setup.cleanUp?.()
    if (cleanedUp) execution.record.note(cleanedUp)
    for (const note of resumeNotes(this.state, execution.setup.resume)) execution.record.note(note)
    for (const { text } of this.state.wishes.filter(({ isTaken }) => !isTaken && "result" in ending))
      execution.record.problem({
        kind: "contract",
        message: `No worker has had "${text}" yet. Resume to have it done.`,
      })
    let status: EndStatus = this.state.problems.length > 0 ? "partial" : "completed"
    if ("error" in ending) {
      const { error, control } = ending
      const isStop = control.is === "stopped" && !(error instanceof ScriptFailure)
      status = isStop ? "stopped" : "failed"
      const problem = isStop
        ? ({ kind: "stop", message: control.reason } as const)
        : ({ kind: "script", message: messageOf(error) } as const)
      execution.record.problem(problem)
    }
    await execution.record.close(status, "result" in ending ? ending.result : null)
    return this.state
  }
}
