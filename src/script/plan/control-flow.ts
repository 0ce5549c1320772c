import type { AnyNode } from "acorn"
import type { RecursiveVisitors } from "acorn-walk"
import { excerpt } from "../parse/literal.ts"
import { isFunction, type NodeOf } from "../parse/scope.ts"
import type { PlanNode } from "./plan.ts"
import type { Planner } from "./planner.ts"

type Loop = NodeOf<"ForStatement" | "ForInStatement" | "ForOfStatement" | "WhileStatement" | "DoWhileStatement">

/** How JavaScript's own conditions and loops are planned. */
export function controlFlow(planner: Planner): RecursiveVisitors<PlanNode[]> {
  const { reader } = planner
  const arm = (name: string, node: AnyNode | null | undefined) => planner.branch(name, node, planner.plan(node))

  function choose(node: AnyNode, test: AnyNode, arms: () => PlanNode[][], out: PlanNode[]) {
    planner.into(out, test)
    const type = node.type === "SwitchStatement" ? "switch" : "if"
    out.push(...planner.group(node, () => ({ type, condition: planner.source(test) }), arms().flat()))
  }

  function either(node: NodeOf<"IfStatement" | "ConditionalExpression">, out: PlanNode[]) {
    choose(node, node.test, () => [arm("then", node.consequent), arm("else", node.alternate)], out)
  }

  function repeat(node: Loop, out: PlanNode[]) {
    planner.into(out, "right" in node ? node.right : "init" in node ? node.init : null)
    const parts =
      "right" in node ? [node.left, node.body] : [node.test, node.body, "update" in node ? node.update : null]
    const isDo = node.type === "DoWhileStatement"
    const header = () =>
      isDo
        ? `do … while (${planner.source(node.test)})`
        : excerpt(reader.textOf(node).slice(0, node.body.start - node.start))
    out.push(
      ...planner.group(
        node,
        () => ({ type: "repeat", header: header() }),
        planner.plan(...(isDo ? parts.reverse() : parts)),
      ),
    )
  }

  return {
    IfStatement: either,
    ConditionalExpression: either,
    LogicalExpression(node, out) {
      choose(node, node.left, () => [arm(node.operator === "&&" ? "then" : "else", node.right)], out)
    },
    SwitchStatement(node, out) {
      const name = ({ test }: NodeOf<"SwitchCase">) => (test ? `case ${planner.source(test)}` : "default")
      choose(node, node.discriminant, () => node.cases.map((each) => arm(name(each), each)), out)
    },
    ForStatement: repeat,
    ForInStatement: repeat,
    ForOfStatement: repeat,
    WhileStatement: repeat,
    DoWhileStatement: repeat,
    TryStatement(node, out) {
      const arms = [arm("attempt", node.block), arm("catch", node.handler), arm("finally", node.finalizer)]
      out.push(...planner.group(node, () => ({ type: "try" }), arms.flat()))
    },
    ReturnStatement(node, out) {
      if (reader.around(node, isFunction)) {
        for (const each of isFunction(node.argument ?? undefined)
          ? planner.run(node.argument)
          : planner.plan(node.argument))
          out.push(each)
        return
      }
      planner.into(out, node.argument)
      out.push(planner.leaf(node, { type: "return", text: node.argument ? planner.source(node.argument) : "" }))
    },
  }
}
