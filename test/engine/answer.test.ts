import { expect, it } from "vitest"
import { readAnswer } from "../../src/engine/answer.ts"

const OBJECT = { type: "object", properties: { n: { type: "number" } }, required: ["n"] }

it.each([
  ['{"n":1}', OBJECT, { n: 1 }],
  ['Here:\r\n```JSON\r\n{"n":1}\r\n```\r\nSee [1] and {}.', OBJECT, { n: 1 }],
  ['It\'s "done" {mostly}: {"n":1,"s":"} ``` \\""} as in [2].', OBJECT, { n: 1, s: '} ``` "' }],
  ['A draft:\n```json\n{"n":0}\n```\nFinal: {"n":1}', OBJECT, { n: 1 }],
  ['```js\nconst a = {"n":0}\n```\n```\n{"n":1}\n```', OBJECT, { n: 1 }],
  ['The list: ["a", "b"]', { type: "array" }, ["a", "b"]],
  ["I count them: 42", { type: "integer" }, 42],
  ["false", { type: "boolean" }, false],
  ['"quoted"', { type: "string" }, "quoted"],
  ["42", { type: "string" }, "42"],
  ['It ends:\n"so"', { type: "string" }, 'It ends:\n"so"'],
  ['I choose "no"', { enum: ["yes", "no"] }, "no"],
  ["hello", { type: ["string", "null"] }, "hello"],
  ["1", { enum: ["1", "2"] }, "1"],
  ["yes", { enum: ["yes", "no"] }, "yes"],
])("finds the value in %j", (text, schema, value) => {
  expect(readAnswer(text, schema)).toEqual({ value })
})

it.each([
  ['Like {"n":0}. My answer: {"n":"one"}', "number"],
  ['{"inner": {"n":1}, "cut', "not valid JSON"],
  ['{"inner": {"n":1},}', "not valid JSON"],
  ["I could not do it.", "no JSON"],
])("takes no part or draft of %j for the answer", (text, error) => {
  expect(readAnswer(text, OBJECT)).toEqual({ errors: [expect.stringContaining(error)] })
})
