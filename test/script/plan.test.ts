import { describe, expect, test } from "vitest"
import { parseScript } from "../../src/script/load.ts"
import { MAX_DEPTH } from "../../src/script/parse/limits.ts"
import type { PlanNode } from "../../src/script/plan/plan.ts"
import { mermaid } from "../../src/script/views/mermaid.ts"
import { outline } from "../../src/script/views/outline.ts"
import { tree } from "../../src/script/views/tree.ts"
import { SCRIPTS } from "../language/scripts.ts"
import { verdictOn } from "./helpers.ts"

const planOf = async (source: string) => (await parseScript(`const xs = args; ${source}`)).plan
const shape = (nodes: PlanNode[]): string =>
  nodes
    .map(
      (node) => (node.type === "branch" ? node.name : node.type) + (node.children ? `(${shape(node.children)})` : ""),
    )
    .join(" ")
const times = (count: number, each: (index: number) => string) =>
  Array.from({ length: count }, (_, i) => each(i)).join("\n")

describe("a fan-out", () => {
  test.each([
    "await parallel(xs.map((x) => () => agent(x)))",
    "await parallel(xs.map((x) => agent(x)))",
    "await parallel(xs.filter(Boolean).map(function (x) { return async () => await agent(x) }))",
    "await parallel([...xs.map((x) => () => agent(x))])",
    "await parallel(Array.from({ length: 3 }, () => () => agent('a')))",
    "await parallel((xs?.items ?? []).flatMap((x) => () => agent(x)))",
    "await parallel(xs?.map((x) => () => agent(x)))",
    "await mapParallel(xs, (x) => agent(x))",
    "await mapParallel(xs, (x) => () => agent(x))",
    "await Promise.all(xs.map(async (x) => agent(x)))",
    "await Promise.allSettled(xs.map((x) => agent(x).then((text) => [x, text])))",
    "const jobs = xs.map((x) => () => agent(x)); await parallel(jobs)",
    "const jobs = []; for (const x of xs) jobs.push(() => agent(x)); await parallel(jobs)",
    "const jobs = []; xs.forEach((x) => jobs.push(agent(x))); await Promise.all(jobs)",
  ])("is one mapParallel, carried by task(): %s", async (source) => {
    const plan = await planOf(source)
    expect([shape(plan.nodes), plan.needsDirect, plan.concurrent]).toEqual(["mapParallel(agent)", undefined, true])
  })
})

test.each([
  ["phase('a'); log('b'); console.log('c'); return agent('d')", "phase log log agent return"],
  ["await agent(await agent('inner'))", "agent agent"],
  ["await sh`ls`; await ask('?'); await workflow('w'); await contract({})", "sh ask workflow contract"],
  ["await parallel([() => agent('a'), agent('b')])", "parallel(agent agent)"],
  ["const a = agent('a'), b = agent('b'); await Promise.all([a, b])", "parallel(agent agent)"],
  ["await parallel([async () => agent(await agent('a')), () => agent('b')])", "parallel(lane(agent agent) agent)"],
  ["await pipeline(xs, (x) => agent(x), (y) => agent(y))", "pipeline(stage 1(agent) stage 2(agent))"],
  ["await when('c', () => agent('a'), () => loop('d', () => agent('b')))", "when(then(agent) else(loop(agent)))"],
  ["await loop(async () => (await sh('t')).ok, () => agent('fix'))", "loop(agent sh)"],
  ["if (xs) await agent('a'); else return", "if(then(agent) else(return))"],
  ["xs && (await agent('a')); if (xs) xs.length", "if(then(agent))"],
  ["switch (xs) { case 1: await agent('a'); default: log('') }", "switch(case 1(agent) default(log))"],
  ["for (const x of await agent('a', { schema: {} })) await agent(x)", "agent repeat(agent)"],
  ["try { await agent('a') } catch { await agent('b') }", "try(attempt(agent) catch(agent))"],
  ["const go = (p) => agent(p); await go('a'); await go('b')", "call(agent) call"],
  ["const steps = { go() { return agent('a') } }; await steps.go()", "call(agent)"],
  ["async function f(n) { await agent('a'); if (n) await f(n - 1) } await f(2)", "call(agent if(then(call)))"],
  ["const f = (n) => (n ? f(n - 1) : 0); return f(2)", "return"],
  ["class A { #go() { return agent('a') } } function unused() { return agent('b') }", "helper(agent) helper(agent)"],
  ["const run = agent; await run('a'); await globalThis.agent('b')", "agent agent"],
  ["const parallel = (x) => x; { const agent = String; parallel(agent('a')) }", ""],
])("plans %s", async (source, expected) => {
  expect(shape((await planOf(source)).nodes)).toBe(expected)
})

