import { once } from "node:events"
import { rmSync, symlinkSync } from "node:fs"
import { createServer } from "node:http"
import type { AddressInfo } from "node:net"
import { join } from "node:path"
import { describe, expect, onTestFinished, test } from "vitest"
import type { Report } from "../../src/types.ts"
import {
  barrier,
  bash,
  byRoute,
  call,
  compactions,
  failure,
  HOSTS,
  inTurn,
  type ModelRequest,
  type Player,
  type Project,
  type Reply,
  read,
  run,
  SUMMARY,
} from "../bed/index.ts"
import { Model } from "../bed/model/model.ts"
import { useBed } from "../bed/use.ts"
import { dealt, slow, takeTurns } from "../matrix.ts"

const DIFF = Array.from({ length: 800 }, (_, line) => `+ line ${line} of the diff\n`).join("")
const REVIEW = `const diff = ${JSON.stringify(DIFF)}
return (await parallel([1, 2, 3].map((n) => () => agent(diff + "Question " + n)))).join()`
const FILES = {
  "a.txt": "the text of a",
  ".env": "KEY=the-secret",
  "AGENTS.md": "Never use the Task tool or TodoWrite.",
}

const allText = ({ messages }: ModelRequest) => messages.map(({ text }) => text).join("")
const unread = ({ usage }: ModelRequest) => Number(usage?.input) + Number(usage?.cacheWrite)
const reviewer = inTurn(read("a.txt"), "Fine.")

/** One request has paid for the diff, and every later one for no more than its own end. */
function expectShared({ model }: Project, requests = 6) {
  const [first, ...later] = model.of("worker").map(unread)
  expect(first).toBeGreaterThan(DIFF.length / 4)
  expect(later).toHaveLength(requests - 1)
  expect(Math.max(...later)).toBeLessThan(400)
}

takeTurns()

