import { join } from "node:path"
import { describe, expect, it } from "vitest"
import type { Run } from "../../src/engine/run.ts"
import { parseOptions } from "../../src/options.ts"
import { prepareResume } from "../../src/runs/prepare.ts"
import { parseScript } from "../../src/script/load.ts"
import { tree } from "../../src/script/views/tree.ts"
import { simulate } from "../../src/testing.ts"
import { deferred } from "../../src/util/abort.ts"
import { folderWith, verdictOn } from "../script/helpers.ts"
import { finish, hang, problemsOf } from "./harness.ts"

const agent = (prompt: string) => prompt.toUpperCase()

describe("work that a script hands over", () => {
  it.each([
    ["return phase('P', () => agent('a'))", "A"],
    ["return await phase('P', { detail: 'd' }, async () => (await agent('a')) + 1)", "A1"],
    ["return await phase('P', agent('a'))", "A"],
    ["return parallel(agent('a'), agent('b'))", ["A", "B"]],
    ["const a = agent('a'), b = agent('b'); return parallel(a, b)", ["A", "B"]],
    ["return parallel(agent('a'), () => agent('b'))", ["A", "B"]],
    ["return parallel(args && agent('a'), agent('b'))", [null, "B"]],
    ["return parallel(...['a'].map((x) => agent(x)))", ["A"]],
    ["return parallel(...[].map((x) => agent(x)))", []],
    ["return mapParallel(['a'], async (x) => () => agent(x))", ["A"]],
    ["return pipeline(['a'], (x) => () => agent(x), (x) => () => agent(x + 'b'))", ["AB"]],
    ["return Promise.race([() => agent('a')])", "A"],
    ["const main = () => agent('a'); if (import.meta.main) return main()", "A"],
  ])("is done in %s", async (source, result) => {
    expect(await simulate(source, { agent })).toMatchObject({ status: "completed", result })
  })

  it.each([
    ["await phase('P', [() => agent('a')])", "phase() takes"],
    ["await phase(() => agent('a'))", "phase() takes"],
    ["await parallel(['a'], (x) => agent(x))", "mapParallel"],
    ["await parallel([() => agent('a')], [() => agent('b')])", "one list"],
    ["await parallel([['a'].map((x) => () => agent(x))])", "list of functions"],
    ["const list = () => agent('[1]', { schema: { type: 'array' } }); await parallel(list())", "await"],
    ["await pipeline([() => agent('a')])", "its stages"],
    ["const main = () => agent('a'); return main", "returns a function"],
    ["return ['a'].map((x) => () => agent(x))", "returns a function"],
    ["void (async () => JSON.parse(await agent('a')))(); return 1", "nothing waited for"],
  ])("is reported in %s", async (source, advice) => {
    const run = await finish(source, { agent })
    expect([run.state.status === "completed", problemsOf(run)]).toEqual([false, expect.stringContaining(advice)])
  })

  it("stays in the phase whose function it is in, in the run and in the plan", async () => {
    const source = `const twice = (x) => async () => agent(await agent(x) + 2)
      await parallel([() => phase('One', twice('a')), () => phase('Two', twice('b'))])`
    const { steps } = await simulate(source, { agent })
    expect(steps.map(({ label, phase }) => `${label} ${phase}`).sort()).toEqual(["A2 One", "B2 Two", "a One", "b Two"])
    expect(tree((await parseScript("await phase('One', () => agent('a'))")).plan)).toMatch(/One.*\n +└─ agent/)
  })

  it("is warned of if nothing waits for its phase", async () => {
    expect(await verdictOn("phase('P', async () => agent('a')); return 1")).toEqual(["warning not-awaited"])
  })

  it.each(["main()", "void main()", "main().catch(log)"])("goes on past a sleep under a closing %s", async (call) => {
    const source = `async function main() { await new Promise((wake) => setTimeout(wake, 50)); await agent('a') }\n${call}`
    expect((await simulate(source, { agent })).steps).toMatchObject([{ status: "done" }])
  })
})

describe("code that nothing calls", () => {
  it.each([
    "async function main() { await agent('a') }",
    "const main = async () => agent('a')\nmain",
    "const main = async () => agent('a')\nawait main",
    "const step = () => agent('a'); async function go() { await step(); await go() } log('starting'); return 'done'",
    "export async function run({ agent }) { return agent('a') }",
    "export const run = (context) => context.agent('a')",
    "async function run() { await agent('a') } export { run }",
    "async function run() { await agent('a') } export default run",
    "export default async function () { await agent('a') }",
    "export default { name: 'a', async run() { await agent('a') } }",
    "const steps = [() => agent('a'), () => agent('b')]",
    "const files = await sh('ls'); async function main() { await agent(files.stdout) }",
  ])("is refused in %s", async (source) => {
    expect(await verdictOn(source)).toEqual(["error never-called"])
  })

  it.each([
    "const spare = () => agent('b'); return agent('a')",
    "export const helper = () => agent('b'); await agent('a')",
    "export const twice = (n) => n * 2; return 4",
    "const modes = { quick: () => agent('a') }; return modes[args]()",
    "export const meta = { name: 'a' }; const step = () => agent('a'); await parallel([step])",
    "const ask = agent; const main = () => ask('a'); await main()",
    "export default await agent('a')",
  ])("is no mistake in %s", async (source) => {
    expect(await verdictOn(source)).toEqual([])
  })

  it("is only warned of where the top level has steps and a result of its own", async () => {
    expect(await verdictOn("export default () => agent('b'); return agent('a')")).toEqual(["warning never-called"])
  })
})

