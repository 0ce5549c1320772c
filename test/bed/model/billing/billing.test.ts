import { describe, expect, onTestFinished, test } from "vitest"
import { gate } from "../../wait.ts"
import { Model } from "../model.ts"
import { PROTOCOL_BY_NAME } from "../protocols/index.ts"
import { floorOf, PromptCache } from "./cache.ts"
import { dollarsOf, PROVIDERS, type ProviderName } from "./providers.ts"

/** Text of so many thousand tokens. */
const text = (letter: string, thousands: number) => letter.repeat(thousands * 4000)
const [A, B, C, D] = [text("a", 5), text("b", 2), text("c", 2), text("d", 2)]

/** `send` gives the thousands of tokens that were plain input, read and written. */
function cacheOf(name: ProviderName) {
  const clock = { minutes: 0 }
  const cache = new PromptCache(PROVIDERS[name], () => clock.minutes * 60_000)
  const charge = (body: object, model = "m") =>
    cache.charge(PROTOCOL_BY_NAME[PROVIDERS[name].protocol].prompt(body), model)
  const send = (body: object, model?: string) => {
    const { tokens, store } = charge(body, model)
    store()
    return [tokens.input, tokens.cacheRead, tokens.cacheWrite].map((count) => Math.round(count / 1000))
  }
  return { clock, send }
}

const plain = (text: string) => ({ type: "text", text })
const marked = (text: string) => ({ ...plain(text), cache_control: { type: "ephemeral" } })
const blocks = (...content: object[]) => ({ messages: [{ role: "user", content }] })

describe("Anthropic's cache", () => {
  test("writes only up to a mark, and reads only what ended at one", () => {
    const { send } = cacheOf("anthropic")
    expect(send(blocks(plain(A), plain(B)))).toEqual([7, 0, 0])
    expect(send(blocks(plain(A), marked(B)))).toEqual([0, 0, 7])
    expect(send(blocks(marked(A), plain(C)))).toEqual([2, 0, 5])
    expect(send(blocks(plain(A), marked(D)))).toEqual([0, 5, 2])
    expect(send(blocks(marked(A + D)))).toEqual([0, 0, 7])
    expect(send(blocks(plain(A), plain(B)))).toEqual([7, 0, 0])
  })

  test("looks back 20 blocks, and counts a run of tool results as one", () => {
    const { send } = cacheOf("anthropic")
    send(blocks(marked(A)))
    const readPast = (count: number, block: object) => send(blocks(plain(A), ...Array(count).fill(block), marked(B)))[1]
    expect(readPast(18, plain("x"))).toBe(5)
    expect(readPast(19, plain("y"))).toBe(0)
    expect(readPast(30, { type: "tool_result" })).toBe(5)
  })

  test("shares nothing across tools or models, or below 1,024 tokens", () => {
    const { send } = cacheOf("anthropic")
    send(blocks(marked(A)))
    expect(send({ ...blocks(marked(A)), tools: [{ name: "t" }] })).toEqual([0, 0, 5])
    expect(send(blocks(marked(A)), "other")).toEqual([0, 0, 5])
    expect(send(blocks(marked(text("s", 1))))).toEqual([1, 0, 0])
  })

  test("keeps an entry for five minutes from its last use", () => {
    const { send, clock } = cacheOf("anthropic")
    const reads = [0, 4, 8, 14].map((minutes) => {
      clock.minutes = minutes
      return send(blocks(marked(A)))[1]
    })
    expect(reads).toEqual([0, 5, 5, 0])
  })
})

const users = (...texts: string[]) => texts.map((content) => ({ role: "user", content }))
const input = (...texts: string[]) => ({ input: users(...texts), prompt_cache_key: "k" })

describe("OpenAI's cache", () => {
  test("to GPT-5.5, reads any prefix under the same key, and charges nothing to write", () => {
    const { send } = cacheOf("gpt-5.5")
    expect(send(input(A + B))).toEqual([7, 0, 0])
    expect(send(input(A + C))).toEqual([2, 5, 0])
    expect(send({ ...input(A + C), prompt_cache_key: "other" })).toEqual([7, 0, 0])
    expect(send(input(text("a", 1) + B))).toEqual([3, 0, 0])
  })

  test("with overflow, a key's sixteenth request in a minute meets a cold machine", () => {
    const { send } = cacheOf("gpt-5.5-overflow")
    const reads = Array.from({ length: 17 }, () => send(input(A))[1])
    expect(reads).toEqual([0, ...Array(14).fill(5), 0, 5])
  })

  test("from GPT-5.6, only a request of the shared part alone, or a mark, makes it readable", () => {
    const { send } = cacheOf("gpt-5.6")
    expect(send(input(A, B))).toEqual([0, 0, 7])
    expect(send(input(A, C))).toEqual([0, 0, 7])
    send(input(A))
    expect(send(input(A, D))).toEqual([0, 5, 2])
    expect(send(input(A + D))).toEqual([0, 0, 7])

    const mark = { text: B, prompt_cache_breakpoint: { mode: "explicit" } }
    const marking = (text: string) => ({ input: [{ role: "user", content: [mark, { text }] }] })
    send(marking(C))
    expect(send(marking(D))).toEqual([0, 2, 2])
    expect(send({ ...marking(A), prompt_cache_options: { mode: "explicit" } })).toEqual([5, 2, 0])
  })
})

test("DeepSeek reads a whole earlier request, or a beginning that two have shared", () => {
  const { send } = cacheOf("deepseek")
  const reads = [[A + B], [A + C], [A + D], [A + B, C]].map((texts) => send({ messages: users(...texts) })[1])
  expect(reads).toEqual([0, 0, 5, 7])
})

test("Gemini reads any prefix of 4,096 tokens", () => {
  const { send } = cacheOf("gemini")
  const reads = [A + B, A + C, B + C, B + C].map((text) => send({ contents: [{ role: "user", parts: [{ text }] }] })[1])
  expect(reads).toEqual([0, 5, 0, 0])
})

test("the floor writes once what recurs, and nothing else", () => {
  const prompts = [B, C, D].map((own) => PROTOCOL_BY_NAME.chat.prompt({ messages: users(A, own) }))
  const floor = floorOf(prompts)
  expect(Object.values(floor).map((count) => Math.round(count / 1000))).toEqual([6, 10, 5])
  expect(dollarsOf(PROVIDERS.anthropic, { ...floor, output: 1000 })).toBeCloseTo(0.018 + 0.003 + 0.01875 + 0.015, 3)
})

test("a request that comes before the writer's response has begun pays to write too", async () => {
  const model = await Model.billing(1, "anthropic")
  onTestFinished(() => model.close())
  const { open, opened } = gate()
  model.play({ main: () => opened.then(() => "ok") })
  const body = JSON.stringify({ model: "claude-m", ...blocks(marked(A)) })
  const post = async () => (await fetch(model.url, { method: "POST", body })).text()
  const early = [post(), post()]
  await model.waitFor("main", 2)
  open()
  for (const reply of await Promise.all(early)) expect(reply).toMatch(/"cache_creation_input_tokens":50\d\d/)
  expect(await post()).toMatch(/"cache_read_input_tokens":50\d\d,"cache_creation_input_tokens":0/)
})
