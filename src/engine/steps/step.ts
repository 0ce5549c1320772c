import { oneLine } from "../../util/text.ts"
import type { Outcome, StepKind } from "../events.ts"
import type { Execution } from "../execution.ts"
import type { EarlierWork } from "../host.ts"
import type { Saved } from "../replay/saved.ts"
import type { Request } from "../sandbox/protocol.ts"
import type { Labels } from "../sharing/labels.ts"
import type { SourceStep } from "../sharing/source.ts"
import type { Performed, RunningSteps } from "./running.ts"

/** A step that the script has asked for. */
export interface Step {
  kind: StepKind
  label: string
  phase?: string
  prompt: string
  /** All that its result depends on. A saved result is reused while this is unchanged. */
  identity: unknown
  /** For `agent()`: what a step that starts from it needs, and the step that it starts from itself. */
  agent?: SourceStep
  perform(id: string, signal: AbortSignal, earlier?: EarlierWork): Promise<Performed>
}

/** Finds the result that a call of the script gave. */
export type ResultOf = (call: number) => { label: string; outcome: Outcome } | undefined

export interface StepContext extends Execution {
  running: RunningSteps
  saved: Saved
  labels: Labels
  resultOf: ResultOf
}

/** Makes one kind of step from the script's call. Throws a `UserError` for a call that the script got wrong. */
export type MakeStep<Kind extends StepKind> = (request: Extract<Request, { kind: Kind }>, context: StepContext) => Step

export const labelFor = (given: string | undefined, text: string) => (given ? given.slice(0, 200) : oneLine(text, 60))
