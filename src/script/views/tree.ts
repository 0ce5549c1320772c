import { basename } from "node:path"
import { plain } from "../../util/text.ts"
import type { Plan, PlanNode } from "../plan/plan.ts"
import { describeNode, shownChildren } from "./describe-node.ts"

/** The whole plan for people to read. With the `entry`'s path, a step in another file names that file. */
export function tree(plan: Plan, entry?: string): string {
  const lines: string[] = []
  function draw(nodes: PlanNode[], indent: string) {
    underPhases(nodes).forEach((node, index, { length }) => {
      const { file, line } = node.position
      const place = entry && file !== entry ? `${plain(basename(file))}:${line}` : `line ${line}`
      const isLast = index === length - 1
      lines.push(
        `${indent}${isLast ? "└─" : "├─"} ${describeNode(node)}${node.type === "branch" ? "" : `  · ${place}`}`,
      )
      draw(shownChildren(node), indent + (isLast ? "   " : "│  "))
    })
  }
  draw(plan.nodes, "")
  return lines.join("\n") || "(no steps)"
}

/** What follows a phase becomes its children. */
function underPhases(nodes: PlanNode[]): PlanNode[] {
  const grouped: PlanNode[] = []
  let current = grouped
  for (const node of nodes) {
    if (node.type === "phase") {
      current = []
      grouped.push({ ...node, children: current })
    } else {
      if (node.type === "return" || node.type === "helper") current = grouped
      current.push(node)
    }
  }
  return grouped
}
