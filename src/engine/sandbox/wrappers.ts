import type { AnyNode, Pattern } from "acorn"
import { DefensiveReads } from "../../script/check/defensive-reads.ts"
import { Iterations } from "../../script/check/iterations.ts"
import { textLacks } from "../../script/globals.ts"
import { keyOf, type Reader } from "../../script/parse/reader.ts"
import { isFunction, type NodeOf } from "../../script/parse/scope.ts"
import { HOOKS } from "../guest/hooks.ts"

const { lineage, races, texts } = HOOKS

/** Code to put around a node. It may stand in for the node's first word, and for the dot that follows the node. */
export interface Wrapper {
  before: string
  after: string
  replacesWord?: string
  replacesDot?: boolean
}

/** Methods of text whose names, when nothing calls them, are meant as fields. */
const FIELD_LIKE = /^(match|search)$/
const PLAIN_METHODS = /^(push|pop|shift|get|set|has|add|join|sort|filter|find|some|every|test|exec)$/
/** Methods of text whose result is no more a list than the text was. */
const GIVES_TEXT = /^(slice|concat|trim)$/
const NEVER_WAITS = /^(Math|JSON|String|Number|Boolean|Object|console|log|setTimeout)\b/

/** Decides what the guest must see of a script's code as it runs. */
export class Wrappers {
  readonly #reader: Reader
  readonly #reads: DefensiveReads
  readonly #iterations: Iterations
  /** From the `list` of `list.slice(…)` to the method, where the script goes through the result. */
  readonly #wholes = new Map<AnyNode, string>()
  readonly #hasRace: boolean
  readonly #ownMethods: Set<string>
  /** The nodes that pause their function somewhere inside. */
  readonly #pausing = new Set<AnyNode>()

  constructor(reader: Reader) {
    this.#reader = reader
    this.#reads = new DefensiveReads(reader)
    this.#iterations = new Iterations(reader)
    for (const node of reader.all("Identifier", "CallExpression")) this.#noteWhole(node)
    this.#hasRace = reader.all("CallExpression").some((call) => /^Promise\.(race|any)$/.test(this.#globalOf(call)))
    const methods = reader.all("Property", "MethodDefinition").filter(({ value }) => isFunction(reader.resolve(value)))
    this.#ownMethods = new Set(methods.flatMap(({ key }) => ("name" in key ? key.name : [])))
    for (const pause of reader.all("AwaitExpression", "YieldExpression")) {
      reader.around(pause, (at) => isFunction(at) || !this.#pausing.add(at))
    }
  }

  /** Innermost first. */
  of(node: AnyNode, isEntry: boolean): Wrapper[] {
    const parent = this.#reader.parentOf(node)
    if (!parent) return []
    return [
      this.#forAwait(node, parent),
      this.#forRace(node, parent),
      this.#forPromise(node, parent, isEntry),
      this.#forText(node, parent),
      this.#forItems(node),
    ].filter((wrapper) => wrapper !== undefined)
  }

  #globalOf(node: AnyNode): string {
    return this.#reader.globalCalledBy(node) ?? ""
  }

