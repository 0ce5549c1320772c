import type { AnyNode } from "acorn"
import { append } from "../../util/lists.ts"
import { textLacks } from "../globals.ts"
import { keyOf, type Reader } from "../parse/reader.ts"
import { type Binding, isFunction, type NodeOf } from "../parse/scope.ts"
import { usesOf } from "./awaits.ts"
import { leaves } from "./reach.ts"

type Span = { start: number; end: number }
type Member = NodeOf<"MemberExpression">

/** Where a variable, or a path such as `a.b`, is used. Each list is in source order. */
interface Uses {
  /** As the value that it is, and not for a field of it. */
  whole: number[]
  all: number[]
  isTypeTested: boolean
}

/** Tells the reads of a field that allow for the value being text, as `r.text ?? r` does, from those that need an object. */
export class DefensiveReads {
  readonly #reader: Reader
  readonly #paths = new Map<Binding | undefined, Map<string, Uses>>()
  readonly #uses = new Map<AnyNode, Uses>()
  /** The fields of objects that the script puts in an answer's place, as in `.catch(() => ({ failed: true }))`. */
  readonly #markers = new Map<string, unknown[]>()

  constructor(reader: Reader) {
    this.#reader = reader
    for (const node of reader.all("Identifier", "MemberExpression").sort((a, b) => a.start - b.start)) this.#note(node)
    this.#findMarkers()
  }

