import { setImmediate as tick } from "node:timers/promises"
import fc from "fast-check"
import { describe, expect, it, onTestFinished, vi } from "vitest"
import type { Turn } from "../../src/engine/host.ts"
import { Beginnings } from "../../src/engine/sharing/beginnings.ts"
import { chooseCuts, GAP } from "../../src/engine/sharing/cuts.ts"
import type { CacheRules } from "../../src/engine/sharing/layout.ts"
import { MAX_HOLD_MS } from "../../src/engine/sharing/siblings.ts"
import { NO_USAGE } from "../../src/engine/usage.ts"
import { criticalPath } from "../../src/report/critical-path.ts"
import { deferred, unlessAborted } from "../../src/util/abort.ts"
import { type Clock, realClock } from "../../src/util/clock.ts"
import { finish, type Sent, start, type Trial } from "./harness.ts"

const RULES: CacheRules = { group: "", stores: "marks", fixedSize: 20_000, minSize: 4096, marks: 2, needsKey: false }
const long = (word: string, lines = 1000) => `${word} and more\n`.repeat(lines)
const DIFF = long("diff")
const fanOut = (count: number, step = "agent(args + 'Question ' + n)") =>
  `return parallel(Array.from({ length: ${count} }, (_, n) => () => ${step}))`

/** A run whose workers wait to be answered, on a clock that moves only when it is told to. */
async function stepped(source: string, rules: Partial<CacheRules> = {}, trial: Trial = {}) {
  const timers = new Set<{ due: number; fire(): void }>()
  let now = 0
  const clock: Clock = {
    ...realClock,
    now: () => now,
    setTimer(ms, fire) {
      const timer = { due: now + ms, fire }
      timers.add(timer)
      return () => timers.delete(timer)
    },
  }
  const sent: (Sent & { answer(turn?: string | Turn): void })[] = []
  const run = await start(source, {
    args: DIFF,
    ...trial,
    setup: { clock },
    host: {
      assign: () => ({ agent: "general", model: "a/b", notes: [], cacheRules: { ...RULES, ...rules } }),
      ...trial.host,
    },
    turn(turn) {
      const { promise, resolve } = deferred<string | Turn>()
      sent.push({ ...turn, answer: (reply = "The answer.") => resolve(reply) })
      return unlessAborted(promise, turn.signal)
    },
  })
  onTestFinished(() => run.stop("The test is over."))
  return {
    run,
    sent,
    pass(ms: number) {
      now += ms
      for (const timer of [...timers]) if (timer.due <= now && timers.delete(timer)) timer.fire()
    },
    /** Exactly so many prompts have been sent once nothing more happens. */
    async expectSent(count: number) {
      await vi.waitFor(() => expect(sent.length).toBeGreaterThanOrEqual(count), { timeout: 30_000, interval: 5 })
      await run.quiet()
      await tick()
      expect(sent).toHaveLength(count)
    },
  }
}

const sharedPart = ({ text = "", layout }: Sent) => text.slice(0, layout?.cuts.at(-1) ?? 0)

it("the critical path runs through the sibling that a step waited for", async () => {
  const { run, sent, pass, expectSent } = await stepped(fanOut(3, "agent(args + 'Question ' + n, { label: 'q' + n })"))
  await expectSent(1)
  pass(5000)
  sent[0]?.watch.begun?.()
  await expectSent(3)
  for (const at of [0, 2, 1]) {
    pass(1000)
    sent[at]?.answer()
    await vi.waitFor(() => expect(run.state.steps.get(sent[at]?.step.id ?? "")?.status).toBe("done"), { interval: 5 })
  }
  expect([...criticalPath(run.state)].map(({ label }) => label)).toEqual(["q1", "q0"])
})

