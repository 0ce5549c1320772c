import { UserError } from "../../util/errors.ts"
import { closest } from "../../util/text.ts"
import { MAX_DEPTH } from "../parse/limits.ts"

export type Schema = boolean | SchemaObject
export type SchemaObject = Record<string, unknown>

export const isRecord = (value: unknown): value is SchemaObject =>
  typeof value === "object" && value !== null && !Array.isArray(value)

const TYPES = ["object", "array", "string", "number", "integer", "boolean", "null"]
const ONE_SCHEMA =
  /^(items|contains|additionalProperties|propertyNames|not|if|then|else|unevaluated(Items|Properties))$/
const SCHEMA_LIST = /^(allOf|anyOf|oneOf|prefixItems)$/
const SCHEMA_MAP = /^(properties|patternProperties|dependentSchemas|definitions|\$defs)$/
const NUMBER = /^((min|max)(Length|Items|Properties|Contains|imum)|exclusiveM(in|ax)imum|multipleOf)$/

class SchemaFault extends UserError {}

/** What is wrong with a schema, if anything. This needs no validator, so it is cheap. */
export function schemaProblem(schema: unknown): string | undefined {
  try {
    normalizeSchema(schema)
    return undefined
  } catch (error) {
    if (!(error instanceof SchemaFault)) throw error
    return error.message
  }
}

/** A schema of any draft, or in OpenAPI's dialect, as draft 2020-12 with only local pointers as references. */
export function normalizeSchema(given: unknown): Schema {
  const named = new Map<string, string>()
  const referring: SchemaObject[] = []

  function visit(schema: unknown, path: string[]): Schema {
    if (typeof schema === "boolean") return schema
    if (!isRecord(schema)) throw fault(path, `must be an object such as { type: 'string' }, not ${shown(schema)}`)
    if (path.length > MAX_DEPTH) throw fault([], `is nested over ${MAX_DEPTH} levels deep`)
    for (const name of [schema.$id, schema.id, schema.$anchor && `#${schema.$anchor}`]) {
      if (typeof name === "string" && !named.has(name)) named.set(name, pointerTo(path))
    }
    const entries = Object.entries(modernize(schema)).map(([key, value]) => [key, keyword(key, value, [...path, key])])
    const result: SchemaObject = Object.fromEntries(entries)
    if (result.$ref !== undefined) referring.push(result)
    return result
  }

  function keyword(key: string, value: unknown, path: string[]): unknown {
    if (ONE_SCHEMA.test(key)) return visit(value, path)
    if (SCHEMA_LIST.test(key)) {
      if (!Array.isArray(value)) throw fault(path, "must be a list of schemas")
      return value.map((each, index) => visit(each, [...path, String(index)]))
    }
    if (!SCHEMA_MAP.test(key)) return checkPlain(key, value, path)
    if (!isRecord(value)) throw fault(path, "must be an object with a schema for each name")
    const set = Object.entries(value).filter(([, each]) => each !== undefined)
    return Object.fromEntries(set.map(([name, each]) => [name, visit(each, [...path, name])]))
  }

  const root = visit(given, [])
  for (const schema of referring) {
    const reference = String(schema.$ref)
    const [, base = "", fragment = ""] = /^([^#]*)#?(.*)$/s.exec(reference) ?? []
    schema.$ref = named.get(reference) ?? `${base ? named.get(base) : "#"}${fragment}`
    if (follow(root, String(schema.$ref)) === undefined)
      throw fault(["$ref"], `${shown(reference)} points to nothing in it`)
  }
  return root
}

/** The part of `root` that a local `$ref` points to. */
export function follow(root: unknown, pointer: string): unknown {
  const [start, ...steps] = pointer.split("/")
  let at = start === "#" ? root : undefined
  for (const step of steps) {
    const key = decoded(step).replaceAll("~1", "/").replaceAll("~0", "~")
    at = typeof at === "object" && at !== null && Object.hasOwn(at, key) ? Reflect.get(at, key) : undefined
  }
  return at
}

function decoded(step: string): string {
  try {
    return decodeURIComponent(step)
  } catch {
    return step
  }
}

function pointerTo(path: string[]): string {
  return ["#", ...path.map((key) => encodeURIComponent(key.replaceAll("~", "~0").replaceAll("/", "~1")))].join("/")
}

function modernize(schema: SchemaObject): SchemaObject {
  const { $schema, $id, id, $anchor, $async, nullable, additionalItems, ...rest } = schema
  if (Array.isArray(rest.items)) Object.assign(rest, { prefixItems: rest.items, items: additionalItems })
  if (typeof rest.required === "boolean") rest.required = undefined
  const flagged = Object.entries(isRecord(rest.properties) ? rest.properties : {})
    .filter(([, property]) => isRecord(property) && property.required === true)
    .map(([name]) => name)
  if (flagged.length > 0) rest.required = [...new Set([rest.required ?? [], flagged].flat())]
  if (rest.exclusiveMinimum === true) rest.exclusiveMinimum = rest.minimum
  if (rest.exclusiveMaximum === true) rest.exclusiveMaximum = rest.maximum
  if (nullable === true && rest.type) rest.type = [...new Set([rest.type, "null"].flat())]
  if (nullable === true && Array.isArray(rest.enum)) rest.enum = [...rest.enum, null]
  // A list of choices that was built at run time may be empty, which the validator would refuse.
  if (Array.isArray(rest.enum) && rest.enum.length === 0) Object.assign(rest, { enum: undefined, not: {} })
  const isSet = ([key, value]: [string, unknown]) =>
    value === null
      ? key === "const" || key === "default"
      : value !== undefined && !(value === false && NUMBER.test(key))
  return Object.fromEntries(Object.entries(rest).filter(isSet))
}

function checkPlain(key: string, value: unknown, path: string[]): unknown {
  if (NUMBER.test(key) && typeof value !== "number") throw fault(path, `must be a number, not ${shown(value)}`)
  if ((key === "enum" || key === "required") && !Array.isArray(value))
    throw fault(path, `must be a list, not ${shown(value)}`)
  if (key === "pattern" && (typeof value !== "string" || !toRegExp(value))) {
    throw fault(path, "must be a regular expression, written as text")
  }
  if (key !== "type") return value
  const types = [value].flat().map((type) => type ?? "null")
  const unknown = types.find((type) => !TYPES.includes(String(type)))
  if (unknown === undefined) return Array.isArray(value) ? types : value
  const meant = closest(String(unknown), TYPES)
  throw fault(
    path,
    `is ${shown(unknown)}, but must be ${meant ? `"${meant}" or another` : "one"} of ${TYPES.join(", ")}`,
  )
}

/** People write patterns such as `\-` and `\_`, which are errors in Unicode mode. */
export function toRegExp(pattern: string): RegExp | undefined {
  for (const flags of ["u", ""]) {
    try {
      return new RegExp(pattern, flags)
    } catch {}
  }
  return undefined
}

const shown = (value: unknown) => String(JSON.stringify(value)).slice(0, 80)
const fault = (path: string[], problem: string) =>
  new SchemaFault(`${path.length > 0 ? `\`${path.join(".")}\`` : "it"} ${problem}`)
