import { describe, expect, it, vi } from "vitest"
import type { Turn, Unavailable } from "../../src/engine/host.ts"
import { Pacer } from "../../src/engine/limits/pacer.ts"
import { toReport } from "../../src/report/report.ts"
import { reportText } from "../../src/report/text.ts"
import { simulatedHost } from "../../src/runs/simulated.ts"
import { deferred } from "../../src/util/abort.ts"
import { type Clock, realClock } from "../../src/util/clock.ts"
import { hang, problemsOf, type Sent, spend, start } from "./harness.ts"

const MINUTE = 60_000
const NOON = new Date(2030, 0, 1, 12).getTime()
const STEPS = (count: number, options = "{}") =>
  `return mapParallel([...Array(${count}).keys()], (n) => agent("step " + n, ${options}))`
const out = (cause: Unavailable["cause"], minutes?: number): Turn => ({
  kind: "unavailable",
  cause,
  message: "No more",
  retryAt: minutes && NOON + minutes * MINUTE,
})

interface Night {
  script?: string
  options?: object
  fallbacks?: string[]
  isWatched?: boolean
  /** What a model says at that minute, if not the answer. */
  refusal(sent: Sent, minute: number): Turn | undefined | Promise<Turn | undefined>
}

/** A run on the model a/first, from noon on a clock that moves only when it is told to. */
async function night({ script = STEPS(3), options, fallbacks, isWatched = true, refusal }: Night) {
  const timers = new Set<{ due: number; fire(): void }>()
  let [awake, slept] = [0, 0]
  const clock: Clock = {
    ...realClock,
    now: () => NOON + awake + slept,
    setTimer(ms, fire) {
      const timer = { due: awake + ms, fire }
      timers.add(timer)
      return () => void timers.delete(timer)
    },
  }
  const sent: (Sent & { minute: number })[] = []
  const pacers = { a: new Pacer(clock), other: new Pacer(clock) }
  const host = simulatedHost({})
  const run = await start(script, {
    options: { ...options },
    async turn(request) {
      const minute = (awake + slept) / MINUTE
      sent.push({ ...request, minute })
      const refused = await refusal(request, minute)
      if (!refused) request.watch.used(spend(1), false)
      return refused ?? request.model
    },
    host: { isWatched, assign: (given) => ({ ...host.assign({ model: "a/first", ...given }), fallbacks }) },
    setup: { clock, pacerFor: (provider) => (provider === "a" ? pacers.a : pacers.other) },
  })
  await vi.waitFor(() => expect(sent.length).toBeGreaterThan(0), 20_000)
  async function pass(minutes: number) {
    const end = awake + minutes * MINUTE
    for (;;) {
      await new Promise(setImmediate)
      const [next] = [...timers].filter(({ due }) => due <= end).sort((a, b) => a.due - b.due)
      awake = next?.due ?? end
      if (!next) return
      timers.delete(next)
      next.fire()
    }
  }
  await pass(0)
  /** Timers stand still, as on a laptop that is shut. */
  function sleep(minutes: number) {
    slept += minutes * MINUTE
  }
  return { run, sent, pass, sleep, hold: () => run.state.holds.get("provider") }
}

describe("with a fallback", () => {
  const fallbacks = ["b/second", "c/third"]

  it.each(["quota", "credit", "outage"] as const)(
    "after %s, steps go on in their sessions, and the report names the model",
    async (cause) => {
      const { run, sent } = await night({
        script: STEPS(20),
        fallbacks,
        refusal({ model, text, watch, step }) {
          if (model === "a/first" && step.label.startsWith("step") && text) watch.used(spend(10), true)
          return model === "c/third" ? undefined : out(cause)
        },
      })
      expect((await run.done).result).toEqual(Array(20).fill("c/third"))
      const first = sent.filter(({ step }) => step.label === "step 0")
      expect(first.map(({ worker, model, text }) => [worker, model, text])).toEqual([
        [1, "a/first", "step 0"],
        [1, "b/second", expect.stringMatching(/^Go on with the task/)],
        [1, "c/third", expect.stringMatching(/^Go on with the task/)],
      ])
      expect(sent.filter(({ step }) => step.label === "step 19")).toHaveLength(1)
      expect(reportText(run.state)).toContain("c/third answered in place of a/first in 20 steps: step 0, ")
      expect(toReport(run.state).usage.byModel).toMatchObject({ "a/first": { output: 160 }, "c/third": { output: 20 } })
    },
  )

  it("new steps go back to their own model after its reset", async () => {
    const reset = deferred()
    const { run, sent, pass } = await night({
      script: `const step = (name) => agent(name, { model: "a/own" }); return [await step("a"), await step("b"), await step("c")]`,
      fallbacks,
      async refusal({ model, step }, minute) {
        if (step.label === "b") await reset.promise
        return model === "a/own" && minute < 60 ? out("quota", 60) : undefined
      },
    })
    await vi.waitFor(() => expect(sent).toHaveLength(3), 20_000)
    await pass(61)
    reset.resolve()
    expect((await run.done).result).toEqual(["b/second", "b/second", "a/own"])
  })

  it("a bad key stops the run, but a fallback's own bad key only passes it over", async () => {
    const own = await night({ fallbacks, refusal: () => out("denied") })
    expect([(await own.run.done).status, own.sent.some(({ model }) => model !== "a/first")]).toEqual(["stopped", false])
    const causes: Record<string, Turn> = { "a/first": out("quota"), "b/second": out("denied") }
    const { run } = await night({ fallbacks, refusal: ({ model }) => causes[model] })
    expect((await run.done).result).toEqual(Array(3).fill("c/third"))
    expect([...run.state.notes].join()).toContain("b/second refuses access")
  })

  it("a provider that only ever says it is busy is given up after two minutes", async () => {
    const busy = { kind: "busy", message: "429" } as const
    const { run, pass } = await night({ fallbacks, refusal: ({ model }) => (model === "a/first" ? busy : undefined) })
    await pass(3)
    expect((await run.done).result).toEqual(Array(3).fill("b/second"))
  })

  it("a server error that only one request causes loses only its step", async () => {
    const { run } = await night({
      fallbacks,
      refusal: ({ step }) => (step.label === "step 1" ? out("outage") : undefined),
    })
    expect(await run.done).toMatchObject({ status: "partial", result: ["a/first", null, "a/first"] })
  })
})

