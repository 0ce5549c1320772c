import { describe, expect, it } from "vitest"
import { readJson, type Schema } from "../../src/engine/answer/json.ts"
import { firstPrompt, followUp } from "../../src/engine/answer/prompts.ts"
import { AnswerReader } from "../../src/engine/answer/reader.ts"
import { settle } from "../../src/engine/answer/referee.ts"
import { cannotIn, withoutReasoning } from "../../src/engine/answer/tags.ts"
import { finish, type Sent, spend } from "./harness.ts"

const OBJECT = { type: "object", properties: { n: { type: "number" } }, required: ["n"] }
const OPTIONAL = { type: "object", properties: { bugs: { type: "array" } } }
const FINDINGS = { type: "object", properties: { findings: { type: "array" } }, required: ["findings"] }
const REPORT = "1. The query is built from the request's text.\n".repeat(10).trim()

describe("JSON", () => {
  it.each([
    ['{"n":1}', OBJECT, { n: 1 }],
    ['Here, as in [1]:\r\n```JSON\r\n{"n":1}\r\n```\r\n', OBJECT, { n: 1 }],
    ['It\'s "done" {mostly}: {"n":1,"s":"} ``` \\""}', OBJECT, { n: 1, s: '} ``` "' }],
    ['- [ ] one\n\n**Result:** `{"n":1}`', OBJECT, { n: 1 }],
    ['<answer>{"n":1}</answer>', OBJECT, { n: 1 }],
    ['结果：{"n":1}', OBJECT, { n: 1 }],
    ['Here is the JSON. {"n":1}', OBJECT, { n: 1 }],
    ['<|begin_of_box|>{"n":1}<|end_of_box|>', OBJECT, { n: 1 }],
    ['It sets `{"a":1}`, and `{"b": x}`.\n```json\n{"name":"x"}\n```\nSo:\n```json\n{"n":1}\n```', OBJECT, { n: 1 }],
    ['{"n":1}\n\n```json\n{ "n": 1 }\n```', OBJECT, { n: 1 }],
    ['It reads row["id"].\n["a"]', { type: "array" }, ["a"]],
    ["{}", OPTIONAL, {}],
    ['The list: ["a", "b"]', { type: "array" }, ["a", "b"]],
    ["I count them: 42", { type: "integer" }, 42],
    ["```json\n42\n```", { type: "integer" }, 42],
    ["false", { type: "boolean" }, false],
    ['"quoted"', { type: "string" }, "quoted"],
    ["42", { type: "string" }, "42"],
    ['It ends:\n"so"', { type: "string" }, 'It ends:\n"so"'],
    ["hello", { type: ["string", "null"] }, "hello"],
    ["1", { enum: ["1", "2"] }, "1"],
    ["yes", { enum: ["yes", "no"] }, "yes"],
  ])("is found in %j", (text, schema, value) => {
    expect(readJson(text, schema)).toMatchObject({ value })
    expect(readJson(text, schema)).toMatchObject({ faults: [] })
  })

  it.each([
    ['Like {"n":0}. My answer: {"n":"one"}', OBJECT, "more than one"],
    ['First half:\n{"findings":"a"}\nSecond half:\n{"findings":["b"]}', FINDINGS, "more than one"],
    ['First half:\n["a",]\nSecond half:\n["b"]', { type: "array" }, "more than one"],
    ['Something, e.g. {"n":0}', OBJECT, "part of a sentence"],
    [JSON.stringify(OPTIONAL), OPTIONAL, "none of the schema's"],
    ['{"name":"read","arguments":{}}', OPTIONAL, "none of the schema's"],
    ['{"n":1}\n{"n":2}', OBJECT, "more than one"],
    ['A draft:\n```json\n{"n":0}\n```\nFinal: {"n":1}', OBJECT, "more than one"],
    ['I would not say {"n":0}', OBJECT, "part of a sentence"],
    ['{"inner": {"n":1}, "cut', OBJECT, "not valid JSON"],
    ['{"inner": {"n":1},}', OBJECT, "not valid JSON"],
    ["I could not do it.", OBJECT, "no JSON"],
    ["There are three, see [1]", { type: "array" }, "no JSON"],
    ["The function returns []", { type: "array" }, "no JSON"],
    ["It is not true", { type: "boolean" }, "no JSON"],
    ["Fewer than 42", { type: "integer" }, "no JSON"],
    ['I would never say "yes"', { enum: ["yes", "no"] }, "no JSON"],
  ])("is not taken from %j", (text, schema, error) => {
    expect(readJson(text, schema)).toMatchObject({ errors: expect.arrayContaining([expect.stringContaining(error)]) })
  })
})

