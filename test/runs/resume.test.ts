import { createHash } from "node:crypto"
import { mkdtempSync, readFileSync, writeFileSync } from "node:fs"
import { tmpdir } from "node:os"
import { join } from "node:path"
import { setImmediate as tick } from "node:timers/promises"
import fc from "fast-check"
import { describe, expect, it } from "vitest"
import type { Run } from "../../src/engine/run.ts"
import { JournalReader, openJournal } from "../../src/runs/journal.ts"
import { called, finish, problemsOf, type Sent, start, type Trial } from "../engine/harness.ts"
import { dealt } from "../matrix.ts"

const digest = (text: string) => createHash("sha1").update(text).digest("hex").slice(0, 6)
const ranIn = (run: Run) => [...run.state.steps.values()].filter((step) => !step.reused)
const labelsRanIn = (run: Run) => ranIn(run).map((step) => step.label)

describe("after a crash", () => {
  /** Expressions of `x`, whose steps depend on earlier answers, on chance, and on which lane got there first. */
  const { expression } = fc.letrec<{ expression: string }>((tie) => {
    const pair = fc.tuple(tie("expression"), tie("expression"))
    return {
      expression: fc.oneof(
        { maxDepth: 3, depthSize: "large" },
        fc.constantFrom(
          "agent('step ' + x)",
          "agent('the same again')",
          "agent('chance ' + Math.random() + began)",
          "sh('echo ' + x).then((got) => got.stdout)",
          "agent('find ' + x).then((got) => seen.has(got[0] > '7') ? 'known' : (seen.add(got[0] > '7'), agent('first ' + got)))",
        ),
        pair.map(([a, b]) => `${a}.then((x) => ${b})`),
        pair.map(([a, b]) => `parallel([() => ${a}, () => ${b}]).then(String)`),
        pair.map(([a, b]) => `pipeline([x + 1, x + 2], (x) => ${a}, (x) => ${b}).then(String)`),
        pair.map(([a, b]) => `when('so ' + x, () => ${a}, () => ${b})`),
        tie("expression").map(
          (a) => `loop('done ' + x, ({ previous = x }) => ((x) => ${a})(previous), { maxIterations: 2 })`,
        ),
      ),
    }
  })

  /** Of the steps in flight, the one whose id has the least digest ends next: out of order, but the same each time. */
  async function carryOut(source: string, trial: Trial): Promise<Run> {
    const inFlight = new Map<string, () => void>()
    const held = <T>(id: string, value: T) =>
      new Promise<T>((resolve) => inFlight.set(digest(id), () => resolve(value)))
    let commands = 0
    const run = await start(source, {
      ...trial,
      options: { concurrency: 1000 },
      sh: (command) => held(`${command}${" ".repeat(inFlight.has(digest(command)) ? ++commands : 0)}`, digest(command)),
      turn({ step, text = "" }) {
        const verdict = { verdict: digest(text) > "8" ? "yes" : "no", reason: "because" }
        return held(step.id, step.kind === "judge" ? JSON.stringify(verdict) : digest(text))
      },
    })
    while (run.state.status === "running") {
      await run.quiet()
      const unfinished = [...run.state.steps.values()].filter((step) => !step.outcome).length
      const [next = ""] = [...inFlight.keys()].sort()
      if (inFlight.size === unfinished) {
        inFlight.get(next)?.()
        inFlight.delete(next)
      }
      await tick()
    }
    await run.done
    return run
  }

  it("at any write, torn or not, a resume gives the uninterrupted result and repeats no finished step", async () => {
    const path = join(mkdtempSync(join(tmpdir(), "crash-")), "journal.jsonl")
    let crashes = 0
    const property = fc.asyncProperty(expression, expression, async (a, b) => {
      const source = `const seen = new Set(), began = Date.now(), x = 'x'\nreturn parallel([() => ${a}, () => ${b}])`
      const whole = await carryOut(source, { setup: { journal: openJournal(path, 0) } })
      const bytes = readFileSync(path)
      const ends = [...bytes.toString("latin1").matchAll(/\n/g)].map((match) => match.index + 1)
      for (const [index, end] of dealt([...ends.slice(1).entries()], crashes, 5)) {
        writeFileSync(path, bytes.subarray(0, end + (index % 2) * 17))
        const reader = new JournalReader(path)
        const after = reader.read()
        const resumed = await carryOut(source, { after, setup: { journal: openJournal(path, reader.bytes) } })
        const finished = new Set(after.flatMap((event) => (event.type === "step.finished" ? event.id : [])))
        expect([resumed.state.status, resumed.state.result]).toEqual([whole.state.status, whole.state.result])
        expect(ranIn(resumed).map((step) => step.id)).toEqual(
          [...whole.state.steps.keys()].filter((id) => !finished.has(id)),
        )
        expect(new JournalReader(path).read()).toHaveLength(resumed.events.length)
        crashes++
      }
    })
    await fc.assert(property, { seed: 4, numRuns: 12, endOnFailure: true })
    expect(crashes).toBeGreaterThan(60)
  }, 180_000)
})

