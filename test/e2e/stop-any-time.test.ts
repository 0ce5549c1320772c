import { readdirSync } from "node:fs"
import { join } from "node:path"
import { setTimeout as sleep } from "node:timers/promises"
import fc from "fast-check"
import { describe, expect, test } from "vitest"
import { processMark } from "../../src/util/process-mark.ts"
import { bash, gate, inTurn, type ModelScript, type Project, SILENCE, until } from "../bed/index.ts"
import { oneHost, sharedProject, useBed } from "../bed/use.ts"
import { slow } from "../matrix.ts"

/** Each leaves a program behind, in one of the ways that people do. */
const LEAVING = [
  "sleep 600 >/dev/null 2>&1 & echo $! >> pids",
  "(nohup sleep 600 >/dev/null 2>&1 & echo $! >> pids)",
  `node -e 'const child = child_process.spawn("sleep", ["600"], { detached: true, stdio: "ignore" }); child.unref(); console.log(String(child.pid))' >> pids`,
]
const ENDLESS = `for (let round = 0; ; round++) await mapParallel([0, 1, 2], (way) => agent(way + " of round " + round))`
const leaving = (last: typeof SILENCE | string): ModelScript => ({
  worker: (request) => inTurn(bash(LEAVING[Number.parseInt(request.prompt, 10)] ?? ""), last)(request),
})

const pidsOf = (project: Project) => (project.read("pids") ?? "").split("\n").filter(Boolean).map(Number)
const leftOver = (project: Project) => pidsOf(project).filter(processMark)
const runsOf = async (project: Project): Promise<{ status: string }[]> =>
  JSON.parse((await project.cli(["runs", "--json"])).stdout)

describe.each(oneHost(2))("a stop on OpenCode %i", (version) => {
  const bed = useBed(version)
  const usual = sharedProject(bed, { workflows: { sample: ENDLESS }, files: { ".gitignore": "pids\n" } })
  const isStarting = () =>
    readdirSync(join(bed.env.XDG_DATA_HOME ?? ""), { recursive: true }).some((path) => path.includes("/starting-"))

  test("that comes before the first step lets none run, after a start or a resume, from the chat or a terminal", async () => {
    const project = await usual()
    const chat = await project.chat()
    for (const [line, stop] of [
      ["sample", () => void chat.command("workflow", "stop")],
      ["resume", () => void chat.send("stop")],
      ["resume", () => project.cli(["stop"])],
    ] as const) {
      const slow = gate()
      project.model.play({ workflow: () => slow.opened.then(() => undefined) })
      const ended = chat.command("workflow", line)
      await project.model.waitFor("workflow")
      await stop()
      await until("the stop to arrive", () => !isStarting())
      slow.open()
      await ended
      await until("the chat to rest", async () => (await project.api.busy()).length === 0)
      expect(project.model.of("worker")).toEqual([])
    }
    expect(await runsOf(project)).toMatchObject([{ status: "stopped" }])
  })

  test("of a background run ends what its workers left running, and its report is shown once", async () => {
    const project = await usual()
    const chat = await project.chat()
    const users = bash("sleep 600 >/dev/null 2>&1 & echo $! > users")
    project.model.play({ main: inTurn(users, "started") })
    await chat.send("start my own server")
    project.model.play(leaving(SILENCE))
    await chat.command("workflow", "sample --background")
    await until("three programs", () => leftOver(project).length === 3)
    await chat.command("workflow", "stop")
    expect(leftOver(project)).toEqual([])
    expect(process.kill(Number(project.read("users")))).toBe(true)
    const reports = async () => {
      // The scripted chat repeats what it is told.
      const told = (await chat.messages()).filter(({ role }) => role !== "assistant")
      return told.filter(({ text }) => text.includes("sample: stopped (run"))
    }
    await until("the report", async () => (await reports()).length > 0)
    expect((await reports()).map(({ text }) => text)).toEqual([expect.stringContaining("they were ended: `sleep`")])
  })

  test("holds at any moment from the typing of the command on, among pauses and resumes", async () => {
    const project = await usual()
    const later = fc.integer({ min: 30, max: 900 })
    const rounds = fc.record({
      start: fc.constantFrom("sample", "sample --background", "resume"),
      between: fc.array(fc.tuple(later, fc.constantFrom("pause", "resume", "stop")), { maxLength: 3 }),
      last: later,
    })
    const numRuns = Number(process.env.RUNS ?? 3)
    for (const round of fc.sample(rounds, { seed: Number(process.env.SEED ?? version), numRuns })) {
      project.model.play(leaving("done"))
      const chat = await project.chat()
      const typed = [chat.command("workflow", round.start)]
      for (const [ms, line] of [...round.between, [round.last, "stop"] as const]) {
        await sleep(ms)
        typed.push(chat.command("workflow", line))
      }
      // The script never ends by itself, so neither would a command whose stop was lost.
      await Promise.all(typed)
      const requests = project.model.of("worker").length
      const running = (await runsOf(project)).filter(({ status }) => status === "running")
      const seen = { running, left: leftOver(project), requests: project.model.of("worker").length }
      expect(seen, JSON.stringify(round)).toEqual({ running: [], left: [], requests })
    }
  }, 900_000)

  slow("at --max-cost comes again after a bare resume, and not after one with a higher limit", async () => {
    const project = await usual()
    project.workflow("dear", "for (const name of 'abcde') await agent(name)")
    const chat = await project.chat()
    const steps: number[] = []
    for (const line of ["dear --max-cost 1", "resume", "resume --max-cost 100"]) {
      project.model.play({ worker: () => ({ text: "ok", usage: { input: 2_000_000, output: 0 } }) })
      await chat.command("workflow", line)
      steps.push(project.model.of("worker").length)
    }
    expect(steps).toEqual([1, 1, 3])
  })

  test("by kill -9 of OpenCode leaves nothing that its workers started", async () => {
    const project = await usual()
    project.model.play(leaving(SILENCE))
    void (await project.chat()).command("workflow", "sample")
    await until("three programs", () => leftOver(project).length === 3)
    bed.host?.child.kill("SIGKILL")
    await until("them to end", () => leftOver(project).length === 0)
  })
})
