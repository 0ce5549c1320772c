import { describe, expect, it, vi } from "vitest"
import { stillToSpend } from "../../src/engine/limits/estimate.ts"
import type { Run } from "../../src/engine/run.ts"
import { statusText } from "../../src/report/text.ts"
import { FAN_OUT, figure, finishDear, jobsOf, startDear } from "./dear-run.ts"
import { problemsOf } from "./harness.ts"

const goOn = () => "Go on"
const LOOP = "for (const n of args.keys()) await agent(String(n))"
const POOL =
  "const todo = [...args.keys()]; await mapParallel([1, 2, 3, 4], async () => { while (todo.length) await agent(String(todo.shift())) })"

/** Under a limit, steps start in their own order. */
const IN_ORDER = { limits: { outputTokens: 1e9 } }

describe("on default settings", () => {
  it("a fan-out of $300 is stopped after its first wave if nobody is there, and a resume alone spends nothing", async () => {
    const jobs = jobsOf(400, 0.25, 0.5)
    const { run, state, started } = await finishDear(jobs)
    expect([state.status, started, state.usage.cost]).toEqual(["stopped", 16, 12])
    expect(problemsOf(run)).toMatch(
      /Spent: \$12\.00 \(1\.20M tokens\)\. Queued: 384 steps.* Model: simulated\. Forecast: \$300\.00 .* --max-cost 450,/,
    )
    const resumed = { after: run.events, earlier: () => [run.events] }
    expect(await finishDear(jobs, resumed)).toMatchObject({ started: 0, state: { status: "stopped" } })
    const allowed = await finishDear(jobs, { ...resumed, limits: { cost: 450 } })
    expect(allowed).toMatchObject({ started: 384, asked: [], state: { status: "completed" } })
  })

  it("the forecast waits for the whole wave, of which the cheapest finish first", async () => {
    const jobs = jobsOf(160, 0.1).map((job, n) => (n % 4 === 0 ? { requests: [0.5, 0.5, 0.7] } : job))
    const { asked, run } = await finishDear(jobs, { answer: () => "Stop", options: IN_ORDER })
    expect(figure(asked[0], "Forecast")).toBeCloseTo(80)
    expect(problemsOf(run)).toMatch(/^Stopped by the user/)
  })

  it.each([
    ["a loop", LOOP, jobsOf(400, 0.75)],
    ["a pool", POOL, jobsOf(400, 0.75)],
    ["one step", FAN_OUT, jobsOf(1, ...Array(150).fill(2))],
    ["one wave", FAN_OUT, jobsOf(12, ...Array(100).fill(0.25))],
  ])("%s that would spend $300 is held by what it has spent", async (_, script, jobs) => {
    const { state, asked } = await finishDear(jobs, { script })
    expect([state.status, asked.length]).toEqual(["stopped", 1])
    expect(state.usage.cost).toBeLessThan(14)
  })

  it("a first wave that is itself very dear is interrupted", async () => {
    const { state } = await finishDear(jobsOf(100, ...Array(100).fill(0.5)))
    expect([state.status, state.usage.cost <= 50 + 16 * 0.5]).toEqual(["stopped", true])
  })

  it("a yes lasts until double, and into a resume", async () => {
    const loop = await finishDear(jobsOf(1, ...Array(50).fill(1)), { answer: goOn })
    expect([loop.state.status, loop.state.usage.cost]).toEqual(["completed", 50])
    expect(loop.asked.map((text) => figure(text, "Spent"))).toEqual([11, 23, 47])
    const again = await finishDear(jobsOf(40, 1), { after: loop.run.events, script: LOOP })
    expect([again.state.status, again.asked]).toEqual(["completed", []])
  })

  it.each([
    ["a small run", jobsOf(60, 0.05, 0.1), {}],
    ["a run whose last request passes the threshold", jobsOf(1, 6, 6), {}],
    ["a run whose first step writes the cache", jobsOf(50, 0.03), { cacheWrite: 1, options: { concurrency: 1 } }],
    ["a run with the user's limit on tokens", jobsOf(30, 1), { limits: { tokens: 1e9 } }],
  ])("%s is not asked", async (_, jobs, more) => {
    expect(await finishDear(jobs, more)).toMatchObject({ asked: [], state: { status: "completed" } })
  })

  it.each([{}, { cost: 5 }])("a model with no price is held by its tokens, with the limits %j", async (limits) => {
    const { run, started } = await finishDear(jobsOf(100, 0.2), { isUnpriced: true, limits })
    expect(started).toBeLessThan(20)
    expect(problemsOf(run)).toMatch(/Forecast: 20\.00M tokens.* --max-tokens 30000000,/)
  })

  it("earlier runs hold a fan-out before it starts, unless they were on another model", async () => {
    const { run } = await finishDear(jobsOf(5, 1))
    const known = await finishDear(jobsOf(300, 1), { earlier: () => [run.events] })
    expect([known.started, known.asked[0]]).toEqual([
      0,
      expect.stringMatching(/\$300\.00 .*from 5 steps of earlier runs/),
    ])
    const other = run.events.map((event) => (event.type === "step.started" ? { ...event, model: "a/b" } : event))
    expect((await finishDear(jobsOf(30, 0.01), { earlier: () => [other] })).asked).toEqual([])
  })

  it("the question shows in the status, and is answered by going on, but not by the end of a pause", async () => {
    const { run, started } = await startDear(jobsOf(40, 1), { answer: () => new Promise(() => {}) })
    await vi.waitFor(() => expect(statusText(run.state)).toMatch(/waiting on you: Spent: \$16/), 20_000)
    run.hold({ kind: "pause", reason: "Paused." })
    run.goOn()
    await new Promise(setImmediate)
    expect([[...run.state.holds.keys()], started()]).toEqual([["question"], 16])
    run.goOn()
    expect((await run.done).status).toBe("completed")
  })
})