describe("after a race", () => {
  const HELPERS = `const twice = async (x) => { const first = await agent('quick ' + x); return agent(x, { label: x }) }
    const sleep = (ms) => new Promise((wake) => setTimeout(wake, ms));`

  /** `slow` never ends, and `audit` ends only once the script has returned. */
  async function statusesOf(source: string) {
    const returned = deferred()
    const run = await finish(`${HELPERS} ${source}; void agent('last'); return 1`, {
      async turn({ step: { prompt }, signal }) {
        if (prompt === "last") setTimeout(returned.resolve, 20)
        if (prompt === "audit") await returned.promise
        return prompt === "slow" ? hang(signal) : "ok"
      },
    })
    expect(run.state.status).toBe("completed")
    return Object.fromEntries([...run.state.steps.values()].map(({ label, status }) => [label, status]))
  }

  it.each([
    "void agent('audit')",
    "agent('audit').catch(() => {})",
    "const audit = agent('audit')",
    "void twice('audit')",
    "const audit = twice('audit')",
    "void parallel([() => twice('audit')])",
    "['audit'].forEach(async (x) => agent(x))",
  ])("a step from %s is waited for, and the loser is not", async (background) => {
    const statuses = await statusesOf(`${background}; await Promise.race([agent('slow'), agent('fast')])`)
    expect(statuses).toMatchObject({ audit: "done", slow: "stopped" })
  })

  it.each([
    "await Promise.race([(async () => { void agent('audit'); return agent('fast') })(), agent('slow')])",
    "await Promise.race([(async () => { void agent('audit'); await agent('slow') })(), agent('fast')])",
    "const all = ['audit', 'slow', 'fast'].map((x) => agent(x)); await Promise.race(all.slice(1))",
    "const a = agent('audit'); void a.then(() => agent('next')); await Promise.race([a, agent('slow'), agent('fast')])",
    "void (async () => { const a = agent('audit'); await Promise.race([a, agent('slow'), agent('fast')]); await parallel([a]) })()",
  ])("only the loser is stopped in %s", async (source) => {
    expect(await statusesOf(source)).toMatchObject({ audit: "done", slow: "stopped" })
  })

  it.each([
    "await Promise.any([agent('slow'), agent('fast')])",
    "await Promise.race([twice('slow'), twice('fast').then(() => twice('fast'))])",
    "await Promise.race(['slow', 'fast'].map(async (x) => agent(x)))",
    "await Promise.race(new Set([agent('slow').then((x) => x).catch(() => null), agent('fast')]))",
    "await Promise.race([parallel([() => twice('slow')]), twice('fast').then(() => twice('fast'))])",
    "await Promise.race([pipeline(['slow'], (x) => agent(x)), agent('fast')])",
    "await Promise.race([when(true, () => agent('slow')), agent('fast')])",
    "await Promise.race([new Promise((end) => { agent('slow').then((x) => end(x)) }), agent('fast')])",
    "await Promise.race([(async () => { const all = []; all.push(await agent('slow')) })(), agent('fast')])",
    "const slow = agent('slow'); slow.catch(() => {}); await Promise.race([slow.finally(() => {}), agent('fast')])",
    "const within = (work, ms) => Promise.race([work, sleep(ms)]); await within(agent('slow'), 5)",
    "const late = sleep(5).then(() => Promise.reject(1)); try { await Promise.race([agent('slow'), late]) } catch {}",
    "const api = { async search(x) { await agent(x) } }; await Promise.race([[api][0].search('slow'), agent('fast')])",
    "const begin = (x) => agent(x).then(String); await Promise.race([begin('slow'), begin('fast')])",
    "const box = { twice }; await Promise.race([box?.twice('slow'), box.none?.().x ?? twice('fast').then(() => twice('fast'))])",
  ])("the loser is stopped in %s", async (source) => {
    expect(await statusesOf(source)).toMatchObject({ slow: "stopped" })
  })
})

