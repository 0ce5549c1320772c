import fc from "fast-check"
import { describe, expect, test } from "vitest"
import { prepareArgs } from "../../src/script/args.ts"
import { parseScript } from "../../src/script/load.ts"
import { compileSchema } from "../../src/script/schema/compile.ts"
import { sampleFor } from "../../src/script/schema/sample.ts"

const text = { type: "string" }
const object = (properties: object, rest = {}) => ({
  type: "object",
  properties,
  required: Object.keys(properties),
  ...rest,
})
const shared = { $id: "item", ...text }

const DIALECTS: [string, object, valid: unknown, invalid: unknown][] = [
  [
    "draft 4",
    { $schema: "http://json-schema.org/draft-04/schema#", id: "a", type: "number", minimum: 0, exclusiveMinimum: true },
    1,
    0,
  ],
  [
    "draft 7 tuples",
    { type: "array", items: [text, { type: "integer" }], additionalItems: false },
    ["a", 1],
    ["a", 1, 2],
  ],
  ["draft 2020 tuples", { $schema: "https://json-schema.org/draft/2020-12/schema", prefixItems: [text] }, ["a"], [1]],
  ["required on the property", { type: "object", properties: { a: { ...text, required: true } } }, { a: "" }, {}],
  [
    "nullable",
    object({ a: { ...text, enum: ["x"], nullable: true }, b: { nullable: true } }),
    { a: null, b: 1 },
    { a: "y", b: 1 },
  ],
  ["unknown keywords and formats", { ...text, format: "path", "x-hint": 1, description: null }, "a", 1],
  [
    "a repeated $id",
    object({ a: shared, b: shared, c: { $ref: "item" } }),
    { a: "", b: "", c: "" },
    { a: "", b: "", c: 1 },
  ],
  ["a pattern that is not Unicode", { ...text, pattern: "^[\\w\\-\\_]+\\:\\d{2}$" }, "a-b:12", "a b"],
  ["a Unicode pattern", { ...text, pattern: "^\\p{L}+$" }, "中文", "12"],
  ["an empty enum", { type: "array", items: { enum: [] } }, [], ["a"]],
  [
    "properties named like keywords",
    object({ type: text, id: text, constructor: text }),
    { type: "", id: "", constructor: "" },
    { type: "", id: "" },
  ],
  [
    "a recursive $ref",
    object({ kids: { type: "array", items: { $ref: "#" } } }),
    { kids: [{ kids: [] }] },
    { kids: [{}] },
  ],
  ["definitions", { $ref: "#/definitions/a b", definitions: { "a b": text } }, "a", 1],
  ["decimal multiples", { type: "number", multipleOf: 0.1, maximum: 0.5 }, 0.3, 0.35],
]

describe("a schema", () => {
  test.each(DIALECTS)("may use %s", async (_name, schema, valid, invalid) => {
    const validate = compileSchema(schema)
    expect(validate(valid)).toEqual([])
    expect(validate(invalid)).not.toEqual([])
    expect(validate(sampleFor(schema))).toEqual([])
  })

  test("names each miss, and leaves the answer as it is", async () => {
    const schema = object({ level: { enum: ["low"] }, n: text, d: { default: 1 } }, { additionalProperties: false })
    const answer = { level: "high", n: 1, extra: 1 }
    expect(compileSchema(schema)(answer)).toEqual([
      "the answer must have required property 'd'",
      'the answer must NOT have additional properties: "extra"',
      '/level must be equal to one of the allowed values: ["low"]',
      "/n must be string",
    ])
    expect(answer).not.toHaveProperty("d")
  })

  test.each([
    [{ type: "str" }, '`type` is "str"'],
    [{ items: { minLength: "1" } }, "`items.minLength` must be a number"],
    [{ pattern: "(" }, "regular expression"],
    [{ anyOf: {} }, "list of schemas"],
    [{ $ref: "https://example.com/a.json" }, "points to nothing"],
    [{ $ref: "#/$defs/a" }, "points to nothing"],
    [{ uniqueItems: "yes" }, "uniqueItems"],
  ])("is refused: %j", async (schema, reason) => {
    expect(() => compileSchema(schema)).toThrow(reason)
  })
})

