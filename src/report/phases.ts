import type { RunState, StepState } from "../engine/state.ts"
import { append } from "../util/lists.ts"
import { type ShownStatus, shownStatusOf } from "./format.ts"

export interface Phase {
  /** Steps that come before any phase have none. */
  title: string | undefined
  /** A contract's own steps follow it. */
  steps: StepState[]
  status: ShownStatus
}

/** A phase is shown as the first of these that any of its steps is. */
const PRECEDENCE: ShownStatus[] = ["waiting", "running", "retrying", "queued", "stopped", "failed", "done", "reused"]

/** The phases that have steps, in the order that they began, then those that the run has yet to reach. */
export function phasesOf(state: RunState): Phase[] {
  const byTitle = new Map<string | undefined, StepState[]>()
  const families = new Map<string, StepState[]>()
  for (const step of state.steps.values()) append(families, step.parent ?? step.id, step)
  for (const family of families.values()) for (const step of family) append(byTitle, family[0]?.phase, step)
  const phases = [...byTitle].map(([title, steps]): Phase => {
    const statuses = new Set(steps.filter((step) => !step.parent).map(shownStatusOf))
    return { title, steps, status: PRECEDENCE.find((status) => statuses.has(status)) ?? "skipped" }
  })
  if (state.status !== "running") return phases
  const declared = state.start.phases
  const ahead = declared.slice(declared.findLastIndex((title) => byTitle.has(title)) + 1)
  return [...phases, ...ahead.map((title): Phase => ({ title, steps: [], status: "queued" }))]
}
