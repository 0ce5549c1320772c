import { oneLine } from "../../util/text.ts"
import type { Plan, PlanNode } from "../plan/plan.ts"
import { describeNode, shownChildren } from "./describe-node.ts"

const MAX_BYTES = 1200
const MAX_LINE = 56

/** The plan's shape for a model to read, with no logs or prompts, in at most about 1,200 bytes. */
export function outline(plan: Plan): string {
  const all = plan.nodes.flatMap((node) => linesOf(node, 0))
  const lines: string[] = []
  let bytes = 0
  for (const line of all) {
    bytes += Buffer.byteLength(line) + 1
    if (bytes > MAX_BYTES) return [...lines, `… ${all.length - lines.length} more lines`].join("\n")
    lines.push(line)
  }
  return lines.join("\n")
}

function linesOf(node: PlanNode, depth: number): string[] {
  const below = shownChildren(node).flatMap((child) => linesOf(child, depth + 1))
  if (node.type === "log" || (node.children?.length && below.length === 0)) return []
  const isBare = node.type === "return" || (node.type === "agent" && !node.label)
  return [" ".repeat(depth) + (isBare ? node.type : oneLine(describeNode(node), MAX_LINE)), ...below]
}