describe("a timer that is left when the script returns", () => {
  const SLEEP = "const sleep = (ms) => new Promise((wake) => setTimeout(wake, ms));"
  const promptsOf = (run: Run) => [...run.state.steps.values()].map(({ prompt }) => prompt).join(" ")

  it.each([
    ["void (async () => { await agent('a'); await sleep(50); await agent('b') })()", "a b"],
    ["sleep(50).then(() => sleep(50)).then(() => agent('a')).then(() => sleep(50)).then(() => agent('b'))", "a b"],
    ["setTimeout(() => agent('a'), 50)", "a"],
    ["['a', 'b', 'c'].forEach(async (x, at) => { await sleep(50 * at); await agent(x) })", "a b c"],
    ["const kept = pipeline(['a'], (x) => sleep(50).then(() => x), (x) => agent(x))", "a"],
    ["void Promise.all([sleep(50), sleep(90)]).then(() => agent('a'))", "a"],
    ["void Promise.race([sleep(50), new Promise(() => {})]).then(() => agent('a'))", "a"],
    [
      "void sleep(50).then(() => agent('b')); await Promise.race([agent('a'), sleep(9e6).then(() => agent('late'))])",
      "a b",
    ],
    ["const nap = sleep(50); void nap.then(() => agent('b')); await Promise.race([nap, agent('a')])", "a b"],
    [
      "let n = 0; const id = setInterval(() => { void agent('n' + n); if (++n === 3) clearInterval(id) }, 50)",
      "n0 n1 n2",
    ],
    ["await Promise.race([agent('a'), (async () => { setTimeout(() => agent('b'), 50); await sleep(9e6) })()])", "a b"],
    ["setInterval(() => log('tick'), 10); void sleep(500).then(() => agent('a'))", "a"],
    [
      "let go = false; setTimeout(() => { go = true }, 500); void (async () => { while (!go) await sleep(10); await agent('a') })()",
      "a",
    ],
  ])("is waited for, with its steps, in %s", async (source, prompts) => {
    const run = await finish(`${SLEEP} ${source}; return 1`)
    expect([run.state.status, run.state.result, promptsOf(run)]).toEqual(["completed", 1, prompts])
  })

  it.each([
    "await Promise.race([agent('a'), sleep(9e6)])",
    "await Promise.race([agent('a'), sleep(9e6).then(() => agent('late'))])",
    "await Promise.any([agent('a'), (async () => { await sleep(9e6); return agent('late') })()])",
    "await Promise.race([agent('a'), new Promise((end) => setTimeout(() => end(agent('late')), 9e6))])",
    "await Promise.race([agent('a'), new Promise((_, fail) => setTimeout(fail, 9e6, new Error('late')))])",
    "await new Promise((end, fail) => { setTimeout(() => fail(new Error('late')), 9e6); agent('a').then(end) })",
    "setTimeout(() => { throw new Error('late') }, 9e6); await agent('a')",
    "let done = false; setTimeout(() => done || agent('late'), 9e6); await agent('a'); done = true",
    "setInterval(() => log('tick'), 9e6); await agent('a')",
    "void (async () => { for (;;) { await sleep(9e6); log('tick') } })(); await agent('a')",
  ])("does not hold the run in %s", async (source) => {
    const run = await finish(`${SLEEP} ${source}; return 1`)
    const fired = run.events.filter(({ type }) => type === "timer.fired" || type === "log")
    expect([run.state.status, promptsOf(run), fired]).toEqual(["completed", "a", []])
  })

  it.each([
    ["setInterval(() => agent('poll'), 50)", 0],
    ["void (async () => { while (true) { await sleep(50); await agent('poll') } })()", 0],
    ["void (async () => { do await sleep(50); while (await agent('poll') !== 'never') })()", 25],
  ])("is given up and reported if it starts steps without end, in %s", async (source, steps) => {
    const run = await finish(`${SLEEP} ${source}; return 1`)
    expect([run.state.status, run.state.result, run.state.steps.size]).toEqual(["partial", 1, steps])
    expect(problemsOf(run)).toMatch(/:1:\d+: .*keeps starting steps on a timer/)
  })

  it("leads to the same steps on a resume, which reuses them", async () => {
    const source = `${SLEEP} void sleep(50).then(() => agent('at ' + Date.now())); return 1`
    const again = await finish(source, { after: (await finish(source)).events })
    expect([...again.state.steps.values()]).toMatchObject([{ status: "done", reused: true }])
  })
})

describe("JSON text as args stays text", () => {
  it("when a script passes it to another", async () => {
    const path = join(folderWith({ "child.js": "return typeof args" }), "main.js")
    expect((await simulate(`return workflow('./child.js', '{"a":1}')`, { path })).result).toBe("string")
  })

  it("when a run that had it as text is resumed", async () => {
    const { events } = await finish("return 1")
    const stored = events.map((event) => (event.type === "run.started" ? { ...event, args: '{"a":1}' } : event))
    const place = { directory: process.cwd(), options: parseOptions({}) }
    expect((await prepareResume(stored, {}, place)).start.args).toBe('{"a":1}')
    expect((await prepareResume(stored, { args: '{"a":2}' }, place)).start.args).toEqual({ a: 2 })
  })
})