describe("reasoning", () => {
  it.each([
    ['<think>{"verdict":"yes"} No, wait.</think> No.', "No."],
    ["\n<think>\nOne ``` and a `</think>`.\n</think>\n\nTwo", "Two"],
    ["<|channel|>analysis<|message|>a<|end|><|start|>assistant<|channel|>final<|message|>b", "b"],
    ["<|channel>thought\na<channel|>b", "b"],
    ["◁think▷a◁/think▷b", "b"],
    ["<reasoning>a</reasoning>\nb", "b"],
    ["<think>a</think><think>b</think>c", "c"],
    ["<thinking>a</thinking>\r\nb\n<THINK>c</THINK>\nd", "b\nd"],
    ["[THINK]a[/THINK]b", "b"],
    ["The template opened it.\n</think>\n\nb", "b"],
    ["So no.</think>b", "b"],
    ["<think>It never ends", ""],
  ])("is taken out of %j", (message, rest) => {
    expect(withoutReasoning(message)).toBe(rest)
  })

  it.each([
    "Strip `<think>` and `</think>` first.",
    "It sends:\n```\n<think>\nx\n</think>\n```\nand no more.",
    "The parser keeps <think>x</think> as it is.",
    "A lone </think> is kept.",
    '{"tag":"a</think>b"}',
    "It strips all up to </think>\nand no more.",
    "代码没有处理</think>标签。",
    "Two bugs:\n<think> is not stripped.\nThe path is not checked.",
    "<thinking> tags are stripped in line 4.\n<done/>",
    "So:\n\n    <think>x</think>\n\nis sent.",
    "~~~\n<think>\nx\n</think>\n~~~\nis sent.",
    "````md\n```\n<think>x</think>\n```\n````\nis sent.",
    "<review>\n<reasoning>It leaks.</reasoning>\n</review>",
  ])("is not seen in %j", (message) => {
    expect(withoutReasoning(message)).toBe(message)
  })

  it("is kept in a tag that the prompt asks for", () => {
    const answer = "<reasoning>It leaks.</reasoning>\n<score>2</score>"
    const prompt = "Give <reasoning>, then <score>. Does it strip <think>?"
    expect(converse([`<think>Hm.</think>${answer}<done/>`], { prompt })).toMatchObject({ value: answer })
  })
})

describe("<cannot>", () => {
  it.each([
    "<cannot>no access</cannot>",
    'I tried "twice".\n<CANNOT> no access </CANNOT> Sorry!',
    '{"findings":[]}\n<cannot>no access</cannot>',
    '{"findings":[],"note":"<cannot>no access</cannot>"}',
    "```xml\n<cannot>no access</cannot>\n```",
    "Well.\n`<cannot>no access</cannot>`",
    "<cannot>no access",
    "no access\n<cannot/>",
    '<cannot reason="no access"/>',
    'It is 5" wide. <cannot>no access</cannot> ',
  ])("is seen in %j", (message) => {
    expect(cannotIn(message)?.reason).toBe("no access")
  })

  it.each([
    "A worker ends with `<cannot>why</cannot>`.",
    "The <cannot> tag is parsed twice.",
    "A worker ends with <cannot>why</cannot> when it gives up.",
    "> <cannot>why</cannot>\nis what the log holds.",
    "```\n<cannot>why</cannot>\n```\nThat is the format.",
    '{"detail":"It takes <cannot>x</cannot> for a refusal"}',
    firstPrompt("Say this back.", undefined),
  ])("is only mentioned in %j", (message) => {
    expect(cannotIn(message)).toBeUndefined()
  })

  it("is offered in under 400 bytes, and again with the schema in every follow-up", () => {
    expect(Buffer.byteLength(firstPrompt("", undefined))).toBeLessThan(400)
    expect(followUp("Again.", OBJECT)).toMatch(/<cannot>.*"required":\["n"\]/s)
  })
})

const WORK = Symbol("a tool call")

interface Setting {
  schema?: Schema
  prompt?: string
  /** What the judge says, if it is asked. By default it gives no verdict. */
  picks?: string
}

/** What comes of a worker's messages, of which the last repeats, how often it was asked again, and what a judge saw. */
function converse(messages: (string | typeof WORK)[], { schema, prompt = "Review the code.", picks }: Setting = {}) {
  const reader = new AnswerReader({ prompt, schema })
  for (let at = 0, repairs = 0; ; at++) {
    const text = messages[Math.min(at, messages.length - 1)] ?? ""
    if (text === WORK) {
      reader.sawWork()
      continue
    }
    const read = reader.read({ kind: "answer", text })
    if ("status" in read) return { ...read, repairs }
    if ("ask" in read) repairs++
    else {
      const outcome = settle(read, picks ? { status: "done", value: { message: picks } } : undefined)
      return { ...outcome, repairs, judged: read.candidates.map(({ message }) => message) }
    }
  }
}