describe("a request that is turned down with no sign of why", () => {
  const fallbacks = ["b/second", "c/third"]
  const no = (status?: number, isTooLong?: boolean): Turn => ({
    kind: "failed",
    message: "No",
    refusal: { status, isTooLong },
  })
  const isProbe = ({ step }: Sent) => step.id.endsWith("/probe")

  it("takes its model out if one probe is turned down in the same way", async () => {
    const refusal = ({ model }: Sent) => (model === "a/first" ? no(404) : undefined)
    const { run, sent } = await night({ script: STEPS(20), fallbacks, refusal })
    expect(await run.done).toMatchObject({ status: "completed", result: Array(20).fill("b/second") })
    expect(sent.filter(isProbe)).toHaveLength(1)
  })

  it.each([
    ["answered", undefined],
    ["turned down in another way", no(400)],
    ["throttled", { kind: "busy", message: "429" } as const],
  ])("loses only its step if the probe is %s", async (_, probed) => {
    const refusal = (sent: Sent) => (isProbe(sent) ? probed : sent.step.label === "a" ? no(403) : undefined)
    const { run } = await night({ script: `return [await agent("a"), await agent("b")]`, fallbacks, refusal })
    expect(await run.done).toMatchObject({ status: "partial", result: [null, "a/first"] })
  })

  it("with no fallback stops the run, or is waited for if the user has set a wait", async () => {
    const refusal = (_: Sent, minute: number) => (minute < 5 ? no(403) : undefined)
    const { run } = await night({ refusal })
    expect([(await run.done).status, problemsOf(run)]).toEqual(["stopped", expect.stringContaining("refuses every")])
    const patient = await night({ refusal, options: { waitMinutes: 10 } })
    await patient.pass(9)
    expect(await patient.run.done).toMatchObject({ status: "completed", result: Array(3).fill("a/first") })
  })

  it("on a model's trial lets the other steps go back to it", async () => {
    const refusal = ({ step }: Sent, minute: number) =>
      minute < 5 ? out("quota", 5) : step.label === "step 0" ? no(403) : undefined
    const { run, pass } = await night({ refusal })
    await pass(6)
    expect(await run.done).toMatchObject({ status: "partial", result: [null, "a/first", "a/first"] })
  })

  it.each([
    ["goes to the next", fallbacks, no(400), "c/third"],
    ["that is the last loses its step", ["b/second"], no(400), null],
    ["that is the last, and too small, waits for the step's own model", ["b/second"], no(400, true), "a/first"],
  ])("by a fallback %s", async (_, fallbacks, turn, answer) => {
    function refusal({ model, step }: Sent, minute: number) {
      if (model === "a/first") return minute < 5 ? out("quota", 5) : undefined
      return model === "b/second" && step.label === "step 1" ? turn : undefined
    }
    const { run, pass } = await night({ fallbacks, refusal })
    await pass(6)
    expect((await run.done).result).toEqual(["b/second", answer, "b/second"])
  })
})

