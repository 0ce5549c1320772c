import type { Position } from "../script.ts"
import type { Plan, PlanNode } from "./plan.ts"

/** Stands for any number of steps in a row that is more than one. */
const CHAIN = 2

const idOf = ({ file, line, column }: Position) => `${line}:${column}:${file}`

/** Adds to the nodes what follows from them: the steps, and how the run must be dispatched. */
export function summarize(nodes: PlanNode[]): Plan {
  const plan: Plan = { nodes, steps: [], needsDirect: undefined, concurrent: false }
  const helpers = new Map<string, number>()
  let hasHiddenLanes = false

  /** The most steps that the node may run one after another. */
  function lengthOf(node: PlanNode): number {
    const lengths = (node.children ?? []).map(lengthOf)
    const longest = lengths.reduce((a, b) => Math.max(a, b), 0)
    const total = lengths.reduce((a, b) => a + b, 0)
    const direct = (reason: string) => {
      plan.needsDirect ??= `${reason} (line ${node.position.line})`
    }
    switch (node.type) {
      case "agent": {
        const { type, ...step } = node
        plan.steps.push(step)
        if (node.isolation) direct("a step in a worktree")
        return 1
      }
      case "contract":
        direct("a contract")
        if (plan.steps.length > 0) plan.preparesContract = true
        return CHAIN
      case "workflow":
        return CHAIN
      case "sh":
      case "ask":
        return 1
      case "pipeline":
      case "background":
        plan.concurrent ||= total > 0
        if (total > 0) direct(node.type === "pipeline" ? "a pipeline" : "steps that run in the background")
        return total
      case "parallel":
      case "mapParallel": {
        const length = node.type === "parallel" ? longest : total
        plan.concurrent ||= total > 0
        hasHiddenLanes ||= total === 0
        if (node.type === "parallel" && node.race && total > 0) direct("a race between steps")
        if (length >= CHAIN && (node.type === "mapParallel" || lengths.length > 1)) direct("concurrent chains of steps")
        return length
      }
      case "when":
      case "if":
      case "switch":
        return longest + Number(node.judged === true)
      case "loop":
      case "repeat":
        return total > 0 ? CHAIN : 0
      case "helper":
        plan.concurrent ||= hasHiddenLanes && total > 0
        if (hasHiddenLanes && total > 0) direct("concurrent steps whose order only shows at run time")
        return total
      case "call":
        // A helper that is not measured yet is calling itself.
        if (!node.again) helpers.set(idOf(node.definedAt), Math.min(total, CHAIN))
        return helpers.get(idOf(node.definedAt)) ?? CHAIN
      default:
        return total
    }
  }

  nodes.forEach(lengthOf)
  return plan
}
