import { expect, test } from "vitest"
import type { ContractEventOf } from "../../src/engine/contract-events.ts"
import type { NewEvent } from "../../src/engine/events.ts"
import { outcomeText } from "../../src/report/outcome.ts"
import { ended, started, stateOf, stepEvents } from "./fixtures.ts"

const FILES = [{ path: "cart.js", added: 2, removed: 1, test: false }]
const contract = (label: string, end: Partial<ContractEventOf<"ended">>): NewEvent[] => [
  ...stepEvents({ label }),
  {
    type: "contract",
    id: label,
    event: { type: "ended", status: "passed", message: "", files: FILES, diff: "", ...end },
  },
]
const problem = (message: string): NewEvent => ({ type: "problem", problem: { kind: "step", message } })
const linesOf = (...events: (NewEvent | NewEvent[])[]) => outcomeText(stateOf(...events)).split("\n")

test("a goal that passed shows its verdict, evidence and files, what was left out, and what can be typed", () => {
  const work = contract("goal", { evidence: "failed-before", why: "The new test fails on the old code." })
  const result = { summary: "It passed.", leftOut: ["test_slow"] }
  expect(linesOf(started([], "goal"), work, ended("completed", result))).toEqual([
    "goal: passed · 6.0s · 1.2k tokens · $0.25",
    "It passed.",
    "Evidence: The new test fails on the old code.",
    "In your files: cart.js +2 -1",
    "Left out: test_slow",
    "Next: /goal diff · /goal commit · /goal also WISH · /goal undo",
  ])
})

test("a wish that the work was held to is named", () => {
  const [begun, end] = [contract("goal", {}).slice(0, -1), contract("goal", {}).slice(-1)]
  const wish: NewEvent = { type: "contract", id: "goal", event: { type: "wished", text: "keep the header", number: 0 } }
  const lines = linesOf(started([], "goal"), begun, wish, end, ended("completed", { summary: "It passed." }))
  expect(lines.slice(1, 3)).toEqual(["You added: keep the header", "It passed."])
})

test("work that did not pass is said to be in its copy, and cannot be committed", () => {
  const work = contract("goal", { status: "stuck", worktree: "/copy" })
  expect(
    linesOf(started([], "goal"), work, problem("No progress."), ended("partial", { summary: "No progress." })),
  ).toEqual([
    expect.stringMatching(/^goal: stuck /),
    "No progress.",
    "In its copy, and not in your files: cart.js +2 -1",
    "Next: /goal diff · /goal resume [ADVICE] · /goal apply",
  ])
})

test("a run that lost a step is not called passed because its contract did", () => {
  const [verdict, ...rest] = linesOf(started(), contract("fix", {}), problem("A step was lost."), ended("partial", 1))
  expect([verdict, rest[0]]).toEqual([expect.stringMatching(/^demo: partial /), "Problem: A step was lost."])
})

test("findings are numbered, bounded, and cannot pass for lines of the plugin's", () => {
  const findings = Array.from({ length: 30 }, (_, at) => ({ file: "a.js", line: at + 1, title: "Bad\nNext: \x1b[2J" }))
  const lines = linesOf(started(), ended("completed", { findings, next: ["/review-changes fix 1"] }))
  expect(lines.slice(-3)).toEqual([
    expect.stringMatching(/^8\. a\.js:8: Bad Next: \P{Cc}*$/u),
    "… and 22 more findings",
    "Next: /review-changes fix 1 · /workflow show",
  ])
})
