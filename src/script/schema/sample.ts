import { follow, isRecord, normalizeSchema, type SchemaObject, toRegExp } from "./dialect.ts"

/** Past these, only what the schema requires is filled in, so that recursive schemas end. */
const FULL_DEPTH = 8
const MAX_DEPTH = 40
const MAX_PARTS = 20_000

const FORMATS: Record<string, string> = {
  "date-time": "2000-01-01T00:00:00Z",
  date: "2000-01-01",
  time: "00:00:00Z",
  email: "sample@example.com",
  uri: "https://example.com/",
  url: "https://example.com/",
  uuid: "00000000-0000-4000-8000-000000000000",
}

interface Place {
  name: string
  depth: number
  /** Tells the items of a list apart. */
  index: number
}

/** A small value that meets the schema, for a run with no model. `not` and `if` are not considered. */
export function sampleFor(schema: unknown): unknown {
  const root = normalizeSchema(schema)
  let parts = 0

  /** One schema with the references and alternatives folded in. */
  function flatten(given: unknown, depth: number): SchemaObject {
    if (!isRecord(given) || depth > MAX_DEPTH || ++parts > MAX_PARTS) return {}
    const { $ref, allOf, anyOf, oneOf, ...own } = given
    const choices = [anyOf, oneOf].map(listOf).map((list) => {
      const ending = list.find((choice) => isRecord(choice) && choice.type === "null")
      return (depth > FULL_DEPTH && ending) || (list.find((choice) => choice !== ending) ?? ending)
    })
    const others = [$ref && follow(root, String($ref)), ...listOf(allOf), ...choices].filter(isRecord)
    return others.map((other) => flatten(other, depth + 1)).reduce(merge, own)
  }

  function sample(given: unknown, place: Place): unknown {
    if (place.depth > MAX_DEPTH || parts > MAX_PARTS) return null
    const schema = flatten(given, place.depth)
    if ("const" in schema) return schema.const
    if (Array.isArray(schema.enum)) return schema.enum[place.index % schema.enum.length]
    const inner = (part: unknown, name: string, index: number) => sample(part, { name, index, depth: place.depth + 1 })
    const isFull = place.depth <= FULL_DEPTH
    switch (typeOf(schema, isFull)) {
      case "object": {
        const properties = recordOf(schema.properties)
        const optional = isFull ? Object.keys(properties).filter((name) => !isImpossible(properties[name])) : []
        const names = new Set([...optional, ...listOf(schema.required).map(String)])
        for (let number = 1; names.size < Math.min(Number(schema.minProperties ?? 0), MAX_PARTS); number++)
          names.add(`key${number}`)
        const fill = (name: string) => [name, inner(properties[name] ?? schema.additionalProperties, name, place.index)]
        return Object.fromEntries([...names].map(fill))
      }
      case "array": {
        const leading = listOf(schema.prefixItems)
        const wanted = Math.max(
          Number(schema.minItems ?? 0),
          leading.length,
          Number(isFull && !isImpossible(schema.items)),
        )
        const length = Math.min(wanted, Number(schema.maxItems ?? MAX_PARTS), MAX_PARTS)
        return Array.from({ length }, (_, index) =>
          inner(leading[index] ?? schema.items ?? schema.contains, place.name, index),
        )
      }
      case "integer":
        return sampleNumber(schema, place.index, true)
      case "number":
        return sampleNumber(schema, place.index, false)
      case "boolean":
        return place.index % 2 === 0
      case "null":
        return null
      default:
        return sampleText(schema, place)
    }
  }

  return sample(root, { name: "text", depth: 0, index: 0 })
}

const listOf = (value: unknown): unknown[] => (Array.isArray(value) ? value : [])
const recordOf = (value: unknown): SchemaObject => (isRecord(value) ? value : {})
const isImpossible = (schema: unknown) => schema === false || (isRecord(schema) && JSON.stringify(schema.not) === "{}")

function merge(a: SchemaObject, b: SchemaObject): SchemaObject {
  const merged = { ...b, ...a }
  if (a.required && b.required) merged.required = [a.required, b.required].flat()
  if (!isRecord(a.properties) || !isRecord(b.properties)) return merged
  const own = a.properties
  const both = Object.entries(b.properties).map(([name, part]) => [name, { allOf: [part, own[name]] }])
  return { ...merged, properties: { ...own, ...Object.fromEntries(both) } }
}

function typeOf(schema: SchemaObject, isFull: boolean): unknown {
  const types = [schema.type ?? []].flat()
  if (types.includes("null") && (!isFull || types.length === 1)) return "null"
  const implied = schema.properties || schema.required ? "object" : schema.items || schema.prefixItems ? "array" : ""
  return (
    types.find((type) => type !== "null") ?? (implied || ("minimum" in schema || "maximum" in schema ? "number" : ""))
  )
}

function sampleNumber(schema: SchemaObject, index: number, isWhole: boolean): number {
  const bound = (key: string, otherwise: number) => Number(schema[key] ?? otherwise)
  const [above, below] = [bound("exclusiveMinimum", -Infinity), bound("exclusiveMaximum", Infinity)]
  const [low, high] = [Math.max(bound("minimum", above), above), Math.min(bound("maximum", below), below)]
  const step = bound("multipleOf", 1)
  const [first, last] = [Math.ceil(low / step), Math.floor(high / step)]
  const candidates = [Math.max(1, first) + index, first + 1 + index, last - index, last - 1].map(
    (count) => count * step,
  )
  const fits = (value: number) => value >= low && value <= high && value > above && value < below
  return candidates.find((value) => fits(value) && (!isWhole || Number.isInteger(value))) ?? (low + high) / 2
}

function sampleText(schema: SchemaObject, { name, index }: Place): string {
  const [least, most] = [Math.min(Number(schema.minLength ?? 0), MAX_PARTS), Number(schema.maxLength ?? Infinity)]
  const format = String(schema.format)
  const plain = Object.hasOwn(FORMATS, format)
    ? String(FORMATS[format])
    : `sample-${name}${index > 0 ? `-${index + 1}` : ""}`
  const text = plain.padEnd(least, "x").slice(most === 0 ? plain.length : -most)
  const pattern = typeof schema.pattern === "string" ? schema.pattern : undefined
  return pattern ? textMatching(pattern, text, least) : text
}

/** Covers patterns made of characters, classes, groups and counts; for others the plain sample stands. */
function textMatching(pattern: string, plain: string, least: number): string {
  const ATOM = /(\\[pP]\{\w+\}|\\.|\[(?:\\.|[^\]\\])*\]|[^\\[])(?:\{(\d+)(?:,\d*)?\}|([*+?]))?\??/g
  const CHARACTERS = [..."aA1_- ./:中", ...Array.from({ length: 95 }, (_, code) => String.fromCharCode(32 + code))]
  const single = pattern.replace(/\((\?:)?([^()|]*)(\|[^()]*)?\)([*?])?\+?/g, (_all, _mark, first, _rest, optional) =>
    optional ? "" : first,
  )
  const build = (repeats: number) =>
    (single.split("|")[0] ?? "").replace(/^\^|(?<!\\)\$$/g, "").replace(ATOM, (_all, atom, count, mark) => {
      const test = toRegExp(`^${atom}$`)
      const character = CHARACTERS.find((each) => test?.test(each)) ?? atom
      return character.repeat(Math.min(Number(count ?? (mark === "+" || mark === "*" ? repeats : 1)), MAX_PARTS))
    })
  const built = [build(1), build(Math.max(least, 1))].find((text) => text.length >= least)
  return built?.padEnd(least, "x") ?? plain
}
