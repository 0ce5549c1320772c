import { setTimeout as sleep } from "node:timers/promises"
import { describe, expect, it } from "vitest"
import { Pacer } from "../../src/engine/limits/pacer.ts"
import { combineLimits } from "../../src/engine/limits/spending.ts"
import { realClock } from "../../src/util/clock.ts"
import { finish, hang, problemsOf, type Sent, spend, start } from "./harness.ts"

const NUMBERED = "{ schema: { type: 'object', properties: { n: { type: 'number' } }, required: ['n'] } }"
const fanOut = (count: number) => `return mapParallel([...Array(${count}).keys()], (n) => agent('step ' + n))`

describe("a schema miss", () => {
  it("goes back to the same worker with the exact errors", async () => {
    const sent: Sent[] = []
    const run = await finish(`return agent('count', ${NUMBERED})`, {
      turn: (turn) => (sent.push(turn) === 1 ? '{"n":"one"}' : '{"n":1}'),
    })
    expect(run.state).toMatchObject({ status: "completed", result: { n: 1 } })
    expect(sent.map((turn) => turn.worker)).toEqual([1, 1])
    expect(sent[0]?.text).toMatch(/^count\n\n<answer-format>[\s\S]*StructuredOutput[\s\S]*"required":\["n"\]/)
    expect(sent[1]?.text).toMatch(/n.*number/)
  })

  it("throws after three repairs", async () => {
    let turns = 0
    const run = await finish(`try { await agent('count', ${NUMBERED}) } catch { return 'caught' }`, {
      turn: ({ step }) => (step.kind === "agent" ? `no ${++turns}` : "Hm."),
    })
    expect([turns, run.state.result, run.state.status]).toEqual([4, "caught", "partial"])
  })
})

describe("a worker", () => {
  it("is retried afresh if the step asks, but never after a person's refusal", async () => {
    const workers: string[] = []
    const run = await finish("return [await agent('flaky', { retries: 2 }), await agent('refused', { retries: 2 })]", {
      turn({ step, worker }) {
        workers.push(step.prompt)
        return worker === 2 ? "ok" : { kind: "failed", message: "no", final: step.prompt === "refused" }
      },
    })
    expect(workers).toEqual(["flaky", "flaky", "refused"])
    expect(run.state.result).toEqual(["ok", null])
  })

  it("that overruns its time-out is stopped, and gives null", async () => {
    const run = await finish("return agent('a', { timeoutMs: 20 })", { turn: ({ signal }) => hang(signal) })
    expect(run.state).toMatchObject({ status: "partial", result: null })
    expect(problemsOf(run)).toContain("timed out")
  })

  it("that goes silent is continued in its own session", async () => {
    const workers: number[] = []
    const run = await finish("return agent('a')", {
      options: { silenceMs: 20 },
      turn: ({ worker, signal }) => (workers.push(worker) === 1 ? hang(signal) : "back"),
    })
    expect([workers, run.state.result]).toEqual([[1, 1], "back"])
  })

  it.each(["unseen", "occupied", "retrying", "waiting"] as const)("is not silent while it is %s", async (state) => {
    const run = await finish("return agent('a')", {
      options: { silenceMs: 5 },
      async turn({ watch, signal, text = "" }) {
        watch.state(state)
        return sleep(60, text, { signal })
      },
    })
    expect(run.state.result).toBe("a")
  })

  it("with a bad key stops the run before the queue is tried", async () => {
    let turns = 0
    const run = await finish(fanOut(100), { turn: () => ({ kind: "fatal", message: `bad key ${++turns}` }) })
    expect(run.state.status).toBe("stopped")
    expect(run.state.problems).toEqual([{ kind: "stop", message: "bad key 1" }])
    expect(turns).toBeLessThanOrEqual(16)
  })
})

