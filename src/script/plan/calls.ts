import type { AnyNode } from "acorn"
import { STEP_GLOBALS } from "../globals.ts"
import { excerpt, excerptOf, literalOf } from "../parse/literal.ts"
import { keyOf, type Reader } from "../parse/reader.ts"
import { isFunction, type NodeOf } from "../parse/scope.ts"
import { JOINS, planJoin, planMap } from "./lanes.ts"
import type { PlanDetail, PlanNode } from "./plan.ts"
import type { Planner } from "./planner.ts"

/** Adds what a call does, after what its arguments do. */
export function planCall(planner: Planner, node: AnyNode, out: PlanNode[]) {
  const { reader } = planner
  const global = reader.globalCalledBy(node) ?? ""
  let nodes: PlanNode[] = []
  if (node.type === "CallExpression") {
    nodes = planGlobal(planner, node, global) ?? planMap(planner, node) ?? planOther(planner, node)
  } else if (node.type === "TaggedTemplateExpression") {
    const detail = leafOf(reader, global, [node.quasi])
    nodes = [...planner.plan(node.tag, node.quasi), ...(detail ? [planner.leaf(node, detail)] : [])]
  }
  if (nodes.length > 0 && isLeftRunning(reader, node, global))
    nodes = planner.group(node, () => ({ type: "background" }), nodes)
  for (const each of nodes) out.push(each)
}

function planGlobal(planner: Planner, call: NodeOf<"CallExpression">, global: string): PlanNode[] | undefined {
  const { reader } = planner
  const [first, second, third] = call.arguments
  const leaf = leafOf(reader, global, call.arguments)
  if (leaf?.type === "phase") {
    return [
      ...planner.plan(first),
      planner.leaf(call, leaf),
      ...call.arguments.slice(1).flatMap((body) => planner.run(body)),
    ]
  }
  if (leaf) return [...planner.plan(...call.arguments), planner.leaf(call, leaf)]
  if (JOINS.test(global)) return planJoin(planner, call, global)
  if (global === "mapParallel" || global === "pipeline") {
    const before = planner.plan(first)
    const stages = call.arguments.slice(1)
    const children =
      global === "pipeline"
        ? stages.flatMap((stage, index) => planner.branch(`stage ${index + 1}`, stage))
        : planner.run(second)
    return [...before, planner.leaf(call, { type: global, over: first ? planner.source(first) : "" }, children)]
  }
  if (global !== "when" && global !== "loop") return undefined
  const target = first && reader.resolve(first)
  const judged = target?.type === "TemplateLiteral" || typeof literalOf(reader, first) === "string"
  const condition = { condition: judged || !first ? excerptOf(reader, first) : planner.source(first), judged }
  if (global === "when") {
    const before = planner.run(first)
    const arms = [planner.branch("then", second), planner.branch("else", third)]
    return [...before, planner.leaf(call, { type: "when", ...condition }, arms.flat())]
  }
  const options = third && reader.propertiesOf(third)
  const most = options?.values.get("maxIterations")
  const limit = most ? literalOf(reader, most) : !options || options.complete ? 10 : literalOf(reader, third)
  const label = excerptOf(reader, options?.values.get("label")) || undefined
  const detail = {
    type: "loop",
    ...condition,
    maxIterations: typeof limit === "number" ? limit : undefined,
    label,
  } as const
  return [...planner.plan(third), planner.leaf(call, detail, [...planner.run(second), ...planner.run(first)])]
}

function leafOf(reader: Reader, global: string, [first, second]: AnyNode[]): PlanDetail | undefined {
  const field = (name: string) => first && (reader.propertiesOf(first).values.get(name) ?? first)
  switch (global.startsWith("console.") ? "log" : global) {
    case "agent":
      return { type: "agent", prompt: excerptOf(reader, first), ...agentOptions(reader, second) }
    case "phase":
      return { type: "phase", title: excerptOf(reader, first) }
    case "log":
      return { type: "log", text: excerptOf(reader, first) }
    case "sh":
      return { type: "sh", text: excerptOf(reader, first) }
    case "ask":
      return { type: "ask", text: excerptOf(reader, first) }
    case "workflow":
      return { type: "workflow", text: excerptOf(reader, field("scriptPath")) }
    case "contract":
      return { type: "contract", text: excerptOf(reader, field("mission")) }
    default:
      return undefined
  }
}

function agentOptions(reader: Reader, options: AnyNode | undefined) {
  if (!options) return { hasSchema: false }
  const { values, sure } = reader.propertiesOf(options)
  const shown = (name: string) => excerptOf(reader, values.get(name)) || undefined
  const exact = (name: string) => {
    const value = literalOf(reader, values.get(name))
    return typeof value === "string" && value && sure.has(name) ? value : undefined
  }
  const isolation = values.get("isolation")
  const mayIsolate = isolation && (exact("isolation") ?? reader.textOf(reader.resolve(isolation))).includes("worktree")
  return {
    label: shown("label"),
    phase: shown("phase"),
    agentType: exact("agentType"),
    model: exact("model"),
    isolation: mayIsolate ? "worktree" : undefined,
    hasSchema: values.has("schema"),
  }
}

/** A function that is handed to a call is taken to be run by it. */
function planOther(planner: Planner, call: NodeOf<"CallExpression">): PlanNode[] {
  const { callee } = call
  const target = planner.reader.resolve(callee)
  const before = isFunction(target) ? [] : planner.plan(callee)
  const given = call.arguments.flatMap((argument) => planner.run(argument))
  if (isFunction(target)) return [...given, ...planner.run(callee)]
  const method = keyOf(callee) ?? ""
  if (method === "catch") return [...before, ...planner.branch("catch", call, given)]
  if (!/^(forEach|reduce)$/.test(method)) return [...before, ...given]
  const each = planner.group(call, () => ({ type: "repeat", header: excerpt(planner.reader.textOf(callee)) }), given)
  return [...before, ...each]
}

/** Whether the call starts work that the script does not wait for on the spot. */
function isLeftRunning(reader: Reader, call: AnyNode, global: string): boolean {
  const parent = reader.parentOf(call)
  const isDropped = parent?.type === "ExpressionStatement" || parent?.type === "UnaryExpression"
  if (!isDropped && parent?.type !== "VariableDeclarator") return false
  // A closing `main()` is the whole script, not work beside it.
  if (reader.fileOf(call).ast.body.at(-1) === parent) return false
  const target = call.type === "CallExpression" ? call.callee : call
  const helper = reader.resolve(target)
  return (
    STEP_GLOBALS.includes(global) || /^(then|catch)$/.test(keyOf(target) ?? "") || (isFunction(helper) && helper.async)
  )
}
