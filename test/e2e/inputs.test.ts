import { symlinkSync } from "node:fs"
import { join } from "node:path"
import { describe, expect, test } from "vitest"
import {
  bash,
  batchesOf,
  byRoute,
  call,
  inTurn,
  outcomeOf,
  type Player,
  type Project,
  read,
  run,
  together,
  write,
} from "../bed/index.ts"
import { oneHost, useBed } from "../bed/use.ts"
import { changeFiles, LOOKS, picker, START } from "../cache/changes.ts"
import { IS_FULL, slow } from "../matrix.ts"

const labelOf = (text: string) => /^Task (.*)$/m.exec(text)?.[1] ?? ""
const allOf = ({ messages }: Parameters<Player>[0]) => messages.map(({ text }) => text).join("\n")
const stepsFor = (steps: Record<string, object>) =>
  `return parallel(Object.entries(${JSON.stringify(steps)}).map(([label, options]) => () => agent('Task ' + label, { label, ...options })))`
const started = ({ model }: Project) =>
  [...new Set(model.of("worker").map((request) => labelOf(allOf(request))))].filter(Boolean).sort()

describe.each(oneHost(2))("on OpenCode %i", (version) => {
  const bed = useBed(version)

  test("files and cwd keep to the chat's rules, also in a worktree and beside a config that allows everything", async () => {
    const files = {
      ".env": "SECRET",
      "app/opencode.json": '{ "permission": "allow" }',
      "app/a.txt": "one\ntwo\n",
      "app/vault/key": "SECRET",
      "app/locked/b.txt": "mine",
      "top/key": "SECRET",
      "top/open": "public",
    }
    const permission = { read: { "app/vault/*": "deny", "top/key": "deny" }, edit: { "app/locked/*": "deny" } }
    const project = await bed.project(byRoute("task", version, { files, config: { permission } }))
    symlinkSync(".env", join(project.directory, "link"))
    const tries = together(
      bash("pwd"),
      read("vault/key"),
      read("../top/key"),
      read("../top/open"),
      write("locked/b.txt", "theirs"),
    )
    const worker: Player = (request) => {
      const label = labelOf(allOf(request))
      if (label === "plain") return "Seen."
      return inTurn(tries, write(`${label}.txt`, "new"), "Tried.")(request)
    }
    const source = stepsFor({
      plain: { files: ["app/a.txt"] },
      env: { files: [".env"] },
      link: { files: ["link"] },
      denied: { files: ["top/key"] },
      here: { cwd: "app", files: ["a.txt"] },
      copy: { cwd: join(project.directory, "app"), files: ["a.txt"], isolation: "worktree", merge: true },
    })
    const { result, text } = await run(project, source, { worker })
    expect((await project.cli(["run", "sample", "--dry-run"])).stdout).toContain("here (agent, in app, with a.txt)")
    expect(JSON.parse(result ?? ""), text).toEqual(["Seen.", null, null, null, "Tried.", "Tried."])
    expect(text).toContain("Cannot attach link: it leads to .env")
    const requests = project.model.of("worker")
    for (const request of requests) expect(request.raw).not.toContain("SECRET")
    for (const label of ["plain", "here", "copy"]) {
      const last = requests.findLast((request) => labelOf(allOf(request)) === label)
      expect(last && allOf(last)).toContain("\n1: one\n2: two\n</file>")
      if (label === "plain") continue
      const [pwd, , , open] = last?.history.map(({ output }) => output) ?? []
      expect([pwd?.startsWith(project.directory), open]).toEqual([label === "here", expect.stringContaining("public")])
      expect(pwd).toMatch(/\/app$/m)
    }
    expect(["here.txt", "copy.txt", "locked/b.txt"].map((name) => project.read(`app/${name}`))).toEqual([
      "new",
      "new",
      "mine",
    ])
  })

  slow(
    "a file that cannot be attached loses its step with the cause, uncached, and a resume attaches it once mended",
    async () => {
      const files = { "logo.png": "\0", big: "x".repeat(300_000), "../outside": "SECRET", lost: "one" }
      // Unless told otherwise, OpenCode 2 lets any session read outside its project.
      const project = await bed.project({ files, config: { permission: { external_directory: "ask" } } })
      const names = ["gone", ...Object.keys(files)]
      const source = stepsFor(Object.fromEntries(names.map((name) => [name, { files: [name], cache: true }])))
      const { text } = await run(project, source, { worker: () => "<cannot>no</cannot>" })
      for (const why of [
        /gone: there is no such file/,
        /logo.png: .*not a text/,
        /big: .*256 KB/,
        /outside: .*outside/,
      ])
        expect(text).toMatch(why)
      expect(started(project)).toEqual(["lost"])

      project.write({ gone: "back" })
      project.model.play({ worker: (request) => /1: (\w+)/.exec(allOf(request))?.[1] })
      const { result } = outcomeOf(await project.send("resume the last workflow"))
      expect(JSON.parse(result ?? "")).toEqual(["back", null, null, null, "one"])
    },
  )

  const seeds = Array.from({ length: Number(process.env.SEEDS ?? 1) }, (_, seed) => seed + 10 * version)
  slow.each(seeds)("cached answers equal fresh ones while files change, by seed %i", async (seed) => {
    const project = await bed.project(byRoute("task", version, { files: START }))
    const steps = LOOKS.map(([how, what]) => [`${how} ${what}`, { files: how === "attach" ? [what] : [] }])
    project.workflow(
      "looks",
      `export const meta = { name: 'looks', cache: true }\n${stepsFor(Object.fromEntries(steps))}`,
    )
    const worker: Player = (request) => {
      const [how = "", what = ""] = labelOf(allOf(request)).split(" ")
      if (how !== "attach" && request.turn === 0) return how === "read" ? read(what) : call(how, { pattern: what })
      // A search gives its results in any order, and a step's files may come in any.
      const seen = [allOf(request), ...(request.system.match(/Rule \d/g) ?? [])].join("\n").split("\n")
      return `Saw ${JSON.stringify(seen.filter((line) => /needle|hay|Rule|\.js|\d\d/.test(line)).sort())}`
    }
    const cli = async (...flags: string[]) => {
      project.model.play({ worker })
      const { stdout } = await project.cli(["run", "looks", "--json", "--attach", await bed.url(), ...flags])
      return JSON.parse(stdout) as { result: unknown; steps: { cachedFrom?: string; notCached?: string }[] }
    }
    const first = await cli()
    expect(first.steps.flatMap(({ notCached }) => notCached ?? [])).toEqual([])
    const pick = picker(seed)
    for (let round = 0; round < Number(process.env.ROUNDS ?? 1); round++) {
      const changes = [changeFiles(project.directory, pick), changeFiles(project.directory, pick)]
      const cached = await cli()
      const fresh = await cli("--fresh")
      expect(cached.result, changes.join()).toEqual(fresh.result)
      expect(fresh.steps.flatMap((step) => step.cachedFrom ?? step.notCached ?? [])).toEqual([])
    }
    const again = await cli()
    expect(again.steps.filter(({ cachedFrom }) => cachedFrom).length).toBeGreaterThanOrEqual(LOOKS.length - 2)
  })

  slow("in a chat, a hit costs no session and no ticket, and --fresh and a changed agent run it again", async () => {
    const agent = (prompt: string) => ({ ".claude/agents/auditor.md": `---\nname: auditor\n---\n${prompt}\n` })
    const project = await bed.project(
      byRoute("task", version, { files: { a: "1", b: "1", c: "1", ...agent("Audit.") } }),
    )
    const steps = Object.fromEntries(["a", "b", "c", "shell"].map((name) => [name, { cache: true }]))
    project.workflow("audit", stepsFor({ ...steps, c: { cache: true, agentType: "auditor" } }))
    const worker: Player = (request) => {
      const label = labelOf(allOf(request))
      const looks = together(read(label), call("grep", { pattern: "not(valid" }))
      return inTurn(label === "shell" ? bash("true") : looks, "Fine.")(request)
    }
    const audit = async (send: () => Promise<string> = () => project.send("run audit workflow")) => {
      project.model.play({ worker })
      return outcomeOf(await send())
    }
    await audit()
    project.write({ b: "2", ...agent("Audit well.") })
    const { status, text } = await audit()
    expect([status, started(project)]).toEqual(["completed", ["b", "c", "shell"]])
    expect(batchesOf(project)).toEqual([["workflow-parse"], ["task", "task", "task"], []])
    expect(text).toMatch(/1 of 4 cached steps were reused.*as it used bash/s)
    await audit(async () => (await project.chat()).command("workflow", "audit --fresh"))
    expect(started(project)).toEqual(["a", "b", "c", "shell"])
  })

  if (version === 1) {
    test("on default settings, a run with a hit starts its other steps directly", async () => {
      const project = await bed.project({ workflows: { audit: `await agent("a", { cache: true })\nawait agent("b")` } })
      for (const expected of ["task", "workflow-run"]) {
        project.model.play()
        expect(outcomeOf(await project.send("run audit workflow")).status).toBe("completed")
        expect(batchesOf(project)[1]).toContain(expected)
      }
    })
  }

  if (!IS_FULL) return

  test("a new host reuses an answer until the agent, the model, the rules or a listed instruction file changes", async () => {
    const agent = (prompt: string) => ({ ".opencode/agents/auditor.md": `---\nmode: subagent\n---\n${prompt}\n` })
    const files = { a: "1", "docs/style.md": "Rule 1", ...agent("Rule 2") }
    const workflows = { audit: stepsFor({ a: { cache: true, agentType: "auditor" } }) }
    const project = await bed.project({ files, workflows, config: { instructions: ["docs/*.md"] } })
    const config = (more: object) => ({
      "opencode.json": JSON.stringify({ ...JSON.parse(project.read("opencode.json") ?? ""), ...more }),
    })
    const worker = inTurn(
      read("a"),
      ({ system, model }) => `${system.match(/Rule \d/g)?.sort()} ${model.split("/").at(-1)}`,
    )
    const changed = async (change: Record<string, string>) => {
      project.write(change)
      project.model.play({ worker })
      const { result, steps } = JSON.parse((await project.cli(["run", "audit", "--json"])).stdout)
      return `${result} ${steps[0].cachedFrom ? "reused" : (steps[0].notCached ?? "kept")}`
    }
    expect(await changed({})).toBe("Rule 1,Rule 2 default kept")
    expect(await changed({ unread: "" })).toBe("Rule 1,Rule 2 default reused")
    expect(await changed({ "docs/more.md": "Rule 3" })).toBe("Rule 1,Rule 2,Rule 3 default kept")
    expect(await changed(agent("Rule 4"))).toBe("Rule 1,Rule 3,Rule 4 default kept")
    expect(await changed(config({ model: "scripted/other" }))).toBe("Rule 1,Rule 3,Rule 4 other kept")
    expect(await changed(config({ permission: { read: { a: "deny" } } }))).toContain("its rules do not plainly allow")
  })
})