describe.each(HOSTS)("sharing the prompt cache, on OpenCode %i", (version) => {
  const bed = useBed(version)
  const billed = async (provider: Parameters<typeof Model.billing>[1], spec = {}) =>
    bed.project({ files: FILES, model: await Model.billing(version, provider), ...spec })
  const attach = async () => ["--attach", await bed.url()]

  test.each(dealt(["task", "direct"] as const, 0, 2))(
    "by the %s route, siblings pay once, with their prompts whole",
    async (route) => {
      const project = await billed("anthropic", byRoute(route, version))
      expect(await run(project, REVIEW, { worker: reviewer, latencyMs: 300 })).toMatchObject({
        result: "Fine.,Fine.,Fine.",
      })
      expectShared(project)
      for (const { raw, system, tools } of project.model.of("worker")) {
        const [{ content }] = JSON.parse(raw).messages
        expect(
          content
            .map(({ text }: { text: string }) => text)
            .join("")
            .replace(DIFF, ""),
        ).toMatch(/^Question \d\n\n<w/)
        expect(raw).not.toContain("workflowShape")
        expect(system).toContain(FILES["AGENTS.md"])
        expect(system.replace(FILES["AGENTS.md"], "")).not.toMatch(/TodoWrite|Task tool|worktree|Code Mode/)
        expect(tools).not.toContain("execute")
      }
      expect(project.model.of("main")[0]?.system).toMatch(/TodoWrite tools|worktree_create/)
    },
  )

  slow("siblings go on past a first one that stalls, and then fails", async () => {
    const project = await billed("anthropic")
    let first: string | undefined
    const allThree = barrier(3)
    const worker: Player = async ({ sessionId }) => {
      first ??= sessionId
      await allThree()
      return sessionId === first ? failure(400, "Bad request") : "Fine."
    }
    const { status, result } = await run(project, REVIEW, { worker })
    expect([status, result?.split(",").sort()]).toEqual(["partial", ["", "Fine.", "Fine."]])
  })

  test("a provider that stores whole requests is warmed by one that can do nothing, and that the report counts", async () => {
    const project = await billed("gpt-5.6")
    const worker: Player = (request) => (request.maxOutput === 16 ? bash("touch warmed") : reviewer(request))
    expect(await run(project, REVIEW, { worker })).toMatchObject({ status: "completed" })
    expectShared(project, 7)
    expect(project.model.of("worker").map(allText)[0]).toBe(DIFF)
    expect(project.read("warmed")).toBeUndefined()
    const { steps }: Report = JSON.parse((await project.cli(["show", "--json"])).stdout)
    const total = (counts: number[]) => counts.reduce((a, b) => a + b)
    expect(total(steps.map(({ usage }) => usage.input + usage.cacheWrite))).toBe(
      total(project.model.of("worker").map(unread)),
    )
  })

  slow("a model that may need alternating roles gets one message, and `off` leaves requests alone", async () => {
    const plain = await bed.project()
    await run(plain, REVIEW)
    expect(plain.model.of("worker").map(({ messages }) => messages.length)).toEqual([1, 1, 1])
    const off = await billed("anthropic", { options: { sharing: "off" } })
    await run(off, REVIEW)
    for (const { raw, system } of off.model.of("worker")) {
      expect(JSON.parse(raw).messages[0].content).toHaveLength(1)
      expect(system).toMatch(/TodoWrite tools|worktree_create/)
    }
  })

  slow("the CLI loads the hooks into its own host, and does without them on a server that lacks them", async () => {
    const source = `await agent("Study", { label: "study" }); await agent("Ask", { from: "study" })`
    const project = await billed("anthropic", { plugin: false, workflows: { review: REVIEW, source } })
    project.model.play({ worker: reviewer })
    // In a fresh clone, version 1 would first ask a registry for a package that the hooks do not need.
    rmSync(join(project.directory, ".opencode/node_modules"), { recursive: true })
    const wanted: unknown[] = []
    const registry = createServer(({ url }, response) => response.writeHead(404).end(`${wanted.push(url)}`))
    await once(registry.listen(0, "127.0.0.1"), "listening")
    onTestFinished(() => void registry.close())
    const npm_config_registry = `http://127.0.0.1:${(registry.address() as AddressInfo).port}`
    const env = { npm_config_registry, npm_config_offline: "false" }
    expect(await project.cli(["run", "review"], env)).toMatchObject({ code: 0 })
    expect(wanted).toEqual([])
    const firstParts = project.model.of("worker").map(({ raw }) => JSON.parse(raw).messages[0].content[0].text)
    expect(firstParts).toEqual(Array(6).fill(DIFF))
    project.model.play({ worker: reviewer })
    expect(await project.cli(["run", "source", ...(await attach())])).toMatchObject({ code: 0 })
    expect(project.model.of("worker")[2]?.prompt).toMatch(/Study.*the text of a.*Fine\..*Ask$/s)
  })

  /** Each source step does what its name says, and ends by repeating what it saw. Each other step answers at once. */
  function sources(first: Record<string, Reply>): Player {
    return ({ prompt, messages, results }) => {
      const last = messages.findLast(({ role }) => role === "user")?.text ?? ""
      if (/(^|\n)ask-/.test(last)) return `Answered ${/ask-\S+/.exec(last.slice(last.lastIndexOf("ask-")))}.`
      return results.length > 0 ? { reasoning: "Hm.", text: `I saw ${results[0]?.output}` } : first[prompt]
    }
  }
  const asked = ({ model }: Project, name: string) =>
    model.of("worker").find((request) => request.latest.endsWith(`ask-${name}`)) as ModelRequest

  test("from gives a step its source's conversation, as far as its own rules allow", async () => {
    const permission = { external_directory: "deny", read: { "*.env": "deny" }, bash: "deny" }
    const agent = { general: { permission }, open: { mode: "subagent" } }
    const project = await billed("anthropic", {
      config: { agent, permission: { external_directory: "allow", read: "allow" } },
    })
    project.write({ "../outside.txt": "the-secret", "big.txt": DIFF })
    symlinkSync(".env", join(project.directory, "link.txt"))
    const first = {
      big: { ...read("big.txt"), reasoning: "First the file." },
      env: read(".env"),
      outside: read(join(project.directory, "../outside.txt")),
      link: read("link.txt"),
      grep: call("grep", { pattern: "KEY", path: ".env" }),
      shell: bash("echo the-secret"),
    }
    const source = `
      await parallel([
        agent("big", { label: "big" }),
        ...["env", "outside", "link", "grep", "shell"].map((label) => agent(label, { label, agentType: "open" })),
      ])
      await parallel([
        agent("ask-same", { from: "big", label: "same" }),
        agent("ask-twin", { from: "big" }),
        agent("ask-model", { from: "big", model: "other" }),
        agent("ask-free", { from: "env", agentType: "open", label: "free" }),
        ...["env", "outside", "link", "grep"].map((from) => agent("ask-" + from, { from })),
        agent("ask-shell", { from: "shell", tools: [] }),
        agent("ask-thinker", { from: "big", tools: [], files: ["a.txt"] }),
      ])
      await parallel([agent("ask-chain", { from: "same" }), agent("ask-heir", { from: "free" })])`
    project.workflow("source", source)
    project.model.play({ worker: sources(first) })
    const { stdout } = await project.cli(["run", "source", ...(await attach())])
    expect(stdout).toContain("Workflow source: completed")

    const answerSize = DIFF.length / 3
    for (const name of ["same", "twin", "chain"]) {
      expect(asked(project, name).history[0]?.output).toContain("line 799 of")
      expect(asked(project, name).raw).toContain('"thinking":"First the file."')
      expect(asked(project, name).usage?.cacheRead).toBeGreaterThan(answerSize)
    }
    expect(unread(asked(project, "twin")) + unread(asked(project, "same"))).toBeLessThan(1.5 * answerSize)
    expect(unread(asked(project, "chain"))).toBeLessThan(400)
    expect(allText(asked(project, "chain"))).toMatch(/^big.*ask-same.*Answered ask-same\.\n<done\/>ask-chain/s)
    expect(asked(project, "model").prompt).toMatch(/<user>\nbig\n<\/user>.*line 799 of.*I saw/s)
    expect(asked(project, "model").raw).not.toContain("First the file.")
    expect(allText(asked(project, "thinker"))).toMatch(/line 799 of.*I saw.*1: the text of a/s)
    expect(asked(project, "thinker")).toMatchObject({ tools: [], system: expect.stringContaining(FILES["AGENTS.md"]) })
    expect(asked(project, "free").raw).toContain("the-secret")
    for (const name of ["env", "outside", "link", "grep", "shell", "heir"]) {
      expect(asked(project, name).raw, name).not.toContain("the-secret")
      expect(asked(project, name).prompt).toContain("Parts are left out")
    }
    expect(stdout).toContain('Steps that start from "shell" got only a part of its conversation')
  })

  slow("from works on a resume, and with a source that was compacted, is gone or was cached", async () => {
    const source = `
      await parallel(["kept", "gone", "full"].map((label) => agent(label, { label })))
      await parallel([
        ...["kept", "gone", "full"].map((from) => agent("ask-" + from, { from })),
        agent("ask-narrow", { from: "gone", agentType: "explore" }),
      ])`
    const project = await bed.project({ files: FILES, protocol: "anthropic", workflows: { source } })
    const full = { ...read("a.txt"), usage: { input: 1_990_000, output: 10 } }
    const study = sources({ kept: read("a.txt"), gone: read("a.txt"), full })
    const summary = SUMMARY.replace("none", "the gist")
    const worker: Player = (request) => {
      if (/(^|\n)ask-/.test(request.latest)) return failure(400, "Not now.")
      if (request.raw.includes("the gist")) return "After the summary."
      return request.latest.includes("## Objective") ? summary : study(request)
    }
    project.model.play({ worker, main: compactions(() => summary) })
    const { steps }: Report = JSON.parse((await project.cli(["run", "source", "--json", ...(await attach())])).stdout)
    expect(steps.map(({ status }) => status).join()).toBe("done,done,done,failed,failed,failed,failed")
    for (const { sessionId } of steps.filter(({ label }) => label === "gone" || label.startsWith("ask-")))
      await project.http("DELETE", `${version === 1 ? "" : "/api"}/session/${sessionId}`)

    project.model.play({ worker: study })
    const { code, stdout } = await project.cli(["resume", ...(await attach())])
    expect(code).toBe(0)
    expect(project.model.of("worker")).toHaveLength(4)
    expect(asked(project, "kept").prompt).toMatch(/<tool-call tool="read">.*the text of a.*I saw/s)
    expect(asked(project, "gone").prompt).toMatch(/<user>\ngone\n<\/user>\n<assistant>\nI saw/)
    expect(asked(project, "full").prompt).toMatch(/full.*the gist.*After the summary/s)
    expect(asked(project, "narrow").raw).not.toContain("the text of a")
    expect(stdout).toContain("OpenCode no longer has its session")

    project.workflow("cached", `await agent("kept", { label: "k", cache: true }); await agent("ask-k", { from: "k" })`)
    for (const requests of [3, 1]) {
      project.model.play({ worker: study })
      expect(await project.cli(["run", "cached", ...(await attach())])).toMatchObject({ code: 0 })
      expect(project.model.of("worker")).toHaveLength(requests)
    }
    expect(asked(project, "k").prompt).toMatch(/<tool-call tool="read">.*the text of a.*I saw/s)
  })
})
