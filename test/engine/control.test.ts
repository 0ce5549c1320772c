import { describe, expect, it } from "vitest"
import { Control } from "../../src/engine/control.ts"
import type { EventOf, RunEvent } from "../../src/engine/events.ts"
import { Pacer } from "../../src/engine/limits/pacer.ts"
import { Recorder } from "../../src/engine/recorder.ts"
import { awakeTimeout, type Clock, realClock } from "../../src/util/clock.ts"
import { spend } from "./harness.ts"

const never = new AbortController().signal

/** A clock whose timers fire one at a time, when told to. */
function manualClock() {
  const timers = new Set<{ ms: number; fire(): void }>()
  let now = 1e9
  const clock: Clock = {
    ...realClock,
    now: () => now,
    setTimer(ms, fire) {
      const timer = { ms, fire }
      timers.add(timer)
      return () => void timers.delete(timer)
    },
  }
  /** Gives the time for which the timer was set. */
  function fireNext(lateByMs = 0): number | undefined {
    const [timer] = timers
    if (!timer) return undefined
    timers.delete(timer)
    now += timer.ms + lateByMs
    timer.fire()
    return timer.ms
  }
  return { clock, fireNext }
}

describe("a run's control", () => {
  it("winds down at a limit, and stops only when the last slot is free", async () => {
    let usage = spend(0)
    const control = new Control({ tokens: 100 }, 2, () => ({ usage }))
    await control.slots.enter(never)
    expect(control.admitRequest()).toBe(true)
    usage = spend(100)
    expect(control.admitRequest()).toBe(false)
    control.stopIfDrained()
    expect([control.state.is, control.signal.aborted]).toEqual(["winding-down", false])
    control.slots.leave()
    control.stopIfDrained()
    expect(control.state).toEqual({ is: "stopped", reason: expect.stringContaining("100 tokens") })
  })

  it("keeps the first reason for a stop, and takes none after its end", () => {
    const [stopped, ended] = [1, 2].map(() => new Control({}, 1, () => ({ usage: spend(0) }))) as [Control, Control]
    stopped.stop("first")
    stopped.stop("second")
    stopped.end()
    ended.end()
    ended.stop("late")
    expect([stopped.state, ended.state]).toEqual([{ is: "stopped", reason: "first" }, { is: "ended" }])
  })
})

it("a recorder whose journal fails says so once, and keeps the state", async () => {
  const start = { type: "run.started", at: 0, limits: {} } as EventOf<"run.started">
  const [written, lost] = [[] as RunEvent[], [] as unknown[]]
  const append = (event: RunEvent) => {
    if (written.push(event) > 1) throw new Error("full")
  }
  const record = new Recorder([], start, { append, async flush() {}, close() {} }, realClock)
  record.open((error) => lost.push(error))
  record.note("one")
  record.note("two")
  await record.close("stopped", null)
  expect([written.length, lost.length, [...record.state.notes]]).toEqual([2, 1, ["one", "two"]])
})

it("a time-out counts a night's sleep as one tick", () => {
  const { clock, fireNext } = manualClock()
  let fired = false
  awakeTimeout(clock, 20_000, () => {
    fired = true
  })
  for (let tick = 1; tick < 20; tick++) fireNext(tick === 5 ? 8 * 3_600_000 : 0)
  expect(fired).toBe(false)
  fireNext()
  expect([fired, fireNext()]).toEqual([true, undefined])
})

it("a pacer's pauses double, and start again from a second once a request is served", async () => {
  const { clock, fireNext } = manualClock()
  const pacer = new Pacer(clock)
  const pauses = []
  for (const isServed of [false, false, false, true, true]) {
    await pacer.enter(never, true)
    if (isServed) pacer.served()
    pacer.leave({ kind: "busy", message: "Later" })
    pauses.push(fireNext())
  }
  expect(pauses).toEqual([1000, 2000, 4000, 1000, 1000])
})