describe("cuts", () => {
  const piece = fc.array(fc.constantFrom(long("a", 100), long("b", 100), "x", "y z", "，", "😀", "😁"), {
    minLength: 1,
  })
  const prompt = fc.array(
    piece.map((words) => words.join("")),
    { minLength: 1, maxLength: 3 },
  )

  it("end a text that as many prompts begin with as they claim, and never split a character", () => {
    const property = fc.property(fc.array(prompt, { minLength: 2, maxLength: 8 }), (prompts) => {
      const beginnings = new Beginnings()
      for (const pieces of prompts) beginnings.add(pieces)
      const texts = prompts.map((pieces) => pieces.join(GAP) + GAP)
      for (const [index, pieces] of prompts.entries()) {
        for (const { at, beginning } of chooseCuts(beginnings, { blocks: pieces, pieces }, () => undefined)) {
          const shared = texts[index]?.slice(0, at) ?? ""
          expect(shared.isWellFormed()).toBe(true)
          expect(beginning.count).toBeGreaterThan(1)
          expect(texts.filter((text) => text.startsWith(shared)).length).toBeGreaterThanOrEqual(beginning.count)
        }
      }
    })
    fc.assert(property, { seed: 15, numRuns: 150 })
  })

  it.each([
    ["lines", DIFF, "Question ", DIFF],
    ["a sentence", DIFF, "Study a.js, b.js, and ", DIFF],
    ["one long line", "word ".repeat(999), "question", "word ".repeat(999)],
    ["Chinese", "这是一句话。".repeat(999), "问题", "这是一句话。".repeat(999)],
  ])("fall at a break in %s", (_, shared, more, expected) => {
    const beginnings = new Beginnings()
    const pieces = [`${shared}${more}1`]
    for (const each of [pieces, [`${shared}${more}2`]]) beginnings.add(each)
    const cuts = chooseCuts(beginnings, { blocks: pieces, pieces }, () => undefined)
    expect(cuts.map(({ at }) => at)).toEqual([expected.length])
  })
})

