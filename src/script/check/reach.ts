import type { AnyNode } from "acorn"
import { warning } from "../diagnostics/catalogue.ts"
import type { Diagnostic } from "../diagnostics/diagnostic.ts"
import { keyOf, type Reader } from "../parse/reader.ts"
import { type FunctionNode, isFunction } from "../parse/scope.ts"

const RUNS_CALLBACKS =
  /^(parallel|mapParallel|pipeline|loop|phase|Promise\.all|Array\.from|map|flatMap|filter|some|every|find|forEach|then)$/
const MAX_CALLERS = 30

/** Tells the code that every ordinary run reaches from code that may never run, or whose failure is handled. */
export class Reach {
  readonly #reader: Reader
  readonly #called = new Map<AnyNode, boolean>()
  readonly #exits = new Map<AnyNode, AnyNode>()
  #callers = 0

  constructor(reader: Reader) {
    this.#reader = reader
  }

  /** The error as it is, or as a warning if `node` may never run. */
  grade(node: AnyNode, diagnostic: Diagnostic): Diagnostic {
    return this.isCertain(node) ? diagnostic : warning(diagnostic)
  }

  isCertain(node: AnyNode): boolean {
    const stop = this.#reader.around(node, (at) => this.#isOptional(at) || (at !== node && isFunction(at)))
    return !stop || (isFunction(stop) && this.#isCalled(stop))
  }

  isInTry(node: AnyNode): boolean {
    return this.#reader.around(node, (at) => this.#isTried(at)) !== undefined
  }

  #isTried(node: AnyNode): boolean {
    const parent = this.#reader.parentOf(node)
    if (parent?.type === "MemberExpression") return keyOf(parent) === "catch"
    return parent?.type === "TryStatement" && Boolean(parent.handler) && node !== parent.finalizer
  }

  #isOptional(node: AnyNode): boolean {
    const parent = this.#reader.parentOf(node)
    switch (parent?.type) {
      case "IfStatement":
      case "ConditionalExpression":
        return node !== parent.test
      case "LogicalExpression":
      case "AssignmentPattern":
        return node === parent.right
      case "AssignmentExpression":
        return node === parent.right && ["||=", "&&=", "??="].includes(parent.operator)
      case "SwitchStatement":
        return node !== parent.discriminant
      case "CallExpression":
        return node !== parent.callee && this.#reader.parentOf(parent)?.type === "ChainExpression"
      case "ClassBody":
        return true
      default:
        return this.#isTried(node) || this.#followsExit(node, parent)
    }
  }

  /** In a function or a loop, an `if` that leaves may well be the usual way. At the top level it is the exception. */
  #followsExit(node: AnyNode, parent: AnyNode | undefined): boolean {
    if (parent?.type !== "BlockStatement" && parent?.type !== "Program") return false
    const exit =
      this.#exits.get(parent) ?? parent.body.find((each) => leaves(each, parent.type !== "Program")) ?? parent
    this.#exits.set(parent, exit)
    return node.start >= exit.end && !isFunction(node)
  }

  #isCalled(fn: FunctionNode): boolean {
    const known = this.#called.get(fn)
    if (known !== undefined || this.#callers > MAX_CALLERS) return known === true
    this.#called.set(fn, false)
    const parent = this.#reader.parentOf(fn)
    const name = parent?.type === "VariableDeclarator" ? parent.id : fn.type === "FunctionDeclaration" ? fn.id : null
    const uses: AnyNode[] = this.#reader.bindingOf(name)?.references ?? [fn]
    this.#callers++
    const isCalled = uses.some((use) => this.#isRunAt(use) && !this.#isOptional(use) && this.isCertain(use))
    this.#callers--
    this.#called.set(fn, isCalled)
    return isCalled
  }

  #isRunAt(use: AnyNode): boolean {
    const parent = this.#reader.parentOf(use)
    if (parent?.type === "ArrayExpression" || (isFunction(parent) && parent.body === use)) return this.#isRunAt(parent)
    if (parent?.type !== "CallExpression") return false
    const callee = this.#reader.globalCalledBy(parent) ?? ""
    return parent.callee === use || RUNS_CALLBACKS.test(callee) || RUNS_CALLBACKS.test(keyOf(parent.callee) ?? "")
  }
}

export function leaves(node: AnyNode, evenIf: boolean): boolean {
  if (node.type === "IfStatement") return evenIf && leaves(node.consequent, true)
  if (node.type === "BlockStatement") return node.body.some((each) => leaves(each, evenIf))
  return /^(Return|Continue|Break|Throw)Statement$/.test(node.type)
}
