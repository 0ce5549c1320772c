import { mkdtempSync, writeFileSync } from "node:fs"
import { tmpdir } from "node:os"
import { join } from "node:path"
import { describe, expect, it } from "vitest"
import { simulate } from "../../src/testing.ts"
import { deferred } from "../../src/util/abort.ts"
import { finish, hang, problemsOf, start } from "./harness.ts"

const shout = (prompt: string) => prompt.toUpperCase()

describe("steps", () => {
  it("pass answers on in series, and give the callback the script's own prompt and options", async () => {
    const seen: unknown[] = []
    const report = await simulate(
      "phase('One'); const a = await agent('a', { label: 'A', model: 'haiku' }); return agent(a + args.tail)",
      { args: { tail: "b" }, agent: (prompt, options) => shout(seen.push([prompt, options]) ? prompt : "") },
    )
    expect(seen).toEqual([
      ["a", { label: "A", model: "haiku" }],
      ["Ab", {}],
    ])
    expect(report).toMatchObject({ status: "completed", result: "AB", problems: [] })
    expect(report.steps[0]).toMatchObject({ label: "A", phase: "One", status: "done", reused: false })
  })

  it.each([
    "parallel(xs.map((x) => () => agent(x)))",
    "parallel(xs.map((x) => agent(x)))",
    "mapParallel(xs, (x) => agent(x))",
    "mapParallel(xs, (x) => () => agent(x))",
    "Promise.all(xs.map((x) => agent(x)))",
    "Promise.all(xs.map((x) => () => agent(x)))",
    "pipeline(xs, (x) => agent(x))",
  ])("are all in flight together, and keep their order, in %s", async (fanOut) => {
    const waiting: (() => void)[] = []
    const agent = (prompt: string) =>
      new Promise((resolve) => {
        if (waiting.push(() => resolve(shout(prompt))) === 3) for (const release of waiting.reverse()) release()
      })
    const report = await simulate(`const xs = ['a', 'b', 'c']; return await ${fanOut}`, { agent })
    expect(report.result).toEqual(["A", "B", "C"])
  })

  it("let a fast item finish its last stage while a slow one is in its first", async () => {
    const fastIsDone = deferred()
    const report = await simulate(
      "return pipeline(['slow', 'fast'], (x) => agent('1 ' + x), (got, x, i) => agent(['2', got, x, i].join('|')))",
      {
        async agent(prompt) {
          if (prompt === "1 slow") await fastIsDone.promise
          if (prompt.startsWith("2")) fastIsDone.resolve()
          return prompt
        },
      },
    )
    expect(report.result).toEqual(["2|1 slow|slow|0", "2|1 fast|fast|1"])
  })

  it("run 16 at once by default", async () => {
    let [now, most] = [0, 0]
    await simulate("await mapParallel([...Array(40).keys()], (n) => agent('step ' + n))", {
      async agent() {
        most = Math.max(most, ++now)
        await new Promise((resolve) => setTimeout(resolve, 5))
        now--
        return "ok"
      },
    })
    expect(most).toBe(16)
  })

  it("give null when they fail, and each null is listed with its cause", async () => {
    const report = await simulate(
      "return parallel([() => agent('bad', { label: 'B' }), () => agent('good').then((x) => x.no.such), () => agent('empty')])",
      { agent: (prompt) => (prompt === "bad" ? Promise.reject(new Error("HTTP 400")) : prompt === "good" ? "x" : " ") },
    )
    expect(report).toMatchObject({ status: "partial", result: [null, null, null] })
    expect(report.problems).toHaveLength(3)
    expect(report.problems).toContainEqual({ kind: "step", step: "B", message: "HTTP 400" })
    expect(JSON.stringify(report.problems)).toContain("Entry 2 of parallel() threw")
  })

  it("that the script did not wait for still finish", async () => {
    const report = await simulate("['a', 'b'].forEach(async (x) => agent(await agent(x))); return 1", { agent: shout })
    expect(report.steps.map((step) => step.status)).toEqual(["done", "done", "done", "done"])
  })

  it.each([
    "async function main() { await agent('a'); JSON.parse('{') }\nmain()",
    "['a'].forEach(async (x) => JSON.parse(await agent(x)))",
  ])("that the script did not wait for do not hide an exception in %j", async (source) => {
    const report = await simulate(source, { agent: shout })
    expect([report.status, report.problems[0]?.message]).toEqual([
      "partial",
      expect.stringContaining("nothing waited for"),
    ])
  })

  it("that lost a race are stopped when the script returns", async () => {
    const run = await finish("return Promise.race([agent('slow'), agent('fast')])", {
      turn: ({ text, signal }) => (text === "slow" ? hang(signal) : "won"),
    })
    expect(run.state).toMatchObject({ status: "completed", result: "won" })
    expect([...run.state.steps.values()].map((step) => step.status)).toEqual(["stopped", "done"])
  })

  it("made after a race are still waited for", async () => {
    const report = await simulate("await Promise.race([agent('a')]); void agent('b'); return 1", { agent: shout })
    expect(report.steps.map((step) => step.status)).toEqual(["done", "done"])
  })

  it("start in the order that they were made, with a schema or without", async () => {
    const seen: string[] = []
    const source =
      "await parallel([agent('1', { schema: { type: 'number' } }), agent('2', { phase: { title: 'P' }, timeoutMs: 0 })])"
    const report = await simulate(source, { agent: (prompt) => String(seen.push(prompt)) })
    expect([seen, report.steps[1]?.phase]).toEqual([["1", "2"], "P"])
  })

  it("are reused on a resume with another maxTurns", async () => {
    const first = await finish("return agent('a', { maxTurns: 5 })", {
      agent: (_, { maxTurns }) => `${maxTurns} turns`,
    })
    const second = await finish("return agent('a', { maxTurns: 9 })", { after: first.events, agent: shout })
    expect(second.state).toMatchObject({ result: "5 turns", notes: new Set() })
  })

  it("are not started by a script that throws in the same breath", async () => {
    const run = await finish("const a = agent('a'); null.x; await a", { agent: shout })
    expect(run.state.status).toBe("failed")
    expect(run.state.steps.size).toBe(0)
  })

  it("can be skipped, and a stop is never turned into null", async () => {
    const reached = { a: deferred<string>(), b: deferred<string>() }
    const run = await start("try { await agent(await agent('a') ?? 'b') } catch {} await agent('c')", {
      turn({ step, signal }) {
        reached[step.prompt as "a" | "b"].resolve(step.id)
        return hang(signal)
      },
    })
    run.skip(await reached.a.promise)
    await reached.b.promise
    run.stop("Enough.")
    await run.done
    expect(run.state.status).toBe("stopped")
    expect([...run.state.steps.values()].map((step) => step.status)).toEqual(["skipped", "stopped"])
  })
})

