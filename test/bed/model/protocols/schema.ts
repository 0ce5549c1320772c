export interface Schema {
  type?: string | string[]
  properties?: Record<string, Schema>
  required?: string[]
  items?: Schema
  anyOf?: Schema[]
  oneOf?: Schema[]
  allOf?: Schema[]
  [keyword: string]: unknown
}

/** A tool's schema and every schema inside it, each with its path. */
export function* nodesOf(schema: Schema, path: string): Generator<[Schema, string]> {
  yield [schema, path]
  for (const [name, property] of Object.entries(schema.properties ?? {})) {
    yield* nodesOf(property, `${path}.properties[${name}]`)
  }
  if (schema.items) yield* nodesOf(schema.items, `${path}.items`)
  for (const keyword of ["anyOf", "oneOf", "allOf"] as const) {
    for (const [index, choice] of (schema[keyword] ?? []).entries())
      yield* nodesOf(choice, `${path}.${keyword}[${index}]`)
  }
}
