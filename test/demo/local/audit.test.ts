import { expect, test } from "vitest"
import type { Report } from "../../../types/testing.d.ts"
import { mismatches } from "./audit.ts"
import { tallyOfLog } from "./server.ts"

const logOf = (input: number, output: number) => `0.07.341.283 I slot print_timing: id  3 | task 0 | 
prompt eval time =     691.24 ms /    ${input} tokens (   21.60 ms per token,    46.29 tokens per second)
       eval time =     608.01 ms /    ${output} tokens (   50.67 ms per token,    19.74 tokens per second)
      total time =    1299.25 ms /    ${input + output} tokens
`
const replyOf = (prompt_n: number, predicted_n: number) =>
  `data: ${JSON.stringify({ timings: { prompt_n, predicted_n } })}`

const LOG = logOf(5, 1) + logOf(32, 12)
const EXCHANGES = [
  { role: "title", sessionId: "chat", reply: replyOf(5, 1) },
  { role: "worker", sessionId: "one", reply: replyOf(32, 12) },
] as const

function audit({ log = LOG, output = 12, sessionId = "one", status = "completed", repairs = 0 }) {
  const usage = { input: 32, output }
  const report = { status, usage, steps: [{ label: "step", status: "done", sessionId, repairs, usage }] }
  return [...mismatches(report as Report, [...EXCHANGES], tallyOfLog(log))].join("\n")
}

test("a report that matches the server's log passes, whatever the chat itself asked", () => {
  expect(audit({})).toBe("")
})

test("a condition's first opinion counts in the total, though the report names only the second's session", () => {
  const usage = { input: 30, output: 3 }
  const report = { status: "completed", usage, steps: [{ label: "when", sessionId: "second", repairs: 0, usage }] }
  const exchanges = [
    { role: "judge", sessionId: "first", reply: replyOf(10, 1) },
    { role: "judge", sessionId: "second", reply: replyOf(20, 2) },
  ] as const
  expect([...mismatches(report as Report, [...exchanges], tallyOfLog(logOf(10, 1) + logOf(20, 2)))]).toEqual([])
})

test.each([
  { change: { output: 11 }, says: /^The report.*\n"step"/ },
  { change: { log: LOG + logOf(1, 1) }, says: /^The replies.*"requests":2.*"requests":3/ },
  { change: { sessionId: "other" }, says: /never answered.*not in the report/s },
  { change: { repairs: 2 }, says: /2 repairs, but made 1 request/ },
  { change: { status: "running" }, says: /has not ended/ },
])("the demo notices $says", ({ change, says }) => {
  expect(audit(change)).toMatch(says)
})
