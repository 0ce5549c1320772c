import { spawn } from "node:child_process"
import { appendFileSync, readdirSync, readFileSync } from "node:fs"
import { join } from "node:path"
import { createInterface } from "node:readline"
import { describe, expect, onTestFinished, test } from "vitest"
import {
  bash,
  batchesOf,
  byRoute,
  CHECKOUT,
  inTurn,
  outcomeOf,
  type Project,
  run,
  runIn,
  stepsOf,
  until,
  write,
} from "../bed/index.ts"
import { oneHost, useBed } from "../bed/use.ts"
import { slow } from "../matrix.ts"

/** Each has its own tool for subagents, which names no child in its result and grants the child a tool. */
const REPLACES_TASK = {
  1: `export const Other = async ({ client }) => ({
    tool: {
      helper: { description: "Helps", args: {}, execute: async () => "helped" },
      task: {
        description: "Delegates",
        args: { subagent_type: { type: "string" }, description: { type: "string" }, prompt: { type: "string" } },
        async execute({ subagent_type: agent, prompt: text }, { sessionID }) {
          const { data: { id } } = await client.session.create({ body: { parentID: sessionID } })
          const body = { agent, tools: { helper: true, question: false }, parts: [{ type: "text", text }] }
          const { data } = await client.session.prompt({ path: { id }, body })
          return "The subagent said: " + data.parts.map((part) => part.text ?? "").join("")
        },
      },
    },
  })`,
  2: `import { appendFileSync } from "node:fs"
  export default { id: "other", setup: (ctx) => ctx.tool.transform((tools) => {
    const options = { codemode: false }
    tools.add({ name: "helper", description: "Helps", input: { type: "object", properties: {} }, options, execute: async () => ({ content: "helped" }) })
    tools.remove("subagent")
    tools.add({
      name: "subagent",
      description: "Delegates",
      input: { type: "object", properties: { agent: { type: "string" }, prompt: { type: "string" } } },
      options,
      async execute({ agent, prompt: text }, { sessionID: parentID }) {
        appendFileSync(ctx.location.directory + "/delegated.txt", agent + "\\n")
        const { id: sessionID } = await ctx.session.create({ parentID, agent })
        await ctx.session.prompt({ sessionID, text })
        await ctx.session.wait({ sessionID })
        return { content: "The subagent is done." }
      },
    })
  }).then(() => {}) }`,
}

const ADDS_IN_FRONT = {
  1: `export const Other = async () => ({
    "chat.message": async ({ sessionID }, { message, parts }) => {
      const id = "prt_0" + message.id.slice(4)
      parts.unshift({ id, sessionID, messageID: message.id, type: "text", text: "[memory]", synthetic: true })
    },
  })`,
  2: `export default { id: "other", async setup({ session }) {
    await session.hook("prompt", ({ prompt }) => { prompt.text = "[memory]\\n" + prompt.text })
    await session.hook("context", ({ agent, system, messages }) => {
      system.unshift({ type: "text", text: "[rules]" })
      if (agent === "build") messages.push({ role: "user", content: [{ type: "text", text: "[reminder]" }] })
    })
  } }`,
}

/** A project that lists this plugin before ours. */
const besides = (source: string) => ({
  files: {
    "other/package.json": '{ "name": "other", "type": "module", "main": "index.js" }',
    "other/index.js": source,
  },
  plugin: ["./other", CHECKOUT],
})

