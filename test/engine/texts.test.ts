// biome-ignore-all lint/suspicious/noTemplateCurlyInString: the strings are scripts
import { describe, expect, it } from "vitest"
import { simulate } from "../../src/testing.ts"

const ANSWER = "Yes, it is vulnerable."
// With `args` as its options, the checker cannot tell that a step has no schema, and leaves it to the run.
const ALL = "const all = await mapParallel(['a', 'b'], (file) => agent(file, args));"
const run = (source: string, args?: unknown) => simulate(source, { args, agent: () => ANSWER })

describe("a step's text, used as an object, is an error", () => {
  async function expectError(source: string) {
    const { status, problems } = await run(source)
    expect(status).toMatch(/failed|partial/)
    expect(problems[0]?.message).toContain("[text-answer]")
  }

  it.each([
    "return (await mapParallel(['a'], async (x) => { const r = await agent(x, args); return r.vulnerable ? x : null })).filter(Boolean)",
    "return pipeline(['a'], (x) => agent(x), (r, x) => r.vulnerable && x)",
    "return pipeline(['a'], (x) => agent(x), ({ vulnerable }) => vulnerable)",
    "return parallel([() => agent('a').then((r) => ({ ...r, file: 'a' }))])",
    "const check = (x) => agent(x); return (await check('a'))?.vulnerable === true",
    "return agent('a').then((r) => r.vulnerable).catch(() => false)",
    "const r = await agent('a').catch(() => ({ vulnerable: false })); return r.vulnerable",
    "const r = await agent('a').catch(() => ({ status: 'failed' })); return r.status === 'safe'",
    "const r = await agent('a', args); if (!r.approved) await agent('Fix: ' + r)",
    "void agent('a').then((r) => r.vulnerable); return 1",
    "agent('a').then((r) => r.vulnerable).catch(() => {}); return 1",
  ])("in %s", expectError)

  it.each([
    "return all.filter((r) => r.vulnerable)",
    "return all.filter((r) => r?.vulnerable)",
    "return all.filter((r) => r && r['vulnerable'] === true)",
    "return all.filter(({ vulnerable }) => vulnerable)",
    "return all.flatMap((r) => r?.findings ?? [])",
    "return all.flatMap((r) => (Array.isArray(r.findings) ? r.findings : []))",
    "return all.map((r) => (r.vulnerable ? r : null))",
    "return all.map((r) => (r.safe ? null : r))",
    "return all.map((r) => r.vulnerable || false)",
    "return all.filter((r) => r.fixed)",
    "return all.filter((r) => r?.match)",
    "return all.map((r) => Object.entries(r))",
    "return all.map((r) => Object.assign({}, r))",
    "const { findings = [] } = all[0]; return findings",
    "const bad = []; for (const r of all) if (r.vulnerable) bad.push({ r, vulnerable: true }); return bad",
    "const pick = (value, key) => value[key]; return pick(all[0], 'vulnerable')",
    "try { return all[0].vulnerable } catch { return false }",
    "const shown = all[0].summary ?? all[0]; return [shown, all[1].summary]",
  ])("of a fan-out, in %s", (source) => expectError(ALL + source))

  it("that points at the line, once for each lane that it ends", async () => {
    const { problems } = await run(
      "return mapParallel(['a'], async (x) => {\n  return (await agent(x, args)).vulnerable\n})",
    )
    expect(problems.map(({ message }) => message)).toEqual([
      expect.stringMatching(/script\.js:2:\d+: error: `\.vulnerable`/),
    ])
  })
})

describe("a script that allows for text gets it", () => {
  it.each([
    "return r.text ?? r",
    "return r?.text || r?.content || String(r)",
    "return r.text?.trim() ?? r.trim()",
    "return r.message?.content ?? `${r}`",
    "return r && r.text ? r.text : r",
    "return (r && r.text) || r",
    "return r.text !== undefined ? r.text : r",
    "return typeof r.text === 'string' ? r.text : r",
    "return r.type === 'text' ? r.text : r",
    "return Array.isArray(r.lines) ? r.lines.join() : r",
    "return r.link ?? r",
    "if (r.text) return r.text; return r",
    "if (!r.text) { return r } return r.text",
    "if (r.text) r = r.text; return r",
    "let text = r; if (r.text) text = r.text; return text",
    "const text = r.text; return text ?? r",
    "const { text = r } = r; return text",
    "const { text } = r; return text || r",
    "const box = { r }; return box?.r.text ?? box?.r",
    "const box = null; return box?.r.text ?? box?.r ?? r",
    "const key = 'text'; return r[key] ?? r",
    "const ok = r.ok; return typeof r === 'string' ? r : ok",
    "try { return r.lines.join() } catch { return r }",
    "log(`${r.count} found`); return r",
    "if (r.error || r.then) return null; return r",
    "return [r[999], r[-1], r.match(/nothing/), 'other text'.field].some(Boolean) || r",
    "const each = await agent('b').catch(() => ({ failed: true })); return each.failed ? null : r",
    "const each = await agent('b').catch(() => ({ status: 'failed' })); return each.status === 'failed' ? null : r",
    "const go = (x) => { if (!x) return { skipped: true }; return agent(x) }; return (await mapParallel(['', 'b'], go)).find((x) => !x.skipped)",
    "const won = await Promise.race([agent('b'), new Promise((end) => setTimeout(() => end({ late: true }), 9e5))]); if (!won.late) return won",
  ])("in %s", async (body) => {
    const report = await run(`const read = async (r) => { ${body} }\nreturn read(await agent('a'))`)
    expect(report).toMatchObject({ status: "completed", result: ANSWER })
  })

  it("and can still put its own source into a prompt", async () => {
    const source = "(a) => a?.r.text ?? { ...a.r }.x ?? a?.r"
    expect((await run(`return String(${source})`)).result).toBe(source)
  })
})

describe("args with no meta.args", () => {
  it.each<[string, unknown]>([
    ['{"a":1}', { a: 1 }],
    ['\ufeff {\r\n"a": 1\r\n}\n', { a: 1 }],
    ['["x", 2]', ["x", 2]],
    [JSON.stringify('{"a":1}'), { a: 1 }],
    ['```json\n{"a":1}\n```', { a: 1 }],
    [`'{"a":1}'`, { a: 1 }],
    ...["123", "true", "null", '"words"', "[WIP] words", '{"a":1} and words', "{a: 1}"].map(
      (text): [string, string] => [text, text],
    ),
  ])("given as the text %j are %j", async (given, value) => {
    expect((await run("return args", given)).result).toEqual(value)
  })

  it.each(['{"a":1}', '["x"]'])("can still be parsed by the script, as %s", async (given) => {
    expect((await run("return JSON.parse(args)", given)).result).toEqual(JSON.parse(given))
  })

  it("that are broken JSON do not leave the script on its defaults", async () => {
    const { status, problems } = await run("return args?.a ?? 0", "{a: 1}")
    expect([status, problems[0]?.message]).toEqual(["failed", expect.stringContaining("the args are not valid JSON")])
  })
})