test.each([
  ["await pipeline(xs, (x) => agent(x))", "a pipeline"],
  ["await mapParallel(xs, async (x) => agent(await agent(x)))", "concurrent chains"],
  ["await parallel(xs.map((x) => agent(x).then((y) => agent(y))))", "concurrent chains"],
  ["await parallel([() => loop('ok', () => agent('a')), () => agent('b')])", "concurrent chains"],
  ["const two = async () => agent(await agent('a')); await two(); await mapParallel(xs, two)", "concurrent chains"],
  ["const slow = agent('a'); await agent('b'); await slow", "in the background"],
  ["await Promise.race([agent('a'), agent('b')])", "a race"],
  ["class A { go() { return agent('a') } } await parallel(xs.map(() => new A().go()))", "at run time"],
  ["await agent('a', { isolation: xs ? 'worktree' : undefined })", "a worktree"],
  ["await contract({ mission: 'a' })", "a contract"],
])("runs directly: %s", async (source, reason) => {
  expect((await planOf(source)).needsDirect).toContain(reason)
})

test.each([
  "await when('a', () => loop('b', () => when('c', async () => { await agent('d'); await parallel([() => agent('e'), () => agent('f')]) })))",
  "for (const x of xs) { await agent(x); await mapParallel(xs, (y) => agent(y)) }",
  "await mapParallel(xs, (x) => mapParallel(x, (y) => agent(y)))",
  "await mapParallel(xs, (x) => (x ? agent('a') : agent('b')))",
  "const go = (x) => agent(x); await parallel([() => go('a'), () => go('b')])",
  "async function main() { await agent('a'); await agent('b') } main()",
  "async function main() { await agent('a'); await agent('b') } main().catch(log)",
])("leaves to task(): %s", async (source) => {
  expect((await planOf(source)).needsDirect).toBeUndefined()
})

test("gives each step the options that are sure, through constants and spreads", async () => {
  const { steps } = await planOf(`const MODEL = 'hai' + 'ku', BASE = { agentType: 'explore', model: MODEL }
    await agent('One', { ...BASE, label: \`read \${xs}\`, phase: 'Read', schema: {} })
    await agent('Two', { model: xs.model })
    await agent('Three', { agentType: 'overridden', ...xs })`)
  expect(steps).toEqual([
    expect.objectContaining({
      agentType: "explore",
      model: "haiku",
      label: `read \${xs}`,
      phase: "Read",
      hasSchema: true,
    }),
    { prompt: "Two", hasSchema: false, position: { file: "script.js", line: 3, column: 11 } },
    { prompt: "Three", hasSchema: false, position: { file: "script.js", line: 4, column: 11 } },
  ])
})

describe("size", () => {
  test("is linear when each helper calls the next twice", async () => {
    const helpers = times(40, (i) => `async function f${i}() { await f${i + 1}(); await f${i + 1}() }`)
    const plan = await planOf(`${helpers}\nconst f40 = () => agent('a'); await f0()`)
    expect(tree(plan).split("\n")).toHaveLength(82)
  })

  test("does not overflow the stack on a chain of 3,000 helpers, 1,000 joined strings or the deepest nesting", async () => {
    const helpers = times(3000, (i) => `const f${i} = () => f${i + 1}()`)
    const joined = `agent('a'${" + xs".repeat(1000)})`
    const depth = Math.floor(MAX_DEPTH / 2) - 5
    const nested = `${"when('c', () => ".repeat(depth)}agent('b')${")".repeat(depth)}`
    const plan = await planOf(`${helpers}\nconst f3000 = () => ${joined}; await f0(); await ${nested}`)
    expect(plan.steps).toHaveLength(2)
    expect(tree(plan) + mermaid(plan)).toContain('agent "b"')
  })

  test("stays small when constants double one another", async () => {
    const doubling = times(60, (i) => `const s${i + 1} = s${i} + s${i}, o${i + 1} = { a: o${i}, b: o${i} }`)
    const plan = await planOf(`const s0 = 'x', o0 = {}\n${doubling}\nawait agent('a', { model: s60, schema: o60 })`)
    expect(plan.steps[0]?.model).toBeUndefined()
  })

  test.each(["[", "(", "{", "() => ", "-", "`${", "a.b(", "1+"])("refuses 50,000 of %s", async (opener) => {
    expect(await verdictOn(`${opener.replace("-", "- ").repeat(50_000)}1`)).toEqual(["error too-deep"])
  })
})

describe("views", () => {
  const source = SCRIPTS.find(({ name }) => name === "release-gate")?.source ?? ""

  test.each(Object.entries({ tree, outline, mermaid }))("%s", async (name, view) => {
    await expect(`${view((await parseScript(source)).plan)}\n`).toMatchFileSnapshot(`fixtures/views/${name}.txt`)
  })

  test("a label that is a variable is not shown as if it were text", async () => {
    expect(outline(await planOf("await agent('a', { label: xs.name })"))).toBe(`agent "\${xs.name}"`)
  })

  test("the outline says how much it leaves out", async () => {
    const text = outline(await planOf(times(500, (i) => `await agent('步骤 ${i}')`)))
    expect(Buffer.byteLength(text)).toBeLessThan(1250)
    expect(text).toMatch(new RegExp(`\n… ${501 - text.split("\n").length} more lines$`))
  })

  test("markup and terminal escapes in a label stay text", async () => {
    const plan = await planOf(String.raw`await agent('a', { label: '"]\n<b>%%{init}\x1b[31m', model: 'm\x1b' })`)
    expect(mermaid(plan).split("\n")[2]).toMatch(/^ {2}n1\["[^"<>%]*"\]$/)
    expect(tree(plan) + outline(plan) + mermaid(plan)).not.toContain("\x1b")
  })
})
