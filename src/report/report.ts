import type { Usage } from "../engine/events.ts"
import type { RunState, StepState } from "../engine/state.ts"
import { addUsage, NO_USAGE } from "../engine/usage.ts"
import type { Report, StepReport } from "../types.ts"

const NO_PHASE = "(no phase)"

export function toReport(state: RunState): Report {
  const steps = [...state.steps.values()]
  return {
    runId: state.start.runId,
    name: state.start.name,
    status: state.status,
    result: state.result ?? null,
    problems: state.problems,
    notes: [...state.notes],
    steps: steps.map(stepReport),
    usage: {
      ...state.usage,
      workflowAgent: state.agentUsage,
      byPhase: usageBy(steps, (step) => step.phase ?? NO_PHASE),
      byModel: Object.fromEntries(state.usageByModel),
    },
  }
}

/** A step with all that the report leaves out. */
export function stepDetails(step: StepState) {
  const { prompt, outcome } = step
  const calls = step.calls.map(({ tool, input, failed = false }) => ({ tool, input, failed }))
  return { ...stepReport(step), prompt, calls, answer: outcome?.status === "done" ? outcome.value : null }
}

function stepReport(step: StepState): StepReport {
  const { label, phase = null, kind, status, reused, sessionId, model, startedAt, endedAt, outcome, usage } = step
  return {
    label,
    phase,
    kind,
    status,
    reused,
    ...(step.cache?.is === "hit" && { cachedFrom: step.cache.runId }),
    ...(step.cache?.is === "not-kept" && { notCached: step.cache.why }),
    ...(sessionId !== undefined && { sessionId }),
    ...(model !== undefined && { model }),
    ...(startedAt !== undefined && endedAt !== undefined && { durationMs: endedAt - startedAt }),
    ...(outcome && outcome.status !== "done" && { error: outcome.error }),
    repairs: step.repairs.length,
    usage,
  }
}

function usageBy(steps: StepState[], nameOf: (step: StepState) => string | undefined): Record<string, Usage> {
  const totals = new Map<string, Usage>()
  for (const step of steps) {
    const name = nameOf(step)
    if (name !== undefined && !step.reused) totals.set(name, addUsage(totals.get(name) ?? NO_USAGE, step.usage))
  }
  return Object.fromEntries(totals)
}
