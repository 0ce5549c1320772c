import { afterEach, beforeEach, expect, test, vi } from "vitest"
import { type Need, Watchdog } from "../../src/opencode/chat/watchdog.ts"
import { realClock } from "../../src/util/clock.ts"

beforeEach(() => void vi.useFakeTimers())
afterEach(() => void vi.useRealTimers())

/** A workflow agent that has just begun a request. */
function watched(need: Need) {
  const agent = { progress: 0, isWaiting: false, causes: [] as string[] }
  const watchdog = new Watchdog({
    need: () => need,
    progress: () => agent.progress,
    isWaiting: () => agent.isWaiting,
    clock: realClock,
    silenceMs: 300_000,
    giveUp: (cause) => agent.causes.push(cause),
  })
  watchdog.allowsTurn()
  const refuse = (waitMs: number) =>
    watchdog.see({ type: "retry", cause: "busy", message: "Overloaded", retryAt: Date.now() + waitMs })
  return { agent, watchdog, refuse }
}

test.each([
  { need: "needed", seconds: 300 },
  { need: "spare", seconds: 60 },
  { need: "finished", seconds: 10 },
] as const)("a silent agent that is $need has $seconds s", ({ need, seconds }) => {
  const { agent, watchdog } = watched(need)
  vi.advanceTimersByTime(seconds * 1000)
  expect(agent.causes).toEqual([])
  vi.advanceTimersByTime(600_000)
  expect(agent.causes).toEqual([`made no progress for ${seconds} s`])
  expect(watchdog.allowsTurn()).toBe(false)
})

test("neither waiting for a step nor a suspended process counts against it", () => {
  const { agent } = watched("spare")
  agent.isWaiting = true
  vi.advanceTimersByTime(600_000)
  agent.isWaiting = false
  vi.setSystemTime(Date.now() + 3_600_000)
  vi.advanceTimersByTime(1000)
  expect(agent.causes).toEqual([])
})

test.each([
  { need: "needed", causes: 0 },
  { need: "spare", causes: 1 },
] as const)("slow typing buys time only while nothing can run without it: $need", ({ need, causes }) => {
  const { agent, watchdog } = watched(need)
  for (let second = 0; second < 600; second++) {
    watchdog.see({ type: "model" })
    vi.advanceTimersByTime(1000)
  }
  expect(agent.causes).toHaveLength(causes)
})

test("a response without end is cut off, even while its calls are out", () => {
  const { agent, watchdog } = watched("needed")
  agent.isWaiting = true
  for (let chunk = 0; chunk <= 10_000; chunk++) watchdog.see({ type: "model" })
  expect(agent.causes).toEqual(["wrote without end"])
})

test("one refusal between steps is waited out, and two in a row are not", () => {
  const { agent, refuse } = watched("spare")
  refuse(2000)
  agent.progress++
  refuse(2000)
  expect(agent.causes).toEqual([])
  refuse(2000)
  expect(agent.causes).toEqual(["failed: Overloaded"])
})

test("an agent that has yet to name the workflow gets the host's retries, unless the wait is long", () => {
  const { agent, refuse } = watched("needed")
  for (const waitMs of [2000, 4000, 8000]) refuse(waitMs)
  expect(agent.causes).toEqual([])
  refuse(301_000)
  expect(agent.causes).toHaveLength(1)
})
