import { readdirSync, readFileSync, writeFileSync } from "node:fs"
import { join } from "node:path"
import { describe, expect, test } from "vitest"
import { bash, HOSTS, inTurn, type ModelScript, outcomeOf, type Project, runIn, SILENCE, until } from "../bed/index.ts"
import { sharedProject, useBed } from "../bed/use.ts"

const WORK = `return await agent("work", { label: "work" })`
const sessionsOf = ({ model }: Project) => model.of("worker").map(({ sessionId }) => sessionId)

/** Runs each command once, going by the calls that its session shows, and then ends with `last`. */
const commands = (list: string[], last: typeof SILENCE | string): ModelScript => ({
  worker: ({ history }) => (history.length < list.length ? bash(list[history.length] ?? "") : last),
})

describe.each(HOSTS)("a resume on OpenCode %i", (version) => {
  const bed = useBed(version)
  const usual = sharedProject(bed, {
    config: { agent: { careful: { mode: "primary", permission: { bash: "ask" } } } },
  })
  const allQuiet = ({ api }: Project) => until("all sessions to end", async () => (await api.busy()).length === 0)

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
    await allQuiet(project)

    project.model.play(commands(list.slice(0, 2), SILENCE))
    const careful = await project.chat("careful")
    void careful.send("resume the last workflow")
    const request = await careful.permission()
    expect([request.patterns.join(), project.read("log")]).toEqual([expect.stringContaining("echo 2"), "1\n"])
    await request.reply("once")
    await project.model.waitFor("worker", 2)
    await careful.interrupt()
    await allQuiet(project)

    project.model.play(commands(list, "all three"))
    const resumed = outcomeOf(await project.send("resume the last workflow"))
    expect(resumed).toMatchObject({ status: "completed", result: "all three" })
    expect([project.read("log"), sessionsOf(project)]).toEqual(["1\n2\n3\n", [sessionId, sessionId]])
  })

  test("takes a finished session's answer with no request, revises it on feedback, and outlives the session", async () => {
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

    await project.http("DELETE", `${version === 1 ? "" : "/api"}/session/${chat.id}`)
    writeFileSync(journalOf(runId), crashed)
    expect((await cli()).result).toBe("afresh")
    writeFileSync(journalOf(runId), crashed)
    expect(outcomeOf(await project.send("resume the last workflow")).result).toBe("afresh")
  })
})
