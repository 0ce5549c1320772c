import { once } from "node:events"
import { chmodSync } from "node:fs"
import { createServer } from "node:http"
import type { AddressInfo } from "node:net"
import { join } from "node:path"
import { beforeAll, describe, expect, onTestFinished, test } from "vitest"
import { requireVersion } from "../../src/opencode/versions.ts"
import {
  bash,
  byRoute,
  CHECKOUT,
  call,
  gate,
  HOSTS,
  inTurn,
  mainAgent,
  outcomeOf,
  type Player,
  ROUTES,
  run,
  runIn,
  SILENCE,
  SUMMARY,
  stepsOf,
  until,
} from "../bed/index.ts"
import { sharedProject, useBed } from "../bed/use.ts"
import { slow, takeTurns } from "../matrix.ts"

const beds = { 1: useBed(1), 2: useBed(2) }
beforeAll(() => {
  beds[1].env.OPENCODE_EXPERIMENTAL_BACKGROUND_SUBAGENTS = "true"
})
const TWO_STEPS = `const first = await agent("first")\nreturn first + ", " + await agent("second")`
const NEEDED = /too old.*1\.19\.\d+ or later.*2\.2\.\d+ or later.*opencode upgrade/

slow("a run stopped on version 1 resumes on version 2", async () => {
  const project = await beds[1].project({
    workflows: { sample: TWO_STEPS },
    model: { worker: ({ prompt }) => (prompt === "second" ? SILENCE : undefined) },
  })
  const started = project.startCli(["run", "sample"])
  await project.model.waitFor("worker", 2)
  started.child.kill("SIGINT")
  expect((await started.exit).code).toBe(4)

  project.model.play()
  const { PATH, XDG_CONFIG_HOME } = beds[2].env
  const { stdout } = await project.cli(["resume", "--json"], { PATH, XDG_CONFIG_HOME })
  expect(JSON.parse(stdout)).toMatchObject({ status: "completed", result: "did: first, did: second" })
  expect(stepsOf(project)).toEqual(["second"])
  // Only version 2 has a tool of this name.
  expect(project.model.requests[0]?.raw).toContain('"name":"shell"')
})

takeTurns()

describe("a host that will not do", () => {
  const shared = sharedProject(beds[2], { plugin: false, workflows: { sample: TWO_STEPS } })

  async function runWith(opencode: string) {
    const project = await shared()
    project.write({ "old/opencode": `#!/bin/sh\n${opencode}` })
    chmodSync(join(project.directory, "old/opencode"), 0o755)
    return project.cli(["run", "sample"], { PATH: `${join(project.directory, "old")}:${process.env.PATH}` })
  }

  async function attachTo(body: string) {
    const server = createServer((_, response) => response.end(body)).listen(0, "127.0.0.1")
    onTestFinished(() => void server.close())
    await once(server, "listening")
    return (await shared()).cli(["run", "sample", "--attach", `127.0.0.1:${(server.address() as AddressInfo).port}`])
  }

  test.each(["0.15.3", "1.9.0", "1.17.99", "2.0.0-beta.1", "opencode v2.1.2"])("%s is too old", (version) => {
    expect(() => requireVersion(version)).toThrow(NEEDED)
  })

  test.each(["1.19.5", "1.100.0", "opencode v2.2.5", "2.10.0", "3.0.0", "0.0.0-dev-1", "local"])(
    "%s is not",
    (version) => {
      expect(() => requireVersion(version)).not.toThrow()
    },
  )

  test("one too old to serve is answered with the version needed", async () => {
    const exit = await runWith('[ "$1" = --version ] && echo 0.3.1 || exit 1')
    expect(exit).toMatchObject({ code: 2, stderr: expect.stringMatching(NEEDED) })
  })

  test("one that fails to start is quoted", async () => {
    const exit = await runWith('[ "$1" = --version ] && echo 2.2.5 || { echo "Bad config" >&2; exit 1; }')
    expect(exit.stderr).toMatch(/ended before it was ready.*Bad config/s)
  })

  test("a server that is too old, or is something else, is named as such", async () => {
    expect((await attachTo('{"healthy":true,"version":"1.2.3"}')).stderr).toMatch(NEEDED)
    expect((await attachTo("<html>")).stderr).toContain("is not an OpenCode server")
  })
})

