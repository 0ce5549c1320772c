import { execFileSync } from "node:child_process"
import { describe, expect, test } from "vitest"
import type { Report } from "../../types/testing.d.ts"
import { bash, CLI, failure, inTurn, type Project, SILENCE, until } from "../bed/index.ts"
import { oneHost, useBed } from "../bed/use.ts"
import { dealt } from "../matrix.ts"

const CHAIN = `
  const first = await agent("first", { label: "one" })
  return [first, await agent("second", { label: "two" })]`
const holdSecond = { worker: ({ prompt }: { prompt: string }) => (prompt === "second" ? SILENCE : undefined) }
const prompts = (project: Project) => project.model.of("worker").map(({ prompt }) => prompt)
const reportIn = ({ stdout }: { stdout: string }): Report => JSON.parse(stdout)

function childrenOf(pid: number | undefined): number[] {
  return execFileSync("pgrep", ["-P", `${pid}`], { encoding: "utf8" })
    .trim()
    .split("\n")
    .map(Number)
}

function isAlive(pid: number): boolean {
  try {
    return !execFileSync("ps", ["-o", "stat=", "-p", `${pid}`], { encoding: "utf8" }).startsWith("Z")
  } catch {
    return false
  }
}

describe.each(oneHost(2))("the command on OpenCode %i", (version) => {
  const bed = useBed(version)
  const attached = async (...args: string[]) => [...args, "--attach", await bed.url()]

  test("prints the report on stdout and progress on stderr, with workers under one session", async () => {
    const project = await bed.project({ plugin: false, workflows: { x: `return { got: await agent(args.say) }` } })
    const flags = ["--args", '{"say":"你好"}', "--json", "--model", "scripted/other"]
    const exit = await project.cli(await attached("run", "x", ...flags))
    expect(reportIn(exit)).toMatchObject({ status: "completed", result: { got: "did: 你好" }, problems: [] })
    expect(exit.code).toBe(0)
    expect(exit.stderr).toMatch(/^run \S+: x\nrunning: 你好\ndone: 你好 \(.*tokens.*\)\n$/)
    expect(project.model.requests.map(({ role, model }) => [role, model])).toEqual([["worker", "other"]])
    expect(JSON.parse((await project.cli(["show", "--json"])).stdout)).toEqual(reportIn(exit))
  })

  test("exits with 3 for a lost step, 1 for a script that throws and 4 at a limit", async () => {
    const project = await bed.project({
      plugin: false,
      workflows: { chain: CHAIN, throws: `throw new Error("gave up")` },
      model: { worker: ({ prompt }) => (prompt === "second" ? failure(400, "too rude") : undefined) },
    })
    const partial = await project.cli(await attached("run", "chain"))
    expect(partial).toMatchObject({ code: 3, stdout: expect.stringMatching(/partial[\s\S]*two: .*too rude/) })
    const failed = await project.cli(await attached("run", "throws"))
    expect(failed).toMatchObject({ code: 1, stdout: expect.stringContaining("gave up") })
    const stopped = await project.cli(await attached("run", "chain", "--max-steps", "1"))
    expect(stopped).toMatchObject({ code: 4, stdout: expect.stringContaining("--max-steps") })
  })

  test("with no terminal, refuses a permission request unless --auto is given", async () => {
    const project = await bed.project({
      plugin: false,
      config: { permission: { bash: "ask" } },
      workflows: { x: `return await agent("make it", { label: "maker" })` },
      model: { worker: inTurn(bash("touch made"), "made it") },
    })
    const refused = await project.cli(await attached("run", "x"))
    expect(refused).toMatchObject({ code: 3, stderr: expect.stringMatching(/refused: maker.*touch made.*--auto/) })
    expect(project.read("made")).toBeUndefined()
    expect(await project.cli(await attached("run", "x", "--auto"))).toMatchObject({ code: 0 })
    expect(project.read("made")).toBe("")
  })

  test("puts permission requests and questions to the terminal", async () => {
    const project = await bed.project({
      plugin: false,
      config: { permission: { bash: "ask" } },
      workflows: {
        x: `await agent("make it", { label: "制作" })
            return "chose " + await ask("Which colour?", { choices: ["red", "blue"] })`,
      },
      model: { worker: inTurn(bash("touch made"), "made it") },
    })
    const terminal = project.terminal([process.execPath, CLI, ...(await attached("run", "x"))], { columns: 80 })
    await terminal.waitFor(/"制作" needs permission for bash:\n {2}touch made[\s\S]*Allow\?/)
    terminal.press("y", "Enter")
    await terminal.waitFor(/2\. blue\nAnswer:/)
    terminal.press("2", "Enter")
    const screen = await terminal.waitFor("chose blue")
    expect(project.read("made")).toBe("")
    expect(screen.match(/. 制作 /g)).toEqual(["✓ 制作 "])
  })

  const ends = [
    ["SIGKILL", null],
    ["SIGINT", 4],
  ] as const
  test.each(dealt(ends, 0, 2))(
    "after %s no host is left, and a resume repeats only the step in flight",
    async (signal, code) => {
      const project = await bed.project({ plugin: false, workflows: { x: CHAIN }, model: holdSecond })
      const cli = project.startCli(["run", "x"])
      await project.model.waitFor("worker", 2)
      const started = childrenOf(cli.child.pid)
      cli.child.kill(signal)
      expect(await cli.exit).toMatchObject({ code })
      if (signal === "SIGKILL") await until("the host's end", () => !started.some(isAlive))
      expect(started.filter(isAlive)).toEqual([])

      project.model.play()
      const resumed = await project.cli(await attached("resume", "--json"))
      expect(reportIn(resumed)).toMatchObject({ status: "completed", result: ["did: first", "did: second"] })
      expect(resumed.stderr).toMatch(/^run \S+: x\nreused: one\nrunning: two\ndone: two .*\n$/)
      expect(prompts(project)).toEqual(["second"])
    },
  )

  test("a resume stays on the model that the run was given", async () => {
    const project = await bed.project({ plugin: false, workflows: { x: CHAIN } })
    await project.cli(await attached("run", "x", "--model", "scripted/other", "--max-steps", "1"))
    expect(await project.cli(await attached("resume", "--max-steps", "9"))).toMatchObject({ code: 0 })
    expect(project.model.of("worker").map(({ model }) => model)).toEqual(["other", "other"])
  })

  test("stops a run from another process, and lets only one of two resumes have it", async () => {
    const project = await bed.project({ plugin: false, workflows: { x: CHAIN }, model: holdSecond })
    const cli = project.startCli(await attached("run", "x"))
    await project.model.waitFor("worker", 2)
    expect(await project.cli(["stop"])).toMatchObject({ code: 0, stdout: expect.stringContaining("x: stopped") })
    expect(await cli.exit).toMatchObject({ code: 4 })
    await until("the worker's request to end", () => project.model.open.length === 0)

    project.model.play(holdSecond)
    const resume = await attached("resume")
    const rivals = [project.startCli(resume), project.startCli(resume)].map(({ exit }) => exit)
    expect(await Promise.race(rivals)).toMatchObject({ code: 2, stderr: expect.stringContaining("already running") })
    await project.model.waitFor("worker")
    await project.cli(["stop"])
    expect((await Promise.all(rivals)).map(({ code }) => code).sort()).toEqual([2, 4])
    expect(prompts(project)).toEqual(["second"])
  })

  test("with no model, says how to get one", async () => {
    const config = { model: undefined, provider: undefined }
    const project = await bed.project({ plugin: false, config, workflows: { x: CHAIN } })
    const { code, stdout } = await project.cli(await attached("run", "x", "--json"))
    expect([code, JSON.parse(stdout).error]).toEqual([2, expect.stringContaining("opencode auth login")])
  })
})
