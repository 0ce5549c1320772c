import { oneLine } from "../util/text.ts"
import { diagnose } from "./diagnostics/catalogue.ts"
import { ScriptError } from "./diagnostics/diagnostic.ts"
import { metaNodeOf } from "./parse/meta.ts"
import { Reader } from "./parse/reader.ts"
import { compileSchema } from "./schema/compile.ts"
import { isRecord, type SchemaObject } from "./schema/dialect.ts"
import { sampleFor } from "./schema/sample.ts"
import type { Script } from "./script.ts"

/**
 * Args as a user or a model gave them, by chat, command or flag: text that is a JSON object or array is that value.
 * With `meta.args` they stay as they are, since the schema decides how text is read.
 */
export function readArgs({ meta }: Script, given: unknown): unknown {
  return meta.args || typeof given !== "string" ? given : (structureIn(given) ?? given)
}

/** Models and shell users put JSON in a code fence or in quotes, or encode it twice. */
function structureIn(text: string): object | undefined {
  const trimmed = text.trim()
  const quoted = /^(?:```(?:json)?(.*)```|`(.*)`|'(.*)')$/is.exec(trimmed)
  try {
    const value: unknown = JSON.parse(quoted?.slice(1).join("") ?? trimmed)
    if (typeof value === "string") return structureIn(value)
    return typeof value === "object" && value !== null ? value : undefined
  } catch {
    return undefined
  }
}

/** The script's `args`: as given or, with `meta.args`, parsed, defaulted and checked. Throws a `ScriptError`. */
export async function prepareArgs({ meta, entry }: Script, given: unknown): Promise<unknown> {
  const schema = meta.args
  if (!schema) return given
  const validate = compileSchema(schema, "args")
  const readings = readingsOf(given, schema).map((value) => ({ value, problems: validate(value) }))
  const valid = readings.find(({ problems }) => problems.length === 0)
  if (valid) return valid.value
  const reader = new Reader([entry])
  const metaNode = metaNodeOf(reader, entry)
  const node = metaNode && reader.propertiesOf(metaNode).values.get("args")
  const problems = readings[0]?.problems ?? []
  throw new ScriptError(
    [diagnose("bad-args", node && reader.positionOf(node), meta.name, problems, usage(schema))],
    [entry],
  )
}

/** What the user may have meant, likeliest first. Each is a copy, since defaults are written into it. */
function readingsOf(given: unknown, schema: SchemaObject): unknown[] {
  if (given === undefined || given === null || given === "") {
    if (schema.default !== undefined) return [structuredClone(schema.default)]
    return [schema.type].flat().includes("object") || schema.properties ? [{}, given] : [given]
  }
  if (typeof given !== "string") return [structuredClone(given)]
  const field = textField(schema)
  // Broken JSON is a mistake to report, not words to pass on.
  const asText = field === undefined || /^\s*\{/.test(given) ? [given] : [given, { [field]: given }]
  const structure = structureIn(given)
  if (structure) return [structure, ...asText]
  try {
    return [JSON.parse(given), ...asText]
  } catch {
    return asText
  }
}

/** The field that plain words fill: the only required one or, with none required, the only one that is text. */
function textField(schema: SchemaObject): string | undefined {
  const properties = isRecord(schema.properties) ? schema.properties : {}
  const isText = (name: string) => isRecord(properties[name]) && properties[name].type === "string"
  const required: string[] = Array.isArray(schema.required) ? schema.required : []
  const names = required.length > 0 ? required : Object.keys(properties).filter(isText)
  return names.length === 1 ? names.find(isText) : undefined
}

function usage(schema: SchemaObject): string {
  return [oneLine(JSON.stringify(sampleFor(schema)), 300), ...describeArgs(schema)].join("\n  ")
}

/** A line for each field that a script takes, after one for the whole if that has a description or no fields. */
export function describeArgs(schema: SchemaObject): string[] {
  function line(name: string, field: unknown): string {
    const { type = "any", description, enum: choices, default: usual } = isRecord(field) ? field : {}
    const facts = [
      Array.isArray(choices) ? choices.join(" | ") : [type].flat().join(" or "),
      Array.isArray(schema.required) && schema.required.includes(name) && "required",
      usual !== undefined && `default ${JSON.stringify(usual)}`,
      name === textField(schema) && "plain words go here",
    ]
    return oneLine(`${name} (${facts.filter(Boolean).join(", ")})${description ? `: ${description}` : ""}`, 240)
  }
  const fields = Object.entries(isRecord(schema.properties) ? schema.properties : {})
  const whole = fields.length === 0 || schema.description ? [line("args", schema)] : []
  return [...whole, ...fields.map(([name, field]) => line(name, field))]
}

/** The flags of `/goal`, as they were typed. */
export type GoalFlags = Partial<Record<"attempts" | "first" | "rounds" | "test", string>> & {
  commit?: boolean
  confirm?: boolean
}

/** A goal's args, in words or as JSON, with its flags among them. The script's schema judges their values. */
export function withGoalFlags(given: unknown, { attempts, first, rounds, test, commit, confirm }: GoalFlags): unknown {
  const numberIn = (text: string | undefined) =>
    text !== undefined && /^-?[\d.]+$/.test(text) ? Number(text) : undefined
  const all = {
    attempts: numberIn(attempts) ?? attempts?.split(","),
    first,
    max_rounds: numberIn(rounds) ?? rounds,
    test_command: test,
    commit,
    confirm,
  }
  const fields = Object.entries(all).filter(([, value]) => value !== undefined)
  const args = typeof given === "string" ? structureIn(given) : given
  // Broken JSON is still to be reported.
  if (fields.length === 0 || (!args && /^\s*\{/.test(String(given)))) return given
  return { ...(isRecord(args) ? args : { goal: given }), ...Object.fromEntries(fields) }
}
