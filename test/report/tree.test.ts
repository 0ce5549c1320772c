import fc from "fast-check"
import stringWidth from "string-width"
import { expect, test } from "vitest"
import type { NewEvent } from "../../src/engine/events.ts"
import type { RunState } from "../../src/engine/state.ts"
import { treeRows } from "../../src/report/tree.ts"
import { oneLine } from "../../src/util/text.ts"
import { type Step, started, stateOf, stepEvents } from "./fixtures.ts"

const lines = (state: RunState, columns: number, rows: number) =>
  treeRows(state, { columns, rows }, state.updatedAt).map(({ spans }) => spans.map(({ text }) => text).join(""))

test("shows phases, loop rounds and steps, with wide characters lined up", () => {
  const steps: Step[] = [
    { label: "探索项目的目录结构和全部的源代码文件", phase: "探索" },
    { label: "fix", phase: "Fix", end: "running" },
    { label: "tests", phase: "Fix", end: { status: "failed", error: "timed out" } },
    { label: "round 1", parent: "fix", end: "waiting" },
  ]
  const round = { type: "loop.round", loop: 0, label: "until green", round: 2, max: 10 } as const
  expect(lines(stateOf(started(["探索", "Fix", "Report"]), ...steps.map(stepEvents), round), 40, 20)).toEqual([
    "demo running                         17s",
    "1 done, 1 waiting on you, 1 running,",
    "1 failed",
    "4.8k tokens · $1.00",
    "loop until green              round 2/10",
    "✓ 探索                               1/1",
    "  ✓ 探索项目的目录结构和全部的源代… 2.0s",
    "● Fix                                1/3",
    "  ● fix                              11s",
    "    ? round 1             waiting on you",
    "  ✗ tests  timed out              failed",
    "○ Report",
  ])
})

test("of 200 steps, shows those that need attention and counts the rest", () => {
  const ends = { 150: "waiting", 120: "running", 3: { status: "failed", error: "no" } } as Record<number, Step["end"]>
  const steps = Array.from({ length: 200 }, (_, at) => stepEvents({ label: `s${at}`, phase: "All", end: ends[at] }))
  const shown = lines(stateOf(started(), ...steps), 80, 8).map((line) => line.trim().split(/ {2,}/)[0])
  expect(shown.slice(2)).toEqual(["? All", "✗ s3", "● s120", "? s150", "✓ s199", "… 196 done"])
})

test("a contract that did not pass is shown as failed, with the reason", () => {
  const event = { type: "ended" as const, status: "stuck" as const, message: "No progress.", files: [], diff: "" }
  const state = stateOf(started(), stepEvents({ label: "fix" }), { type: "contract", id: "fix", event })
  expect(lines(state, 40, 10).at(-1)).toMatch(/✗ fix +No progress\. +failed/)
})

test("never passes its room or emits a control character, whatever the run", () => {
  const text = fc.oneof(
    fc.string({ unit: "binary", maxLength: 40 }),
    fc.constant("\x1b]0;标题\x07👨‍👩‍👧\r\n\t".repeat(9)),
  )
  const end = fc.oneof(
    fc.constantFrom<Step["end"]>("queued", "running", "waiting", undefined),
    fc.record({ status: fc.constant("failed" as const), error: text }),
  )
  const steps = fc.array(fc.record({ label: text, phase: fc.option(text, { nil: undefined }), end }), {
    size: "medium",
  })
  const fits = fc.property(text, steps, fc.integer({ min: 5, max: 120 }), fc.nat(50), (name, all, columns, rows) => {
    const drawn = lines(stateOf(started([name], name), ...all.map(stepEvents)), columns, rows)
    expect(drawn.length).toBeLessThanOrEqual(rows)
    expect(drawn.filter((line) => stringWidth(line) > columns || /\p{Cc}/u.test(line))).toEqual([])
  })
  fc.assert(fits, { seed: 7, numRuns: 100 })
})

test("a contract's steps show their rounds, and their contract only where it is not drawn above them", () => {
  const contracts = ["web", "api"].map((name) => `Move the payment code of packages/${name} to the new client`)
  const steps = contracts.flatMap((label): Step[] => [
    { label, end: "running" },
    ...["round 1", "review"].map((role) => ({ label: `${label}: ${role}`, parent: label })),
  ])
  const state = stateOf(started(), ...steps.map(stepEvents))
  const labels = (rows: number) => lines(state, 36, rows).map((line) => line.replace(/ +\S+s$/, ""))
  expect(labels(20).slice(3)).toEqual([
    expect.stringMatching(/● Move.*web/),
    "    ✓ round 1",
    "    ✓ review",
    expect.stringMatching(/● Move.*api/),
    "    ✓ round 1",
    "    ✓ review",
  ])
  expect(labels(8).slice(5)).toEqual(
    [/api.*review/, /api.*round/, /web.*review/].map((row) => expect.stringMatching(row)),
  )
})

test("labels that differ give rows that differ, wherever the difference is", () => {
  const filler = fc.constantFrom(
    "",
    "review the file packages/server/src/",
    "审查这个目录里的全部源代码文件",
    "x".repeat(70),
  )
  const distinct = fc.property(filler, filler, filler, fc.boolean(), (start, middle, end, isFromPrompt) => {
    const texts = ["1", "12", "2"].flatMap((a) => ["甲", "乙"].map((b) => `${start}${a}${middle}${b}${end}`))
    const events = texts.flatMap((text) => {
      const label = isFromPrompt ? oneLine(text, 60) : text
      return stepEvents({ label: text, prompt: text }).map((event) => ("label" in event ? { ...event, label } : event))
    })
    expect(new Set(lines(stateOf(started(), events), 36, 20).slice(-6)).size).toBe(6)
  })
  fc.assert(distinct, { seed: 7, numRuns: 40 })
})

test("many finished commands with no label take no rows, and a few do", () => {
  const commands = (count: number) =>
    Array.from({ length: count }, (_, at) => {
      const [queued, ...rest] = stepEvents({ label: `git show ${at}`, prompt: `git show ${at}` })
      return [{ ...queued, kind: "sh" } as NewEvent, ...rest]
    })
  const rowsWith = (count: number) =>
    lines(stateOf(started(), ...commands(count), stepEvents({ label: "review", end: "running" })), 60, 40).slice(2)
  expect(rowsWith(11)).toEqual([expect.stringContaining("review"), "  … 11 done"])
  expect(rowsWith(3)).toHaveLength(4)
})