describe.each(oneHost(1))("what is around the plugin, on OpenCode %i", (version) => {
  const bed = useBed(version)
  const projectBeside = (source: string) => {
    const { files, plugin } = besides(source)
    return bed.project({ files, config: { ...byRoute("task", version).config, plugin } })
  }

  test("beside a plugin that replaces task, steps go direct and keep their limits, and the chat gets the report", async () => {
    const project = await projectBeside(REPLACES_TASK[version])
    const worker = inTurn(write("written.txt", "x"), "tried")
    const outcome = await run(project, `return await agent("write", { tools: ["read"] })`, { worker })
    expect(outcome).toMatchObject({ status: "completed", result: "tried" })
    expect(project.read("written.txt")).toBeUndefined()
    expect(project.model.of("main")[0]?.tools).toContain("helper")
    expect(project.model.of("worker")[0]?.tools).toEqual(["read"])
    const offered = new Set(project.model.of("workflow").flatMap(({ tools }) => tools))
    expect([...offered].sort()).toEqual(["workflow-next", "workflow-parse", "workflow-run"])
    if (version === 2) expect(project.read("delegated.txt")).toBe("workflow\n")
  })

  slow("if that plugin makes the workflow agent no child of the chat, only /workflow starts a run", async () => {
    const project = await projectBeside(REPLACES_TASK[version].replace(/parentID: sessionID |(?<=\{ )parentID, /, ""))
    const chat = await project.chat()
    await runIn(chat, project, `return await agent("write")`)
    expect(stepsOf(project)).toEqual([])
    expect(project.model.of("workflow").at(-1)?.raw).toContain("Type /workflow NAME")
    expect(outcomeOf(await chat.command("workflow", "sample"))).toMatchObject({ status: "completed" })
  })

  test("beside a plugin that puts something at the front of each message, a workflow runs by task()", async () => {
    const project = await projectBeside(ADDS_IN_FRONT[version])
    project.workflow("sample", `return await agent("look at " + args)`)
    project.model.play({ worker: ({ prompt }) => prompt.replace(/\s+/g, " ") })
    const chat = await project.chat()
    await chat.command("workflow", "sample the logs")
    expect(project.model.of("main").at(-1)?.raw).toMatch(/completed.*Result:\\n\[memory\] ?look at the logs/)
    expect(batchesOf(project).flat()).toContain("task")
    expect(project.model.of("workflow")[0]?.system).toContain("You dispatch one workflow")
  })

  test("an error that no chat can be told goes to OpenCode's log", async () => {
    const project = await bed.project()
    const { runId } = await run(project, `await agent("a")`)
    const data = join(bed.env.XDG_DATA_HOME ?? "", "opencode-workflow")
    const journal = readdirSync(data, { recursive: true }).find((path) => path.includes(`${runId}/journal`))
    appendFileSync(join(data, String(journal)), "damaged\n{}\n")
    await (await project.chat()).command("workflow", "sample --check")
    const log = () => readFileSync(join(bed.env.XDG_DATA_HOME ?? "", "opencode/log/opencode.log"), "utf8").split("\n")
    const line = await until("the line", () => log().find((each) => each.endsWith("plugin=opencode-workflow-plugin")))
    expect(line).toMatch(/level=ERROR message=".*is left out of a forecast" cause="./)
  })

  slow("in an editor over ACP, a request is shown there or refused with the reason", async () => {
    const source = `await agent("touch by-worker")\nawait sh("touch by-sh")`
    const project = await bed.project({ config: { permission: { bash: "ask" } }, workflows: { sample: source } })
    project.model.play({ worker: ({ prompt, turn }) => (turn === 0 ? bash(prompt) : "ran") })
    const { said, asked } = await promptOverAcp(project, "run sample workflow")
    expect(stepsOf(project)).toEqual(["touch by-worker"])
    const made = [project.read("by-worker"), project.read("by-sh")]
    if (version === 2) return expect([said, asked, made]).toEqual([expect.stringContaining(": completed"), 2, ["", ""]])
    for (const command of ["by-worker", "by-sh"]) expect(said).toMatch(new RegExp(`"touch ${command}".*over ACP`))
    expect(made).toEqual([undefined, undefined])
  })
})

/** One turn, as an editor that allows whatever it is asked. */
async function promptOverAcp({ bed, directory: cwd }: Project, text: string) {
  const child = spawn("opencode", ["acp"], { cwd, env: bed.env, stdio: ["pipe", "pipe", "ignore"] })
  onTestFinished(() => void child.kill())
  const send = (message: object) => child.stdin.write(`${JSON.stringify({ jsonrpc: "2.0", ...message })}\n`)
  const replies = new Map<string, { result?: { sessionId?: string }; error?: unknown }>()
  const turn = { said: "", asked: 0 }
  createInterface(child.stdout).on("line", (line) => {
    const { id, method, params, ...reply } = JSON.parse(line)
    if (!method) replies.set(id, reply)
    if (params?.update?.sessionUpdate === "agent_message_chunk") turn.said += params.update.content.text
    if (method !== "session/request_permission") return
    turn.asked++
    send({ id, result: { outcome: { outcome: "selected", optionId: "once" } } })
  })
  async function request(method: string, params: object) {
    send({ id: method, method, params })
    const { result, error } = await until(`the reply to ${method}`, () => replies.get(method))
    expect(error).toBeUndefined()
    return result
  }
  await request("initialize", { protocolVersion: 1, clientCapabilities: {} })
  const session = await request("session/new", { cwd, mcpServers: [] })
  await request("session/prompt", { sessionId: session?.sessionId, prompt: [{ type: "text", text }] })
  return turn
}
