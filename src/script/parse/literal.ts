import type { AnyNode } from "acorn"
import { oneLine } from "../../util/text.ts"
import { MAX_BYTES } from "./limits.ts"
import { keyOf, type Reader } from "./reader.ts"
import type { NodeOf } from "./scope.ts"

/** Stands for a value that is only known at run time. */
export const UNKNOWN = Symbol("unknown")

const MAX_LEVELS = 200
const MAX_PARTS = 20_000
const EXCERPT = 60
const MAX_PIECES = 20

const literals = new WeakMap<AnyNode, unknown>()

/** The value of an expression that is made of literals and of constants that are; otherwise `UNKNOWN`. */
export function literalOf(reader: Reader, node: AnyNode | undefined): unknown {
  if (!node) return undefined
  const root = reader.resolve(node)
  if (!literals.has(root)) literals.set(root, evaluateLiteral(reader, root))
  return literals.get(root)
}

function evaluateLiteral(reader: Reader, root: AnyNode): unknown {
  // Constants that double one another would otherwise take time and memory without bound.
  let parts = 0
  let chars = 0

  function evaluate(given: AnyNode | null, level: number): unknown {
    if (!given || level > MAX_LEVELS || ++parts > MAX_PARTS || chars > MAX_BYTES) throw UNKNOWN
    const node = reader.resolve(given)
    const value = compute(node, (inner) => evaluate(inner, level + 1))
    if (typeof value === "string" && node.type !== "BinaryExpression") chars += value.length
    return value
  }

  function compute(node: AnyNode, inner: (node: AnyNode | null) => unknown): unknown {
    switch (node.type) {
      case "Literal":
        if (node.regex || node.bigint) break
        return node.value
      case "Identifier":
        if (node.name !== "undefined") break
        return undefined
      case "TemplateLiteral": {
        const holes = node.expressions.map((hole) => primitive(inner(hole)))
        return node.quasis.map(({ value, tail }, index) => `${value.cooked}${tail ? "" : holes[index]}`).join("")
      }
      case "UnaryExpression":
        if (node.operator !== "-") break
        return -Number(primitive(inner(node.argument)))
      case "BinaryExpression":
        return operate(node.operator, primitive(inner(node.left)), primitive(inner(node.right)))
      case "ArrayExpression":
        return node.elements.flatMap((each) =>
          each?.type === "SpreadElement" ? list(inner(each.argument)) : [inner(each)],
        )
      case "ObjectExpression": {
        const { values, complete } = reader.propertiesOf(node)
        if (!complete) break
        return Object.fromEntries([...values].map(([key, value]) => [key, inner(value)]))
      }
      case "CallExpression":
        return callMethod(node, inner)
    }
    throw UNKNOWN
  }

  try {
    return evaluate(root, 0)
  } catch (thrown) {
    if (thrown !== UNKNOWN) throw thrown
    return UNKNOWN
  }
}

function primitive(value: unknown): unknown {
  if (typeof value === "object" && value !== null) throw UNKNOWN
  return value
}

function list(value: unknown): unknown[] {
  if (!Array.isArray(value)) throw UNKNOWN
  return value
}

function operate(operator: string, left: unknown, right: unknown): unknown {
  if (operator === "*") return Number(left) * Number(right)
  if (operator !== "+") throw UNKNOWN
  return typeof left === "string" || typeof right === "string" ? `${left}${right}` : Number(left) + Number(right)
}

/** The two methods that people use to lay out long text. */
function callMethod(call: NodeOf<"CallExpression">, inner: (node: AnyNode) => unknown): string {
  const method = keyOf(call.callee)
  if (call.callee.type !== "MemberExpression" || (method !== "trim" && method !== "join")) throw UNKNOWN
  const target = inner(call.callee.object)
  if (method === "trim") return String(primitive(target)).trim()
  const separator = call.arguments[0] ? String(primitive(inner(call.arguments[0]))) : ","
  if (separator.length * list(target).length > MAX_BYTES) throw UNKNOWN
  return list(target).map(primitive).join(separator)
}

/** How an expression begins, on one line: text as it reads, and anything else as a hole in a template. */
export function excerptOf(reader: Reader, node: AnyNode | null | undefined): string {
  return node ? excerpt(asTemplate(reader, node, MAX_PIECES)) : ""
}

function asTemplate(reader: Reader, node: AnyNode, pieces: number): string {
  const target = reader.resolve(node)
  if (target.type === "Literal" && typeof target.value === "string") return target.value
  if (target.type === "TemplateLiteral") return reader.textOf(target).slice(1, -1)
  const isJoined = node.type === "BinaryExpression" && node.operator === "+" && pieces > 1
  if (isJoined) return asTemplate(reader, node.left, pieces - 1) + asTemplate(reader, node.right, 1)
  return `\${${excerpt(reader.textOf(node))}}`
}

export function excerpt(text: string): string {
  return oneLine(text.slice(0, 10 * EXCERPT), EXCERPT)
}
