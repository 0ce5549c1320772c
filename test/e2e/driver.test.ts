import { existsSync } from "node:fs"
import { join } from "node:path"
import { afterAll, beforeAll, describe, expect, onTestFinished, test, vi } from "vitest"
import { LEAN_AGENT } from "../../src/opencode/agents/names.ts"
import { type Connection, connect } from "../../src/opencode/connect.ts"
import type { Driver, SessionEvent, SessionSpec } from "../../src/opencode/driver.ts"
import { evaluate, ruleFor } from "../../src/opencode/permissions/rules.ts"
import { Progress } from "../../src/opencode/v1/events.ts"
import { bash, failure, HOSTS, inTurn, type Player, type Project, SILENCE, until, write } from "../bed/index.ts"
import { REFUSALS } from "../bed/refusals.ts"
import { useBed } from "../bed/use.ts"

const model = { providerID: "scripted", modelID: "default" }

describe.each(HOSTS)("the driver of OpenCode %i", (version) => {
  const bed = useBed(version)
  let project: Project
  let connection: Connection
  let driver: Driver
  let parentId: string

  beforeAll(async () => {
    project = await bed.project({ options: { concurrency: 3 }, config: { permission: { bash: { "rm *": "ask" } } } })
    for (const [name, value] of Object.entries(bed.env)) vi.stubEnv(name, value)
    vi.stubEnv("OPENCODE_CONFIG_CONTENT", '{ /* the user\'s */ "agent": { "mine": { "mode": "subagent" } }, }')
    connection = await connect({ directory: project.directory })
    driver = connection.driver
    parentId = await driver.createSession({ title: "Run", agent: "build", model, rules: [] })
  })
  afterAll(async () => {
    await connection?.close()
    vi.unstubAllEnvs()
  })

  async function worker(player: Player, spec?: Partial<SessionSpec>) {
    project.model.play({ worker: player })
    const whole = { parentId, title: "Step", agent: "general", model, rules: [], ...spec }
    const id = await driver.createSession(whole)
    const events: SessionEvent[] = []
    onTestFinished(driver.watch(id, (event) => events.push(event)))
    const all = <Type extends SessionEvent["type"]>(type: Type) =>
      events.filter((event): event is Extract<SessionEvent, { type: Type }> => event.type === type)
    return {
      id,
      all,
      first: <Type extends SessionEvent["type"]>(type: Type) => until(type, () => all(type)[0]),
      send: (text: string | undefined, system?: string) => driver.prompt(id, { ...whole, text, system }),
    }
  }

  test("lists agents with their rules in version 1's words, models, and the plugin's options", async () => {
    const catalog = await driver.catalog()
    const rulesOf = (name: string) => catalog.agents.find((agent) => agent.name === name)?.rules ?? []
    expect(catalog).toMatchObject({ defaultAgent: "build", defaultModel: model, pluginOptions: { concurrency: 3 } })
    expect(catalog.agents.map(({ name }) => name)).toEqual(expect.arrayContaining(["mine", LEAN_AGENT.name]))
    expect(evaluate(rulesOf("build"), "bash", "rm x")).toBe("ask")
    expect(evaluate(rulesOf("plan"), "edit", "a.txt")).toBe("deny")
    expect(catalog.models.find(({ modelID }) => modelID === "thinker")).toMatchObject({
      // Version 2 does not read a release date from the config.
      released: version === 1 ? "2025-01-01" : "",
      variants: expect.arrayContaining(["low", "high"]),
    })
  })

  if (version === 1) {
    test("tells a turn's usage and calls once, even if its events come after its answer", async () => {
      const held = vi.spyOn(Progress.prototype, "translate").mockReturnValue([])
      const { send, all } = await worker(inTurn(bash("echo hi"), "Done."))
      expect(await send("Go")).toMatchObject({ kind: "answer", text: "Done." })
      const [progress] = held.mock.contexts as Progress[]
      const events = held.mock.calls.flat()
      held.mockRestore()
      expect(all("used").map(({ more }) => more)).toEqual([true, false])
      expect(all("tool").map(({ status }) => status)).toEqual(["running", "done"])
      const late = events.flatMap((event) => progress?.translate(event) ?? [])
      expect(late.filter(({ type }) => type === "used" || type === "tool")).toEqual([])
    })
  }

  test("sends a prompt as it is, with its model, variant and system text, in one request", async () => {
    const thinker = { ...model, modelID: "thinker", variant: "high" }
    const rules = [ruleFor("bash", "deny")]
    const { id, send } = await worker(() => "ok", { model: thinker, rules })
    await send("@opencode.json !`id` $& 你好", "Speak like a pirate.")
    expect(project.model.requests).toMatchObject([
      {
        prompt: "@opencode.json !`id` $& 你好",
        model: "thinker",
        effort: "high",
        system: expect.stringContaining("pirate"),
      },
    ])
    expect(project.model.requests[0]?.tools).not.toContain("bash")
    expect(await driver.session(id)).toEqual({ id, parentId, agent: "general", model: thinker, rules })
  })

  test("gives a child none of its parent's rules", async () => {
    const parent = await driver.createSession({ title: "Open", agent: "build", model, rules: [ruleFor("*", "allow")] })
    const { id } = await worker(() => "ok", { parentId: parent })
    expect((await driver.session(id)).rules).toEqual([])
  })

  test("gives the final answer whole, after its tools and usage have been told", async () => {
    const text = " 行\u2028\n".repeat(100_000)
    const usage = { input: 1000, output: 50, cacheRead: 200 }
    const { id, send, all } = await worker(inTurn({ text: "Looking.", ...bash("true") }, { text, usage }))
    expect(await send("go")).toMatchObject({ kind: "answer", text })
    expect(all("tool")).toMatchObject([
      { tool: "bash", status: "running" },
      { tool: "bash", status: "done" },
    ])
    expect(all("used")).toMatchObject([
      { more: true },
      { more: false, usage: { ...usage, cost: expect.closeTo(0.0011, 5) } },
    ])
    expect(await driver.lastTurn(id)).toMatchObject({ kind: "answer", text })
  })

  test.each([
    [
      "a bad request",
      failure(400, "No such field"),
      { kind: "failed", message: expect.stringContaining("No such field"), refusal: { status: 400 } },
    ],
    ["a bad key", failure(401, "Who are you?"), { kind: "unavailable", cause: "denied" }],
    ["no credit", failure(402, "Insufficient Balance"), { kind: "unavailable", cause: "credit" }],
    [
      "a cut answer",
      { text: "Half", finish: "length" as const },
      { kind: "failed", message: expect.stringContaining("cut off") },
    ],
    ["a filtered answer", { text: "Half", finish: "content_filter" as const }, { kind: "failed" }],
  ])("does not take %s, or the turn before it, for an answer", async (_, reply, turn) => {
    const { send } = await worker(({ latest }) => (latest === "first" ? "earlier" : reply))
    await send("first")
    expect(await send("second")).toMatchObject(turn)
  })

  test("tells a spent quota from a rate limit, though both come as 429", async () => {
    const { id, send, first } = await worker(() => ({ error: REFUSALS["OpenAI, no quota"] }))
    const retry = first("retry").then(({ cause }) => ({ cause }))
    const turn = send("go")
    expect(await Promise.race([turn, retry])).toMatchObject({ cause: "credit" })
    await driver.abort(id)
  })

  test("goes on after a rate limit with nothing added to what the model sees", async () => {
    const { id, send, first } = await worker(() => failure(429, "Rate limit reached", { "retry-after": "30" }))
    void send("go")
    const retry = await first("retry")
    expect(retry.cause).toBe("busy")
    expect(retry.retryAt).toBeGreaterThan(Date.now())
    await driver.abort(id)
    const refused = project.model.requests.map(({ raw }) => JSON.parse(raw).messages)
    project.model.play({ worker: () => "at last" })
    expect(await send(undefined)).toEqual({ kind: "answer", text: "at last" })
    expect(project.model.requests.map(({ raw }) => JSON.parse(raw).messages)).toEqual(refused)
  })

  test("stops a prompt that was only just sent", async () => {
    const { id, send } = await worker(() => SILENCE)
    const turn = send("go")
    await driver.abort(id)
    expect(await turn).toMatchObject({ kind: "failed" })
    await until("no open request", () => project.model.open.length === 0)
  })

  test("fails a prompt for a model that does not exist, and names it", async () => {
    const { send } = await worker(() => "ok", { model: { ...model, modelID: "absent" } })
    expect(await send("go")).toMatchObject({ kind: "failed", message: expect.stringContaining("absent") })
  })

  test("tells of a permission request with its whole command, and takes a refusal as final", async () => {
    const { id, send, first } = await worker(inTurn(bash("true && rm x"), "removed"))
    const turn = send("go")
    const { request } = await first("permission.asked")
    expect(request).toMatchObject({
      permission: "bash",
      command: "true && rm x",
      patterns: expect.arrayContaining(["rm x"]),
    })
    await driver.answerPermission(id, request.id, "reject")
    expect(await turn).toMatchObject({ kind: "failed", final: true, message: expect.stringContaining("refused") })
    expect(await first("permission.replied")).toMatchObject({ id: request.id, reply: "reject" })
    await driver.answerPermission(id, request.id, "once")
  })

  test("works in a worktree, and hears from there", async () => {
    const directory = join(bed.root, "树 tree")
    project.git("worktree", "add", "--detach", directory)
    const { id, send, first } = await worker(inTurn(write("new.txt", "x"), bash("rm opencode.json"), "done"), {
      directory,
    })
    const turn = send("go")
    await driver.answerPermission(id, (await first("permission.asked")).request.id, "once")
    expect(await turn).toEqual({ kind: "answer", text: "done" })
    expect(project.model.requests[0]?.prompt).toBe("go")
    expect([directory, project.directory].map((folder) => existsSync(join(folder, "new.txt")))).toEqual([true, false])
  })

  test("leaves workers' shells the user's environment, not its own password and config", async () => {
    const { send } = await worker(inTurn(bash("env | grep ^OPENCODE_"), ({ results }) => results[0]?.output))
    const { text } = (await send("go")) as { text: string }
    expect(text).toContain(`OPENCODE_SERVER_PASSWORD=${bed.env.OPENCODE_SERVER_PASSWORD}\n`)
    expect(text).toContain("the user's")
    expect(text).not.toMatch(/OPENCODE_PASSWORD|OPENCODE_WORKFLOW/)
  })

  test("ends the host's running tools with it, and calls their turn fatal", async () => {
    const { send, first } = await worker(() => bash("echo $$ > pid; exec sleep 600"))
    const turn = send("go")
    const pid = await until("the tool", () => Number(project.read("pid")) || undefined)
    await connection.close()
    expect(await turn).toMatchObject({ kind: "fatal" })
    await first("lost")
    await vi.waitFor(() => expect(() => process.kill(pid, 0)).toThrow(), 10_000)
  })
})
