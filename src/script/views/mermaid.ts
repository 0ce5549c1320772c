import type { Plan, PlanNode } from "../plan/plan.ts"
import { describeNode } from "./describe-node.ts"

/** An edge that has left a node and is yet to arrive. */
interface Exit {
  from: string
  label?: string
}

const SHAPES: Partial<Record<PlanNode["type"], [string, string]>> = {
  phase: ["[/", "/]"],
  return: ["([", "])"],
  parallel: ["{{", "}}"],
  mapParallel: ["{{", "}}"],
  pipeline: ["{{", "}}"],
  when: ["{", "}"],
  if: ["{", "}"],
  switch: ["{", "}"],
  loop: ["{", "}"],
  repeat: ["{", "}"],
  call: ["[[", "]]"],
  helper: ["[[", "]]"],
}

/** Mermaid reads quotes, markup, Markdown and directives inside labels, but not their entity codes. */
function label(text: string): string {
  const coded = text.replace(/[#%&<>`|\\*]|\$(?=\$)/g, (mark) => `#${mark.charCodeAt(0)};`)
  return `"${coded.replaceAll('"', "#quot;")}"`
}

/** The plan as a Mermaid flowchart, with no logs. */
export function mermaid(plan: Plan): string {
  const lines = ["flowchart TD", '  n0(["start"])']
  let count = 0

  function connect(exits: Exit[], to: string, arrow = "-->") {
    for (const exit of exits) lines.push(`  ${exit.from} ${arrow}${exit.label ? `|${label(exit.label)}|` : ""} ${to}`)
  }

  const series = (nodes: PlanNode[], exits: Exit[]) => nodes.reduce((open, node) => draw(node, open), exits)

  function draw(node: PlanNode, entering: Exit[]): Exit[] {
    const children = node.children ?? []
    if (node.type === "log") return entering
    if (node.type === "branch")
      return series(
        children,
        entering.map(({ from }) => ({ from, label: node.name })),
      )
    const id = `n${++count}`
    const [open, close] = SHAPES[node.type] ?? ["[", "]"]
    lines.push(`  ${id}${open}${label(describeNode(node))}${close}`)
    if (node.type !== "helper") connect(entering, id)
    const own = [{ from: id }]
    switch (node.type) {
      case "return":
        return []
      case "parallel":
        return children.length > 0 ? children.flatMap((lane) => draw(lane, own)) : own
      case "when":
      case "if":
      case "switch":
        return [...children.flatMap((arm) => draw(arm, own)), ...(children.length < 2 ? own : [])]
      case "loop":
      case "repeat":
        connect(series(children, own), id, "-.->")
        return [{ from: id, label: "done" }]
      case "background":
      case "helper":
        series(children, own)
        return node.type === "helper" ? entering : own
      default:
        return series(children, own)
    }
  }

  series(plan.nodes, [{ from: "n0" }])
  return lines.join("\n")
}