describe("pacing", () => {
  function provider(capacity: (served: number) => number) {
    const seen = { serving: 0, served: 0, refusals: 0, mostAtEnd: 0 }
    async function turn({ watch }: Sent) {
      if (seen.serving >= capacity(seen.served)) return { kind: "busy", message: `429 #${++seen.refusals}` } as const
      seen.serving++
      if (seen.served > 150) seen.mostAtEnd = Math.max(seen.mostAtEnd, seen.serving)
      await sleep(5)
      seen.serving--
      watch.used(spend(1), false)
      return `ok ${++seen.served}`
    }
    return { seen, turn }
  }

  it("finishes 60 steps against a provider that takes 4, with few refusals", async () => {
    const { seen, turn } = provider(() => 4)
    expect((await finish(fanOut(60), { turn })).state.status).toBe("completed")
    expect(seen.refusals).toBeLessThanOrEqual(25)
  })

  it("speeds up again when the provider does", async () => {
    const { seen, turn } = provider((served) => (served < 10 ? 2 : 100))
    await finish(fanOut(200), { turn })
    expect(seen.mostAtEnd).toBeGreaterThan(10)
  })

  it("holds no other step up behind one that is always refused, as for its size", async () => {
    const { turn } = provider(() => 100)
    const pacer = new Pacer(realClock, 1)
    const finished = new Set<string | undefined>()
    await finish(fanOut(60), {
      async turn(sent) {
        if (sent.step.label === "step 0") return { kind: "busy", message: "Too many input tokens a minute." }
        return turn(sent).finally(() => finished.add(sent.step.label))
      },
      setup: { pacerFor: () => pacer },
    })
    expect(finished.size).toBe(59)
  })

  it("stops the run, resumable, when the provider serves nobody", async () => {
    const { seen, turn } = provider(() => 0)
    const pacer = new Pacer(realClock, 1)
    const run = await finish(fanOut(100), { turn, setup: { pacerFor: () => pacer } })
    expect(run.state.status).toBe("stopped")
    expect(seen.refusals).toBeLessThanOrEqual(25)
  })
})

describe("limits", () => {
  it("can be lowered by a script, and raised only by the user", () => {
    expect(combineLimits({ cost: 5 }, { tokens: 9 }, { cost: 50, steps: 5000, tokens: 3 })).toEqual({
      steps: 1000,
      tokens: 3,
      cost: 5,
    })
    expect(combineLimits({ steps: 10 }, { steps: 2000 })).toEqual({ steps: 2000 })
  })

  it.each([
    [fanOut(1001), "1001 steps"],
    ["const all = []; while (all) all.push(agent('again'))", "the limit is 1000"],
  ])("stop %s before any of it starts", async (source, message) => {
    const run = await finish(source)
    expect([run.state.status, run.state.steps.size]).toEqual(["stopped", 0])
    expect(problemsOf(run)).toContain(message)
  })

  it.each([{ tokens: 250 }, { outputTokens: 250 }, { cost: 2.5 }, { steps: 3 }])(
    "stop a run at %j, which no catch can get round, and a resume goes on",
    async (limits) => {
      const source = "const got = []; for (const n of '12345') try { got.push(await agent(n)) } catch {} return got"
      const trial = {
        options: { limits },
        turn({ watch, text = "" }: Sent) {
          watch.used(spend(100, 1), false)
          return text
        },
      }
      const first = await finish(source, trial)
      expect([first.state.status, first.state.usage.output]).toEqual(["stopped", 300])
      const second = await finish(source, { ...trial, after: first.events })
      expect([second.state.result, second.state.usage.output]).toEqual([[..."12345"], 200])
    },
  )

  it("keep the answers that were in flight, and cut short a worker that wants more", async () => {
    const run = await finish("return parallel([() => agent('runaway'), () => agent('answering')])", {
      options: { limits: { tokens: 100 } },
      async turn({ text, watch, signal }) {
        if (text === "answering") return sleep(40, "kept")
        const cut = hang(signal)
        setTimeout(() => watch.used(spend(500), true), 10)
        return cut
      },
    })
    expect([...run.state.steps.values()].map((step) => step.status)).toEqual(["stopped", "done"])
  })

  it("stop a run that is out of time", async () => {
    const run = await finish("await agent('a')", {
      options: { limits: { minutes: 0.002 } },
      turn: ({ signal }) => hang(signal),
    })
    expect(problemsOf(run)).toContain("time limit")
  })

  it.each([
    [{ outputTokens: 250 }, { status: "completed", result: [250, 300] }],
    [{ tokens: 250 }, { status: "stopped", usage: { output: 300 } }],
    [{ cost: 2.5 }, { status: "stopped", usage: { cost: 3 } }],
  ])("count the workflow agent, except in the script's budget: %j", async (limits, state) => {
    const source = "while (budget.remaining() > 0) await agent('more'); return [budget.total, budget.spent()]"
    const run = await start(source, {
      options: { limits },
      turn({ watch }) {
        run.spent(spend(200, 2))
        watch.used(spend(100, 1), false)
        return "ok"
      },
    })
    expect(await run.done).toMatchObject(state)
  })
})
