// biome-ignore-all lint/suspicious/noTemplateCurlyInString: the strings are scripts
import { readFileSync } from "node:fs"
import { join } from "node:path"
import { expect, test } from "vitest"
import { packageRoot } from "../../src/package-root.ts"
import { parseScript } from "../../src/script/load.ts"
import { simulate } from "../../src/testing.ts"
import { runEngine } from "./engine.ts"
import { runPlain } from "./plain.ts"

test.each([
  "if (typeof args === 'string') { try { args = JSON.parse(args) } catch {} } return args",
  "const args = 1, budget = 2, phase = 3; function log(x) { return x } return log(args + budget + phase)",
  "export const meta = { name: 'a', extra: { cap: 3 } }; return meta.extra.cap",
  "const a = await agent('a')\n;[1].forEach(log)\nconst b = await\nagent('b')\nreturn [a, b] // the end",
  "let a\na = await agent('a')\nawait agent(a)\nreturn (await(agent('b'))).length",
  "const f = async (x = 1) => await agent('a' + x), g = async () => await await f(2); return [await f(), await g()]",
  "const o = { [await agent('k')]: await agent('v'), ...(await agent('o', { schema: { type: 'object' } })) }; return o",
  "let a = null, n = 1; a ??= await agent('a'); n += (await agent('b')).length; return [a, n]",
  "return new (await Promise.resolve(Map))([[1, 2]]).size + (await Promise.resolve(2)) ** 2",
  "const { a = await agent('a') } = {}; const [b, , ...c] = await parallel([1, 2, 3].map((n) => agent('n' + n))); return [a, b, c]",
  "for (let i = String(1), j = await agent('a'); i.length < 3; i += 'x') await agent(i + j)",
  "const o = { n: 1, get() { return this.n } }; const v = o?.get?.(), w = o.missing?.(); return [v, w]",
  "const thenable = { then: (done) => done(1) }; return [await thenable, await null, typeof await agent('a')]",
  "const f = () => {}; class A {} const g = (() => () => {})(); return [f.name, A.name, g.name]",
  "return [String([1, [2, 3]]), '' + [], [] + 1, `${[null, 'a']}`, String(new Error('x')), +new Date(5), new Date(5) - 1, `${/a/g}`]",
  "return [Object.prototype.toString.call({}), Object.keys({ a: 1 }), (() => { const k = []; for (const x in {}) k.push(x); return k })()]",
  "return [(1234567.891).toLocaleString('en-US'), ['b', 'A', 'é', '10', '9'].sort((a, b) => a.localeCompare(b, undefined, { numeric: true }))]",
  "return [new Date('2024-03-01').toISOString(), Date.parse('March 1, 2024 10:00 UTC'), Date.parse('2024-03-01 10:00Z'), Date.parse('no')]",
  "return ['İß'.toLowerCase().toUpperCase(), 'é'.normalize('NFD').length, '😀a'.slice(0, 1).length, /\\p{Script=Han}+/u.exec('a中文')[0]]",
  "return [(0.5).toFixed(0), (2.5).toFixed(0), (1.005).toFixed(2), 1e21 + '', (255).toString(16), 0.1 + 0.2, parseInt('12px')]",
  "return [JSON.stringify({ b: 1, 2: undefined, 1: [undefined], d: new Date(0) }, null, 1), JSON.stringify('\\ud800')]",
  "return Array.from({ length: 40 }, (_, i) => [i % 3, i]).sort((a, b) => a[0] - b[0])",
  "await agent('half an emoji: ' + '😀'.slice(0, 1) + ' and a NUL: \\0.'); return 'a\\0b'",
  "await agent('a', { label: 7, model: undefined, agentType: '', isolation: false, effort: 'xhigh', phase: null })",
  "const order = []; const p = (async () => { order.push(1); await null; order.push(3) })(); order.push(2); await p; return order",
  "const all = await parallel([() => undefined, () => 0, async () => { throw 1 }]); return all.map((x) => typeof x)",
  "return pipeline([null, 0, 1], (x) => (x === 1 ? undefined : x), (x) => [x])",
  "try { await Promise.all([agent('a'), Promise.reject(new RangeError('r'))]) } catch (e) { return [e.name, e instanceof Error] }",
  "const u = new URL('../b?x=1#h', 'https://Example.com:443/a/c/'); u.hash = ''; return [`${u}`, u.origin, [...u.searchParams], { u }]",
  "class A { m() { return 1 } } class B extends A { constructor() { super() } m() { return super.m() + (super.x ?? 1) } } return new B().m()",
  "const o = { f() { return { g() { return this.n }, n: 1 } } }, no = null; return [o?.f().g(), no?.f().g(), (o?.f()).g(), (o.f()?.g)(), o.f().g`t`]",
  "const o = { a: { match: 1, b: 2 } }; o.a.match++; [o.a.search] = [3]; delete o?.a.b; return [o.a.match ?? o.a, { ...(0, o.a) }, o.z?.y.x ?? o.z?.y]",
  "function* g() { return [yield 1].concat(yield 2) } const it = g(); it.next(); it.next(3); return [it.next(4), 'a'.bold(), new (it.next.bind(it), Map)().size]",
  "return { a: undefined, n: NaN, f() {}, d: new Date(0) }",
])("agrees with plain JavaScript on: %s", async (source) => {
  const expected = await runPlain(source, '{"a":1}')
  expect(await runEngine(source, '{"a":1}')).toEqual(expected)
  // A race anywhere changes how every call is compiled.
  expect(await runEngine(`Promise.race([]); ${source}`, '{"a":1}')).toEqual(expected)
})

const examples = ["scripts.md", "reference.md"].flatMap((page) => {
  const blocks = readFileSync(join(packageRoot, "docs", page), "utf8").matchAll(/^```js\n(.*?)^```/gms)
  return [...blocks].map(([, source = ""], index) => ({ page, number: index + 1, source }))
})

test.each(examples)("example $number of $page has no warning, and runs to its end", async ({ source }) => {
  expect((await parseScript(source)).warnings).toEqual([])
  expect(await simulate(source, { args: "the cache", judge: () => true })).toMatchObject({ status: "completed" })
})