describe.each(HOSTS)("OpenCode %i", (version) => {
  const bed = beds[version]
  const shared = sharedProject(bed, { config: { permission: { bash: { "touch *": "ask" } } } })

  test("a workflow agent that the main agent starts in the background still delivers the report", async () => {
    const project = await shared()
    const chat = await project.chat()
    const args = { subagent_type: "workflow", description: "Run", prompt: "run sample workflow", background: true }
    await runIn(chat, project, TWO_STEPS, { main: inTurn(call("task", args), mainAgent) })
    const report = await until("the report", async () =>
      (await chat.messages()).map(({ text }) => outcomeOf(text)).find(({ status }) => status),
    )
    expect(report.result).toBe("did: first, did: second")
  })

  test("a wrong password is answered with the variable to set", async () => {
    const project = await shared()
    project.workflow("sample", TWO_STEPS)
    const exit = await project.cli(["run", "sample", "--attach", await bed.url()], {
      OPENCODE_SERVER_PASSWORD: "wrong",
    })
    expect(exit.stderr).toMatch(/password.*OPENCODE_SERVER_PASSWORD/)
  })

  test("the plugin hears a worker in a worktree: its request is shown and its tokens are counted", async () => {
    const project = await shared()
    const chat = await project.chat()
    const usage = { input: 40_000, output: 0 }
    const source = `return await agent("work", { isolation: "worktree", merge: true })`
    const ended = runIn(chat, project, source, {
      worker: inTurn({ ...bash("touch made"), usage }, { text: "ok", usage }),
    })
    const [worker] = await project.model.waitFor("worker")
    if (version === 1) await (await chat.permission()).reply("once")
    else {
      // The list of all requests is per folder.
      const route = `/api/session/${worker?.sessionId}/permission`
      const { id } = await until(
        "a request",
        async () => (await project.http<{ data: { id: string }[] }>("GET", route)).data[0],
      )
      await project.http("POST", `${route}/${id}/reply`, { decision: "once" })
    }
    // The workflow agent adds a few thousand.
    expect(await ended).toMatchObject({ status: "completed", text: expect.stringMatching(/ 8\d\.\dk tokens/) })
    expect(project.read("made")).toBe("")
  })

  test("interrupting a command stops its workers", async () => {
    const project = await shared()
    project.workflow("sample", TWO_STEPS)
    project.model.play({ worker: () => SILENCE })
    const chat = await project.chat()
    const ended = chat.command("workflow", "sample")
    await project.model.waitFor("worker")
    await chat.interrupt()
    await ended
    await until("no open request", () => project.model.open.length === 0)
    await chat.send("what happened?")
    expect(project.model.of("main").at(-1)?.raw).toContain("Workflow sample: stopped")
    expect(stepsOf(project)).toEqual(["first"])
  })
})

test("on OpenCode 1, another plugin keeps its workflow-* tool and what it adds to task prompts", async () => {
  const other = `export const Other = async () => ({
    tool: { "workflow-status": { description: "CI status", args: {}, execute: async () => "ok" } },
    "tool.execute.before": async ({ tool }, { args }) => { if (tool === "task") args.prompt += "\\nBe brief." },
  })`
  const project = await beds[1].project({
    files: { ".opencode/plugin/other.js": other },
    workflows: { sample: TWO_STEPS },
  })
  expect(outcomeOf(await (await project.chat()).command("workflow", "sample")).result).toBe("did: first, did: second")
  expect(project.model.of("worker")[0]?.prompt).toBe("first\nBe brief.")
  expect(project.model.of("main")[0]?.tools).toContain("workflow-status")
})