  #forAwait(node: AnyNode, parent: AnyNode): Wrapper | undefined {
    if (node.type !== "AwaitExpression") return undefined
    const target =
      parent.type === "VariableDeclarator" ? parent.id : parent.type === "AssignmentExpression" ? parent.left : null
    const after = `), await ${lineage}.held, ${JSON.stringify(target && namesIn(target))})`
    return { before: `${lineage}.resume(${lineage}.pause(`, after, replacesWord: "await" }
  }

  #forRace(node: AnyNode, parent: AnyNode): Wrapper | undefined {
    if (!this.#hasRace || this.#pausing.has(node)) return undefined
    const isExecutor = node.type === "NewExpression" && this.#reader.textOf(node.callee) === "Promise"
    const call = node.type === "ChainExpression" ? node.expression : node
    if (!isExecutor && !this.#mayMakePromise(call)) return undefined
    // A link of an optional chain must stay in it.
    if (parent.type === "ChainExpression" || (node === call && isAfterOptional(node))) return undefined
    return { before: `${races}.leave(${races}.enter(${isExecutor}), `, after: ")" }
  }

  /** Following every call would make a script that computes ten times slower. A plain function's own calls are followed. */
  #mayMakePromise(call: AnyNode): boolean {
    if (call.type !== "CallExpression" || NEVER_WAITS.test(this.#globalOf(call))) return false
    const target = this.#reader.resolve(call.callee)
    if (isFunction(target)) return target.async
    const method = keyOf(call.callee) ?? ""
    return this.#ownMethods.has(method) || (textLacks(method) && !PLAIN_METHODS.test(method))
  }

  /** A call's promise may be kept for a later `await`, or dropped, as `forEach` drops those of an async callback. */
  #forPromise(node: AnyNode, parent: AnyNode, isEntry: boolean): Wrapper | undefined {
    const call = (name: string) => ({ before: `${name}(`, after: ")" })
    const callee = parent.type === "CallExpression" && parent.callee !== node ? parent.callee : undefined
    const method = callee?.type === "MemberExpression" && callee.property.type === "Identifier" && callee.property.name
    if (method === "forEach" && "async" in node && node.async) return call(`${lineage}.dropping`)
    if (node.type !== "CallExpression") return undefined
    const isVoid = parent.type === "UnaryExpression" && parent.operator === "void"
    if (isVoid || parent.type === "ExpressionStatement") {
      const statement = isVoid ? this.#reader.parentOf(parent) : parent
      // A closing `main()` is the whole script, so the run must not end while it sleeps between two steps.
      return call(`${isEntry && this.#isClosing(statement) ? "await " : ""}${lineage}.drop`)
    }
    const isStored = /^(VariableDeclarator|AssignmentExpression|ArrayExpression|Property|ForOfStatement)$/.test(
      parent.type,
    )
    return isStored || method === "push" || method === "set" ? call(`${lineage}.keep`) : undefined
  }

  #isClosing(statement: AnyNode | undefined): boolean {
    const program = statement && this.#reader.parentOf(statement)
    return program?.type === "Program" && program.body.at(-1) === statement
  }

  #forText(node: AnyNode, parent: AnyNode): Wrapper | undefined {
    const outer = this.#reader.parentOf(parent)
    const data = (use: string) => ({ before: `${texts}.data((`, after: `), "${use}")` })
    const lenient = { before: `${texts}.lenient((`, after: "))" }
    if (parent.type === "SpreadElement" && outer?.type === "ObjectExpression") return data("...")
    if (parent.type === "VariableDeclarator") {
      return parent.init === node && this.#reads.patternAllowsText(parent) ? lenient : undefined
    }
    if (parent.type !== "MemberExpression" || parent.object !== node || node.type === "Super") return undefined
    const key = keyOf(parent)
    const isCalled = outer?.type === "CallExpression" && outer.callee === parent
    const isFieldLike = FIELD_LIKE.test(key ?? "") && !isCalled && outer?.type !== "UnaryExpression"
    if (!isFieldLike && !textLacks(key) && !(parent.computed && key === undefined && !isCalled)) return undefined
    const wrapper = this.#reads.allowsText(parent) ? lenient : isFieldLike ? data(`.${key}`) : undefined
    return wrapper && isAfterOptional(node) && !parent.optional ? this.#inChain(wrapper, parent) : wrapper
  }

  #forItems(node: AnyNode): Wrapper | undefined {
    const method = this.#wholes.get(node)
    if (method) return { before: `${texts}.whole((`, after: `), "${method}")` }
    const iteration = node.type === "ArrayExpression" || isAfterOptional(node) ? undefined : this.#iterations.over(node)
    if (!iteration) return undefined
    if (iteration.wantsCharacters) return { before: `${texts}.lenient((`, after: "))" }
    return { before: `${texts}.data((`, after: `), ${JSON.stringify(iteration.use)})` }
  }

  #noteWhole(list: AnyNode) {
    if (this.#iterations.over(list)?.wantsCharacters !== false) return
    const call = this.#reader.resolve(list)
    if (call.type !== "CallExpression" || call.callee.type !== "MemberExpression") return
    const { object } = call.callee
    const method = keyOf(call.callee) ?? ""
    if (GIVES_TEXT.test(method) && object.type !== "Super" && !isAfterOptional(object)) this.#wholes.set(object, method)
  }

  /** Wrapping the `a?.b` of `a?.b.c` ends its chain, so the rest must begin another. */
  #inChain(wrapper: Wrapper, member: NodeOf<"MemberExpression">): Wrapper | undefined {
    const isPlain = !member.computed && member.property.start === member.object.end + 1
    return isPlain ? { ...wrapper, after: `${wrapper.after}?.`, replacesDot: true } : undefined
  }
}

function isAfterOptional(node: AnyNode): boolean {
  if (node.type === "MemberExpression") return node.optional || isAfterOptional(node.object)
  return node.type === "CallExpression" && (node.optional || isAfterOptional(node.callee))
}

function namesIn(target: Pattern): string | (string | null)[] | null {
  const nameOf = (part: Pattern | null) => (part?.type === "Identifier" ? part.name : null)
  return target.type === "ArrayPattern" ? target.elements.map(nameOf) : nameOf(target)
}
