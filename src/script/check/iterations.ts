import type { AnyNode } from "acorn"
import { STEP_GLOBALS } from "../globals.ts"
import { keyOf, type Reader } from "../parse/reader.ts"
import { isFunction } from "../parse/scope.ts"
import { usesOf } from "./awaits.ts"

const MAX_HOPS = 8
const CHARACTER_NAME = /^(ch|chr|char|character|letter|initial|digit|glyph|codePoint)s?$/
const CHARACTER_METHOD = /^(charCodeAt|codePointAt)$/
/** A regular expression for one character of some class. */
const CHARACTER_CLASS = /^\^?(\[(\\.|[^\]\\])*\]|\\[dswDSW]|\\[pP]\{[^}]*\})\$?$/
const KEEPS_ITEMS = /^(slice|filter|reverse|toReversed|sort|toSorted)$/
const VISITS_ITEMS = /^(map|flatMap|filter|forEach|some|every|find|findIndex|findLast|reduce)$/

export interface Iteration {
  /** How the source spells it. */
  use: string
  /** The code shows that it expects text, and wants its characters. */
  wantsCharacters: boolean
}

/** Finds where a script goes through a value's items, which for text are its characters. */
export class Iterations {
  readonly #reader: Reader
  /** The nodes that start or wait for a step somewhere inside. */
  readonly #stepping = new Set<AnyNode>()
  /** The same for putting text together. */
  readonly #writing = new Set<AnyNode>()
  /** Many spreads can lead to one list. */
  readonly #taken = new Map<AnyNode, boolean>()

