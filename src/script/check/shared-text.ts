import type { AnyNode } from "acorn"
import { simple } from "acorn-walk"
import { diagnose, hint } from "../diagnostics/catalogue.ts"
import type { Diagnostic } from "../diagnostics/diagnostic.ts"
import { excerpt } from "../parse/literal.ts"
import { keyOf, type Reader } from "../parse/reader.ts"
import { isFunction } from "../parse/scope.ts"
import { isLongValue, LONG_CHARS, type Part, PromptReader } from "./prompt-parts.ts"

const FANS_OUT = /^(mapParallel|pipeline|Array\.from)$/
const JOINS = /^(parallel|Promise\.(all|allSettled))$/

/**
 * Sibling steps whose prompts hold one long text after beginnings that differ.
 * A provider's cache matches only beginnings, so each of them pays for that text in full.
 */
export function* checkSharedText(reader: Reader): Iterable<Diagnostic> {
  const prompts = new PromptReader(reader)
  /** For each group of siblings and long text, how the first prompt that held it began. */
  const beginnings = new Map<AnyNode, Map<string, string>>()
  const hinted = new Set<AnyNode>()
  for (const call of reader.all("CallExpression")) {
    const [prompt, options] = call.arguments
    if (!prompt || reader.globalCalledBy(call) !== "agent") continue
    const given = options && reader.propertiesOf(options).values
    const group = !given?.has("context") && reader.around(reader.parentOf(call), (at) => makesSiblings(reader, at))
    if (!group || hinted.has(group)) continue
    const known = beginnings.get(group) ?? new Map<string, string>()
    beginnings.set(group, known)
    const repeated = group.type === "ArrayExpression" ? undefined : group
    for (const parts of prompts.variantsOf(prompt, repeated)) {
      const shared = sharedIn(reader, parts, (part) => repeated !== undefined && varies(reader, part, repeated), known)
      if (!shared) continue
      hinted.add(group)
      const name = shared.text === undefined ? `\`${excerpt(reader.textOf(shared.node))}\`` : undefined
      yield hint(diagnose("shared-text", reader.positionOf(shared.node), name))
      break
    }
  }
}

/** The first long part that comes after one that varies, or after another beginning than it had in a sibling. */
function sharedIn(reader: Reader, parts: Part[], varies: (part: Part) => boolean, known: Map<string, string>) {
  let beginning = ""
  let hasVaried = false
  for (const part of parts) {
    const source = part.text ?? reader.textOf(part.node)
    if (part.text === undefined && varies(part)) hasVaried = true
    else if (part.text === undefined ? isLongValue(reader, part.node) : part.text.length >= LONG_CHARS) {
      if (hasVaried || (known.get(source) ?? beginning) !== beginning) return part
      known.set(source, beginning)
    }
    beginning += source
  }
  return undefined
}

/** The list that a join takes, the body of a `for … of`, or a function that a fan-out calls for each item. */
function makesSiblings(reader: Reader, node: AnyNode): boolean {
  if (node.type === "ForOfStatement") return true
  if (node.type === "ArrayExpression") return JOINS.test(reader.globalCalledBy(reader.parentOf(node)) ?? "")
  if (!isFunction(node) || node.params.length === 0) return false
  const parent = reader.parentOf(node)
  const name = parent?.type === "VariableDeclarator" ? parent.id : node.id
  const uses = reader.bindingOf(name)?.references ?? []
  const isCallback = (at: AnyNode) => isFanOut(reader, reader.parentOf(at), at)
  return isCallback(node) || uses.some((use) => reader.around(use, isCallback))
}

function isFanOut(reader: Reader, call: AnyNode | undefined, callback: AnyNode): boolean {
  if (call?.type !== "CallExpression" || call.callee === callback) return false
  if (/^(map|flatMap)$/.test(keyOf(call.callee) ?? "")) return true
  return call.arguments[0] !== callback && FANS_OUT.test(reader.globalCalledBy(call) ?? "")
}

/** Whether the part names anything that is declared anew, or may be changed, for each sibling. */
function varies(reader: Reader, { node, within }: Part, repeated: AnyNode): boolean {
  let found = false
  simple(node, {
    Identifier(name) {
      const binding = reader.bindingOf(name)
      const isOwn = (at: AnyNode) => at === repeated || at === within
      found ||= binding !== undefined && (binding.reassigned || reader.around(binding.scope, isOwn) !== undefined)
    },
  })
  return found
}
