// biome-ignore-all lint/suspicious/noTemplateCurlyInString: the strings are scripts
import { describe, expect, it } from "vitest"
import { simulate } from "../../src/testing.ts"
import { verdictOn } from "../script/helpers.ts"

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

describe("a step's text, used as a list, is an error before a step starts for a character", () => {
  const MISTAKES = [
    "for (const file of r) await agent(file)",
    "for (const c of r) await agent(c)",
    "for await (const file of r) await agent(file)",
    "for (const file of r) if (file !== '.') await agent(file)",
    "for (const file of r) if (/\\.js$/.test(file)) await agent(file)",
    "for (const file in r) await agent(file)",
    "for (let i = 0; i < r.length; i++) await agent(`Review ${r[i]}`)",
    "const all = []; for (const file of r) all.push(file); return all",
    "const all = []; all.push(...r); return all",
    "return parallel([...r].map((file) => () => agent(file)))",
    "return mapParallel([...new Set(r)], (file) => agent(file))",
    "return mapParallel([...r, 'b'], (file) => agent(file))",
    "return Promise.all(Array.from(r, (file) => agent(file)))",
    "const queue = [...r]; while (queue.length) await agent(queue.shift())",
    "return [...r].filter((bug) => bug.high).length",
    "return [...r].map((file) => `<li>${file}</li>`).join('')",
    "return [...r].join(', ')",
    "const [first, second] = r; return agent(first + second)",
  ]
  const SEEN_ONLY_AS_IT_RUNS = [
    "for (const file of r ?? []) await agent(file)",
    "for (const file of r.slice(0, 3)) await agent(file)",
    "const some = r?.slice(0, 3); for (const file of some) await agent(file)",
    "for (const line of r.concat('!')) await agent(line)",
    "return Promise.all(r)",
    "return (([first]) => agent(first))(r)",
    "function* each() { yield* r } return [...each()]",
    "return [r].flatMap((list) => [...list])",
    "try { for (const file of r) await agent(file) } catch {}",
  ]

  it.each([...MISTAKES, ...SEEN_ONLY_AS_IT_RUNS])("as it runs, in %s", async (body) => {
    const { status, problems, steps } = await run(`const r = await agent('a', args)\n${body}`)
    expect([status, steps.length]).toEqual([expect.stringMatching(/failed|partial/), 1])
    expect(problems[0]?.message).toMatch(/script\.js:2:.*\[text-answer].*\.split\('\\n'\)/s)
  })

  it.each(MISTAKES)("and before anything is spent, in %s", async (body) => {
    expect(await verdictOn(`const r = await agent('a'); ${body}`)).toEqual(["error text-answer"])
  })

  it.each([
    "return [...r].length",
    "return Array.from(r).length",
    "return [...r].slice(0, 3).join('')",
    "return [...r.slice(0, 3)].reverse().join('')",
    "const all = Array.from(r); return all.length > 3 ? all.slice(0, 3).join('') : r",
    "return [...new Set(r)].sort().join('')",
    "return [...r].map((x, at) => (at % 2 ? x : x.toUpperCase())).join('')",
    "return [...r].filter((x) => x === 'e').length",
    "return [...r].reduce((sum, x) => sum + x.charCodeAt(0), 0)",
    "return Array.from(r, (x) => x.codePointAt(0))",
    "let n = 0; for (const c of r) if (c === ',') n++; return n",
    "let n = 0; for (const c of r) switch (c) { case ' ': n++ } return n",
    "let n = 0; for (const c of r) if (/[A-Z]/.test(c)) n++; return n",
    "let n = 0; for (const c of r) if ('aeiou'.includes(c)) n++; return n",
    "const seen = {}; for (const char of r) seen[char] = true; return seen",
    "let n = 0; for (let i = 0; i < r.length; i++) if (r[i] > r[0]) n++; return n",
    "const [head, ...rest] = r; return head.toLowerCase() + rest.join('')",
    "const width = (text) => [...text].length; return width(r)",
    "const all = []; for (const line of r.split(' ')) all.push(line); return [...all, ...r.split('')]",
    "return [...r.matchAll(/e/g)].length",
    "const word = 'Yes, it is vulnerable.'; return [...word]",
    "return typeof r === 'string' ? [r] : [...r]",
    "const head = r.slice(0, 3); return Array.isArray(head) ? [...head] : head",
  ])("but not in %s", async (body) => {
    const expected = new Function("r", body)(ANSWER)
    expect(await run(`const r = await agent('a'); ${body}`)).toMatchObject({ status: "completed", result: expected })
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
