import { spawnSync } from "node:child_process"
import { describe, expect, test } from "vitest"
import {
  bash,
  byRoute,
  call,
  failure,
  gate,
  HOSTS,
  inTurn,
  type ModelScript,
  outcomeOf,
  type Project,
  ROUTES,
  run,
  runIn,
  SILENCE,
  stepsOf,
  until,
  workflowAgent,
} from "../bed/index.ts"
import { sharedProject, useBed } from "../bed/use.ts"
import { slow, takeTurns } from "../matrix.ts"

const THREE = `const first = await agent("first")
const second = await agent("second")
return await agent(first + ", " + second)`
const RESULT = "did: did: first, did: second"
const holdSecond: ModelScript = { worker: ({ prompt }) => (prompt === "second" ? SILENCE : undefined) }

const allQuiet = (project: Project) =>
  until("every session to stop", async () => project.model.open.length + (await project.api.busy()).length === 0)

/** What `/workflow status` or `/workflow stop` puts in a new chat. */
async function manage(project: Project, line: string): Promise<string> {
  const chat = await project.chat()
  await chat.command("workflow", line)
  return (await chat.messages()).map(({ text }) => text).join("\n")
}

takeTurns()

describe.each(HOSTS)("stopping and resuming, on OpenCode %i", (version) => {
  const bed = useBed(version)
  const usual = sharedProject(bed)

  describe.each(ROUTES)("by the %s route", (route) => {
    const shared = sharedProject(bed, byRoute(route, version))

    test("interrupting the chat stops every worker, judge and repair, and nothing starts after", async () => {
      const project = await shared()
      const chat = await project.chat()
      const source = `await parallel([
        () => agent("work"),
        () => agent("repair", { schema: { type: "integer" } }),
        () => when("it is so", () => agent("then")),
      ])
      await agent("after")`
      const ended = runIn(chat, project, source, {
        worker: ({ prompt, turn }) => (prompt.startsWith("repair") && turn === 0 ? "no number" : SILENCE),
        judge: () => SILENCE,
      })
      await Promise.all([project.model.waitFor("worker", 3), project.model.waitFor("judge")])
      await chat.interrupt()
      await ended
      await allQuiet(project)
      await until("the run to stop", async () => outcomeOf(await manage(project, "status")).status === "stopped")
      expect(project.model.requests.filter(({ aborted }) => aborted)).toHaveLength(3)
      expect(stepsOf(project).toSorted()).toEqual(["repair", "work"])
    })

    test("interrupting /workflow stops its workers, and the main agent later learns which run to resume", async () => {
      const project = await shared()
      project.workflow("sample", THREE)
      project.model.play(holdSecond)
      const chat = await project.chat()
      const ended = chat.command("workflow", "sample")
      await project.model.waitFor("worker", 2)
      await chat.interrupt()
      await ended
      await allQuiet(project)
      expect(stepsOf(project)).toEqual(["first", "second"])
      await chat.send("what happened?")
      expect(project.model.of("main").at(-1)?.raw).toMatch(/stopped \(run [\w-]+/)
    })

    test("a step that is refused with 429 goes on in its own session, with its prompt sent once", async () => {
      const project = await shared()
      const replies = [failure(429, "Slow down.", { "retry-after": "1" }), "at last"]
      expect((await run(project, `return await agent("one")`, { worker: () => replies.shift() })).result).toBe(
        "at last",
      )
      const [refused, repeated] = project.model.of("worker")
      expect(repeated).toMatchObject({ sessionId: refused?.sessionId, prompt: "one" })
      expect(repeated?.raw.match(/"content":"one\b/g)).toHaveLength(1)
    })

    test('"resume the last workflow" repeats only the step that failed', async () => {
      const project = await shared()
      const chat = await project.chat()
      const source = `return (await mapParallel(["a", "b", "c"], (name) => agent(name))).join()`
      const worker: ModelScript["worker"] = ({ prompt }) => (prompt === "b" ? failure(400, "Not now.") : undefined)
      expect((await runIn(chat, project, source, { worker })).status).toBe("partial")
      project.model.play()
      const resumed = outcomeOf(await chat.send("resume the last workflow"))
      expect(resumed).toMatchObject({ status: "completed", result: "did: a,did: b,did: c" })
      expect(stepsOf(project)).toEqual(["b"])
    })

    test.each([
      { what: "a bad key", reply: failure(401, "Incorrect API key provided.") },
      { what: "a spent balance", reply: failure(402, "Insufficient Balance") },
    ])("$what stops the run at the first step", async ({ reply }) => {
      const project = await shared()
      const { status, text } = await run(project, THREE, { worker: () => reply })
      expect(status).toBe("stopped")
      expect(text).toContain(reply.error?.message)
      expect(project.model.of("worker")).toHaveLength(1)
    })

    test("a silent worker is continued in its own session, and a slow tool is not silence", async () => {
      const project = await bed.project(byRoute(route, version, { options: { silenceMs: 2000 } }))
      const source = `return (await parallel([agent("stall"), agent("sleep")])).join()`
      const outcome = await run(project, source, {
        worker: (request) =>
          request.prompt === "stall"
            ? request.latest === "stall"
              ? SILENCE
              : "woke"
            : inTurn(bash("sleep 2.5; echo slept"), ({ results }) => results[0]?.output.trim())(request),
      })
      expect(outcome).toMatchObject({ status: "completed", result: "woke,slept" })
      expect(new Set(project.model.of("worker").map(({ sessionId }) => sessionId)).size).toBe(2)
    })
  })

  test("interrupting the chat while the workflow agent is thinking stops the run", async () => {
    const project = await usual()
    const chat = await project.chat()
    const ended = runIn(chat, project, THREE, {
      workflow: ({ turn }) => (turn === 1 ? SILENCE : undefined),
      worker: () => SILENCE,
    })
    await project.model.waitFor("workflow", 2)
    // By the direct route, the first step does not wait for the agent.
    if (version === 2) await project.model.waitFor("worker")
    await chat.interrupt()
    await ended
    await until("the run to stop", async () => outcomeOf(await manage(project, "status")).status === "stopped")
    await allQuiet(project)
    expect(stepsOf(project)).toEqual(version === 2 ? ["first"] : [])
  })

  test("a resume straight after an interruption has the last word, and not the stopped run's report", async () => {
    const project = await usual()
    project.workflow("sample", `return await agent("second")`)
    const chat = await project.chat()
    for (const start of [() => chat.send("run sample workflow"), () => chat.command("workflow", "sample")]) {
      project.model.play(holdSecond)
      void start()
      await project.model.waitFor("worker")
      await chat.interrupt()
      project.model.play()
      const resumed = outcomeOf(await chat.send("resume the last workflow"))
      expect(resumed).toMatchObject({ status: "completed", result: "did: second" })
    }
  })

  test("stopping a run that is asking takes the question away, and the chat gets the report", async () => {
    const project = await usual()
    const chat = await project.chat()
    const ended = runIn(chat, project, `return await ask("Go?")`)
    await chat.question()
    await manage(project, "stop")
    await ended
    expect(project.model.of("main").findLast(({ sessionId }) => sessionId === chat.id)?.raw).toMatch(/stopped \(run /)
    expect(await project.api.questions()).toEqual([])
  })

  slow("a resume that names a workflow takes that workflow's latest run", async () => {
    const project = await usual()
    const chat = await project.chat()
    project.model.play({ worker: () => failure(400, "Not now.") })
    for (const name of ["one", "two", "three"]) {
      project.workflow(name, `return await agent("${name}")`)
      await chat.command("workflow", name)
    }
    project.model.play()
    expect(outcomeOf(await chat.command("workflow", "resume one")).result).toBe("did: one")
    project.model.play({ workflow: inTurn(call("workflow-parse", { script: "two", resume: "last" }), workflowAgent) })
    expect(outcomeOf(await chat.send("resume the two workflow")).result).toBe("did: two")
  })

  test("interrupting the chat ends a command of sh()", async () => {
    const project = await usual()
    const chat = await project.chat()
    const ended = runIn(chat, project, `await sh("sleep 600 & echo $! > pid; wait")\nawait agent("after")`)
    const pid = await until("the command to start", () => Number(project.read("pid")) || undefined)
    await chat.interrupt()
    await ended
    await until("the command to end", () => !isRunning(pid))
    expect(stepsOf(project)).toEqual([])
  })

  slow("60 steps get through a provider that takes 4 at a time, with at most 40 refusals", async () => {
    const project = await bed.project()
    const source = `const all = await mapParallel([...Array(60).keys()], (n) => agent("n" + n, { tools: [] }))
      return new Set(all.filter(Boolean)).size`
    expect(await run(project, source, { maxConcurrent: 4, latencyMs: 200 })).toMatchObject({
      status: "completed",
      result: "60",
    })
    const refusals = project.model.requests.filter(({ response }) => response?.error).length
    expect(refusals).toBeGreaterThan(0)
    expect(refusals).toBeLessThanOrEqual(40)
    // The host would give the workflow agent up after a few refusals, so the steps must not crowd it out.
    expect(project.model.of("workflow").filter(({ response }) => response?.error)).toEqual([])
  })

  test("a background run leaves the chat free, shows its status, and delivers its report", async () => {
    const project = await usual()
    const held = gate()
    project.workflow("sample", THREE)
    project.model.play({
      worker: ({ prompt }) => (prompt === "second" ? held.opened.then(() => undefined) : undefined),
    })
    const chat = await project.chat()
    expect(await chat.command("workflow", "sample --background")).toContain("running in the background")
    await project.model.waitFor("worker", 2)
    expect(await chat.send("hello")).toBe("hello")
    expect(await manage(project, "status")).toMatch(/sample: running.*second/s)
    held.open()
    const delivered = await until("the report", async () =>
      (await chat.messages()).find(({ text }) => outcomeOf(text).status === "completed"),
    )
    expect(delivered.text).toContain(`Result:\n${RESULT}`)
  })

  test("/workflow stop ends a background run, and /workflow resume finishes it", async () => {
    const project = await usual()
    project.workflow("sample", THREE)
    project.model.play(holdSecond)
    const chat = await project.chat()
    await chat.command("workflow", "sample --background")
    await project.model.waitFor("worker", 2)
    expect(outcomeOf(await manage(project, "stop")).status).toBe("stopped")
    await allQuiet(project)
    project.model.play()
    expect(outcomeOf(await chat.command("workflow", "resume")).result).toBe(RESULT)
    expect(stepsOf(project)).toEqual(["second", "did: first, did: second"])
  })

  test("after kill -9 of OpenCode, a resume repeats only the step that was in flight", async () => {
    const project = await usual()
    void runIn(await project.chat(), project, THREE, holdSecond)
    await project.model.waitFor("worker", 2)
    await bed.kill()
    project.model.play()
    expect(outcomeOf(await project.send("resume the last workflow"))).toMatchObject({
      status: "completed",
      result: RESULT,
    })
    expect(stepsOf(project)).toEqual(["second", "did: first, did: second"])
  })
})

function isRunning(pid: number): boolean {
  // An orphan that nobody has reaped still has an entry, as a zombie.
  return /^[^Z]/.test(spawnSync("ps", ["-o", "stat=", "-p", `${pid}`], { encoding: "utf8" }).stdout.trim())
}
