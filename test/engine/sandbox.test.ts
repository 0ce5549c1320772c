import { describe, expect, it } from "vitest"
import { simulate } from "../../src/testing.ts"
import { finish, problemsOf, start } from "./harness.ts"

describe("values", () => {
  it.each([
    "(1234567.891).toLocaleString('en-US') + (0.5).toLocaleString(undefined, { style: 'percent' })",
    "['b', 'A', 'a', 'B', 'é', '10', '9'].sort((x, y) => x.localeCompare(y))",
    "['a10', 'a9'].sort(new Intl.Collator('en', { numeric: true }).compare)",
    "new Date(86400000).toLocaleDateString('en-GB', { timeZone: 'UTC', month: 'long' })",
    "Intl.DateTimeFormat('en-US', { timeZone: 'UTC' }).format(new Date(0))",
    "(({ hostname, pathname, searchParams }) => [hostname, pathname, searchParams.get('q')])(new URL('../b?q=a+b', 'https://Example.com/x/y/'))",
    "(() => { const u = new URL('https://example.com/?a=1&b=2'); u.searchParams.delete('a'); u.hash = 'h'; return [u.href, String(u), { u }] })()",
    "(() => { try { new URL('nope') } catch (error) { return [error.name, URL.canParse('nope')] } })()",
    "[...new URLSearchParams({ a: '1', b: '中' })].concat(String(new URLSearchParams([['a', 'b c']])))",
    "(() => { const a = { s: new Set([1]), d: new Date(5) }; a.a = a; const b = structuredClone(a); return [b.a === b, b.s.has(1), b.s !== a.s, +b.d] })()",
    "[btoa('hi'), atob('aGk='), new TextEncoder().encode('中').length, new TextDecoder().decode(Uint8Array.of(104))]",
    "[Object.prototype.toString.call({}), '' + [1, [2, 3]], '' + new Error('e'), 1 + { valueOf: () => 2 }, String({ toString: () => 't' }), typeof ('' + (() => 1))]",
    "[new Date(0) instanceof Date, new Date(0).toISOString(), Date.UTC(2020), typeof Date(), new Date(5) - new Date(2)]",
    "[...'babacbcabacab'].map((key, n) => key + n).sort((x, y) => (x[0] > y[0] ? 1 : -1))",
    "[3, undefined, 1, 7, NaN, 2].map((n) => ({ n })).toSorted((x, y) => x.n - y.n).map(({ n }) => String(n))",
    "String(async () => { const a = await f(g()); h(); for(const x of[1].map(f)) if (x) {} else(a||h).push(f()) })".replaceAll(
      /\b[fgh]\b/g,
      "Number",
    ),
    "(function deep(n) { return n ? 1 + deep(n - 1) : 0 })(1000)",
  ])("%s is as in plain JavaScript", async (expression) => {
    const expected = JSON.parse(JSON.stringify(new Function(`return ${expression}`)()))
    expect(await simulate(`return ${expression}`)).toMatchObject({ problems: [], result: expected })
  })

  it("read as JSON in text when they are structured results, or lists of them", async () => {
    const report = await simulate(
      `const one = await agent('one', { schema: { type: 'object' } })
       const list = await agent('list', { schema: { type: 'array' } })
       return [\`\${one}\`, \`\${[one, null]}\`, [one, one].join('|'), \`\${list}\`, \`\${one.files}\`]`,
      { agent: (prompt) => (prompt === "one" ? { files: ["a", "b"] } : ["x", "y"]) },
    )
    const one = '{"files":["a","b"]}'
    expect(report.result).toEqual([one, `[${one},null]`, `${one}|${one}`, '["x","y"]', "a,b"])
  })

  it("keep sets and maps in a result", async () => {
    const report = await simulate("return { set: new Set([1]), map: new Map([['k', 2n]]) }")
    expect(report.result).toEqual({ set: [1], map: { k: "2" } })
  })

  it("cross the sandbox's wall whole", async () => {
    const text = `nul \0 lone \ud800 ${"𝒳".repeat(100_000)}`
    expect((await simulate("return agent(await agent('a'))", { agent: () => text })).result).toBe(text)
  })
})

describe("time", () => {
  it("passes for timers, which a simulation does not wait out", async () => {
    const report = await simulate(`const began = Date.now(), order = []
      clearTimeout(setTimeout(() => order.push('cleared'), 1))
      const ticking = setInterval(() => order.push('tick'), 400_000)
      await new Promise((resolve) => setTimeout(resolve, 1_000_000))
      clearInterval(ticking)
      return [order, Date.now() - began >= 1_000_000]`)
    expect(report.result).toEqual([["tick", "tick"], true])
  })
})

describe("the sandbox", () => {
  it("holds nothing of the machine", async () => {
    const report = await simulate(`const outer = agent.constructor('return this')()
      const found = ['process', 'require', 'fetch', 'Bun', 'std', 'os'].filter((name) => name in outer)
      return [found, await agent.constructor('return import("node:fs")')().then(() => 'loaded', () => 'refused')]`)
    expect(report.result).toEqual([[], "refused"])
  })

  it.each([
    ["let n = 0\nwhile (n >= 0) { try { n = 1 } catch {} }", /:2:1: .*computed for over 5 s/],
    ["const all = []\nwhile (all) { try { all.push('x'.repeat(1e6)) } catch {} }", /ran out of memory/],
    ["const down = () => down() + 1\ndown()", /stack/],
    ["const big = 'x'.repeat(4000)\nwhile (big) log(big)", /million characters/],
    ["while (args !== 1) await new Promise((resolve) => setTimeout(resolve, 50))", /timers in a row/],
  ])("ends %s with a message, and serves the next run", async (source, message) => {
    const run = await finish(source)
    expect(run.state.status).toBe("failed")
    expect(problemsOf(run)).toMatch(message)
    expect((await simulate("return 1")).result).toBe(1)
  })

  it("leaves the host free while a script spins, so that it can be stopped", async () => {
    const run = await start("while (args !== 1) await null")
    setTimeout(() => run.stop("Enough."), 200)
    expect((await run.done).status).toBe("stopped")
  })
})