describe("a resume", () => {
  /** A step whose prompt says "write" changes files, and one that `fails` names is lost. */
  const workers = (fails?: string): Trial => ({
    turn({ text = "", watch }: Sent) {
      if (text.includes("write")) watch.called(called("edit"))
      return text === fails ? { kind: "failed", message: "lost" } : "ok"
    },
  })
  const series = (...prompts: string[]) => prompts.map((prompt) => `await agent('${prompt}')`).join("\n")

  it("repeats the one failure among 100", async () => {
    const source = "return mapParallel([...Array(100).keys()], (n) => agent('write ' + n))"
    const first = await finish(source, workers("write 41"))
    const second = await finish(source, { ...workers(), after: first.events })
    expect([first.state.status, second.state.status]).toEqual(["partial", "completed"])
    expect(labelsRanIn(second)).toEqual(["write 41"])
  })

  it("repeats an edited step, and those after it only if it changed files", async () => {
    const first = await finish(series("a", "read", "write", "z"), workers())
    const resume = async (source: string) => labelsRanIn(await finish(source, { ...workers(), after: first.events }))
    expect(await resume(series("a", "read", "write", "z"))).toEqual([])
    expect(await resume(series("a", "read more", "write", "z"))).toEqual(["read more"])
    expect(await resume(series("a", "read", "write more", "z"))).toEqual(["write more", "z"])
  })

  it("leaves alone a lane that did not wait for the step that changed files", async () => {
    const source = (edit: string) =>
      `await pipeline(['write${edit}', 'other'], (x) => agent(x), (_, x, i) => agent('check ' + i))`
    const first = await finish(source(""), workers())
    const second = await finish(source(" more"), { ...workers(), after: first.events })
    expect(labelsRanIn(second)).toEqual(["write more", "check 0"])
  })

  it("does not blame a repeated step's lane for what other lanes wrote", async () => {
    const source = (edit: string) =>
      `await pipeline([0, 1, 2], (n) => agent('read ' + n + (n ? '' : '${edit}')), (_, n) => agent('write ' + n))`
    const first = await finish(source(""), workers())
    expect(labelsRanIn(await finish(source(" more"), { ...workers(), after: first.events }))).toEqual(["read 0 more"])
  })

  it("gives each lane its own answer to a prompt that they share, and its own random numbers", async () => {
    const source = `const lanes = await pipeline(['a', 'b'], (x) => agent(x), async () => [await agent('test'), Math.random()])
      return [lanes, Math.random()]`
    let answers = 0
    const agent = () => `answer ${++answers}`
    const first = await finish(source, { agent })
    const second = await finish(source, { agent, after: first.events, from: ["a"] })
    expect([labelsRanIn(second), second.state.result]).toEqual([["a"], first.state.result])
  })

  it("gives a step that runs again its whole time-out", async () => {
    const source = `const sleep = (ms) => new Promise((resolve) => setTimeout(resolve, ms, 'late'))
      const got = await Promise.race([agent('a'), sleep(60_000)]); await sleep(90_000); return got`
    const first = await finish(source, workers("a"))
    expect((await finish(source, { ...workers(), after: first.events })).state.result).toBe("ok")
  })

  it("still knows a result is stale if it crashed just after the change", async () => {
    const first = await finish(series("write", "z"), workers())
    const second = await finish(series("write more", "z"), { ...workers(), after: first.events })
    const cut = second.events.findLastIndex((event) => event.type === "step.queued")
    const third = await finish(series("write more", "z"), { ...workers(), after: second.events.slice(0, cut) })
    expect(labelsRanIn(third)).toEqual(["z"])
  })

  it("runs a step again when told to", async () => {
    const first = await finish(series("a", "b", "c"), workers())
    expect(
      labelsRanIn(await finish(series("a", "b", "c"), { ...workers(), after: first.events, from: ["b"] })),
    ).toEqual(["b"])
  })

  it("gives the same clock, chance and budget, without waiting again", async () => {
    const source = `const now = () => [Date.now(), Math.random(), crypto.randomUUID(), budget.spent()], seen = [now()]
      await agent('a'); seen.push(now())
      await new Promise((resolve) => setTimeout(resolve, 60_000)); return [...seen, now()]`
    const first = await finish(source)
    const second = await finish(source, { after: first.events })
    expect(second.state.result).toEqual(first.state.result)
    expect((await finish(source)).state.result).not.toEqual(first.state.result)
  })
})

describe("the journal", () => {
  it("has a result on disk before the script sees it", async () => {
    const log: string[] = []
    await finish("await agent('a'); log('seen')", {
      setup: {
        journal: {
          append: (event) => void log.push(event.type),
          flush: async () => void log.push(await tick("flushed")),
          close() {},
        },
      },
    })
    expect(log.slice(log.indexOf("step.finished"), log.indexOf("log") + 1)).toEqual(["step.finished", "flushed", "log"])
  })

  it("stops the run when the disk is full, before anything more is spent", async () => {
    const prompts: string[] = []
    const run = await finish("await agent('a'); await agent('b')", {
      agent: (prompt) => String(prompts.push(prompt)),
      setup: {
        journal: {
          append(event) {
            if (event.type === "step.finished") writeFileSync("/dev/full", "x")
          },
          async flush() {},
          close() {},
        },
      },
    })
    expect([run.state.status, prompts]).toEqual(["stopped", ["a"]])
    expect(problemsOf(run)).toContain("Make room on the disk")
  })
})