  allowsText(read: Member): boolean {
    const reader = this.#reader
    if (reader.isWritten(read)) return false
    if (this.#testsForMarker(read) || reader.around(read, (at) => isLog(reader.globalCalledBy(at)))) return true
    const subject = this.#uses.get(read.object)
    return subject !== undefined && (subject.isTypeTested || this.#isBackedUp(read, subject))
  }

  /** The same for `const { text } = value`. */
  patternAllowsText({ id, init }: NodeOf<"VariableDeclarator">): boolean {
    const subject = init && this.#uses.get(init)
    if (!subject || id.type !== "ObjectPattern") return false
    const isBackedUp = (target: AnyNode) =>
      target.type === "AssignmentPattern"
        ? within(subject.whole, target.right)
        : this.#reader.bindingOf(target)?.references.some((use) => this.#fallsBack(use, subject))
    return subject.isTypeTested || id.properties.some((part) => part.type === "Property" && isBackedUp(part.value))
  }

  #note(node: AnyNode) {
    const reader = this.#reader
    let root = node
    while (root.type === "MemberExpression") root = root.object
    if (root.type !== "Identifier") return
    const paths = this.#paths.get(reader.bindingOf(root)) ?? new Map<string, Uses>()
    const path = reader.textOf(node).replace(/\?\.(?=\[)|\?(?=\.)/g, "")
    const uses = paths.get(path) ?? { whole: [], all: [], isTypeTested: false }
    this.#paths.set(reader.bindingOf(root), paths.set(path, uses))
    this.#uses.set(node, uses)
    const { value, user } = this.#userOf(node)
    const isForField =
      (user?.type === "MemberExpression" && user.object === value && (user.computed || textLacks(keyOf(user)))) ||
      (user?.type === "VariableDeclarator" && user.id.type === "ObjectPattern")
    uses.all.push(node.start)
    if (!isForField && !isTest(value, user)) uses.whole.push(node.start)
    uses.isTypeTested ||= user?.type === "UnaryExpression" && user.operator === "typeof"
  }

  #userOf(node: AnyNode): { value: AnyNode; user: AnyNode | undefined } {
    const parent = this.#reader.parentOf(node)
    return parent?.type === "ChainExpression" ? this.#userOf(parent) : { value: node, user: parent }
  }

  #isBackedUp(read: Member, subject: Uses): boolean {
    const reader = this.#reader
    const isCaught = (at: AnyNode) =>
      at.type === "TryStatement" && Boolean(at.handler && read.end <= at.block.end && within(subject.whole, at.handler))
    const { value } = this.#userOf(read)
    return (
      [read, ...usesOf(reader, value)].some((use) => this.#fallsBack(use, subject)) ||
      reader.around(read, isCaught) !== undefined
    )
  }

  /** Follows the `undefined` that `field` gives for text, to see whether the code then takes the value itself. */
  #fallsBack(field: AnyNode, subject: Uses): boolean {
    const reader = this.#reader
    let isTruthy = false
    for (let at = field, user = reader.parentOf(at); user; at = user, user = reader.parentOf(at)) {
      switch (user.type) {
        case "ChainExpression":
          break
        case "MemberExpression":
          if (user.object !== at) return false
          break
        case "CallExpression":
          if (user.callee !== at && reader.globalCalledBy(user) !== "Array.isArray") return false
          break
        case "UnaryExpression":
          if (user.operator === "!") isTruthy = !isTruthy
          break
        case "BinaryExpression": {
          const isNothing = /^(null|['"]?undefined['"]?)$/.test(
            reader.textOf(user.left === at ? user.right : user.left),
          )
          isTruthy = user.operator.startsWith("!") !== isNothing
          break
        }
        case "LogicalExpression":
          if (user.left === at && user.operator !== "&&" && !isTruthy && within(subject.whole, user.right)) return true
          break
        case "ConditionalExpression":
        case "IfStatement":
          return user.test === at && this.#choosesBetween(user, isTruthy, field, subject)
        default:
          return false
      }
    }
    return false
  }

  /** One way takes the field and the other the value. In `r.bad ? r : null` the field is only a verdict on the value. */
  #choosesBetween(
    choice: NodeOf<"ConditionalExpression" | "IfStatement">,
    isTruthy: boolean,
    field: AnyNode,
    subject: Uses,
  ): boolean {
    const reader = this.#reader
    const { consequent, alternate } = choice
    const rest = { start: choice.end, end: reader.around(choice, isFunction)?.end ?? Number.POSITIVE_INFINITY }
    const statement = consequent.type === "BlockStatement" ? consequent.body[0] : consequent
    const expression = statement?.type === "ExpressionStatement" ? statement.expression : undefined
    const replaced = expression?.type === "AssignmentExpression" ? expression.left : undefined
    const first = reader.bindingOf(replaced)?.value
    // As in `let text = r; if (r.text) text = r.text`.
    const replacesValue = [replaced, first].some((node) => node && this.#uses.get(node) === subject)
    if (replacesValue && !isTruthy) return within(this.#uses.get(field)?.all ?? [], consequent)
    const otherwise = alternate ?? (leaves(consequent, false) ? rest : undefined)
    const [taken, other] = isTruthy ? [consequent, otherwise] : [otherwise, consequent]
    const fieldUses = keyOf(field) === "type" ? subject.all : this.#uses.get(field)?.all
    return Boolean(taken && other && within(subject.whole, taken) && within(fieldUses ?? [], other))
  }

  #findMarkers() {
    const reader = this.#reader
    const answers = reader.all("CallExpression").filter((call) => reader.globalCalledBy(call) === "agent")
    const outlets = new Set(
      answers.flatMap((call) => {
        const outlet = this.#outletOf(call)
        return [outlet, ...usesOf(reader, outlet).map((use) => this.#outletOf(use))]
      }),
    )
    const isMishap = (at: AnyNode) =>
      at.type === "CatchClause" || /^(setTimeout|Promise\.(race|any))$/.test(reader.globalCalledBy(at) ?? "")
    for (const object of reader.all("ObjectExpression")) {
      const outlet = this.#outletOf(object)
      const taker = reader.parentOf(outlet)
      const isHandler = isFunction(outlet) && taker?.type === "CallExpression" && keyOf(taker.callee) === "catch"
      if (!outlets.has(outlet) && !isHandler && !reader.around(object, isMishap)) continue
      for (const part of object.properties) {
        const key = keyOf(part)
        if (part.type !== "Property" || key === undefined || /^(Array|Object)Expression$/.test(part.value.type))
          continue
        const value = part.value.type === "Literal" ? part.value.value : true
        if (value) append(this.#markers, key, value)
      }
    }
  }

  /** The function that gives the value, or else the widest expression of which it may be the value. */
  #outletOf(node: AnyNode): AnyNode {
    const user = this.#reader.parentOf(node)
    if (user?.type === "ReturnStatement") return this.#reader.around(user, isFunction) ?? node
    if (isFunction(user)) return user
    return user && /^(Await|Conditional|Logical)Expression$/.test(user.type) && !isTest(node, user)
      ? this.#outletOf(user)
      : node
  }

  #testsForMarker(read: Member): boolean {
    const values = this.#markers.get(keyOf(read) ?? "")
    const { value, user } = this.#userOf(read)
    if (!values || !user) return false
    if (user.type === "BinaryExpression") return user.right.type === "Literal" && values.includes(user.right.value)
    const decider = user.type === "LogicalExpression" && this.#reader.around(user, (at) => at.type !== user.type)
    const decides = decider && (isFunction(decider) || ("test" in decider && (decider.test?.end ?? 0) >= read.end))
    return isTest(value, user) || isFunction(user) || Boolean(decides)
  }
}

/** A log line is never worth an exception. */
const isLog = (global: string | undefined) => global === "log" || global?.startsWith("console.") === true

/** Whether only the value's truth matters. */
function isTest(value: AnyNode, user: AnyNode | undefined): boolean {
  if (user?.type === "UnaryExpression") return user.operator === "!"
  if (user?.type === "LogicalExpression") return user.operator === "&&" && user.left === value
  if (user?.type === "BinaryExpression") return user.right.type === "Literal" && user.right.value === null
  return user !== undefined && "test" in user && user.test === value
}

function within(offsets: number[], { start, end }: Span): boolean {
  let low = 0
  for (let high = offsets.length; low < high; ) {
    const middle = (low + high) >> 1
    if ((offsets[middle] ?? 0) < start) low = middle + 1
    else high = middle
  }
  return (offsets[low] ?? end) < end
}
