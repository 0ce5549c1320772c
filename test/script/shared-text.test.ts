import { expect, test } from "vitest"
import { parseScript } from "../../src/script/load.ts"
import { simulate } from "../../src/testing.ts"

const SETUP = `const changes = (await sh('git diff main')).stdout, items = args?.items ?? []
const RULES = ${JSON.stringify("A rule. ".repeat(600))}\n`

/** The cases write a template's holes as `#{…}`. */
const scriptOf = (source: string) => SETUP + source.replaceAll("#{", "${")
const hintsOn = async (source: string) => (await parseScript(scriptOf(source))).hints.map(({ message }) => message)

test.each([
  ["`changes`", "await mapParallel(items, (x) => agent(`Check #{x}: #{changes}`))"],
  ["`changes`", "await parallel(items.map((x) => () => agent('Check ' + x + changes + 'Be brief.', { label: x })))"],
  ["`changes`", "await Promise.all(items.map(({ ask }) => agent([ask, '', changes].join('\\n'))))"],
  ["`changes`", "await parallel([() => agent(`Bugs? #{changes}`), () => agent(`Speed? #{changes}`)])"],
  ["`changes`", "await pipeline(items, (x) => agent(x), (first) => agent(`#{first} #{changes}`))"],
  ["`changes`", "const jobs = []; for (const x of items) jobs.push(() => agent(x + changes)); await parallel(jobs)"],
  ["`changes`", "const review = (x) => agent(x + changes); await mapParallel(items, review)"],
  ["`changes`", "function review(x) { return agent(x + changes) } await parallel(items.map((x) => () => review(x)))"],
  [
    "`changes`",
    "const ask = (x, text) => `#{x.name}: #{text}`; await mapParallel(items, (x) => agent(ask(x, changes)))",
  ],
  ["`changes`", "await mapParallel(items, (x) => { const prompt = `#{x} #{changes}`.trim(); return agent(prompt) })"],
  ["`changes`", "const all = [{ p: 'A' + changes }, { p: 'B' + changes }]; await pipeline(all, (x) => agent(x.p))"],
  ["`args.diff`", "await mapParallel(items, (x) => agent(x + args.diff))"],
  ["`file.stdout`", "const file = await sh`cat #{args.path}`; await mapParallel(items, (x) => agent(x + file.stdout))"],
  ["`changes.slice(0, 50_000)`", "await mapParallel(items, (x) => agent(x + changes.slice(0, 50_000)))"],
  ["this long text", "await mapParallel(items, (x) => agent(`Check #{x}. #{RULES}`))"],
])("suggests context, once, for %s in: %s", async (name, source) => {
  expect(await hintsOn(source)).toEqual([expect.stringContaining(`pays in full for ${name},`)])
})

test.each([
  "await mapParallel(items, (x) => agent(`Review: #{changes} #{RULES} Check #{x}`))",
  "await mapParallel(items, (x) => agent(`For #{args.team}: #{changes} Check #{x}`))",
  "await mapParallel(items, (x) => agent(x, { context: changes }))",
  "await parallel([() => agent(`See #{changes} Bugs?`), () => agent(`See #{changes} Speed?`)])",
  "await parallel([() => agent(`Bugs? #{changes}`), () => agent('Speed?')])",
  "await agent(`Check #{args.what}: #{changes}`); await agent(`Fix: #{changes}`)",
  "const review = (x) => agent(x + changes); await review('once')",
  "await mapParallel(['only'], (x) => agent(x + changes))",
  "await mapParallel(items, (x) => agent(`Check #{x.name}: #{x.diff}`))",
  "await mapParallel(items, async (x) => { const diff = await sh`git diff #{x}`; return agent(x + diff.stdout) })",
  "let diff = ''; for (const x of items) diff = await agent(x + diff)",
  "await mapParallel(items, (x) => agent(`Check #{x} in #{args.folder}, at #{args.diffPath}. Be brief.`))",
  "await mapParallel(items, (x) => agent(x + changes.slice(0, 500) + changes.length))",
  "const diff = await sh('git diff --name-only'); await mapParallel(items, (x) => agent(x + diff.stdout))",
  "const diff = 'main...HEAD'; await mapParallel(items, (x) => agent(x + diff))",
  "const plan = await agent('Plan'); await mapParallel(items, (x) => agent(x + plan))",
  "const again = (x) => again(x) + again(x); await mapParallel(items, (x) => agent(again(x)))",
])("has no hint for: %s", async (source) => {
  expect(await hintsOn(source)).toEqual([])
})

test("a run says nothing of a hint", async () => {
  const report = await simulate(scriptOf("return mapParallel(['a', 'b'], (x) => agent(x + changes))"))
  expect(report).toMatchObject({ status: "completed", notes: [] })
})
