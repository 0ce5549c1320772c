import type { AnyNode } from "acorn"
import { diagnose, warning } from "../catalogue.ts"
import type { Diagnostic } from "../diagnostic.ts"
import { HTML_METHODS, LIST_METHODS } from "../globals.ts"
import { keyOf, type Reader } from "../reader.ts"
import { usesOf } from "./awaits.ts"
import type { Reach } from "./reach.ts"

/** Whether it is the result of an `agent()` call that surely has no schema. */
function isTextAnswer(reader: Reader, node: AnyNode): boolean {
  const awaited = reader.resolve(node)
  const call = awaited.type === "AwaitExpression" ? reader.resolve(awaited.argument) : undefined
  if (call?.type !== "CallExpression" || reader.globalCalledBy(call) !== "agent") return false
  const [prompt, options] = call.arguments
  if (!options) return prompt?.type !== "SpreadElement"
  const { values, complete } = reader.propertiesOf(options)
  return complete && !values.has("schema")
}

/** Text answers that are used as lists or objects. Only the first use counts, since it may guard the others. */
export function* checkAnswers(reader: Reader, reach: Reach): Iterable<Diagnostic> {
  for (const answer of reader.all("AwaitExpression")) {
    if (!isTextAnswer(reader, answer)) continue
    const users = usesOf(reader, answer).flatMap((use) => {
      const parent = reader.parentOf(use)
      return parent && !(parent.type === "MemberExpression" && parent.property === use) ? parent : []
    })
    if (users.some((user) => asksForType(reader, user))) continue
    const member = users.find((user) => user.type === "MemberExpression" && textLacks(keyOf(user)))
    if (member?.type !== "MemberExpression") continue
    const key = keyOf(member) ?? ""
    const diagnostic = diagnose("text-answer", reader.positionOf(member), `.${key}`)
    const next = reader.parentOf(member)
    const isCalled = next?.type === "CallExpression" && next.callee === member && LIST_METHODS.has(key)
    const isRead = next?.type === "MemberExpression" && next.object === member
    yield (isCalled || isRead) && !next.optional ? reach.grade(member, diagnostic) : warning(diagnostic)
  }
}

export function textLacks(key: string | undefined): boolean {
  return key !== undefined && !/^\d+$/.test(key) && (!(key in String.prototype) || HTML_METHODS.includes(key))
}

function asksForType(reader: Reader, user: AnyNode): boolean {
  const operator = "operator" in user ? user.operator : undefined
  return operator === "typeof" || operator === "instanceof" || reader.globalCalledBy(user) === "Array.isArray"
}
