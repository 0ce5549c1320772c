import { expect, test } from "vitest"
import type { ContractEvent } from "../../src/engine/contract-events.ts"
import { criticalPath } from "../../src/report/critical-path.ts"
import { runPage } from "../../src/report/page/page.ts"
import { ended, type Step, started, stateOf, stepEvents } from "./fixtures.ts"

const contractEvents = (id: string, events: ContractEvent[]) =>
  events.map((event) => ({ type: "contract", id, event }) as const)

function roundOf(summary: string, diff: string, path: string): ContractEvent {
  const guards = { putBack: [{ path, kind: "blocked" as const, reason: "is blocked" }], damaged: [], flags: [] }
  const rest = { worker: "finished" as const, tokens: 5, cost: 0, files: [], work: { before: "", after: "" } }
  return { type: "round.finished", round: 1, summary, diff, ...guards, ...rest }
}

test("the critical path runs back from the last step through those that it waited for", () => {
  const steps: Step[] = [
    { label: "first" },
    { label: "fast", after: "first" },
    { label: "slow", after: "first" },
    { label: "last", after: "slow" },
  ]
  const path = criticalPath(stateOf(started(), ...steps.map(stepEvents)))
  expect([...path].map(({ label }) => label)).toEqual(["last", "slow", "first"])
})

test("the page has the plan, each prompt, answer and cost, and a contract's rounds and diffs", async () => {
  const step = stepEvents({ label: "fix", prompt: "THE PROMPT", end: { status: "done", value: "THE ANSWER" } })
  const round = contractEvents("fix", [
    { type: "round.started", round: 1, files: "" },
    roundOf("I fixed it", "-old\n+new\n", ".env"),
  ])
  const page = await runPage(stateOf(started(), step, round, ended("completed", "THE RESULT")))
  const wanted = ["THE PROMPT", "THE ANSWER", "THE RESULT", "$0.25", "Round 1", "I fixed it", '"good">+new', ".env"]
  expect(wanted.filter((text) => !page.includes(text))).toEqual([])
  expect(page).toMatch(/<h2>Plan<\/h2><pre>\n.*planned/)
  expect(page).toContain('class="worked critical"')
  expect(page).not.toMatch(/https?:|<script|<link|url\(/)
})

test("a contract that has ended starts with its verdict, and ends that part with the undo", async () => {
  const files = [
    { path: "THE TEST", added: 1, removed: 1, test: true },
    { path: "THE SOURCE", added: 1, removed: 1, test: false },
  ]
  const end = { status: "passed", message: "THE VERDICT", evidence: "none", why: "THE EVIDENCE" } as const
  const events = contractEvents("fix", [
    roundOf("THE WORDS", "", ".env"),
    { type: "ended", ...end, files, diff: "", undo: "THE UNDO" },
  ])
  const page = await runPage(stateOf(started(), stepEvents({ label: "fix" }), events))
  const order = ["VERDICT", "EVIDENCE", "TEST", "WORDS", "SOURCE", "UNDO"].map((word) => `THE ${word}`)
  expect([...new Set(page.match(/THE [A-Z]+/g))]).toEqual(order)
})

test("markup stays text wherever it appears", async () => {
  const text = `"'></pre></title><img src=x onerror=alert(1)>\x1b[2J`
  const state = stateOf(
    started([text], text),
    stepEvents({ label: text, phase: text, prompt: text, model: text, end: { status: "done", value: text } }),
    stepEvents({ label: "lost", after: text, end: { status: "failed", error: text } }),
    contractEvents(text, [roundOf(text, text, text)]),
    [{ type: "log", text }, { type: "note", text }, ended("partial", { text })],
  )
  const page = await runPage(state)
  expect(page).toContain("&#60;img src=x")
  for (const raw of ["<img", `"'>`, "\x1b"]) expect(page).not.toContain(raw)
})