  constructor(reader: Reader) {
    this.#reader = reader
    const mark = (found: Set<AnyNode>, nodes: AnyNode[]) => {
      for (const node of nodes) reader.around(node, (at) => found.has(at) || !found.add(at))
    }
    const calls = reader.all("CallExpression", "TaggedTemplateExpression")
    mark(this.#stepping, reader.all("AwaitExpression"))
    mark(
      this.#stepping,
      calls.filter((call) => STEP_GLOBALS.includes(reader.globalCalledBy(call) ?? "")),
    )
    mark(this.#writing, reader.all("TemplateLiteral"))
    mark(
      this.#writing,
      reader.all("BinaryExpression").filter(({ operator }) => operator === "+"),
    )
  }

  /** What goes through the items of this expression, if anything does. */
  over(node: AnyNode): Iteration | undefined {
    const reader = this.#reader
    const user = reader.parentOf(node)
    const found = (use: string, wantsCharacters = false) => ({
      use,
      wantsCharacters: wantsCharacters || /^(Template)?Literal$/.test(reader.resolve(node).type),
    })
    switch (user?.type) {
      case "ForOfStatement":
        return user.right === node ? found("for…of", this.#isListOfCharacters(node)) : undefined
      case "ForInStatement":
        return user.right === node ? found("for…in") : undefined
      case "SpreadElement": {
        const list = reader.parentOf(user)
        if (list?.type === "ObjectExpression") return undefined
        return found("...", list?.type === "ArrayExpression" && this.#isListOfCharacters(list))
      }
      case "CallExpression":
        if (user.arguments[0] !== node || reader.globalCalledBy(user) !== "Array.from") return undefined
        return found("Array.from", this.#visitsCharacters(user.arguments[1], 0) || this.#isListOfCharacters(user))
      case "NewExpression":
        if (user.arguments[0] !== node || reader.textOf(user.callee) !== "Set") return undefined
        return found("new Set", this.#isListOfCharacters(user))
      case "VariableDeclarator": {
        if (user.init !== node || user.id.type !== "ArrayPattern") return undefined
        const isText = (part: AnyNode | null) =>
          part?.type === "RestElement"
            ? reader.bindingOf(part.argument)?.references.some((use) => this.#isListOfCharacters(use))
            : part && this.#isCharacter(part, user)
        return found("[…] =", user.id.elements.some(isText))
      }
      case "MemberExpression":
        return user.object === node && this.#isItemForStep(user)
          ? found(`[${reader.textOf(user.property)}]`)
          : undefined
      default:
        return undefined
    }
  }

  /** As in `for (let i = 0; i < list.length; i++) await agent(list[i])`. With no step, such a loop is how text is scanned. */
  #isItemForStep(item: Extract<AnyNode, { type: "MemberExpression" }>): boolean {
    const reader = this.#reader
    const counter = item.computed && reader.bindingOf(item.property)
    const loop = counter && reader.around(item, ({ type }) => type === "ForStatement" || type === "WhileStatement")
    if (!loop || !("body" in loop && "test" in loop) || loop.test?.type !== "BinaryExpression") return false
    const { left, right } = loop.test
    const isCounted =
      reader.bindingOf(left) === counter && reader.textOf(right) === `${reader.textOf(item.object)}.length`
    const holder = reader.parentOf(item)
    const isNamed = holder?.type === "VariableDeclarator" && CHARACTER_NAME.test(reader.textOf(holder.id))
    return isCounted && this.#stepping.has(loop) && !isNamed && !this.#isUsedAsCharacter(item)
  }

  #isListOfCharacters(list: AnyNode, hops = 0): boolean {
    const reader = this.#reader
    if (hops > MAX_HOPS) return false
    const holder = reader.parentOf(list)
    if (holder?.type === "VariableDeclarator" && CHARACTER_NAME.test(reader.textOf(holder.id))) return true
    const uses = usesOf(reader, list)
    const isTaken = this.#taken.get(list) ?? uses.some((use) => this.#takesCharacters(use, hops))
    this.#taken.set(list, isTaken)
    const isOnlyCounted = hops === 0 && uses.length > 0 && uses.every((use) => keyOf(reader.parentOf(use)) === "length")
    return isTaken || isOnlyCounted
  }

  #takesCharacters(list: AnyNode, hops: number): boolean {
    const reader = this.#reader
    const user = reader.parentOf(list)
    if (user?.type === "ForOfStatement" && user.right === list) {
      const { left, body } = user
      return this.#isCharacter(left.type === "VariableDeclaration" ? left.declarations[0]?.id : left, body)
    }
    const call = user && reader.parentOf(user)
    if (user?.type === "SpreadElement")
      return call?.type === "ArrayExpression" && this.#isListOfCharacters(call, hops + 1)
    if (call?.type !== "CallExpression" || call.callee !== user) return false
    const method = keyOf(user) ?? ""
    const [first] = call.arguments
    if (method === "join") return first?.type === "Literal" && first.value === ""
    if (VISITS_ITEMS.test(method) && this.#visitsCharacters(first, method === "reduce" ? 1 : 0)) return true
    const onlyAlters = method === "map" && isFunction(first) && !this.#stepping.has(first) && !this.#writing.has(first)
    return (onlyAlters || KEEPS_ITEMS.test(method)) && this.#isListOfCharacters(call, hops + 1)
  }

  #visitsCharacters(callback: AnyNode | undefined, place: number): boolean {
    const visit = callback && this.#reader.resolve(callback)
    return isFunction(visit) && this.#isCharacter(visit.params[place], visit)
  }

  /** Where `body` starts steps, only the variable's name counts: `file === '.'` may well be about a file. */
  #isCharacter(variable: AnyNode | undefined, body: AnyNode): boolean {
    if (variable?.type !== "Identifier") return false
    if (CHARACTER_NAME.test(variable.name)) return true
    const uses = this.#reader.bindingOf(variable)?.references ?? []
    return !this.#stepping.has(body) && uses.some((use) => this.#isUsedAsCharacter(use))
  }

  #isUsedAsCharacter(use: AnyNode): boolean {
    const reader = this.#reader
    const user = reader.parentOf(use)
    const isOne = (node: AnyNode | null | undefined) =>
      node?.type === "Literal" && typeof node.value === "string" && [...node.value].length === 1
    switch (user?.type) {
      case "BinaryExpression":
        return user.operator !== "+" && (isOne(user.left) || isOne(user.right))
      case "SwitchStatement":
        return user.cases.some(({ test }) => isOne(test))
      case "MemberExpression":
        return CHARACTER_METHOD.test(keyOf(user) ?? "")
      case "CallExpression": {
        const owner = user.callee.type === "MemberExpression" ? reader.resolve(user.callee.object) : undefined
        if (owner?.type !== "Literal") return false
        return owner.regex
          ? CHARACTER_CLASS.test(owner.regex.pattern)
          : /^(includes|indexOf)$/.test(keyOf(user.callee) ?? "")
      }
      default:
        return false
    }
  }
}