describe.each([
  ["never answers", ({ signal }: Sent) => hang(signal)],
  ["breaks off every response", (): Turn => ({ kind: "broken", message: "Connection reset", partial: "Half" })],
])("a provider that takes requests and %s", (_, fault) => {
  const options = { silenceMs: 10_000 }

  it("is fallen back from, in the same sessions", async () => {
    const refusal = (sent: Sent) => (sent.model === "a/first" ? fault(sent) : undefined)
    const { run, sent, pass } = await night({ script: STEPS(20), options, fallbacks: ["b/second"], refusal })
    await pass(2)
    expect(await run.done).toMatchObject({ status: "completed", result: Array(20).fill("b/second") })
    expect(new Set(sent.map(({ worker }) => worker)).size).toBe(20 + 1)
  })

  it.each([
    [true, "completed"],
    [false, "stopped"],
  ])("is waited for in sight, and with isWatched %s the run is %s", async (isWatched, status) => {
    const refusal = (sent: Sent, minute: number) => (minute < 8 ? fault(sent) : undefined)
    const { run, pass, hold } = await night({ options, isWatched, refusal })
    await pass(1)
    expect(hold()?.reason).toContain("a/first is down: ")
    await pass(20)
    expect((await run.done).status).toBe(status)
    expect(run.events.filter((event) => event.type === "step.finished" && event.outcome.status !== "done")).toEqual([])
  })

  it("for one step alone loses only that step", async () => {
    const refusal = (sent: Sent) => (sent.step.label === "step 1" ? fault(sent) : undefined)
    const { run, pass } = await night({ options, fallbacks: ["b/second"], refusal })
    await pass(1)
    expect(await run.done).toMatchObject({ status: "partial", result: ["a/first", null, "a/first"] })
  })
})

describe("with no model left", () => {
  const until = (minutes: number) => (_: Sent, minute: number) => (minute < minutes ? out("quota", minutes) : undefined)

  it("a run waits for the reset with no request, and no step's time runs meanwhile", async () => {
    const { run, sent, pass, hold } = await night({ script: STEPS(20, "{ timeoutMs: 60000 }"), refusal: until(120) })
    await pass(119)
    expect(hold()).toMatchObject({ reason: "a/first has no quota left: No more.", until: NOON + 120 * MINUTE })
    expect(sent).toHaveLength(16)
    await pass(2)
    expect(await run.done).toMatchObject({ status: "completed", result: Array(20).fill("a/first") })
  })

  it("after a sleep past the reset and the allowed wait, it goes on, though the network comes back late", async () => {
    const refusal = (_: Sent, minute: number) =>
      minute < 120 ? out("quota", 120) : minute < 601 ? out("outage") : undefined
    const { run, pass, sleep } = await night({ refusal })
    sleep(600)
    await pass(3)
    expect((await run.done).status).toBe("completed")
  })

  it.each(["quota", "outage"] as const)(
    "%s with no end named is tried sparingly, until the wait is used up",
    async (cause) => {
      const { run, sent, pass, hold } = await night({ refusal: () => out(cause) })
      await pass(359)
      expect(hold()).toMatchObject({ until: NOON + 360 * MINUTE, reason: expect.stringContaining("tried again") })
      expect(sent.filter(({ minute }) => minute > 0).length).toBeLessThan(45)
      expect(run.events.filter(({ type }) => type === "run.held")).toHaveLength(1)
      await pass(2)
      expect((await run.done).status).toBe("stopped")
      expect(problemsOf(run)).toContain("did not come back within the allowed wait of 360 min")
    },
  )

  it.each([
    ["a reset beyond the wait", { refusal: until(3000) }, "It resets at 14:00 on Thu Jan 03"],
    ["nobody watching", { refusal: until(30), isWatched: false }, "It resets at 12:30"],
    ["no credit", { refusal: () => out("credit") }, "has no credit left"],
  ])("it stops at once for %s", async (_, given, said) => {
    const { run } = await night(given)
    expect([(await run.done).status, problemsOf(run)]).toEqual(["stopped", expect.stringContaining(said)])
  })

  it("a wait that the user has set holds unwatched, and for credit too", async () => {
    const refusal = (_: Sent, minute: number) => (minute < 5 ? out("credit") : undefined)
    const { run, pass } = await night({ refusal, isWatched: false, options: { waitMinutes: 10 } })
    await pass(9)
    expect((await run.done).status).toBe("completed")
  })

  it.each([
    [1, "completed"],
    [3, "stopped"],
  ])("with nobody watching, an outage of %i min leaves a run %s", async (minutes, status) => {
    const { run, pass } = await night({
      isWatched: false,
      refusal: (_, minute) => (minute < minutes ? out("outage") : undefined),
    })
    await pass(4)
    expect((await run.done).status).toBe(status)
  })

  it("the wait ends with a stop, or when its steps are skipped", async () => {
    const stopped = await night({ refusal: until(120) })
    stopped.run.stop("Enough.")
    expect((await stopped.run.done).status).toBe("stopped")
    const { run, pass } = await night({ script: `await agent("a"); return (await sh("b")).ok`, refusal: until(120) })
    run.skip([...run.state.steps.keys()][0] ?? "")
    await pass(1)
    expect((await run.done).result).toBe(true)
  })
})
