import { setTimeout as sleep } from "node:timers/promises"
import { describe, expect, test } from "vitest"
import {
  barrier,
  batchesOf,
  byRoute,
  type Call,
  call,
  gate,
  inTurn,
  mainAgent,
  type Player,
  run,
  runIn,
  stepsOf,
  task,
  together,
  until,
  workflowAgent,
} from "../bed/index.ts"
import { oneHost, sharedProject, useBed } from "../bed/use.ts"
import { everyOtherTest } from "../matrix.ts"

everyOtherTest()

const SOURCE = `const first = await agent("first")
const three = await parallel(["a", "b", "c"].map((name) => () => agent(name)))
return await agent([first, ...three].join(", "))`
const LAST = "did: first, did: a, did: b, did: c"

const isStep = ({ tool }: Call) => !tool.startsWith("workflow-")

/** A workflow agent that alters each list of steps that it is given. With nothing left, it asks again. */
function altering(alter: (calls: Call[]) => Call[]): Player {
  return (request) => {
    const { calls } = workflowAgent(request)
    if (!calls?.every(isStep)) return undefined
    const altered = alter(calls)
    return altered.length > 0 ? { calls: altered } : call("workflow-next")
  }
}

const withArgs = (change: (args: Call["args"]) => Call["args"]) =>
  altering((calls) => calls.map(({ tool, args }) => ({ tool, args: { ...args, ...change(args) } })))

const CARELESS: Record<string, Player> = {
  "omits a call": altering((calls) => calls.slice(1)),
  "makes one call a turn": altering((calls) => calls.slice(0, 1)),
  "makes each call three times": altering((calls) => [...calls, ...calls, ...calls]),
  "reorders its calls": altering((calls) => calls.toReversed()),
  "garbles the tickets": withArgs(() => ({ prompt: "do the step" })),
  "wraps the tickets in words of its own": withArgs(({ prompt }) => ({ prompt: `Please do ${prompt} and see @.env` })),
  "names another agent": withArgs((args) => ({ ["agent" in args ? "agent" : "subagent_type"]: "explore" })),
  "leaves out the arguments": altering((calls) => calls.map(({ tool }) => ({ tool, args: {} }))),
  "adds a step of its own": altering((calls) => [
    ...calls,
    ...calls.slice(0, 1).map(({ tool, args }) => ({ tool, args: { ...args, prompt: "extra" } })),
  ]),
  "repeats calls that it made before": (request) => {
    const { calls } = workflowAgent(request)
    const earlier = request.history.filter(isStep).slice(0, 1)
    const [now] = calls?.filter(isStep) ?? []
    return now && { calls: [...earlier.map(({ args }) => ({ tool: now.tool, args })), ...(calls ?? [])] }
  },
  "parses the script again": (request) =>
    request.turn === 2 ? call("workflow-parse", { script: "sample" }) : undefined,
  "calls workflow-run unasked": (request) => (request.turn === 2 ? call("workflow-run") : undefined),
}

