import { messageOf } from "../../errors.ts"
import { compileSchema } from "../../script/schema.ts"
import type { Schema } from "../../types.ts"

export type { Schema }

export type Reading =
  /** `isText`: the schema wants text, and the message is that text. `remark`: what the worker wrote after its JSON. */
  { value: unknown; isText?: boolean; remark?: string } | { errors: string[] }

interface Span {
  from: number
  to: number
}

/**
 * Reads the JSON of a message and checks it. Among prose, JSON counts only if it is the one value there and is set
 * apart, on its own line or after a colon. Anything else may be a draft, an example or a citation.
 */
export function readJson(message: string, schema: Schema): Reading {
  const validate = compileSchema(schema)
  const whole = message.trim()
  const type = typeof schema === "object" ? schema.type : undefined
  const bare = parse(whole)
  const read = "value" in bare ? bare : amongProse(whole)
  const errors = "value" in read ? validate(read.value) : read.errors
  if (errors.length === 0 && !(type === "string" && "remark" in read && read.remark)) return read
  // Where the schema wants text, text needs no quotes. A broken object is no such thing, nor is a schema of nothing.
  const wantsText = type === "string" || (!bracketed(whole).length && validate({}).length + validate([]).length > 1)
  return wantsText && validate(whole).length === 0 ? { value: whole, isText: true } : { errors }
}

function parse(text: string): Reading {
  try {
    return { value: JSON.parse(text) }
  } catch (error) {
    return { errors: [`The answer is not valid JSON: ${messageOf(error)}`] }
  }
}

function amongProse(text: string): Reading {
  // `[1]` and `{}` in a sentence are a citation and a pair of braces.
  const spans = bracketed(text).filter((span) => isSetApart(text, span) || text.slice(span.from, span.to).includes('"'))
  const [span = scalarAtEnd(text), ...others] = spans
  if (!span) return { errors: ["The answer holds no JSON."] }
  if (others.length > 0) return { errors: ["The answer holds more than one JSON value."] }
  const read = parse(text.slice(span.from, span.to))
  if (!("value" in read)) return read
  if (!isSetApart(text, span)) return { errors: ["The JSON is part of a sentence."] }
  return { ...read, remark: text.slice(span.to).replace(/^(?:[\s`*.]|<\/answer>)+/, "") || undefined }
}

function isSetApart(text: string, { from }: Span): boolean {
  return /(?:^|[\n:：]|```\w*|<answer>)[\s`*]*$/.test(text.slice(Math.max(0, from - 200), from))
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
  const opening = /\{\s*["}]|\[\s*(?:["{[]|(?:-?[\d.]+|true|false|null)\s*[,\]])|(?<![-*] )\[\s*\]/g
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
