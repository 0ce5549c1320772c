import { oneLine } from "../../util/text.ts"
import type { PlanNode } from "../plan/plan.ts"

const quoted = (text: string) => `"${text}"`

/** A node in one line, as every view of the plan shows it. */
export function describeNode(node: PlanNode): string {
  switch (node.type) {
    case "agent": {
      const notes = [node.agentType, node.model, node.hasSchema && "schema", node.isolation].filter(Boolean).join(", ")
      return `agent ${quoted(node.label ?? node.prompt)}${notes && ` (${oneLine(notes, 100)})`}`
    }
    case "phase":
      return `phase ${quoted(node.title)}`
    case "return":
      return `return ${node.text}`.trimEnd()
    case "parallel":
      return node.race ? "parallel, first to finish" : "parallel"
    case "mapParallel":
    case "pipeline":
      return `${node.type} over ${node.over}`
    case "when":
    case "if":
    case "switch":
      return `${node.type} ${node.judged ? quoted(node.condition) : node.condition}`
    case "loop": {
      const most = node.maxIterations === undefined ? "" : ` (at most ${node.maxIterations})`
      return `loop ${node.label ? `${quoted(node.label)} ` : ""}until ${node.judged ? quoted(node.condition) : node.condition}${most}`
    }
    case "repeat":
      return node.header
    case "try":
    case "background":
      return node.type
    case "branch":
      return node.name
    case "call":
      return `${node.name}()${node.again ? ", as above" : ""}`
    case "helper":
      return `helper ${node.name}`
    default:
      return `${node.type} ${quoted(node.text)}`
  }
}

/** A node's children. A lone `then` or `attempt` says nothing that its parent has not, so it is skipped. */
export function shownChildren({ children = [] }: PlanNode): PlanNode[] {
  const [only] = children
  const isImplied =
    children.length === 1 && only?.type === "branch" && (only.name === "then" || only.name === "attempt")
  return isImplied ? (only.children ?? []) : children
}
