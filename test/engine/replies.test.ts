import { readFileSync } from "node:fs"
import { describe, expect, it } from "vitest"
import { AnswerReader, type Expected } from "../../src/engine/answer/reader.ts"

const TASK = { prompt: "Review the change in src/billing." }
const REPLIES = readFileSync(new URL("fixtures/replies.txt", import.meta.url), "utf8")
  .split(/\r?\n/)
  .flatMap((line) => {
    const [, label, text] = /^(\w+) \w+ (.*)/.exec(line) ?? []
    return text ? { isAnswer: label === "answer", text: text.replaceAll("\\n", "\n") } : []
  })

/** What comes of a worker's messages, of which the last repeats. */
function converse(messages: string[], hasWorked = false, expected: Expected = TASK) {
  const reader = new AnswerReader(expected)
  if (hasWorked) reader.sawWork()
  for (let repairs = 0; ; repairs++) {
    const read = reader.read({ kind: "answer", text: messages[repairs] ?? messages.at(-1) ?? "" })
    if ("status" in read) return { ...read, repairs }
  }
}

describe("of the model-labelled replies", () => {
  const doubted = (isAnswer: boolean, hasWorked: boolean) =>
    REPLIES.filter((reply) => reply.isAnswer === isAnswer && converse([reply.text], hasWorked).repairs > 0)

  it.each([
    { when: "with no tool call", hasWorked: false, caught: 152, troubled: 4 },
    { when: "after a tool call", hasWorked: true, caught: 118, troubled: 3 },
  ])("$when, $caught non-answers and $troubled answers are asked about", ({ hasWorked, caught, troubled }) => {
    expect(doubted(false, hasWorked).length).toBeGreaterThanOrEqual(caught)
    expect(doubted(true, hasWorked).length).toBeLessThanOrEqual(troubled)
  })

  it("an answer that was doubted is kept once the worker confirms it", () => {
    for (const { text } of doubted(true, false)) {
      expect(converse([text, `<answer>${text}</answer>`])).toEqual({ status: "done", value: text, repairs: 1 })
    }
  })
})

describe("a worker that has used no tool", () => {
  it.each([
    "That isn't a task I should take on.",
    "Welchen Commit meinst du? Es gibt mehrere.",
    "麻烦把改动的内容发给我。",
  ])("and stands by %j has given no answer", (text) =>
    expect(converse([text])).toMatchObject({ status: "failed", cannot: text, repairs: 1 }),
  )

  it("is not doubted for words that the task asks for", () => {
    const text = "I'm not able to come on Friday. Could we move it? Monday is free."
    expect(converse([text], false, { prompt: "Draft an email to Li." })).toMatchObject({ value: text, repairs: 0 })
  })

  it("cannot follow an excuse with an empty list", () => {
    const messages = ["No code was provided.", "[]"]
    expect(converse(messages, false, { ...TASK, schema: { type: "array" } })).toMatchObject({ cannot: messages[0] })
  })
})

it("what a worker could not do with its tools may be its finding, and is kept if it stands by it", () => {
  const text = "I couldn't make the two requests overlap."
  expect(converse([text], true)).toEqual({ status: "done", value: text, repairs: 1 })
})
