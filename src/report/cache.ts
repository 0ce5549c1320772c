import type { RunState, StepState } from "../engine/state.ts"
import { append, listed } from "../util/lists.ts"
import { oneLine } from "../util/text.ts"

/** What the cache did for a step, if that is worth telling. */
export function cacheRemark({ cache }: StepState): string | undefined {
  if (cache?.is === "hit") return `answer from run ${cache.runId}`
  return cache?.is === "not-kept" ? `not kept for later runs: ${cache.why}` : undefined
}

/** How many steps came from earlier runs, and a line for each reason that others could not be kept. */
export function cacheLines(state: RunState): string[] {
  const steps = [...state.steps.values()].filter((step) => step.cache)
  const hits = steps.filter(({ cache }) => cache?.is === "hit").length
  const reasons = new Map<string, string[]>()
  for (const { cache, label } of steps) if (cache?.is === "not-kept") append(reasons, cache.why, oneLine(label, 60))
  const reused = `${hits} of ${steps.length} cached steps were reused from earlier runs. --fresh runs them again.`
  return [
    ...(hits > 0 ? [reused] : []),
    ...[...reasons].map(([why, labels]) => `Not kept for later runs, as ${oneLine(why, 200)}: ${listed(labels, 3)}`),
  ]
}
