import type { AnyNode } from "acorn"
import { diagnose, warning } from "../diagnostics/catalogue.ts"
import type { Diagnostic } from "../diagnostics/diagnostic.ts"
import { HARMLESS_FIELDS, textLacks } from "../globals.ts"
import { keyOf, type Reader } from "../parse/reader.ts"
import { isFunction } from "../parse/scope.ts"
import { usesOf } from "./awaits.ts"
import { DefensiveReads } from "./defensive-reads.ts"
import { Iterations } from "./iterations.ts"
import type { Reach } from "./reach.ts"

const VISITS_ITEMS = /^(map|flatMap|filter|forEach|some|every|find|findIndex)$/

/**
 * Text answers that are used as lists or objects. Only the first use counts, since it may guard the others.
 * What the source does not show is caught as the script runs, but by then the steps are paid for.
 */
export function* checkAnswers(reader: Reader, reach: Reach): Iterable<Diagnostic> {
  let reads: DefensiveReads | undefined
  let iterations: Iterations | undefined
  const answers = [
    ...reader
      .all("AwaitExpression")
      .filter(({ argument }) => givesText(reader, argument))
      .map((answer) => usesOf(reader, answer)),
    ...reader
      .all("AwaitExpression")
      .filter(({ argument }) => givesTexts(reader, argument))
      .flatMap((list) => itemsOf(reader, list))
      .map((item) => reader.bindingOf(item))
      .map((binding) => (binding && !binding.reassigned ? binding.references : [])),
  ]
  for (const uses of answers) {
    const users = uses.flatMap((use) => {
      const parent = reader.parentOf(use)
      return parent && !(parent.type === "MemberExpression" && parent.property === use) ? parent : []
    })
    if (users.some((user) => asksForType(reader, user))) continue
    for (const use of uses) {
      iterations ??= new Iterations(reader)
      const iteration = iterations.over(use)
      if (!iteration || iteration.wantsCharacters) continue
      yield reach.grade(use, diagnose("text-answer", reader.positionOf(use), iteration.use))
      break
    }
    const member = users.find((user) => user.type === "MemberExpression" && textLacks(keyOf(user)))
    if (member?.type !== "MemberExpression") continue
    const key = keyOf(member) ?? ""
    const diagnostic = diagnose("text-answer", reader.positionOf(member), `.${key}`)
    reads ??= new DefensiveReads(reader)
    yield HARMLESS_FIELDS.includes(key) || reads.allowsText(member)
      ? warning(diagnostic)
      : reach.grade(member, diagnostic)
  }
}

/** Whether it is an `agent()` call that surely has no schema. */
function givesText(reader: Reader, node: AnyNode): boolean {
  const call = reader.resolve(node)
  if (call.type !== "CallExpression" || reader.globalCalledBy(call) !== "agent") return false
  const [prompt, options] = call.arguments
  if (!options) return prompt?.type !== "SpreadElement"
  const { values, complete } = reader.propertiesOf(options)
  return complete && !values.has("schema")
}

/** Whether it is a fan-out whose every lane is such a call. */
function givesTexts(reader: Reader, call: AnyNode): boolean {
  if (call.type !== "CallExpression") return false
  const isLane = (node: AnyNode | null | undefined): boolean => {
    if (node?.type === "ArrowFunctionExpression") return isLane(node.body)
    return node?.type === "CallExpression" && givesText(reader, node)
  }
  const global = reader.globalCalledBy(call)
  const [list, second] = call.arguments
  if (global === "mapParallel") return isLane(second)
  if (global !== "parallel" && global !== "Promise.all") return false
  if (list?.type === "ArrayExpression") return list.elements.length > 0 && list.elements.every(isLane)
  return list?.type === "CallExpression" && keyOf(list.callee) === "map" && isLane(list.arguments[0])
}

/** The variables that take a list's items. */
function itemsOf(reader: Reader, list: AnyNode): AnyNode[] {
  const uses = usesOf(reader, list)
  const items: AnyNode[] = []
  for (const use of uses) {
    const user = reader.parentOf(use)
    const call = user && reader.parentOf(user)
    // Others may be put in the list, or in place of its items.
    if (user?.type === "MemberExpression" && reader.isWritten(user)) return []
    if (/^(push|unshift|splice|fill)$/.test(keyOf(user) ?? "")) return []
    if (user?.type === "ForOfStatement" && user.left.type === "VariableDeclaration") {
      items.push(...user.left.declarations.map(({ id }) => id))
    } else if (call?.type === "CallExpression" && call.callee === user && VISITS_ITEMS.test(keyOf(user) ?? "")) {
      const [visit] = call.arguments
      if (isFunction(visit)) items.push(...visit.params.slice(0, 1))
      else if (keyOf(user) === "filter" && visit && reader.textOf(visit) === "Boolean")
        items.push(...itemsOf(reader, call))
    }
  }
  return items
}

function asksForType(reader: Reader, user: AnyNode): boolean {
  const operator = "operator" in user ? user.operator : undefined
  return operator === "typeof" || operator === "instanceof" || reader.globalCalledBy(user) === "Array.isArray"
}
