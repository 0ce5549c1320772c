import type { RunState, StepState } from "../engine/state.ts"

/** The chain that set the run's length: the step that ended last, the one that it waited for, and so on back. */
export function criticalPath(state: RunState): Set<StepState> {
  const endOf = (step: StepState) => step.endedAt ?? Infinity
  let step: StepState | undefined
  for (const each of state.steps.values()) if (!each.parent && (!step || endOf(each) >= endOf(step))) step = each
  const path = new Set<StepState>()
  while (step && !path.has(step)) {
    path.add(step)
    step = step.after === undefined ? undefined : state.steps.get(step.after)
  }
  return path
}
