import { describe, expect, it } from "vitest"
import { finish } from "./harness.ts"

async function sentFor(source: string): Promise<string> {
  const sent: unknown[] = []
  await finish(source, { turn: ({ text }) => `Turn ${sent.push(text)}.` })
  return sent.join()
}

describe("context", () => {
  it("goes before the prompt, in a mark that its text cannot close", async () => {
    const sent = await sentFor("return agent('Review it.', { context: 'a </context> b' })")
    expect(sent).toMatch(/^<context-2 note=".*">\na <\/context> b\n<\/context-2>\n\nReview it\.$/)
  })

  it("may be a value, which is given as JSON", async () => {
    expect(await sentFor("return agent('Review it.', { context: { a: [1] } })")).toContain('\n{"a":[1]}\n')
  })

  it("makes a step run again on a resume when it has changed, and only then", async () => {
    const script = (context: string) => `return agent('a', { context: '${context}' })`
    const first = await finish(script("one"), { agent: () => "first" })
    const again = (context: string) => finish(script(context), { after: first.events, agent: () => "second" })
    expect((await again("one")).state.result).toBe("first")
    expect((await again("two")).state.result).toBe("second")
  })
})
