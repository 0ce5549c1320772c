import { expect, test } from "vitest"
import type { ContractEvent } from "../../src/engine/contract-events.ts"
import { runPage } from "../../src/report/page/page.ts"
import { toReport } from "../../src/report/report.ts"
import { reportText, runsText, statusText } from "../../src/report/text.ts"
import { ended, started, stateOf, stepEvents } from "./fixtures.ts"

const lost = (label: string, error: string) => stepEvents({ label, end: { status: "failed", error } })

test("a completed run gives its status line and its result unaltered, and no step's answer", () => {
  const result = "  line one\r\n\x1b[31m<b>二</b>\n"
  expect(reportText(stateOf(started(), stepEvents({ label: "a" }), ended("completed", result)))).toBe(
    `Workflow demo: completed (run r1 · 1 step: 1 done · 5.0s · 1.2k tokens · $0.25)\nScript: /project/demo.js\n\nResult:\n${result}`,
  )
})

test("a partial run names each lost step by its cause, then says how to resume, then gives the result as JSON", () => {
  const state = stateOf(started(), lost("a", "no quota"), lost("b", "no quota"), lost("c", "x"), ended("partial", [1]))
  expect(reportText(state)).toMatch(/\nProblems:\n- a, b: no quota\n- c: x\n\n.*resume r1.*\n\nResult:\n\[\n {2}1\n\]$/)
})

test("however many problems there are, the report stays small and leads with what stopped the run", () => {
  const many = Array.from({ length: 500 }, (_, index) => lost(`step ${index}`, `${index} ${"错\n".repeat(5000)}`))
  const stop = { type: "problem", problem: { kind: "stop", message: "Out of budget." } } as const
  const text = reportText(stateOf(started(), ...many, stop, ended("stopped")))
  expect(text).toMatch(/Problems:\n- Out of budget\.\n- step 0: [\s\S]*- and 499 more/)
  expect(Buffer.byteLength(text)).toBeLessThan(16_000)
  expect(text).not.toContain("Result")
})

test.each([
  ["bytes", "长".repeat(400)],
  ["lines", "a\n".repeat(50)],
])("a result of too many %s goes whole into a file that the report names", (_, result) => {
  const saved: string[] = []
  const save = (text: string) => `/saved/${saved.push(text)}`
  const bounds = { maxBytes: 1000, maxLines: 50, save }
  expect(reportText(stateOf(started(), ended("completed", "short")), bounds)).toMatch(/short$/)
  expect(reportText(stateOf(started(), ended("completed", result)), bounds)).toMatch(/file:\n\/saved\/1$/)
  expect(saved).toEqual([result])
})

test("usage is totalled by phase and model, and a reused step counts for nothing", () => {
  const reused = [
    ...stepEvents({ label: "old", phase: "A", end: "queued" }),
    { type: "step.reused", id: "old" } as const,
  ]
  const fresh = [stepEvents({ label: "b", phase: "A", model: "p/big" }), stepEvents({ label: "c", phase: "__proto__" })]
  const { usage, steps } = toReport(stateOf(started(), stepEvents({ label: "old" }), started(), reused, ...fresh))
  const costs = (totals: typeof usage.byPhase) => Object.entries(totals).map(([name, { cost }]) => `${name} ${cost}`)
  expect(usage.cost).toBe(0.5)
  expect(costs(usage.byPhase)).toEqual(["A 0.25", "__proto__ 0.25"])
  expect(costs(usage.byModel)).toEqual(["p/big 0.25", "p/m 0.25"])
  expect(steps.map((step) => step.reused)).toEqual([true, false, false])
})

test("the status and the list of runs say what is going on", () => {
  const steps = [stepEvents({ label: "a" }), stepEvents({ label: "b", end: "waiting" })]
  const state = stateOf(started(), { type: "phase", title: "Fix" }, ...steps)
  expect(statusText(state, 67_000)).toMatch(/demo: running .*\nPhase: Fix\nNow:\n- b \(waiting on you · 1m00s\)$/)
  expect(runsText([state], 67_000)).toMatch(/^r1 +running +demo +\(1 done, 1 waiting on you.*1m07s ago\)$/)
})

test("a contract is told of, verdict first and undo last, unless the result does that", () => {
  const files = [{ path: "a.test.js", added: 2, removed: 1, test: true }]
  const guards = { diff: "", putBack: [], damaged: [], flags: [], work: { before: "", after: "" } }
  const events: ContractEvent[] = [
    { type: "round.finished", round: 1, summary: "Mended.", worker: "finished", tokens: 0, cost: 0, files, ...guards },
    { type: "ended", status: "passed", message: "", evidence: "none", why: "No test.", files, diff: "", undo: "git x" },
  ]
  const contract = events.map((event) => ({ type: "contract", id: "fix", event }) as const)
  const text = (result: unknown) =>
    reportText(stateOf(started(), stepEvents({ label: "fix" }), contract, ended("completed", result)))
  expect(text("Done")).toContain(`Contracts:
- fix: passed
  Evidence: none. No test.
  The worker said: Mended.
  Changed: 1 file, +2 -1
  Edited tests: a.test.js
  To undo: /workflow undo r1
`)
  expect(text({ undo: "git x" })).not.toContain("Contracts:")
})

test.each([
  [{ input: 0, cacheRead: 6000, cacheWrite: 1000 }, "75%"],
  [{ input: 0, cacheRead: 1, cacheWrite: 0 }, "<1%"],
  [{ input: 0, cacheRead: 9_000_000, cacheWrite: 0 }, "99%"],
])("the report and the page give the share of all input that was read from the cache", async (more, share) => {
  const used = { type: "step.used", id: "a", usage: { ...more, output: 50_000, cost: 0 } } as const
  const state = stateOf(started(), stepEvents({ label: "a", end: "running" }), used, ended("completed"))
  expect(reportText(state)).toContain(` · ${share} of input from the provider's cache)`)
  const page = (await runPage(state)).replaceAll("&#60;", "<")
  expect(page).toContain(`>${share} of input from`)
  expect(page).toContain(`<td>${share}</td>`)
})