describe("a sample", () => {
  test("is small and readable", () => {
    const schema = object({
      files: { type: "array", items: text },
      ok: { type: "boolean" },
      n: { type: ["null", "integer"] },
    })
    expect(sampleFor(schema)).toEqual({ files: ["sample-files"], ok: true, n: 1 })
  })

  test.each([
    { ...text, pattern: "^(feat|fix)/[a-z0-9-]+$", minLength: 12 },
    { ...text, pattern: "^CVE-\\d{4}-\\d{4,}(\\.\\d+)?$" },
    { ...text, pattern: "^https?://" },
    { type: "array", items: text, minItems: 3, uniqueItems: true },
    { type: "number", exclusiveMinimum: 0, exclusiveMaximum: 1 },
    { allOf: [object({ a: { type: "integer" } }), object({ a: { minimum: 5 }, b: text })] },
    object({ next: { anyOf: [{ $ref: "#" }, { type: "null" }] } }),
    { type: "object", additionalProperties: { type: "integer" }, minProperties: 2 },
  ])("meets %j", async (schema) => {
    expect(compileSchema(schema)(sampleFor(schema))).toEqual([])
  })

  test("meets random schemas", async () => {
    const range = (low: string, high: string, min: number) =>
      fc.tuple(fc.integer({ min, max: 4 }), fc.nat(20)).map(([from, more]) => ({ [low]: from, [high]: from + more }))
    const typed = (type: string, rest: fc.Arbitrary<object>) => rest.map((each) => ({ type, ...each }))
    const { schema } = fc.letrec<{ schema: object }>((tie) => ({
      schema: fc.oneof(
        { maxDepth: 3 },
        typed("string", range("minLength", "maxLength", 0)),
        typed("integer", range("minimum", "maximum", -30)),
        fc.constantFrom({ type: "boolean" }, { const: null }, { enum: [1, "a"] }, {}),
        typed(
          "array",
          fc.tuple(tie("schema"), range("minItems", "maxItems", 0)).map(([items, rest]) => ({ items, ...rest })),
        ),
        fc.dictionary(fc.constantFrom("a", "b", "type"), tie("schema")).map((properties) => object(properties)),
        fc.record({ anyOf: fc.array(tie("schema"), { minLength: 1, maxLength: 2 }) }),
      ),
    }))
    const meets = async (each: object) => void expect(compileSchema(each)(sampleFor(each))).toEqual([])
    await fc.assert(fc.asyncProperty(schema, meets), { seed: 3, numRuns: 200 })
  })
})

describe("args", () => {
  const prepare = async (schema: object | undefined, given: unknown) =>
    prepareArgs(await parseScript(`export const meta = ${JSON.stringify({ args: schema })}`), given)
  const review = {
    type: "object",
    properties: { path: { ...text, default: "." }, depth: { type: "integer", default: 2 } },
  }

  test.each([
    [undefined, '{"a":1}', '{"a":1}'],
    [undefined, undefined, undefined],
    [review, undefined, { path: ".", depth: 2 }],
    [review, '{"depth":5}', { path: ".", depth: 5 }],
    [review, Object.freeze({ path: "src" }), { path: "src", depth: 2 }],
    [review, "my folder", { path: "my folder", depth: 2 }],
    [review, "123", { path: "123", depth: 2 }],
    [{ ...review, type: ["object", "string"], default: {} }, undefined, { path: ".", depth: 2 }],
    [{ ...review, type: ["object", "string"] }, "words", "words"],
    [text, "123", "123"],
    [{ type: "array", default: [1] }, "", [1]],
  ])("with the schema %j, %j becomes %j", async (schema, given, expected) => {
    expect(await prepare(schema, given)).toEqual(expected)
  })

  test.each([
    [review, '{"depth":"deep"}', "args.depth must be integer"],
    [review, "{depth: 5}", "args must be object"],
    [object({ a: text, b: text }), "words", "args must be object"],
    [text, undefined, "args must be string"],
  ])("with the schema %j, %j is refused", async (schema, given, reason) => {
    await expect(prepare(schema, given)).rejects.toThrow(reason)
  })
})