describe("a text answer", () => {
  it.each([
    "The LICENSE file is missing.",
    "Unable to log in after password reset",
    "What is a monad?",
    "DONE",
    "  indented\r\n```\ncode\n```",
    "**bold**",
    "A worker ends with `<done/>`, or:\n```\n<done/>\n```",
    "没有发现问题。",
  ])("%j is taken at once with the mark, and is exactly that", (text) => {
    for (const mark of [
      "<done/>",
      " <done/>",
      "\r\n\r\n<done />\r\n",
      "\n`<done/>`",
      "\n**<DONE/>**",
      "\n<done></done>.",
    ])
      expect(converse([text + mark])).toEqual({ status: "done", value: text, repairs: 0 })
  })

  it("may have the mark on a line of its own further up", () => {
    expect(converse(["Fixed.\n<done/>\n<new-tests>t</new-tests>"])).toMatchObject({
      value: "Fixed.\n<new-tests>t</new-tests>",
    })
  })

  const UNMARKED = [
    "Ran out of steps before reaching the billing module.",
    "Now let me produce the final diff:",
    "I cannot change a file without seeing it.",
    '<tool_call>\n{"name":"read","arguments":{}}\n</tool_call>',
    "I will end with <done/> when I am through.",
    "It sends:\n```\n<done/>\n```",
    REPORT,
  ]

  it.each(UNMARKED)("with no mark, %j is taken only if the worker or a judge says so", (text) => {
    expect(converse([WORK, text, "<done/>"])).toEqual({ status: "done", value: text, repairs: 1 })
    expect(converse([WORK, text, WORK, "Fine. <done/>"])).toEqual({ status: "done", value: "Fine.", repairs: 1 })
    expect(converse([text, "<cannot>No.</cannot>"])).toMatchObject({ cannot: "No." })
    expect(converse([text], { picks: "first" })).toMatchObject({ value: text, isUnmarked: true, repairs: 1 })
    for (const picks of ["none", undefined])
      expect(converse([WORK, text], { picks })).toMatchObject({
        status: "failed",
        error: expect.stringContaining(text),
      })
  })

  it("is read the same whatever the task says", () => {
    const read = (prompt: string) => converse(["I can't help with that."], { prompt, picks: "none" })
    expect(read("Review src/email.js")).toEqual(read("Review src/billing.js"))
  })

  it("is not replaced by the words that come with its confirmation", () => {
    const messages = [REPORT, "Yes, that was all. <done/>"]
    expect(converse(messages, { picks: "first" })).toMatchObject({
      value: REPORT,
      judged: [REPORT, "Yes, that was all."],
    })
    expect(converse(["Let me think it over.", "no <done/>"], { picks: "second" })).toMatchObject({ value: "no" })
    expect(converse(["no", "Yes, I have finished. <done/>"], { picks: "first" })).toMatchObject({ value: "no" })
    expect(converse([REPORT, `${REPORT}<done/>`])).toEqual({ status: "done", value: REPORT, repairs: 1 })
  })

  it("is given together with those words if no judge can tell them apart", () => {
    expect(converse(["no", "That is all. <done/>"])).toMatchObject({ value: "no\n\nThat is all.", isUnmarked: true })
  })

  it("is missing, and not declined, if the judge finds it in neither message", () => {
    expect(converse(["I will.", "All done. <done/>"], { picks: "none" })).not.toHaveProperty("cannot")
    expect(converse(["I will.", "All done. <done/>"], { picks: "none" })).toMatchObject({ status: "failed" })
  })

  it("is never what was said before a tool call", () => {
    expect(converse(["Let me look.", WORK, "<done/>", "It leaks.<done/>"])).toMatchObject({ value: "It leaks." })
  })

  it("is not asked for without end", () => {
    const messages = Array(9).fill(["It leaks.", WORK]).flat()
    expect(converse(messages, { picks: "first" })).toMatchObject({ value: "It leaks.", repairs: 3 })
  })

  it.each([" \u200b ", "\u200b<done/>", "<think>so</think>", "<done/>"])(
    "%j is empty, and is asked for once",
    (text) => {
      expect(converse([text, "b<done/>"])).toEqual({ status: "done", value: "b", repairs: 1 })
      expect(converse([text])).toMatchObject({ status: "failed", repairs: 1 })
    },
  )

  it("with both marks is a refusal, unless a judge finds an answer beside them", () => {
    const text = "It leaks.\n<cannot>N/A</cannot>\n<done/>"
    expect(converse([text], { picks: "first" })).toMatchObject({ value: "It leaks." })
    expect(converse([text])).toMatchObject({ cannot: "N/A" })
    expect(converse(["<cannot>No.</cannot><done/>"], { picks: "first" })).toMatchObject({ cannot: "No." })
  })

  it("gets the same care under a schema that wants any text", () => {
    const schema = { type: "string" }
    expect(converse(["Which file?"], { schema, picks: "none" })).toMatchObject({ status: "failed" })
    expect(converse(["It leaks.", "<done/>"], { schema })).toMatchObject({ value: "It leaks." })
    expect(converse(['"It leaks."'], { schema })).toMatchObject({ value: "It leaks.", repairs: 0 })
    expect(converse(["yes"], { schema: { enum: ["yes", "no"] } })).toMatchObject({ value: "yes", repairs: 0 })
  })

  it.each([
    ["first", "It leaks."],
    ["none", null],
  ])("goes to a judge with no tools, in the step's slot and on its bill, who says %s", async (message, value) => {
    const turn = ({ step, text, watch }: Sent) => {
      watch.used(spend(1), false)
      if (step.kind === "agent") return { kind: "answer", text: "It leaks." } as const
      expect([step.options.tools, text]).toEqual([[], expect.stringMatching(/Review it\..*It leaks\./s)])
      return JSON.stringify({ message })
    }
    const { state } = await finish('return agent("Review it.")', { turn, options: { concurrency: 1 } })
    expect(state.result).toBe(value)
    expect([...state.steps.values()]).toMatchObject([{ sessionId: "session-1", usage: { output: 3 } }])
  })
})

