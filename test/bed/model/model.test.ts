import { describe, expect, onTestFinished, test } from "vitest"
import { gate, until } from "../wait.ts"
import { Model } from "./model.ts"
import type { ProtocolName } from "./protocols/index.ts"

async function started(protocol: ProtocolName) {
  const model = await Model.start(1, protocol)
  onTestFinished(() => model.close())
  const post = (body: object, signal?: AbortSignal) =>
    fetch(`${model.url}/models/gemini-default:stream`, {
      method: "POST",
      body: JSON.stringify({ model: "default", ...body }),
      signal,
    })
  return { model, post }
}

const user = { role: "user", content: "go" }
const OBJECT = { type: "object", properties: {} }
const holding = (schema: object) => ({ type: "object", properties: { list: schema } })

const chatCall = { role: "assistant", tool_calls: [{ id: "a", function: { name: "t", arguments: "{}" } }] }
const chatResult = { role: "tool", tool_call_id: "a", content: "ok" }

const use = { role: "assistant", content: [{ type: "tool_use", id: "a", name: "t", input: {} }] }
const result = { type: "tool_result", tool_use_id: "a", content: "ok" }
const says = (...content: object[]) => ({ role: "user", content })
const marked = { type: "text", text: "go", cache_control: { type: "ephemeral" } }

const item = { type: "function_call", call_id: "a", name: "t", arguments: "{}" }
const output = { type: "function_call_output", call_id: "a", output: "ok" }

const asks = { role: "user", parts: [{ text: "go" }] }
const calls = (thoughtSignature?: string) => ({
  role: "model",
  parts: [{ functionCall: { name: "t" }, thoughtSignature }],
})
const replies = { role: "user", parts: [{ functionResponse: { name: "t", response: { content: "ok" } } }] }
const declaring = (parameters: object, name = "t") => ({ tools: [{ functionDeclarations: [{ name, parameters }] }] })

/** For each API, a request that it takes, and changes that make it refuse, by the words of the refusal. */
const CASES: { protocol: ProtocolName; good: object; bad: Record<string, object> }[] = [
  {
    protocol: "chat",
    good: { messages: [user, chatCall, chatResult], tools: [{ function: { name: "t", parameters: OBJECT } }] },
    bad: {
      "did not have response": { messages: [user, chatCall, user] },
      "must be a response to": { messages: [user, chatResult] },
      "Invalid tool name": { tools: [{ function: { name: "a.b" } }] },
      "missing items": { tools: [{ function: { name: "t", parameters: holding({ type: "array" }) } }] },
    },
  },
  {
    protocol: "anthropic",
    good: {
      messages: [user, use, says(result, ...Array(4).fill(marked))],
      tools: [{ name: "t", input_schema: OBJECT }],
    },
    bad: {
      prefill: { messages: [user, { role: "assistant", content: "So" }] },
      "must be non-empty": { messages: [says({ type: "text", text: "" }, marked)] },
      "non-whitespace": { messages: [{ role: "user", content: "\n" }] },
      "must have non-empty content": { messages: [says()] },
      "immediately after": { messages: [user, use, says(marked, result)] },
      "unexpected `tool_use_id`": { messages: [says(result)] },
      "must define `tools`": { tools: [] },
      "should match pattern": { tools: [{ name: "a b", input_schema: OBJECT }] },
      "at the top level": { tools: [{ name: "t", input_schema: { ...OBJECT, anyOf: [OBJECT] } }] },
      "Found 5": { system: [marked] },
      signature: { messages: [user, { role: "assistant", content: [{ type: "thinking" }] }, user] },
    },
  },
  {
    protocol: "responses",
    good: { input: [user, item, output], tools: [{ name: "t", parameters: OBJECT }] },
    bad: {
      "No tool output": { input: [user, item] },
      "No tool call": { input: [user, output] },
      "not persisted": { input: [user, { type: "item_reference", id: "rs_1" }, user] },
      "missing properties": { tools: [{ name: "t", parameters: { type: "object" } }] },
      "must be false": { tools: [{ name: "t", parameters: OBJECT, strict: true }] },
    },
  },
  {
    protocol: "gemini",
    good: { contents: [asks, calls("signed"), replies], ...declaring(holding({ type: "string" })) },
    bad: {
      "ending with a model turn": { contents: [asks, { ...asks, role: "model" }] },
      "must not be empty": { contents: [{ role: "user", parts: [] }] },
      "call turn comes immediately after": { contents: [calls("signed"), replies] },
      "response turn comes immediately after": { contents: [asks, replies] },
      "number of function response parts": { contents: [asks, calls("signed"), asks] },
      thought_signature: { contents: [asks, calls(), replies] },
      "Invalid function name": declaring(OBJECT, "1st"),
      "Cannot find field": declaring({ ...OBJECT, additionalProperties: false }),
      "must be specified": declaring(holding({ type: "array", items: {} })),
    },
  },
]

describe.each(CASES)("the model on $protocol", ({ protocol, good, bad }) => {
  test("answers a request that the API takes", async () => {
    const { model, post } = await started(protocol)
    expect((await post(good)).status).toBe(200)
    expect(model.requests[0]?.history).toEqual([{ tool: "t", args: {}, output: "ok" }])
  })

  test.each(Object.entries(bad))("refuses with 400: %s", async (words, change) => {
    const reply = await (await started(protocol)).post({ ...good, ...change })
    expect(reply.status).toBe(400)
    expect(await reply.json()).toMatchObject({ error: { message: expect.stringContaining(words) } })
  })
})

test("with one slot, requests wait their turn, and one that hangs up leaves the queue", async () => {
  const { model, post } = await started("chat")
  const { open, opened } = gate()
  const served: string[] = []
  model.play({ slots: 1, main: ({ prompt }) => opened.then(() => `${served.push(prompt)}`) })
  const leaving = new AbortController()
  const replies: Promise<unknown>[] = []
  for (const content of ["first", "gone", "second", "third"]) {
    const signal = content === "gone" ? leaving.signal : undefined
    replies.push(post({ messages: [{ role: "user", content }] }, signal).catch(() => {}))
    await model.waitFor("main", replies.length)
  }
  leaving.abort()
  await until("the hang-up", () => model.requests[1]?.aborted)
  open()
  await Promise.all(replies)
  expect({ served, peak: model.peak }).toEqual({ served: ["first", "second", "third"], peak: 1 })
})
