import type { AnyNode } from "acorn"
import { make, type RecursiveVisitors, recursive } from "acorn-walk"
import { MAX_DEPTH } from "../parse/limits.ts"
import { excerpt } from "../parse/literal.ts"
import type { Reader } from "../parse/reader.ts"
import { type FunctionNode, isFunction } from "../parse/scope.ts"
import type { PlanDetail, PlanNode } from "./plan.ts"

/** What the planner knows of each kind of code. */
interface Rules {
  held: Set<AnyNode>
  planCall(planner: Planner, node: AnyNode, out: PlanNode[]): void
  controlFlow(planner: Planner): RecursiveVisitors<PlanNode[]>
}

/** Walks the script in the order in which it runs. Each piece of code is planned once, so the plan's size is linear. */
export class Planner {
  readonly reader: Reader
  /** Lanes that are planned where they are joined, not where they are written. */
  readonly #held: Set<AnyNode>
  /** Whether each function that has been entered does anything. Unknown while it is being planned. */
  readonly #entered = new Map<AnyNode, boolean | undefined>()
  readonly #claimed = new Set<object>()
  readonly #visitors: RecursiveVisitors<PlanNode[]>
  #leaves = 0
  #depth = 0

  constructor(reader: Reader, { held, planCall, controlFlow }: Rules) {
    this.reader = reader
    this.#held = held
    const call = (node: AnyNode, out: PlanNode[]) => {
      if (this.claim(node)) planCall(this, node, out)
    }
    this.#visitors = make<PlanNode[]>({
      ...controlFlow(this),
      Expression: (node, out, walk) => this.#held.has(node) || walk(node, out),
      Function: () => {},
      CallExpression: call,
      TaggedTemplateExpression: call,
    })
  }

  /** True only the first time, for whoever is to plan a call or a list of lanes. */
  claim(code: object): boolean {
    return !this.#claimed.has(code) && Boolean(this.#claimed.add(code))
  }

  /** What evaluating the nodes does. A function among them is not called. */
  plan(...nodes: (AnyNode | null | undefined)[]): PlanNode[] {
    const out: PlanNode[] = []
    for (const node of nodes) this.into(out, node)
    return out
  }

  into(out: PlanNode[], node: AnyNode | null | undefined) {
    if (node) recursive(node, out, {}, this.#visitors)
  }

  /** What evaluating the node does and, if it gives a function, what calling that does. */
  run(node: AnyNode | null | undefined): PlanNode[] {
    if (!node) return []
    if (node.type === "ConditionalExpression") {
      const arms = [this.branch("then", node.consequent), this.branch("else", node.alternate)].flat()
      return [
        ...this.plan(node.test),
        ...this.group(node, () => ({ type: "if", condition: this.source(node.test) }), arms),
      ]
    }
    const target = this.reader.resolve(node)
    if (!isFunction(target)) return this.plan(node)
    return target === node ? (this.#entered.has(node) ? [] : this.#enter(target)) : this.callOf(target, node)
  }

  /** A call of a helper, by the name in `callee`. */
  callOf(helper: FunctionNode, callee: AnyNode): PlanNode[] {
    const detail = () =>
      ({ type: "call", name: this.source(callee), definedAt: this.reader.positionOf(helper) }) as const
    if (this.#entered.has(helper)) {
      const isBusy = this.#entered.get(helper)
      if (isBusy) this.#leaves++
      return isBusy === false ? [] : [{ ...detail(), again: true, position: this.reader.positionOf(callee) }]
    }
    let levels = 0
    this.reader.around(callee, () => ++levels < 0)
    // A chain of helpers could outgrow the stack. The rest of it is planned with the leftovers.
    if (this.#depth + levels > 2 * MAX_DEPTH) return []
    this.#depth += levels
    const children = this.#enter(helper)
    this.#depth -= levels
    return this.group(callee, detail, children)
  }

  leaf(node: AnyNode, detail: PlanDetail, children?: PlanNode[]): PlanNode {
    this.#leaves++
    return { ...detail, position: this.reader.positionOf(node), ...(children && { children }) }
  }

  /** Nothing, if there is nothing in it. */
  group(node: AnyNode, detail: () => PlanDetail, children: PlanNode[]): PlanNode[] {
    return children.length > 0 ? [{ ...detail(), position: this.reader.positionOf(node), children }] : []
  }

  branch(name: string, node: AnyNode | null | undefined, children = this.run(node)): PlanNode[] {
    return node ? this.group(node, () => ({ type: "branch", name }), children) : []
  }

  source(node: AnyNode): string {
    return excerpt(this.reader.textOf(node))
  }

  /** The code that the walk did not come to, so that no call site is left out. */
  leftovers(): PlanNode[] {
    const functions = this.reader.all("FunctionDeclaration", "FunctionExpression", "ArrowFunctionExpression")
    const helpers = functions
      .sort((a, b) => a.start - b.start)
      .flatMap((fn) =>
        this.#entered.has(fn)
          ? []
          : this.group(fn, () => ({ type: "helper", name: this.#nameOf(fn) }), this.#enter(fn)),
      )
    const calls = this.reader
      .all("CallExpression", "TaggedTemplateExpression")
      .filter((call) => !this.#claimed.has(call))
    return [...helpers, ...calls.flatMap((call) => (this.reader.globalCalledBy(call) ? this.plan(call) : []))]
  }

  #enter(fn: FunctionNode): PlanNode[] {
    const before = this.#leaves
    this.#entered.set(fn, undefined)
    const body = this.#held.has(fn.body) ? undefined : fn.body
    const nodes = [...this.plan(...fn.params), ...(isFunction(body) ? this.run(body) : this.plan(body))]
    this.#entered.set(fn, this.#leaves > before)
    return this.#leaves > before ? nodes : []
  }

  #nameOf(fn: FunctionNode): string {
    const parent = this.reader.parentOf(fn)
    const id = fn.id ?? (parent && ("key" in parent ? parent.key : "id" in parent ? parent.id : undefined))
    return id && "name" in id ? excerpt(id.name) : "function"
  }
}