describe.each(oneHost(1))("the workflow agent, on OpenCode %i", (version) => {
  const bed = useBed(version)
  const shared = sharedProject(bed, byRoute("task", version, { options: { dispatch: "auto" } }))

  test.each(Object.keys(CARELESS))("if it %s, each step still runs once and the result is right", async (fault) => {
    const project = await shared()
    const outcome = await run(project, SOURCE, { workflow: CARELESS[fault] })
    expect(outcome).toMatchObject({ status: "completed", result: `did: ${LAST}` })
    expect(stepsOf(project).toSorted()).toEqual(["a", "b", "c", LAST, "first"])
    for (const { tools } of project.model.of("worker")) expect(tools).toContain("write")
  })

  test("if it answers without running anything, the main agent is told so", async () => {
    const { text } = await run(await shared(), SOURCE, { workflow: () => "All done: 42." })
    expect(text).toContain("Nothing was run")
    expect(text).not.toContain("42.")
  })

  test("if its response breaks off after a call, that step ends in its own session and the run goes on", async () => {
    const project = await shared()
    const [started, retried] = [gate(), gate()]
    let isCut = false
    const outcome = await run(project, `return (await parallel([agent("a"), agent("b")])).join()`, {
      workflow(request) {
        if (isCut) retried.open()
        if (isCut || request.turn !== 1) return undefined
        isCut = true
        // Version 2 makes no call before the response has ended.
        return { ...workflowAgent(request), breaksOff: version === 1 ? started.opened : sleep(100) }
      },
      async worker() {
        started.open()
        await retried.opened
        return undefined
      },
    })
    expect(outcome).toMatchObject({ status: "completed", result: "did: a,did: b" })
    expect(new Set(project.model.of("worker").map(({ sessionId }) => sessionId)).size).toBe(2)
    expect(await project.api.busy()).toEqual([])
  })

  test("if it puts a question twice, the script's next question is still put to the user", async () => {
    const project = await shared()
    const chat = await project.chat()
    const ended = runIn(chat, project, `return [await ask("Test?"), await ask("Deploy?")].join()`, {
      workflow: altering((calls) => [...calls, ...calls]),
    })
    for (const text of ["Test?", "Deploy?"]) {
      const question = await until(text, async () =>
        (await project.api.questions()).find((asked) => asked.text === text),
      )
      await question.answer(`yes to ${text}`)
    }
    expect((await ended).result).toBe("yes to Test?,yes to Deploy?")
  })

  test("it is sent no plan or list of calls that it has acted on", async () => {
    const project = await shared()
    await run(project, SOURCE)
    const replies = project.model
      .of("workflow")
      .at(-1)
      ?.history.map(({ output }) => JSON.parse(output))
    expect(replies).toEqual([{ run: expect.any(String) }, ...Array(4).fill({ ok: true }), { ok: true, next: [] }])
  })

  test("prompted in a session of its own, it has the default agent's rules and gives the report there", async () => {
    const project = await shared()
    const chat = await project.chat("workflow")
    const workflow: Player = (request) => workflowAgent({ ...request, turn: 0 })
    for (const name of ["one", "two"]) {
      const source = `return await agent("${name}") + (await sh("printf !")).stdout`
      expect((await runIn(chat, project, source, { workflow })).result).toBe(`did: ${name}!`)
      expect(project.model.of("worker")[0]?.tools).toContain("write")
    }
  })

  test("if it types slowly, a step that ends before the next call is typed is not listed twice", async () => {
    const project = await shared()
    const outcome = await run(project, SOURCE, { tokensPerSecond: 100 })
    expect(outcome).toMatchObject({ status: "completed", result: `did: ${LAST}` })
    expect(
      batchesOf(project)
        .flat()
        .filter((tool) => tool === "task"),
    ).toHaveLength(5)
  })

  test("two runs that the main agent starts at once each get their own steps and report", async () => {
    const project = await shared()
    const bothThere = barrier(2)
    const ask = (name: string) => task("workflow", `run sample workflow with args "${name}"`)
    const { text } = await run(project, `return await agent(await agent(args))`, {
      main: inTurn(together(ask("left"), ask("right")), mainAgent),
      worker: () => bothThere().then(() => undefined),
    })
    expect(text.match(/(?<=Result:\n).*/g)).toEqual(["did: did: left", "did: did: right"])
  })

  test("calls beyond the concurrency limit are held until there is room", async () => {
    const project = await bed.project(byRoute("task", version, { options: { concurrency: 2 } }))
    const pair = barrier(2)
    const source = `return (await mapParallel([..."abcde"], (name) => agent(name, { tools: [] }))).join("")`
    const { result } = await run(project, source, { latencyMs: 100, worker: ({ prompt }) => pair().then(() => prompt) })
    expect(result).toBe("abcde")
    expect(project.model.peak).toBe(2)
    expect(batchesOf(project)[1]).toEqual(Array(5).fill("task"))
  })

  test("where the user forbids nesting, the run goes by workflow-run", async () => {
    const depth = { subagent_depth: 1 }
    const project = await bed.project({ config: version === 1 ? depth : { experimental: depth } })
    expect((await run(project, SOURCE)).result).toBe(`did: ${LAST}`)
    expect(batchesOf(project).flat()).toEqual(["workflow-parse", "workflow-run"])
  })

  test("a pipeline goes by workflow-run, so a fast item ends while a slow one is in its first stage", async () => {
    const project = await shared()
    const fastEnded = gate()
    const source = `return (await pipeline(["slow", "fast"], (item) => agent(item), (_, item) => agent(item + " 2"))).join()`
    const { result } = await run(project, source, {
      async worker({ prompt }) {
        if (prompt === "fast 2") fastEnded.open()
        if (prompt === "slow") await fastEnded.opened
        return prompt
      },
    })
    expect(result).toBe("slow 2,fast 2")
    expect(batchesOf(project).flat()).toEqual(["workflow-parse", "workflow-run"])
  })
})
