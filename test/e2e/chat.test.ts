import { readFileSync } from "node:fs"
import { describe, expect, test } from "vitest"
import {
  batchesOf,
  byRoute,
  call,
  inTurn,
  mainAgent,
  outcomeOf,
  type Project,
  run,
  stepsOf,
  task,
} from "../bed/index.ts"
import { sharedProject, useProtocols } from "../bed/use.ts"
import { SAMPLE_FILES, sampleWorker } from "../demo/sample.ts"
import { IS_FULL, takeTurns } from "../matrix.ts"

const ECHO = `return JSON.stringify([args ?? null, await agent("echo " + JSON.stringify(args))])`

takeTurns()

describe.each(useProtocols())("the ways in, on OpenCode $version with $protocol", ({ bed, version, protocol }) => {
  const shared = sharedProject(bed, {
    protocol,
    files: { ...SAMPLE_FILES, ".env": "KEY=swordfish" },
    workflows: { echo: ECHO, review: `return "mine"` },
  })

  test("args given in chat reach the script as a value, and a file that they name is not attached", async () => {
    const project = await shared()
    project.model.play({ worker: () => "ok" })
    const args = '{"n":[1],"note":"see @.env now"}'
    expect(outcomeOf(await project.send(`run echo workflow with args ${args}`)).result).toBe(`[${args},"ok"]`)
    for (const { raw } of project.model.requests) expect(raw).not.toContain("swordfish")
  })

  test("a command's args reach the script as typed: nothing in them is run or attached", async () => {
    const project = await shared()
    project.model.play({ worker: () => "ok" })
    const typed = 'see @.env and !`touch ran` for $& $1 "两 个"'
    const reply = await (await project.chat()).command("workflow", `echo ${typed}`)
    expect(outcomeOf(reply).result).toBe(JSON.stringify([typed, "ok"]))
    expect(project.read("ran")).toBeUndefined()
    for (const { raw } of project.model.requests) expect(raw).not.toContain("swordfish")
  })

  test("bare /workflow lists the workflows and the recent runs, and starts nothing", async () => {
    const project = await shared()
    const { runId } = await run(project, "return 1")
    project.model.play()
    const chat = await project.chat()
    await chat.command("workflow")
    const said = (await chat.messages()).map(({ text }) => text).join("\n")
    for (const listed of ["- echo: The echo workflow", "- understand-project: ", `${runId}  completed`]) {
      expect(said).toContain(listed)
    }
    expect(await chat.children()).toEqual([])
  })

  test("--check shows the plan and spends no worker", async () => {
    const project = await shared()
    project.model.play()
    const reply = await (await project.chat()).command("workflow", "understand-project --check")
    expect(reply).toMatch(/has no errors.*layout.*report/s)
    expect(stepsOf(project)).toEqual([])
  })

  test("an unknown name is answered with the known ones", async () => {
    const project = await shared()
    project.model.play()
    expect(await project.send("run nonesuch workflow")).toMatch(/Nothing was run.*nonesuch.*understand-project/s)
    expect(stepsOf(project)).toEqual([])
  })

  // The rest puts no other kind of message into a chat.
  if (protocol !== "chat" && !IS_FULL) return

  test.each([
    { way: "in English", text: "run understand-project workflow" },
    { way: "in Chinese", text: "运行 understand-project workflow" },
    { way: "by /workflow", text: undefined },
  ])("asked for $way, understand-project gives the chat its result and no other", async ({ text }) => {
    // In the shared project, the answers of the case before would be reused.
    const project = await bed.project({ protocol, files: SAMPLE_FILES })
    const guide = '# 指南\n\n  "Quoted", <tagged> & $1\\n'
    project.model.play({
      worker: (request) => (request.prompt.startsWith("Write a guide") ? guide : sampleWorker(request)),
    })
    const chat = await project.chat()
    const reply = await (text ? chat.send(text) : chat.command("workflow", "understand-project"))

    expect(outcomeOf(reply)).toMatchObject({ status: "completed", result: guide })
    const intermediate = /npm workspace|whole cents|Adds up a basket/
    expect(project.model.of("worker").at(-1)?.prompt).toMatch(intermediate)
    for (const { raw } of [...project.model.of("main"), ...project.model.of("workflow")]) {
      expect(raw).not.toMatch(intermediate)
    }
    const titles = (await chat.workers()).map(({ title }) => title.replace(/ \(@.*/, ""))
    const studies = ["study: catalog", "study: checkout", "study: web"]
    expect(titles.toSorted()).toEqual(["docs", "layout", "report", ...studies, "sub-projects"])
    const calls = version === 1 ? Array(7).fill("task") : ["workflow-run"]
    expect(
      batchesOf(project)
        .flat()
        .filter((tool) => tool !== "workflow-next"),
    ).toEqual(["workflow-parse", ...calls])
  })

  test("a task call that names a script's path runs it", async () => {
    const project = await shared()
    project.model.play({ main: inTurn(task("workflow", "执行 workflow 脚本: .opencode/workflows/echo.js"), mainAgent) })
    expect(outcomeOf(await project.send("go")).result).toBe('[null,"did: echo undefined"]')
  })

  test("a saved workflow is its own command, unless the name is taken", async () => {
    const project = await shared()
    project.model.play({ worker: () => "ok" })
    expect(outcomeOf(await (await project.chat()).command("echo", "[1]")).result).toBe('[[1],"ok"]')
    expect(outcomeOf(await (await project.chat()).command("review")).result).toBeUndefined()
  })

  test.each([
    { what: "bytes", source: `return "长".repeat(40000)`, result: "长".repeat(40_000) },
    { what: "lines", source: `return "x\\n".repeat(3000)`, result: "x\n".repeat(3000) },
  ])("a result of too many $what for a tool's output goes whole into a file", async ({ source, result }) => {
    const { status, text } = await run(await shared(), source)
    expect(status).toBe("completed")
    expect(readFileSync(text.split("\n").at(-1) ?? "", "utf8")).toBe(result)
  })

  test.each([
    { what: "a syntax error", source: `await agent("one")\nconst = 2`, says: /sample\.js:3:7.*const = 2/s },
    { what: "a misspelt global", source: `await agent("one")\nawait paralel([])`, says: /sample\.js:3:7.*parallel/s },
    {
      what: "an unknown agent",
      source: `await agent("a")\nawait agent("b", { agentType: "explor" })`,
      says: /explore/,
    },
    { what: "an endless loop", source: `while (true) {}\nawait agent("never")`, says: /sample\.js:2:1.*endless/s },
    {
      what: "a loop that spins",
      source: `let n = 1\nwhile (n > 0) n++\nawait agent("never")`,
      says: /failed.*sample\.js:3/s,
    },
  ])("$what is explained, spends no worker and leaves OpenCode usable", async ({ source, says }) => {
    const project = await shared()
    expect((await run(project, source)).text).toMatch(says)
    expect(stepsOf(project)).toEqual([])
    expect((await run(project, `return await agent("after")`)).result).toBe("did: after")
  })

  test("a wrong option is named when a workflow is asked for", async () => {
    const project = await bed.project({ protocol, options: { concurency: 2 } })
    expect((await run(project, `return await agent("one")`)).text).toMatch(/concurency.*concurrency/s)
    expect(stepsOf(project)).toEqual([])
  })

  test("other subagents still cannot start subagents", async () => {
    const project = await bed.project({
      protocol,
      config: { permission: { task: "allow" } },
      model: {
        main: inTurn(task("general", "outer"), mainAgent),
        worker: inTurn(task("general", "inner"), "gave up"),
      },
    })
    const chat = await project.chat()
    expect(await chat.send("go")).toContain("gave up")
    expect(await chat.workers()).toEqual([])
  })

  test("only the workflow agent is offered the workflow tools, and the main agent can load the skill", async () => {
    const project = await shared()
    await run(project, `return await agent("one")`)
    for (const { tools } of [...project.model.of("main"), ...project.model.of("worker")]) {
      expect(tools.filter((tool) => tool.startsWith("workflow"))).toEqual([])
    }
    const name = /^name: (.*)/m.exec(readFileSync("skill/SKILL.md", "utf8"))?.[1]
    project.model.play({ main: inTurn(call("skill", version === 1 ? { name } : { id: name }), mainAgent) })
    expect(await project.send("how do I write one?")).toContain("export const meta")
  })

  test("the plugin adds at most 1 KB to an ordinary request, and 400 bytes to a worker's", async () => {
    const model = { main: inTurn(task("general", "one"), mainAgent) }
    const [plain, plugged] = [
      await bed.project({ protocol, plugin: false, model }),
      await bed.project({ protocol, model }),
    ]
    const first = (project: Project, role: "main" | "worker") => project.model.of(role)[0]?.bytesIn ?? Number.NaN
    await Promise.all([plain.send("go"), plugged.send("go")])
    expect(first(plugged, "main") - first(plain, "main")).toBeLessThanOrEqual(1024)
    const byPlainTask = first(plugged, "worker")
    await run(plugged, `return await agent("one")`)
    expect(first(plugged, "worker")).toBeLessThanOrEqual(byPlainTask + 400)
  })

  test("in a survey by task(), the workflow agent reads at most 48,000 bytes and writes at most 1,750", async () => {
    const project = await bed.project(byRoute("task", version, { protocol }))
    const survey = `const pad = "p".repeat(440)
      const first = await agent(pad, { label: "scope" })
      const nine = await parallel([1, 2, 3, 4, 5, 6, 7, 8, 9].map((n) => () => agent(n + pad + first, { label: "part " + n })))
      return await agent(pad + nine.join(""), { label: "summary" })`
    expect((await run(project, survey, { worker: () => "a".repeat(2000) })).status).toBe("completed")
    const total = (bytes: "bytesIn" | "bytesOut") =>
      project.model.of("workflow").reduce((sum, request) => sum + request[bytes], 0)
    expect(
      batchesOf(project)
        .flat()
        .filter((tool) => tool === "task"),
    ).toHaveLength(11)
    expect(total("bytesIn")).toBeLessThanOrEqual(48_000)
    expect(total("bytesOut")).toBeLessThanOrEqual(1750)
  })
})
