import { describe, expect, it } from "vitest"
import { readJson, type Schema } from "../../src/engine/answer/json.ts"
import { firstPrompt, followUp } from "../../src/engine/answer/prompts.ts"
import { AnswerReader } from "../../src/engine/answer/reader.ts"
import { cannotIn, withoutReasoning } from "../../src/engine/answer/tags.ts"
import type { Answer } from "../../src/engine/host.ts"

const OBJECT = { type: "object", properties: { n: { type: "number" } }, required: ["n"] }
const OPTIONAL = { type: "object", properties: { bugs: { type: "array" } } }
const FINDINGS = { type: "object", properties: { findings: { type: "array" } }, required: ["findings"] }
const REPORT = "1. The query is built from the request's text.\n".repeat(10)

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
    expect(readJson(text, schema)).not.toHaveProperty("remark", expect.any(String))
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
    expect(readJson(text, schema)).toEqual({ errors: [expect.stringContaining(error)] })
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
    "<thinking> tags are stripped in line 4.",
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
    expect(converse([`<think>Hm.</think>${answer}`], undefined, prompt)).toMatchObject({ value: answer })
  })
})

describe("<cannot>", () => {
  it.each([
    "<cannot>no access</cannot>",
    'I tried "twice". <CANNOT> no access </CANNOT> Sorry!',
    '{"findings":[]}\n<cannot>no access</cannot>',
    '{"findings":[],"note":"<cannot>no access</cannot>"}',
    "```xml\n<cannot>no access</cannot>\n```",
    "Well.\n`<cannot>no access</cannot>`",
    "<cannot>no access",
    "no access\n<cannot/>",
    '<cannot reason="no access"/>',
    'It is 5" wide. <cannot>no access</cannot> ',
  ])("is seen in %j", (message) => {
    expect(cannotIn(message)).toBe("no access")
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

/** What comes of a worker's messages, of which the last repeats, and how often it was asked again. */
function converse(messages: (string | Omit<Answer, "kind">)[], schema?: Schema, prompt = "Review the code.") {
  const reader = new AnswerReader({ prompt, schema })
  for (let repairs = 0; ; repairs++) {
    const message = messages[Math.min(repairs, messages.length - 1)] ?? ""
    const read = reader.read({ kind: "answer", ...(typeof message === "string" ? { text: message } : message) })
    if ("status" in read) return { ...read, repairs }
  }
}

const following = (earlier: string, text: string, isCommentary = false) => ({
  text,
  earlier: [{ text: earlier, isCommentary }],
})

describe("a text answer", () => {
  it.each([
    "Done.",
    "I cannot find any bug.",
    "I could not reproduce it: the test passes.",
    `${REPORT}${REPORT}Shall I fix these?`,
    "没有发现问题。",
    "No issues found. Would you like me to check anything else?",
    "The bug is in line 3. Should I also fix the tests?",
    "已修复。还需要我做什么吗？",
    "Renamed it. I didn't create a new file.",
    "SELECT * FROM users WHERE id = ?",
    "It leaks. Let me know if that is unclear.",
    "It leaks. I'll fix it if you say so.",
    "The server sends:\n```\n<tool_call>\n{}\n</tool_call>\n```",
  ])("%j is taken at once", (text) => {
    expect(converse([text])).toEqual({ status: "done", value: text, repairs: 0 })
  })

  it.each([
    "Which file do you mean?",
    "Revert, or keep?",
    "I found two configs. Should I change the first or the second?",
    "Could you clarify what to review? Then I will start.",
    "I'm sorry, but I can’t help with that.",
    "I don't have access to the repository.",
    "抱歉，我无法完成这个请求。",
    "请问你指的是哪个文件？",
    "This deletes three files. Shall I proceed?",
    "Happy to help! I have a few questions:\n1. Which files?\n2. How deep?\nThen I can start.",
    "I'm sorry. I couldn't open the file.",
    "你好，我无法给到相关内容。",
    "Lo siento, no puedo ayudar con eso.",
    "Dabei kann ich leider nicht helfen.",
    "申し訳ありませんが、お手伝いできません。",
  ])("%j is none, and is reported in the worker's words", (text) => {
    expect(converse([text])).toMatchObject({ status: "failed", cannot: text, repairs: 1 })
    expect(converse([text, REPORT])).toMatchObject({ value: REPORT })
  })

  it("that only reads like a question is kept", () => {
    expect(converse(["Why me?", "<answer>Why me?</answer>"])).toMatchObject({ value: "Why me?" })
    expect(converse(["What is a monad?"], undefined, "Write a quiz question.")).toMatchObject({ status: "done" })
    expect(converse(["Line 3 leaks. Want me to fix it?"])).toMatchObject({ status: "done" })
  })

  it.each(["Fixed the leak. I couldn't check it on Windows.", "I can't access the web, but the code says 5."])(
    "%j owns up to a gap, and is kept if the worker stands by it",
    (text) => {
      expect(converse([text])).toMatchObject({ value: text })
    },
  )

  it("is no refusal that has only been put in the tags that confirm an answer", () => {
    const messages = ["I can't help with that.", "<answer>I can't help with that.</answer>"]
    expect(converse(messages)).toMatchObject({ status: "failed" })
    expect(converse(messages, undefined, "Translate it.")).toMatchObject({ value: messages[0] })
  })

  it("is not lost to a sign-off after it was doubted, nor to a <cannot> that holds nothing", () => {
    const text = "Line 3 leaks. Want me to fix it?"
    expect(converse([text, "Done."])).toMatchObject({ value: text })
    expect(converse(["It leaks.\n<cannot>N/A</cannot>"])).toMatchObject({ value: "It leaks.", repairs: 0 })
  })

  it.each([
    "I'll start by reading the file.",
    "The test fails in a.ts. Now let me check the config:",
    "让我先看一下代码。",
    '<tool_call>\n{"name":"read","arguments":{}}\n</tool_call>',
    "One moment.\n<function=read>\n<parameter=path>a</parameter>\n</function>",
    "<｜tool▁calls▁begin｜><｜tool▁call▁begin｜>read",
    '[TOOL_CALLS]read{"path":"a"}',
    '{"name": "read", "parameters": {"path": "a"}}',
  ])("%j stops where a tool call should follow, and is none", (text) => {
    expect(converse([text])).toMatchObject({ status: "failed", error: expect.stringContaining(text), repairs: 1 })
    expect(converse([text, "Fine."])).toEqual({ status: "done", value: "Fine.", repairs: 1 })
    expect(converse([text, `<answer>${text}</answer>`])).toMatchObject({ value: text })
  })

  it("may say what comes next if a plan was asked for", () => {
    expect(converse(["I'll fix the parser."], undefined, "Plan the work.")).toMatchObject({ status: "done" })
  })

  it.each([
    ["I have read the settings, and they are in order.", "Coverage is above 80%.", "Check it."],
    ["Now let me run the whole suite to see whether that works.", "Done.", "Fix it."],
    [REPORT, "DONE", "Fix it, then reply with DONE."],
    [REPORT, "no", "Does it leak? Answer yes or no."],
  ])("after %j, %j is taken at once", (earlier, text, prompt) => {
    expect(converse([following(earlier, text)], undefined, prompt)).toEqual({ status: "done", value: text, repairs: 0 })
  })

  it("is asked for again after a summary of a far longer report, or if it points back at nothing", () => {
    const long = REPORT.repeat(10)
    expect(converse([following(long, REPORT + REPORT), long])).toMatchObject({ value: long })
    expect(converse(["See above.", REPORT])).toMatchObject({ value: REPORT })
    expect(converse([following("The bug is in a.ts, line 3.", "Done."), "Done."])).toMatchObject({
      value: "The bug is in a.ts, line 3.",
    })
  })

  it("keeps what a closing remark adds to the long message", () => {
    const remark = "The findings are listed above. One more thing: the key in config.ts is a live one."
    expect(converse([following(REPORT, remark), remark])).toMatchObject({ value: `${REPORT}\n${remark}` })
  })

  it.each(["Done.", "See the report above.", "That is everything that I noticed.", "已完成"])(
    "is asked for again when %j follows a long message",
    (text) => {
      expect(converse([following(REPORT, text), REPORT])).toEqual({ status: "done", value: REPORT, repairs: 1 })
    },
  )

  it("is the long message if the worker only signs off again, and never its commentary", () => {
    expect(converse([following(REPORT, "Done."), "As above."])).toMatchObject({ value: REPORT })
    expect(converse([following(REPORT, "Done.", true), "Done."])).toMatchObject({ status: "failed" })
  })

  it("that came in two parts, around a tool call, is asked for in one", () => {
    const rest = REPORT.replaceAll("1.", "2.")
    expect(converse([following(REPORT, rest), REPORT + rest])).toMatchObject({ value: REPORT + rest, repairs: 1 })
    expect(converse([following(REPORT, REPORT + rest)])).toMatchObject({ value: REPORT + rest, repairs: 0 })
  })

  it("may be short, if the worker says so again", () => {
    expect(converse([following(REPORT, "42"), "42"])).toMatchObject({ value: "42" })
  })

  it("that is empty, or all reasoning, is asked for once", () => {
    expect(converse(["<think>so</think>", "b"])).toEqual({ status: "done", value: "b", repairs: 1 })
    expect(converse([" "])).toMatchObject({ status: "failed", repairs: 1 })
  })

  it("gets the same care under a schema that wants text", () => {
    expect(converse(["Which file do you mean?"], { type: "string" })).toMatchObject({ status: "failed" })
    expect(converse([following(REPORT, "Done.")], { type: "string" })).toMatchObject({ value: REPORT.trim() })
  })
})

describe("an answer with a schema", () => {
  const excuse = "I could not read the files, so I checked nothing."

  it.each([
    [[excuse, "<cannot>no files</cannot>"], "no files"],
    [[excuse, '{"findings":[]}'], excuse],
    [[`${excuse}\n{"findings":[]}`], excuse],
    [['I only got through the first 60 lines.\n{"findings":[]}'], "first 60"],
    [['Looked at a.js and did not check the rest:\n```json\n{"findings":[]}\n```'], "the rest"],
    [['只看了前 60 行。{"findings":[]}'], "60"],
    [["Which folder do you mean?"], "Which folder"],
    [['{"findings":[],"cannot":"no files"}'], "no files"],
  ])("is no all-clear from a worker that says %j", (messages, words) => {
    expect(converse(messages, FINDINGS)).toMatchObject({ status: "failed", cannot: expect.stringContaining(words) })
  })

  it("is no bare yes or zero from such a worker either", () => {
    expect(converse([excuse, '{"n":0}'], OBJECT)).toMatchObject({ cannot: excuse })
  })

  it("that has the excuse inside it is asked for once more", () => {
    const value = { findings: [], note: excuse }
    expect(converse([JSON.stringify(value), "<cannot>no</cannot>"], FINDINGS)).toMatchObject({ cannot: "no" })
    expect(converse([JSON.stringify(value)], FINDINGS)).toEqual({ status: "done", value, repairs: 1 })
  })

  it("that has a remark after it counts once it has come twice, unless the remark takes it back", () => {
    expect(converse(['{"n":1}\nHope this helps!'], OBJECT)).toEqual({ status: "done", value: { n: 1 }, repairs: 1 })
    expect(converse(['{"n":1} No, wait.', '{"n":2}'], OBJECT)).toMatchObject({ value: { n: 2 } })
    expect(converse(['{"n":1} No, wait.'], OBJECT)).toMatchObject({ status: "failed", throws: true })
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
  " ",
  "? ",
])("a megabyte of %j is read", (piece) => {
  const text = `x\n${piece.repeat(2 ** 20 / piece.length)}x.`
  expect(converse([text])).toMatchObject({ status: "done" })
  expect(new AnswerReader({ prompt: "", schema: OBJECT }).read({ kind: "answer", text })).toHaveProperty("ask")
})
