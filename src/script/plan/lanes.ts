import type { AnyNode } from "acorn"
import { keyOf, type Reader } from "../parse/reader.ts"
import { type Binding, isFunction, type NodeOf } from "../parse/scope.ts"
import type { PlanNode } from "./plan.ts"
import type { Planner } from "./planner.ts"

export const JOINS = /^(parallel|Promise\.(all|allSettled|race|any))$/
const LOOP = /^(For|ForIn|ForOf|While|DoWhile)Statement$/

/** The calls that add to a list, as in `jobs.push(() => agent(…))`. */
function pushesTo(reader: Reader, binding: Binding): NodeOf<"CallExpression">[] {
  return binding.references.flatMap((use) => {
    const member = reader.parentOf(use)
    const call = member && keyOf(member) === "push" ? reader.parentOf(member) : undefined
    return call?.type === "CallExpression" ? call : []
  })
}

/** A variable that holds lanes, or one lane, until a join takes it. */
function holderOf(reader: Reader, node: AnyNode | null | undefined): Binding | undefined {
  const binding = reader.bindingOf(node?.type === "SpreadElement" ? node.argument : node)
  const holds = binding?.value?.type === "ArrayExpression" || binding?.value?.type === "CallExpression"
  return holds && !binding.reassigned ? binding : undefined
}

/** The expressions that make lanes ahead of the join that runs them. */
export function heldForJoins(reader: Reader): Set<AnyNode> {
  const joined = reader
    .all("CallExpression")
    .filter((call) => JOINS.test(reader.globalCalledBy(call) ?? ""))
    .flatMap(({ arguments: [list] }) => (list?.type === "ArrayExpression" ? list.elements : [list]))
  const holders = new Set(joined.flatMap((node) => holderOf(reader, node) ?? []))
  return new Set([...holders].flatMap((holder) => [holder.value ?? [], pushesTo(reader, holder)].flat()))
}

/** `xs.map(fn)` and its kin: a fan-out if `fn` does anything. */
export function planMap(planner: Planner, call: NodeOf<"CallExpression">): PlanNode[] | undefined {
  const isFrom = planner.reader.globalCalledBy(call) === "Array.from"
  const isMap = call.callee.type === "MemberExpression" && /^(map|flatMap)$/.test(keyOf(call.callee) ?? "")
  const [list, each] = isMap && "object" in call.callee ? [call.callee.object, ...call.arguments] : call.arguments
  if (!list || !(isMap || isFrom)) return undefined
  const before = planner.plan(list)
  return [
    ...before,
    ...planner.group(call, () => ({ type: "mapParallel", over: planner.source(list) }), planner.run(each)),
  ]
}

/** `parallel(…)`, `Promise.all(…)` and the like. One that holds only a fan-out is that fan-out. */
export function planJoin(planner: Planner, call: NodeOf<"CallExpression">, global: string): PlanNode[] {
  const [list] = call.arguments
  const isSpread = call.arguments.length > 1 || isFunction(list)
  if (!isSpread && list?.type === "CallExpression") {
    const made = planner.plan(list)
    const fanOut = made.at(-1)
    if (fanOut?.type === "mapParallel" && !isRace(global))
      return made.with(-1, { ...fanOut, position: planner.reader.positionOf(call) })
    return joined(planner, call, global, lane(planner, list, made))
  }
  return joined(planner, call, global, isSpread ? lanesIn(planner, call.arguments) : lanesOf(planner, list))
}

const isRace = (global: string) => /race|any/.test(global)

function joined(planner: Planner, call: NodeOf<"CallExpression">, global: string, lanes: PlanNode[]): PlanNode[] {
  if (lanes.length === 1 && lanes[0]?.type === "mapParallel" && !isRace(global)) return lanes
  if (lanes.length === 0 && global !== "parallel") return []
  return [planner.leaf(call, { type: "parallel", ...(isRace(global) && { race: true }) }, lanes)]
}

function lane(planner: Planner, node: AnyNode, planned: PlanNode[]): PlanNode[] {
  const nodes = planned.flatMap((each) => (each.type === "background" ? (each.children ?? []) : each))
  return nodes.length > 1 ? planner.branch("lane", node, nodes) : nodes
}

function lanesIn(planner: Planner, entries: (AnyNode | null)[]): PlanNode[] {
  return entries.flatMap((entry) => {
    if (entry?.type === "SpreadElement") return lanesOf(planner, entry.argument)
    return entry ? lane(planner, entry, planner.run(holderOf(planner.reader, entry)?.value ?? entry)) : []
  })
}

function lanesOf(planner: Planner, list: AnyNode | undefined): PlanNode[] {
  const { reader } = planner
  if (list?.type === "ArrayExpression") return lanesIn(planner, list.elements)
  const holder = holderOf(reader, list)
  if (!list || !holder) return list ? lane(planner, list, planner.plan(list)) : []
  if (!planner.claim(holder)) return []
  const pushed = pushesTo(reader, holder).flatMap((push) => {
    const lanes = lanesIn(planner, push.arguments)
    const loop = reader.around(push, (at) => LOOP.test(at.type) || isFunction(at))
    const isRepeated = loop && holder.value && loop.start > holder.value.start
    const over = () => planner.source(loop && "right" in loop ? loop.right : list)
    const each = lanes.length > 1 ? planner.group(push, () => ({ type: "parallel" }), lanes) : lanes
    return isRepeated ? planner.group(push, () => ({ type: "mapParallel", over: over() }), each) : lanes
  })
  return [...lanesOf(planner, holder.value), ...pushed]
}