describe("an answer with a schema", () => {
  const excuse = "I could not read the files, so I checked nothing."

  it.each(['{"findings":[]}', '```json\n{"findings":[]}\n```\n<done/>', 'I found one:\n{"findings":[1]}'])(
    "%j needs no mark and no judge",
    (text) =>
      expect(converse([text], { schema: FINDINGS })).toEqual({ status: "done", value: expect.anything(), repairs: 0 }),
  )

  it.each([
    [[excuse, '{"findings":[]}'], excuse],
    [['I only got through the first 60 lines.\n{"findings":[]}'], "first 60"],
    [['{"findings":[1]} No, wait.'], "No, wait"],
    [["Which folder do you mean?"], "Which folder"],
    [['{"findings":[],"cannot":"no files"}'], "no files"],
  ])("is none from a worker that says %j, if a judge reads it so", (messages, words) => {
    const read = converse(messages, { schema: FINDINGS, picks: "none" })
    expect(read).toMatchObject({ cannot: expect.stringContaining(words), judged: [expect.stringContaining(words)] })
  })

  it("that is an all-clear among words counts, and may be cached, if the judge agrees", () => {
    const read = converse(['All is well.\n{"findings":[]}'], { schema: FINDINGS, picks: "first" })
    expect(read).toEqual({ status: "done", value: { findings: [] }, repairs: 0, judged: expect.anything() })
  })

  it("that has a remark after it is asked for alone", () => {
    expect(converse(['{"n":1} No, wait.', '{"n":2}'], { schema: OBJECT })).toMatchObject({ value: { n: 2 } })
    expect(converse(['{"n":1}\nHope this helps!'], { schema: OBJECT })).toMatchObject({ value: { n: 1 }, repairs: 1 })
  })

  it.each([
    ['My list is ["a", "b", "c"] and I hope it helps.', /part of a sentence.*more text after.*more than 2/s],
    ['<tool_call>\n{"name":"read","arguments":{}}\n</tool_call>', /must be array.*written as text is not run/s],
  ])("%j is told every cause at once", (text, causes) => {
    const reader = new AnswerReader({ prompt: "", schema: { type: "array", maxItems: 2 } })
    expect(reader.read({ kind: "answer", text })).toMatchObject({ ask: expect.stringMatching(causes) })
  })
})

// Work that grew with the square of the length would take hours here.
it.each([
  '\\"',
  "{",
  '{"a":1} ',
  "<think> a\n",
  "<think>a</think>\n",
  "</think> ",
  "a <cannot>b</cannot> ",
  "`",
  " a<cannot>",
  "a <done/> ",
  " ",
  "? ",
])("a megabyte of %j is read", (piece) => {
  const text = `x\n${piece.repeat(2 ** 20 / piece.length)}x.`
  expect(converse([`${text}<done/>`])).toHaveProperty("status")
  expect(new AnswerReader({ prompt: "", schema: OBJECT }).read({ kind: "answer", text })).toHaveProperty("ask")
})