describe("args", () => {
  it("keep their value through a `var` of the same name", async () => {
    expect((await simulate("var args = args || 'fallback'\nreturn args", { args: "given" })).result).toBe("given")
  })
})

describe("errors", () => {
  it("point at the script's own line and column, past awaits and wide characters", async () => {
    const run = await finish("const a = await agent('中文𝒳'); const b = await agent(a); [null][0].deeper", {
      agent: shout,
    })
    expect(problemsOf(run)).toMatch(/:1:67\b/)
  })

  it.each([
    ["const p = [agent('a')]; return { p }", "await"],
    ["const p = [agent('a')]; await agent('got ' + p[0])", "await"],
    ["await agent(args)", "agent() needs its prompt as text"],
    ["await parallel(await agent('a'))", "schema"],
    ["await agent('a', { timeoutMs: String(5) })", "timeoutMs"],
    ["await agent('a', { maxTurns: 0 })", "maxTurns"],
    ["await agent('a', { maxTurns: 2.5 })", "maxTurns"],
    ["await new Promise(() => {})", "nothing will settle"],
  ])("in %s name the way out", async (source, advice) => {
    const run = await finish(source, { agent: shout })
    expect(run.state.status).toBe("failed")
    expect(problemsOf(run)).toContain(advice)
  })
})

describe("ask", () => {
  const source = "return ask('Colour?', { choices: ['red', 'blue'], default: args })"
  it("gives the person's answer, else the default, else stops the run", async () => {
    expect((await simulate(source, { args: "red", ask: (_, choices) => choices?.[1] })).result).toBe("blue")
    expect((await simulate(source, { args: "red" })).result).toBe("red")
    expect((await simulate(source)).status).toBe("stopped")
  })
})

describe("workflow", () => {
  const folder = mkdtempSync(join(tmpdir(), "nested-"))
  const path = join(folder, "main.js")
  writeFileSync(join(folder, "twice.js"), "export const twice = (text) => agent(text + text)")
  writeFileSync(join(folder, "child.js"), "import { twice } from './twice.js'\nphase('Child')\nreturn twice(args)")
  writeFileSync(join(folder, "cycle.js"), "return workflow({ scriptPath: './cycle.js' })")

  it("runs another script with its own args and imports", async () => {
    const source =
      "phase('Main'); const got = await workflow({ scriptPath: './child.js' }, 'x'); return agent(got + args)"
    const report = await simulate(source, { path, args: "y", agent: shout })
    expect(report.result).toBe("XXY")
    expect(report.steps.map((step) => step.phase)).toEqual(["Child", "Main"])
  })

  it("refuses a cycle", async () => {
    const report = await simulate("return workflow({ scriptPath: './cycle.js' })", { path })
    expect(report.status).toBe("failed")
    expect(report.problems[0]?.message).toContain("cycle")
  })
})