describe("siblings", () => {
  it("wait until the first one's response begins, and are all cut where they part", async () => {
    const { sent, expectSent, run } = await stepped(fanOut(12))
    await expectSent(1)
    expect([...run.state.steps.values()].filter(({ status }) => status === "queued")).toHaveLength(11)
    sent[0]?.watch.begun?.()
    await expectSent(12)
    expect(sent.map(({ text }) => text).sort()).toEqual(sent.map((_, n) => `${DIFF}Question ${n}`).sort())
    expect(new Set(sent.map(sharedPart))).toEqual(new Set([DIFF]))
    expect(new Set(sent.map(({ layout }) => layout?.key)).size).toBe(1)
  })

  it("get a key for each eight where a busy one spills, and one goes first under each", async () => {
    const { sent, expectSent } = await stepped(fanOut(16), { stores: "prefix", needsKey: true, spills: true })
    await expectSent(2)
    for (const { watch } of sent.slice()) watch.begun?.()
    await expectSent(16)
    const keys = sent.map(({ layout }) => layout?.key)
    expect(keys.slice(0, 2).map((first) => keys.filter((key) => key === first).length)).toEqual([8, 8])
    expect(new Set(keys).size).toBe(2)
  })

  type Stepped = Awaited<ReturnType<typeof stepped>>
  it.each<[string, (trial: Stepped, first: Stepped["sent"][number]) => unknown]>([
    ["fails", (_, { answer }) => answer({ kind: "failed", message: "No." })],
    ["is retried by the host", (_, { watch }) => watch.state("retrying", "500")],
    ["waits for a person", (_, { watch }) => watch.state("waiting", "bash")],
    ["is skipped", ({ run }, { step }) => run.skip(step.id)],
    ["stalls", ({ pass }) => pass(MAX_HOLD_MS)],
  ])("do not wait for a first one that %s, nor for another after it", async (_, happen) => {
    const trial = await stepped(fanOut(5))
    await trial.expectSent(1)
    for (const first of trial.sent.slice(0, 1)) happen(trial, first)
    await trial.expectSent(5)
  })

  it("are not timed out, or taken for silent, for the time that they were held", async () => {
    const source = fanOut(2, "agent(args + n, n ? { timeoutMs: 1000 } : {})")
    const { sent, expectSent, pass, run } = await stepped(source, {}, { options: { silenceMs: 2000 } })
    await expectSent(1)
    for (let time = 0; time < 9000; time += 100) {
      sent[0]?.watch.state("writing")
      pass(100)
    }
    sent[0]?.watch.begun?.()
    await expectSent(2)
    for (const { answer } of sent) answer()
    expect(await run.done).toMatchObject({ status: "completed" })
  })

  it.each<[string, string, Partial<CacheRules>]>([
    ["their provider is not known to cache the fixed part", "agent('Short ' + n)", { fixedSize: 0 }],
    ["what they share is too short to be cached", "agent(args + n)", { fixedSize: 0, minSize: 16_384 }],
    ["each has a cache of its own", "agent('Short ' + n)", { stores: "prefix", needsKey: true }],
    ["only whole requests are stored", "agent('Short ' + n)", { stores: "whole" }],
    ["each is in a worktree", "agent(args + n, { isolation: 'worktree' })", {}],
    ["each starts in another folder", "agent(args + n, { cwd: 'folder' + n })", {}],
  ])("are not held where %s", async (_, step, rules) => {
    const { expectSent } = await stepped(fanOut(4, step), rules)
    await expectSent(4)
  })

  it("are held again only once the cache has expired, and keep their cuts when a stranger shares less", async () => {
    const wave = (name: string) => `await parallel([1, 2].map((n) => () => agent(args + '${name}' + n)))`
    const source = `${wave("a")}; await agent(args.slice(0, 5000) + 'Other'); ${wave("b")}; ${wave("c")}`
    const { sent, expectSent, pass } = await stepped(source)
    const answerAll = () => {
      for (const { watch, answer } of sent.slice(-2)) {
        watch.begun?.()
        answer()
      }
    }
    for (const count of [1, 2, 3]) {
      await expectSent(count)
      answerAll()
    }
    await expectSent(5)
    expect(sent[4]?.layout?.cuts).toEqual([DIFF.length])
    for (const { watch } of sent.slice(-2)) watch.begun?.()
    pass(290_000)
    for (const { answer } of sent) answer()
    await expectSent(6)
  })

  it("in a series whose prompts grow, each keeps the earlier cuts and adds one", async () => {
    const { sent, expectSent } = await stepped("for (let n = 1; n <= 5; n++) await agent(args.repeat(n) + 'Go on.')")
    for (let count = 1; count <= 5; count++) {
      await expectSent(count)
      sent.at(-1)?.watch.begun?.()
      sent.at(-1)?.answer()
    }
    expect(sent[4]?.layout?.cuts).toEqual([1, 2, 3, 4].map((n) => n * DIFF.length))
  })

  it("give their slots to steps that have no need to wait, and never pass the limit", async () => {
    const source = fanOut(6, "agent((n < 3 ? args : n + args) + n)")
    const { sent, expectSent } = await stepped(source, { fixedSize: 0 }, { options: { concurrency: 3 } })
    await expectSent(3)
    expect(sent.map(({ text }) => text?.at(-1))).toEqual(["0", "3", "4"])
    sent[0]?.watch.begun?.()
    await expectSent(3)
    sent[0]?.answer()
    await expectSent(4)
    expect(sent[3]?.text?.at(-1)).toBe("1")
  })

  it.each([1, 2])("60 over 20 files store each part once, or nearly, with %i mark(s) a request", async (marks) => {
    const source = fanOut(60, "agent('Finding ' + n, { context: args, files: ['file' + Math.floor(n / 3)] })")
    const inputs = async ({ files = [] }: { files?: string[] }, directory: string) => {
      return { directory, attached: files.map((name) => long(name, 500)), read: [], notes: [], digest: "" }
    }
    const { sent, run } = await stepped(source, { marks }, { host: { inputs } })
    const stored = new Set<string>()
    let written = 0
    // All that are in flight at once miss what the others store.
    for (let served = 0; served < 60; ) {
      await vi.waitFor(() => expect(sent.length).toBeGreaterThan(served), { timeout: 30_000, interval: 5 })
      const wave = sent.slice(served)
      const parts = wave.flatMap(({ text = "", layout }) => layout?.cuts.slice(-marks).map((at) => text.slice(0, at)))
      written += parts.filter((part = "") => !stored.has(part)).length
      for (const part of parts) stored.add(part ?? "")
      for (const { watch } of wave) watch.begun?.()
      for (const { answer } of wave) answer()
      served += wave.length
    }
    expect(await run.done).toMatchObject({ status: "completed" })
    expect(stored.size).toBe(21)
    expect(written).toBeLessThanOrEqual(33)
  })
})

