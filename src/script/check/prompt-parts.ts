import type { AnyNode } from "acorn"
import { excerptOf, literalOf } from "../parse/literal.ts"
import { keyOf, type Reader } from "../parse/reader.ts"
import { type Binding, type FunctionNode, isFunction } from "../parse/scope.ts"

/** About 1,000 tokens. Sharing less saves too little to be worth a word. */
export const LONG_CHARS = 4000
/** Constants that double one another would otherwise take time without bound. */
const MAX_PARTS = 200
const MAX_VARIANTS = 3

/** Text that the source spells out, or else an expression whose value only a run knows. */
export interface Part {
  node: AnyNode
  text?: string
  /** The helper function that it is written in, if the prompt is built by one. */
  within?: AnyNode
}

/** What names stand for in one reading of a prompt. */
interface Known {
  values: Map<Binding | undefined, { node: AnyNode; known: Known }>
  within?: AnyNode
}

const NOTHING: Known = { values: new Map() }

/** Takes a prompt apart, through templates, `+`, `join()`, constants and helpers that return one. */
export class PromptReader {
  #left = 0

  constructor(private readonly reader: Reader) {}

  /** One reading. Where `repeated` is called for the items of a list that is written out, one for each of the first few. */
  variantsOf(prompt: AnyNode, repeated: AnyNode | undefined): Part[][] {
    const item = isFunction(repeated) ? this.reader.bindingOf(repeated.params[0]) : undefined
    const items = item && repeated ? this.#itemsFor(repeated) : []
    const readings = items.map((node): Known => ({ values: new Map([[item, { node, known: NOTHING }]]) }))
    return (readings.length > 0 ? readings : [NOTHING]).map((known) => {
      this.#left = MAX_PARTS
      return this.#partsOf(prompt, known)
    })
  }

  #itemsFor(callback: AnyNode): AnyNode[] {
    const call = this.reader.parentOf(callback)
    if (call?.type !== "CallExpression") return []
    const isMethod = call.callee.type === "MemberExpression" && !this.reader.globalCalledBy(call)
    if (call.arguments[isMethod ? 0 : 1] !== callback) return []
    const given = isMethod && "object" in call.callee ? call.callee.object : call.arguments[0]
    const list = given && this.reader.resolve(given)
    if (list?.type !== "ArrayExpression" || list.elements.some((each) => each?.type === "SpreadElement")) return []
    return list.elements.slice(0, MAX_VARIANTS).flatMap((each) => each ?? [])
  }

  #partsOf(node: AnyNode, known: Known): Part[] {
    const whole = [{ node, within: known.within }]
    if (--this.#left < 0) return whole
    const inner = (each: AnyNode) => this.#partsOf(each, known)
    switch (node.type) {
      case "Literal":
        return [{ node, text: String(node.value) }]
      case "TemplateLiteral":
        return node.quasis.flatMap((quasi, index) => [
          { node: quasi, text: quasi.value.raw },
          ...node.expressions.slice(index, index + 1).flatMap(inner),
        ])
      case "BinaryExpression":
        return node.operator === "+" ? [...inner(node.left), ...inner(node.right)] : whole
      case "CallExpression": {
        const target = node.callee.type === "MemberExpression" ? node.callee.object : undefined
        const list = target && keyOf(node.callee) === "join" ? this.reader.resolve(target) : undefined
        if (list?.type === "ArrayExpression") return list.elements.flatMap((each) => (each ? inner(each) : []))
        if (target && keyOf(node.callee) === "trim") return inner(target)
        const helper = this.reader.resolve(node.callee)
        return (isFunction(helper) && this.#returnedBy(helper, node.arguments, known)) || whole
      }
      default:
        return this.#named(node, known) ?? whole
    }
  }

  /** A parameter, a field of one, or a constant that is itself text. */
  #named(node: AnyNode, known: Known): Part[] | undefined {
    const given = known.values.get(this.reader.bindingOf(node.type === "MemberExpression" ? node.object : node))
    if (given) {
      const isField = node.type === "MemberExpression"
      const value = isField ? this.reader.propertiesOf(given.node).values.get(keyOf(node) ?? "") : given.node
      return value && this.#partsOf(value, given.known)
    }
    const value = this.reader.resolve(node)
    if (value === node || (value.type === "CallExpression" && isLongValue(this.reader, node))) return undefined
    const parts = this.#partsOf(value, known)
    const [only] = parts
    // The name says more to a reader, and to `isLongValue`, than the expression behind it.
    return parts.length === 1 && only?.text === undefined ? undefined : parts
  }

  #returnedBy(helper: FunctionNode, given: AnyNode[], known: Known): Part[] | undefined {
    const last = helper.body.type === "BlockStatement" ? helper.body.body.at(-1) : undefined
    const returned = last ? last.type === "ReturnStatement" && last.argument : helper.body
    if (!returned) return undefined
    const values: Known["values"] = new Map()
    for (const [index, node] of given.entries()) {
      const parameter = this.reader.bindingOf(helper.params[index])
      if (parameter) values.set(parameter, { node, known })
    }
    return this.#partsOf(returned, { values, within: helper })
  }
}

const LONG_NAME = /(diff|patch|transcript|(file|full|source|doc|document)_?(text|contents?|code))$/i
const PRINTS_MUCH = /^(cat|git (diff|show)|gh pr diff) /
const PRINTS_LITTLE = /--(name-|stat|numstat|shortstat|quiet)|\|/

/** Whether a value that only a run knows is, by its name or its command, a diff or a whole document. */
export function isLongValue(reader: Reader, node: AnyNode, hops = 10): boolean {
  const isLong = (inner: AnyNode | undefined) => inner !== undefined && hops > 0 && isLongValue(reader, inner, hops - 1)
  if (reader.globalCalledBy(node) === "sh") {
    const command = excerptOf(reader, "quasi" in node ? node.quasi : "arguments" in node ? node.arguments[0] : null)
    return PRINTS_MUCH.test(`${command} `) && !PRINTS_LITTLE.test(reader.textOf(node))
  }
  switch (node.type) {
    case "Identifier": {
      const value = reader.resolve(node)
      const isCommand = value.type === "AwaitExpression" && reader.globalCalledBy(value.argument) === "sh"
      return (LONG_NAME.test(node.name) && !isCommand) || (value !== node && isLong(value))
    }
    case "MemberExpression":
      return keyOf(node) === "stdout" ? isLong(node.object) : LONG_NAME.test(keyOf(node) ?? "")
    case "AwaitExpression":
      return isLong(node.argument)
    case "ChainExpression":
      return isLong(node.expression)
    case "LogicalExpression":
      return isLong(node.left)
    case "CallExpression": {
      if (reader.globalCalledBy(node) === "JSON.stringify") return isLong(node.arguments[0])
      const bounds = node.arguments.map((bound) => Math.abs(Number(String(literalOf(reader, bound)))))
      const keepsMuch = /^(trim|slice|substring)$/.test(keyOf(node.callee) ?? "")
      return keepsMuch && !(Number(bounds.at(-1)) < LONG_CHARS) && "object" in node.callee && isLong(node.callee.object)
    }
    default:
      return false
  }
}
