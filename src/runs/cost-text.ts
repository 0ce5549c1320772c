import type { RunState, StepState } from "../engine/state.ts"
import { NO_USAGE, tokensOf } from "../engine/usage.ts"
import { counted, joined, spending } from "../report/format.ts"
import type { PlanNode } from "../script/plan/plan.ts"
import type { Script } from "../script/script.ts"
import { listed } from "../util/lists.ts"
import { oneLine } from "../util/text.ts"
import { earlierRuns } from "./earlier.ts"

/** How many steps these make is known only at run time. */
const OPEN_ENDED = [
  "mapParallel",
  "pipeline",
  "loop",
  "repeat",
  "when",
  "if",
  "switch",
  "helper",
  "workflow",
  "contract",
]

const isWorker = ({ kind }: StepState) => kind === "agent" || kind === "judge"
const isOpenEnded = (node: PlanNode): boolean =>
  OPEN_ENDED.includes(node.type) || "again" in node || (node.children ?? []).some(isOpenEnded)

/** A script's steps, and what its earlier runs in the project cost. `toRun`: the steps that a dry run has found. */
export function costText(script: Script, directory: string, toRun?: StepState[]): string {
  const runs = earlierRuns(script, directory).map(({ state }) => state)
  const workers = toRun?.filter(isWorker).length
  const steps = workers === undefined ? plannedText(script) : `${counted(workers, "step")} would call a model.`
  if (runs.length === 0)
    return `${steps}\nCost: nothing to go on, as no earlier run of it in this project has spent anything.`
  return joined([steps, "Cost of earlier runs:", ...runs.map(runLine), workers ? scaledText(runs, workers) : ""], "\n")
}

function plannedText({ plan }: Script): string {
  const calls = `Steps: ${counted(plan.steps.length, "agent() call")}`
  return plan.nodes.some(isOpenEnded)
    ? `${calls} in the source. How many steps run is decided at run time.`
    : `${calls}.`
}

function runLine({ start, status, steps, totalUsage }: RunState): string {
  const workers = [...steps.values()].filter(isWorker)
  const done = workers.filter(({ outcome }) => outcome).length
  const count = done < workers.length ? `${done} of ${counted(workers.length, "step")}` : counted(done, "step")
  const models = [...new Set(workers.flatMap(({ model }) => (model ? oneLine(model, 80) : [])))]
  return `- ${start.runId} (${status}): ${joined([spending(totalUsage), count, listed(models)])}`
}

/** By the latest run that finished a step, whose model is the likeliest to be used again. */
function scaledText(runs: RunState[], count: number): string {
  const finished = runs
    .map(({ steps }) =>
      [...steps.values()].filter((step) => isWorker(step) && step.outcome && tokensOf(step.usage) > 0),
    )
    .find((steps) => steps.length > 0)
  if (!finished) return ""
  const scaled = (of: (step: StepState) => number) =>
    (count * finished.reduce((sum, step) => sum + of(step), 0)) / finished.length
  const input = Math.round(scaled(({ usage }) => tokensOf(usage)))
  const usage = { ...NO_USAGE, input, cost: scaled(({ usage }) => usage.cost) }
  return `At the latest one's mean for a step, this run would take about ${spending(usage)}.`
}