describe("a list that is sorted by size", () => {
  // The sizes within a wave differ by less than the costs do by chance.
  const jobs = jobsOf(100).map((_, n) => ({ requests: [(0.5 + n / 20) * (n % 2 ? 1.1 : 0.9)], size: 100 + 80 * n }))
  const sizeOfFile = (path: string) => jobs[Number(/^src\/(\d+)\.js$/.exec(path)?.[1])]?.size ?? 0
  const over = (call: string) => `return mapParallel(args, (size, n) => ${call})`
  const started = ({ events }: Run) => {
    const queued = events.filter((event) => event.type === "step.queued").map(({ id }) => id)
    return events.flatMap((event) => (event.type === "step.started" ? queued.indexOf(event.id) : []))
  }

  it.each([
    ["of its prompts", FAN_OUT],
    ["of the files that they name", over("agent(n + ' 审查src/' + n + '.js。')")],
    ["of its files", over("agent(String(n), { cwd: 'src', files: [n + '.js'] })")],
  ])("%s is forecast from a wave of all sizes", async (_, script) => {
    const { asked } = await finishDear(jobs, { script, sizeOfFile })
    expect(Math.abs(figure(asked[0], "Forecast") / 297.75 - 1)).toBeLessThan(0.1)
  })

  it("is forecast from all over the list where no size shows its cost", async () => {
    const { asked } = await finishDear(jobs.map(({ requests }) => ({ requests })))
    expect(Math.abs(figure(asked[0], "Forecast") / 297.75 - 1)).toBeLessThan(0.1)
  })

  it("keeps the order of its results", async () => {
    const script = over("agent(String(n).padEnd(size)).then(() => n)")
    const { state, run } = await finishDear(jobs, { script, answer: goOn })
    expect([state.result, started(run)[0]]).toEqual([[...jobs.keys()], 3])
  })

  it("reuses its first wave on a resume, and keeps the order of its results", async () => {
    const script = over("agent(String(n).padEnd(size)).then(() => n)")
    const first = await finishDear(jobs, { script })
    const second = await finishDear(jobs, { script, after: first.run.events, answer: goOn })
    expect([first.state.status, second.state.result]).toEqual(["stopped", [...jobs.keys()]])
    expect([first.started, second.started]).toEqual([16, jobs.length - 16])
  })

  it.each([
    ["one at a time", { options: { concurrency: 1 } }],
    ["under a limit", { options: { limits: { outputTokens: 9 } } }],
    ["with several contexts", { script: over("agent(String(n).padEnd(size), { context: 'c' + (n >> 4) })") }],
  ])("starts in its own order %s", async (_, given) => {
    expect(started((await finishDear(jobs, given)).run).slice(0, 3)).toEqual([0, 1, 2])
  })
})

describe("a rough forecast", () => {
  const options = { concurrency: 4, ...IN_ORDER }

  it("gets more waves while they cost less than askAbove, and comes with a range", async () => {
    const jobs = jobsOf(400).map((_, n) => ({ requests: [n % 3 ? 0.5 : 1.25] }))
    const { asked, started, state } = await finishDear(jobs, { options })
    expect([started, state.usage.cost]).toEqual([12, 9])
    expect(asked).toEqual([expect.stringMatching(/\$300\.00 .* expect \$22\d\.\d\d to \$39\d\.\d\d\. Go on/)])
  })

  it("does not have a small run asked for its dear first wave", async () => {
    const jobs = [...jobsOf(2, 0.2), ...jobsOf(2, 0.4), ...jobsOf(56, 0.05)]
    expect(await finishDear(jobs, { options })).toMatchObject({ asked: [], state: { status: "completed" } })
  })

  it("leaves no free steps to a dear fan-out that comes later", async () => {
    const jobs = [...jobsOf(2, 0.2), ...jobsOf(2, 0.4), ...jobsOf(56, 0.05), ...jobsOf(40, 5)]
    const part = (range: string) => `await mapParallel([...args.keys()].slice(${range}), (n) => agent(String(n)))`
    expect((await finishDear(jobs, { options, script: `${part("0, 60")}\n${part("60")}` })).started).toBe(64)
  })
})

it("a forecast follows the size of the prompts only where the costs clearly do", () => {
  const samples = (costs: number[]) =>
    costs.map((spent, n) => ({ spent, first: spent, firstRead: 0, size: 100 * (n + 1), isOver: true }))
  expect(stillToSpend(samples([1, 2, 3, 4, 5]), 1000).each).toBeCloseTo(10)
  expect(stillToSpend(samples([2, 5, 1, 3, 4]), 1000).each).toBeCloseTo(3)
})