describe("a provider that stores only whole requests", () => {
  it("is sent the shared part alone first, on the run's bill", async () => {
    const { sent, expectSent, run } = await stepped(fanOut(3), { stores: "whole" })
    await expectSent(1)
    const [warming] = sent
    expect(warming).toMatchObject({ text: DIFF, layout: { isWarming: true } })
    warming?.watch.begun?.()
    warming?.watch.used({ ...NO_USAGE, cost: 0.25 }, true)
    expect(warming?.signal.aborted).toBe(true)
    await expectSent(4)
    expect(sent.slice(1).map(sharedPart)).toEqual([DIFF, DIFF, DIFF])
    for (const { answer } of sent) answer()
    expect(await run.done).toMatchObject({ status: "completed", usage: { cost: 0.25 } })
  })

  it.each(["fails", "stalls"])("costs no step when that request %s, and is not sent it again", async (how) => {
    const trial = { options: { concurrency: 2 } }
    const { sent, expectSent, run, pass } = await stepped(fanOut(20), { stores: "whole" }, trial)
    await expectSent(1)
    if (how === "fails") sent[0]?.answer({ kind: "fatal", message: "No." })
    else pass(MAX_HOLD_MS)
    for (let count = 2; count <= 21; count++) {
      await vi.waitFor(() => expect(sent.length).toBeGreaterThanOrEqual(count), { timeout: 30_000, interval: 5 })
      sent[count - 1]?.answer()
    }
    expect(await run.done).toMatchObject({ status: "completed" })
    expect(sent).toHaveLength(21)
    if (how === "stalls") expect(sent[0]?.signal.aborted).toBe(true)
  })

  it("does not get to write at length for it", async () => {
    const { sent, expectSent } = await stepped(fanOut(3), { stores: "whole" })
    await expectSent(1)
    sent[0]?.watch.begun?.()
    await expectSent(4)
    for (let piece = 0; piece < 200; piece++) sent[0]?.watch.state("writing")
    expect(sent.map(({ signal }) => signal.aborted)).toEqual([true, false, false, false])
  })

  it("is paid for it on the run's bill even if the steps are done first", async () => {
    const { sent, expectSent, run } = await stepped(fanOut(3), { stores: "whole" })
    await expectSent(1)
    sent[0]?.watch.begun?.()
    await expectSent(4)
    for (const { answer } of sent.slice(1)) answer()
    await vi.waitFor(() => expect(run.events.filter(({ type }) => type === "step.finished")).toHaveLength(2), 30_000)
    expect(sent[0]?.signal.aborted).toBe(false)
    sent[0]?.watch.used({ ...NO_USAGE, cost: 0.25 }, false)
    sent[0]?.answer()
    expect(await run.done).toMatchObject({ status: "completed", usage: { cost: 0.25 } })
  })

  it("is not sent it for one step", async () => {
    const { sent, expectSent } = await stepped("return agent('a', { context: args })", { stores: "whole" })
    await expectSent(1)
    expect(sent[0]?.layout).toMatchObject({ cuts: [] })
    expect(sent[0]?.layout?.isWarming).toBeUndefined()
  })
})

describe("from", () => {
  const study = "agent('Study', { label: 'study' })"
  const ask = "agent('Ask', { label: 'ask', from: 'study' })"

  it.each([
    [`await ${ask}`, "no agent() step so far has that label. Give the earlier step"],
    [`await agent('Study', { label: 'studdy' }); await ${ask}`, 'Did you mean "studdy"?'],
    [`await ${study}; await ${study}; await ${ask}`, "2 steps have that label"],
    [`await Promise.all([${study}, ${ask}])`, "has not finished. Await it first"],
    [`await agent('Fail', { label: 'study' }); await ${ask}`, "gave no answer"],
  ])("names what is wrong with %s", async (source, expected) => {
    const { state } = await finish(source, { agent: (prompt) => (prompt === "Fail" ? null : "Done.") })
    expect(state.status).toBe("failed")
    expect(state.problems.at(-1)?.message).toContain(expected)
  })

  it("takes the second try of a step that was lost, in a simulation too", async () => {
    const source = `await agent('Fail', { label: 'study' }) ?? await ${study}; return ${ask}`
    const { state } = await finish(source, {
      agent: (prompt, { from }) => (prompt === "Fail" ? null : `From ${from}.`),
    })
    expect(state.result).toBe("From study.")
  })

  it("runs again on a resume if its source does, even with the same answer, and so down a chain", async () => {
    const source = `await ${study}; await ${ask}; await agent('Last', { from: 'ask' }); await agent('Apart')`
    const first = await finish(source, { agent: () => "Same." })
    async function ranAgain(script: string, from?: string[]) {
      const ran: string[] = []
      await finish(script, { after: first.events, from, agent: (prompt) => ran.push(prompt) && "Same." })
      return ran
    }
    expect(await ranAgain(source)).toEqual([])
    expect(await ranAgain(source, ["study"])).toEqual(["Study", "Ask", "Last"])
    expect(await ranAgain(source.replace("'Study'", "'Learn'"))).toEqual(["Learn", "Ask", "Last"])
  })
})
