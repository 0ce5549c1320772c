import { messageOf } from "../errors.ts"
import { compileSchema } from "../script/schema.ts"
import { fence } from "../text.ts"
import type { StepOptions } from "./host.ts"

type Schema = NonNullable<StepOptions["schema"]>
export type Reading = { value: unknown } | { errors: string[] }

export function schemaInstruction(schema: Schema): string {
  const instruction =
    "Your final message must be one JSON value that matches this JSON Schema. It replaces any StructuredOutput tool."
  return fence("answer-format", `${instruction}\n${JSON.stringify(schema)}`)
}

export function repairPrompt(errors: string[]): string {
  return `Your answer does not match the JSON Schema:\n${errors.map((error) => `- ${error}`).join("\n")}
Do not redo the work. Reply with the whole corrected JSON and nothing else.`
}

/**
 * Finds the JSON that a worker meant as its answer, bare, fenced or among prose, and checks it.
 * Only one candidate is checked: an earlier draft that happens to match must not stand in for a final answer that does not.
 */
export function readAnswer(text: string, schema: Schema): Reading {
  const validate = compileSchema(schema)
  const whole = text.trim()
  const type = typeof schema === "object" ? schema.type : undefined
  const isBare = "value" in parse(whole)
  const found = isBare ? whole : candidate(whole, type)
  const read = found === undefined ? { errors: ["The answer holds no JSON."] } : parse(found)
  const errors = "value" in read ? validate(read.value) : read.errors
  if (errors.length === 0) return read
  // Where the schema wants text, text needs no quotes. A broken object is no such thing, nor is a schema of nothing.
  const wantsText = type === "string" || (!/^[{[]/.test(found ?? "") && validate({}).length + validate([]).length > 1)
  const quoted = parse(/"(?:[^"\\]|\\.)*"$/.exec(whole.slice(-1000))?.[0] ?? "")
  const readings = wantsText ? [whole, ...("value" in quoted ? [quoted.value] : [])] : []
  const value = readings.find((reading) => validate(reading).length === 0)
  return value === undefined ? { errors } : { value }
}

function parse(text: string): Reading {
  try {
    return { value: JSON.parse(text) }
  } catch (error) {
    return { errors: [`The answer is not valid JSON: ${messageOf(error)}`] }
  }
}

function candidate(text: string, type: unknown): string | undefined {
  const fenced = lastFenced(text)
  if (fenced !== undefined && text.endsWith("```")) return fenced
  const opener = type === "object" ? "{" : type === "array" ? "[" : ""
  const last = bracketed(text).findLast((span) => span.startsWith(opener))
  if (last !== undefined && text.endsWith(last)) return last
  const scalar = /(?:^|[\s:：])(-?\d+(?:\.\d+)?|true|false|null)\.?$/.exec(text.slice(-100))?.[1]
  const wantsScalar = ["number", "integer", "boolean", "null"].includes(String(type))
  return fenced ?? (wantsScalar ? scalar : last)
}

/** The last code block that is marked as JSON, or is unmarked and looks like it. */
function lastFenced(text: string): string | undefined {
  let found: string | undefined
  let block: { language: string; lines: string[] } | undefined
  for (const line of text.split("\n")) {
    const language = /^\s*```+([^`]*)$/.exec(line)?.[1]?.trim().toLowerCase()
    if (language === undefined) block?.lines.push(line)
    else if (!block) block = { language, lines: [] }
    else {
      const body = block.lines.join("\n").trim()
      if (block.language.startsWith("json") || (!block.language && "value" in parse(body))) found = body
      block = undefined
    }
  }
  return found
}

/** Each outermost span that opens like JSON. One that never closes runs to the end, so its parts are not mistaken for it. */
function bracketed(text: string): string[] {
  const spans: string[] = []
  const opening = /\{\s*["}]|\[\s*(?:["{[\]]|(?:-?[\d.]+|true|false|null)\s*[,\]])/g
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
    spans.push(text.slice(match.index, end))
    opening.lastIndex = end
  }
  return spans
}