describe("what only OpenCode 2 does", () => {
  const shared = sharedProject(beds[2])

  test("an answer that the host has continued past the output limit comes whole", async () => {
    const worker = inTurn({ text: "One, tw", finish: "length" }, "o, three.")
    expect((await run(await shared(), `return await agent("count")`, { worker })).result).toBe("One, two, three.")
  })

  test.each(ROUTES)("by the %s route, a worker cannot leave a command in the background", async (route) => {
    const project = await beds[2].project(byRoute(route, 2))
    const worker = inTurn(
      call("bash", { command: "touch left", background: true }),
      ({ results }) => results[0]?.output,
    )
    expect((await run(project, `return await agent("serve")`, { worker })).result).toContain("without background")
    expect(project.read("left")).toBeUndefined()
  })

  /** A chat in which `/workflow one` and `/workflow two` were typed while the main agent was busy. */
  async function queueTwo(worker?: Player) {
    const project = await shared()
    const [chat, held] = [await project.chat(), gate()]
    project.model.play({ worker, main: () => held.opened.then(() => undefined) })
    const ended = chat.send("hello")
    await project.model.waitFor("main")
    for (const name of ["one", "two"]) {
      project.workflow(name, `return await agent("${name}")`)
      await project.http("POST", `/api/session/${chat.id}/command`, { name: "workflow", text: name })
    }
    held.open()
    return { project, chat, ended }
  }

  test("queued commands run in order, and each gives its report", async () => {
    const { chat, ended } = await queueTwo()
    await ended
    const reports = (await chat.messages()).filter(({ role }) => role === "user")
    expect(reports.flatMap(({ text }) => outcomeOf(text).result ?? [])).toEqual(["did: one", "did: two"])
  })

  test("an interruption ends every queued command", async () => {
    const { project, chat } = await queueTwo(() => SILENCE)
    await Promise.all([project.model.waitFor("worker"), project.model.waitFor("main", 3)])
    await chat.interrupt()
    await until("every session to stop", async () => (await project.api.busy()).length === 0)
    await chat.send("what happened?")
    expect(project.model.of("main").at(-1)?.raw).toContain("one: stopped")
    expect(stepsOf(project)).toEqual(["one"])
  })

  test("a command that sets off a compaction still runs, and the compaction has no workflow tools", async () => {
    const project = await shared()
    const chat = await project.chat()
    project.workflow("sample", TWO_STEPS)
    const replies = [{ text: "hi", usage: { input: 1_995_000, output: 5 } }, SUMMARY]
    project.model.play({ main: () => replies.shift() })
    await chat.send("hello")
    expect(outcomeOf(await chat.command("workflow", "sample")).result).toBe("did: first, did: second")
    expect(project.model.of("workflow").filter(({ sessionId }) => sessionId === chat.id)).toEqual([])
  })

  test("reloading the plugin in mid-run stops the run, tells the chat, and leaves it able to resume", async () => {
    const project = await beds[2].project()
    const source = `return String(await mapParallel([1, 2, 3], async (lane) => {
      for (let n = 0; ; n++) if (await agent(lane + " " + n, { tools: [] }) === "enough") return lane
    }))`
    const chat = await project.chat()
    const ended = runIn(chat, project, source)
    await project.model.waitFor("worker")
    const config = JSON.parse(project.read("opencode.json") ?? "")
    project.write({ "opencode.json": JSON.stringify({ ...config, plugin: [[CHECKOUT, { concurrency: 8 }]] }) })
    // The host holds a worker's prompt during a reload. The report waits for that, and is then read in a later turn.
    expect((await ended).text).toMatch(/: stopped .*reloaded|Subagent cancelled/s)
    await until("the report", async () => {
      await chat.send("and?")
      return project.model.of("main").some(({ raw }) => /: stopped .*reloaded/.test(raw))
    })
    project.model.play({ worker: () => "enough" })
    expect(outcomeOf(await project.send("resume the last workflow")).result).toBe("1,2,3")
  })

  test.each(["allow", "ask", "deny"])(
    "a global rule of %s for everything leaves the workflow agent its own tools",
    async (all) => {
      const project = await beds[2].project({ config: { permission: { "*": all, task: "allow" } } })
      expect((await run(project, `return await agent("think", { tools: [] })`)).result).toBe("did: think")
      expect(project.model.of("workflow")[0]?.tools.toSorted()).toEqual([
        "workflow-next",
        "workflow-parse",
        "workflow-run",
      ])
      expect(project.model.of("worker")[0]?.tools).toEqual([])
    },
  )
})
