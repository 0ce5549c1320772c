import type { RunState, StepState } from "../engine/state.ts"

/**
 * The chain that set the run's length: the step that ended last, the one that it waited for, and so on back.
 * A step waits for an answer that it needs, then perhaps for a slot or a sibling. Its last wait is the one that counts.
 */
export function criticalPath({ steps, waits }: RunState): Set<StepState> {
  const endOf = (step: StepState) => step.endedAt ?? Infinity
  const begun = [...steps.values()].filter(({ parent, startedAt }) => !parent && startedAt !== undefined)
  let step = begun.sort((a, b) => endOf(a) - endOf(b)).at(-1)
  const path = new Set<StepState>()
  const earlier = waits.filter((wait) => steps.has(wait.for))
  let time = Infinity
  while (step) {
    // One that lent out its slot before it had begun only passed a wait on.
    if ((step.startedAt ?? Infinity) <= time) path.add(step)
    const { id, after, parent } = step
    // A contract does not go on without the steps that work for it.
    const last = earlier.findLastIndex((wait) => wait.id === id || steps.get(wait.id)?.parent === id)
    const [wait] = last < 0 ? [] : earlier.splice(last)
    time = wait?.at ?? time
    step = steps.get(wait?.for ?? parent ?? after ?? "")
  }
  return path
}
