import { isDeepStrictEqual } from "node:util"
import { compileSchema, type Validate } from "../../script/schema/compile.ts"
import type { Schema } from "../../types.ts"
import { messageOf } from "../../util/errors.ts"

export type { Schema }

interface Found {
  value: unknown
  /** `lead`: words come before the JSON. `remark`: after it. `text`: the schema wants text, and the message is that text. */
  form: "alone" | "lead" | "remark" | "text"
  /** What is wrong with its place in the message. */
  faults: string[]
}

export type Reading = Found | { errors: string[]; hasJson: boolean }

const IN_SENTENCE = "The JSON is part of a sentence."
const REMARK = "There is more text after the JSON."
const NO_FIELD = "The answer has none of the schema's properties."

const WRAPPING = /```\w*|[\s`*.]|<\/?(?:answer|answer-format|json|result)>|<\|\w+\|>/g

interface Span {
  from: number
  to: number
}

/**
 * Reads the JSON of a message and checks it. Among prose, JSON counts only if it is set apart, on its own line or after
 * a colon or a full stop, and nothing else there could be the answer. Anything else may be a draft or an example.
 */
export function readJson(message: string, schema: Schema): Reading {
  const matches = compileSchema(schema)
  const validate = (value: unknown) =>
    isAboutSomethingElse(value, schema) ? [...matches(value), NO_FIELD] : matches(value)
  const whole = message.trim()
  const type = typeof schema === "object" ? schema.type : undefined
  const bare = parse(whole)
  const read = "value" in bare ? bare : amongProse(whole, validate)
  const misses = "value" in read ? validate(read.value) : read.errors
  const faults = "value" in read ? read.faults : []
  const isMisplaced = faults.includes(IN_SENTENCE) || (type === "string" && faults.length > 0)
  if (misses.length === 0 && !isMisplaced) return read
  // Where the schema wants text, text needs no quotes. A broken object is no such thing, nor is a schema of nothing.
  const hasJson = bracketed(whole).length > 0
  const wantsText = type === "string" || (!hasJson && validate({}).length + validate([]).length > 1)
  if (wantsText && validate(whole).length === 0) return { value: whole, form: "text", faults: [] }
  return { errors: [...faults, ...misses], hasJson: hasJson || "value" in read }
}

/** A schema that requires nothing is also met by a copy of itself, or by a tool call that was written as text. */
function isAboutSomethingElse(value: unknown, schema: Schema): boolean {
  const { properties = {}, required = [], additionalProperties, patternProperties } = Object(schema)
  if (required.length > 0 || additionalProperties || patternProperties || Object.keys(properties).length === 0)
    return false
  const keys = typeof value === "object" && !Array.isArray(value) ? Object.keys(value ?? {}) : []
  return keys.length > 0 && !keys.some((key) => Object.hasOwn(properties, key))
}

function parse(text: string): Reading {
  try {
    return { value: JSON.parse(text), form: "alone", faults: [] }
  } catch (error) {
    return { errors: [`The answer is not valid JSON: ${messageOf(error)}`], hasJson: true }
  }
}

function amongProse(text: string, validate: Validate): Reading {
  // `[1]` and `{}` in a sentence are a citation and a pair of braces.
  const spans = bracketed(text).filter((span) => isSetApart(text, span) || text.slice(span.from, span.to).includes('"'))
  const span = spans.pop() ?? scalarAtEnd(text)
  if (!span) return { errors: ["The answer holds no JSON."], hasJson: false }
  const read = parse(text.slice(span.from, span.to))
  // Code that the worker quotes on the way to its answer is no rival to it.
  const isRival = (other: Span) => {
    const rival = parse(text.slice(other.from, other.to))
    if (!("value" in rival)) return isSetApart(text, other)
    if (isDeepStrictEqual(rival, read)) return false
    // One that is set apart and has the same fields may be the first half of the answer, with a slip in it.
    const isAlike = "value" in read && Object.keys(Object(rival.value)).some((key) => key in Object(read.value))
    return validate(rival.value).length === 0 || (isAlike && isSetApart(text, other))
  }
  if (spans.some(isRival)) return { errors: ["The answer holds more than one JSON value."], hasJson: true }
  if (!("value" in read)) return read
  const hasWords = (around: string) => around.replace(WRAPPING, "") !== ""
  const hasRemark = hasWords(text.slice(span.to))
  const faults = [...(isSetApart(text, span) ? [] : [IN_SENTENCE]), ...(hasRemark ? [REMARK] : [])]
  return {
    value: read.value,
    form: hasRemark ? "remark" : hasWords(text.slice(0, span.from)) ? "lead" : "alone",
    faults,
  }
}

function isSetApart(text: string, { from }: Span): boolean {
  return /(?:^|[\n:：。]|\w\w\. |```\w*|<(?:answer|answer-format|json|result|\|begin_of_box\|)>)[\s`*]*$/.test(
    text.slice(Math.max(0, from - 200), from),
  )
}

/** A number, `true`, `false` or `null` after a colon or on the last line; or anything alone in a code block. */
function scalarAtEnd(text: string): Span | undefined {
  const fenced = /^```\w*\s/.exec(text)
  if (fenced && text.endsWith("```")) return { from: fenced[0].length, to: text.length - 3 }
  const tail = text.slice(-100)
  const found = /(?<=(?:\n|: |：)[\s`*]*)(?:-?\d+(?:\.\d+)?|true|false|null)(?=[\s`*.]*$)/.exec(tail)
  const from = text.length - tail.length + (found?.index ?? 0)
  return found ? { from, to: from + found[0].length } : undefined
}

/** Each outermost span that opens like JSON. One that never closes runs to the end, so its parts are not mistaken for it. */
function bracketed(text: string): Span[] {
  const spans: Span[] = []
  const opening =
    /\{\s*["}]|(?<![\w)\]](?<!```json))\[\s*(?:["{[]|(?:-?[\d.]+|true|false|null)\s*[,\]])|(?<![-*] )\[\s*\]/g
  for (let match = opening.exec(text); match; match = opening.exec(text)) {
    let end = match.index
    let depth = 0
    let quoted = false
    do {
      const character = text.charAt(end++)
      if (quoted && character === "\\") end++
      else if (character === '"') quoted = !quoted
      else if (!quoted) depth += Number("{[".includes(character)) - Number("}]".includes(character))
    } while (depth > 0 && end < text.length)
    spans.push({ from: match.index, to: end })
    opening.lastIndex = end
  }
  return spans
}
