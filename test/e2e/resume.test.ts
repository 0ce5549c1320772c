import { readdirSync, readFileSync, renameSync, writeFileSync } from "node:fs"
import { join } from "node:path"
import { describe, expect, test } from "vitest"
import {
  bash,
  CHECKOUT,
  edit,
  failure,
  inTurn,
  type ModelScript,
  outcomeOf,
  type Player,
  read,
  runIn,
  SILENCE,
  until,
  workflowAgent,
  write,
} from "../bed/index.ts"
import { CLI, Project } from "../bed/project.ts"
import { oneHost, sharedProject, useBed } from "../bed/use.ts"
import { slow } from "../matrix.ts"

const WORK = `return await agent("work", { label: "work" })`
const sessionsOf = ({ model }: Project) => model.of("worker").map(({ sessionId }) => sessionId)

/** Runs each command once, going by the calls that its session shows, and then ends with `last`. */
const commands = (list: string[], last: typeof SILENCE | string): ModelScript => ({
  worker: ({ history }) => (history.length < list.length ? bash(list[history.length] ?? "") : last),
})

describe.each(oneHost(2))("a resume on OpenCode %i", (version) => {
  const bed = useBed(version)
  const usual = sharedProject(bed, {
    config: { agent: { careful: { mode: "primary", permission: { bash: "ask" } } } },
  })
  const allQuiet = ({ api }: Project) => until("all sessions to end", async () => (await api.busy()).length === 0)
  /** A run lets go of its journal a moment after its sessions have ended. */
  async function hasStopped(project: Project) {
    await allQuiet(project)
    await until("the run to stop", async () => (await project.cli(["stop"])).stderr.includes("No workflow is running"))
  }

  function journalOf(runId = ""): string {
    const root = join(bed.env.XDG_DATA_HOME ?? "", "opencode-workflow")
    const path = readdirSync(root, { recursive: true, encoding: "utf8" }).find((path) =>
      path.endsWith(join(runId, "journal.jsonl")),
    )
    return join(root, path ?? "")
  }

  test("goes on in the worker's session under the rules of the chat that resumes, stricter or looser", async () => {
    const project = await usual()
    const list = ["echo 1 >> log", "echo 2 >> log", "echo 3 >> log"]
    const first = await project.chat()
    void runIn(first, project, WORK, commands(list.slice(0, 1), SILENCE))
    const [{ sessionId } = { sessionId: "" }] = await project.model.waitFor("worker", 2)
    await first.interrupt()
    await hasStopped(project)

    project.model.play(commands(list.slice(0, 2), SILENCE))
    const careful = await project.chat("careful")
    void careful.send("resume the last workflow")
    const request = await careful.permission()
    expect([request.patterns.join(), project.read("log")]).toEqual([expect.stringContaining("echo 2"), "1\n"])
    await request.reply("once")
    await project.model.waitFor("worker", 2)
    await careful.interrupt()
    await hasStopped(project)

    project.model.play(commands(list, "all three"))
    const resumed = outcomeOf(await project.send("resume the last workflow"))
    expect(resumed).toMatchObject({ status: "completed", result: "all three" })
    expect([project.read("log"), sessionsOf(project)]).toEqual(["1\n2\n3\n", [sessionId, sessionId]])
  })

  slow(
    "takes a finished session's answer with no request, revises it on feedback, pays nothing on a full disk, and outlives the session",
    async () => {
      const project = await usual()
      const cli = async (...args: string[]) =>
        JSON.parse((await project.cli(["resume", ...args, "--json", "--attach", await bed.url()])).stdout)
      const chat = await project.chat()
      const { runId } = await runIn(chat, project, WORK, { worker: inTurn(bash("true"), "the answer") })
      const [sessionId] = sessionsOf(project)
      const journal = readFileSync(journalOf(runId), "utf8")
      const crashed = journal.slice(0, journal.indexOf('{"type":"step.finished"'))
      writeFileSync(journalOf(runId), crashed)

      project.model.play({ worker: ({ latest }) => (latest.includes("In French") ? "la réponse" : "afresh") })
      const taken = await cli()
      expect([taken.result, taken.usage.output, sessionsOf(project)]).toEqual(["the answer", 0, []])
      expect((await cli("--from", "work", "--hint", "In French")).result).toBe("la réponse")
      expect(sessionsOf(project)).toEqual([sessionId])

      // As on a full disk, the journal's last blocks still take some lines.
      const limit = `ulimit -f ${Math.ceil(readFileSync(journalOf(runId)).length / 1024) + 4}; exec "$@"`
      const command = [process.execPath, CLI, "resume", "--from", "work", "--attach", await bed.url()]
      const full = await bed.spawn("bash", ["-c", limit, "-", ...command], project.directory).exit
      expect([full.code, full.stderr, sessionsOf(project)]).toEqual([
        2,
        expect.stringContaining("Make room"),
        [sessionId],
      ])

      await project.http("DELETE", `${version === 1 ? "" : "/api"}/session/${chat.id}`)
      writeFileSync(journalOf(runId), crashed)
      expect((await cli()).result).toBe("afresh")
      writeFileSync(journalOf(runId), crashed)
      expect(outcomeOf(await project.send("resume the last workflow")).result).toBe("afresh")
    },
  )

  test("after kill -9 of a command under --attach, its worker is stopped, and the moved project resumes the run", async () => {
    const project = await bed.project({
      plugin: false,
      workflows: { x: `await agent("first")\n${WORK}` },
      model: { worker: ({ prompt, turn }) => (prompt === "work" ? SILENCE : turn ? "done" : write("a.txt", "a")) },
    })
    const attach = ["--attach", await bed.url()]
    const cli = project.startCli(["run", "x", ...attach])
    await project.model.waitFor("worker", 3)
    cli.child.kill("SIGKILL")
    await until("the worker's request to end", () => project.model.open.length === 0)

    const moved = new Project(bed, `${project.directory} 新`, project.model)
    renameSync(project.directory, moved.directory)
    project.model.play({ worker: inTurn(bash("touch here"), "moved") })
    const { stdout } = await moved.cli(["resume", "--json", ...attach])
    expect(JSON.parse(stdout)).toMatchObject({ result: "moved", steps: [{ reused: true }, { reused: false }] })
    expect(moved.read("here")).toBe("")
  })

  test("after /undo, makes the edits again and repeats the check", async () => {
    const project = await bed.project({ config: { snapshot: true }, files: { "a.txt": "old\n" } })
    const source = `await agent("edit"); const { ok } = await sh("echo >> .git/checks; grep -q new a.txt")
      return [ok, await agent("last")].join()`
    const editing = inTurn(read("a.txt"), edit("a.txt", "old", "new"), "edited")
    const chat = await project.chat()
    const worker: Player = (request) => (request.prompt === "edit" ? editing(request) : failure(400, "Not now."))
    expect((await runIn(chat, project, source, { worker })).status).toBe("partial")
    const session = `${version === 1 ? "" : "/api"}/session/${chat.id}`
    if (version === 1) {
      const [first] = await project.http<{ info: { id: string } }[]>("GET", `${session}/message`)
      await project.http("POST", `${session}/revert`, { messageID: first?.info.id })
    } else {
      const { data } = await project.http<{ data: { id: string; type: string }[] }>("GET", `${session}/context`)
      const messageID = data.find(({ type }) => type === "user")?.id
      await project.http("POST", `${session}/revert/stage`, { messageID, files: true })
    }
    expect(project.read("a.txt")).toBe("old\n")

    project.model.play({ worker: (request) => (request.prompt === "edit" ? editing(request) : "fine") })
    const { result, text } = outcomeOf(await chat.send("resume the last workflow"))
    expect([result, project.read("a.txt"), project.read(".git/checks")]).toEqual(["true,fine", "new\n", "\n\n"])
    expect(text).toContain('their edits were gone from the files: "edit" (a.txt)')
  })

  test("a run whose chat is deleted stops: in the background, in a command, and from the command line", async () => {
    const project = await usual()
    const remove = (id = "") => project.http("DELETE", `${version === 1 ? "" : "/api"}/session/${id}`)
    const stopped = { status: "stopped", problems: [{ message: expect.stringContaining("was deleted") }] }
    project.workflow("sample", `await sh("touch began; sleep 600"); await agent("later")`)
    project.model.play()
    const chat = await project.chat()
    const told = await chat.command("workflow", "sample --background")
    await until("the command", () => project.read("began") === "")
    await remove(chat.id)
    const journal = journalOf(/as run ([\w-]+)/.exec(told)?.[1])
    await until("the run's end", () => readFileSync(journal, "utf8").includes("run.ended"))
    expect(JSON.parse((await project.cli(["show", "--json"])).stdout)).toMatchObject(stopped)
    expect(sessionsOf(project)).toEqual([])

    project.workflow("sample", `await agent("first"); await agent("later")`)
    project.model.play({ worker: () => SILENCE })
    const cli = project.startCli(["run", "sample", "--json", "--attach", await bed.url()])
    await remove((await project.model.waitFor("worker"))[0]?.parentId)
    expect(JSON.parse((await cli.exit).stdout)).toMatchObject(stopped)
    expect(sessionsOf(project)).toHaveLength(1)
  })

  test("counts every request of the workflow agent, in the report and toward the limit", async () => {
    const project = await usual()
    const workflow: Player = (request) => ({ ...workflowAgent(request), usage: { input: 4000, output: 0 } })
    const worker: Player = () => ({ text: "ok", usage: { input: 1000, output: 0 } })
    const source = (meta: string) => `export const meta = { name: "sample", description: "d", ${meta} }
      await agent("a"); await agent("b")`
    const { text } = await runIn(await project.chat(), project, source(""), { workflow, worker })
    const spent = 4000 * project.model.of("workflow").length
    expect(text).toContain(` ${spent / 1000 + 2}.0k tokens`)
    const { usage } = JSON.parse((await project.cli(["show", "--json"])).stdout)
    expect(usage).toMatchObject({ input: spent + 2000, workflowAgent: { input: spent } })

    const limited = await runIn(await project.chat(), project, source("limits: { tokens: 4500 }"), { workflow, worker })
    expect([limited.status, sessionsOf(project).length < 2]).toEqual(["stopped", true])
  })

  // Last, as the global config stays.
  test("the strictest limit of all config files holds, and a model with no price is named at the start", async () => {
    const global = join(bed.env.XDG_CONFIG_HOME ?? "", "opencode", "opencode.jsonc")
    writeFileSync(global, JSON.stringify({ plugin: [[CHECKOUT, { limits: { steps: 2, cost: 5 } }]] }))
    const workflows = { five: `for (const n of [1, 2, 3, 4, 5]) await agent("step " + n)` }
    const again = await bed.project({ workflows, options: { limits: { steps: 4 } } })
    expect(outcomeOf(await again.send("run five workflow")).text).toContain("the limit is 2")
    expect(sessionsOf(again)).toHaveLength(2)

    const empty = await bed.project({ workflows, config: { plugin: [] } })
    const config = JSON.parse(empty.read("opencode.json") ?? "")
    config.provider.scripted.models.default.cost = undefined
    empty.write({ "opencode.json": JSON.stringify(config) })
    const { code, stderr } = await empty.cli(["run", "five", "--attach", await bed.url()])
    expect([code, sessionsOf(empty).length]).toEqual([4, 2])
    expect(stderr).toMatch(/^run .*\nwarning: OpenCode has no price for scripted\/default, so the cost limit of \$5/)
  })
})
