import { describe, expect, test } from "vitest"
import { byRoute, gate, outcomeOf, run, stepsOf, until } from "../bed/index.ts"
import { providerConfig } from "../bed/model/provider.ts"
import { oneHost, sharedProject, useBed } from "../bed/use.ts"

const firstLine = (text: string) => text.split("\n", 1)[0]

describe.each(oneHost(2))("on OpenCode %i", (version) => {
  const bed = useBed(version)
  const shared = sharedProject(bed, byRoute("task", version, { options: { dispatch: "auto" } }))

  test("args that the workflow agent passes as JSON text are the value, as they are after /workflow", async () => {
    const project = await shared()
    project.workflow("echo", "return { a: args?.a ?? 'default' }")
    const asked = await project.send(`run echo workflow with args ${JSON.stringify('{"a":1}')}`)
    const chat = await project.chat()
    await chat.command("workflow", 'echo {"a":1}')
    const typed = await until("the report", async () => outcomeOf(await chat.lastText()).result)
    expect([outcomeOf(asked).result, typed].map((result) => JSON.parse(result ?? ""))).toEqual([{ a: 1 }, { a: 1 }])
  })

  test("a field of a text answer is an error, unless the script falls back on the text", async () => {
    const source = `const found = await mapParallel(['a'], (file) => agent(file).then((r) => (r.vulnerable ? file : null)))
      const r = await agent('b')
      return r.text ?? r`
    const { status, text, result } = await run(await shared(), source)
    expect([status, result, text]).toEqual([
      "partial",
      "did: b",
      expect.stringContaining("`.vulnerable` is used on text"),
    ])
  })

  test("a phase's function runs, and parallel() takes steps one by one", async () => {
    const { status, result } = await run(await shared(), "return phase('A', () => parallel(agent('a'), agent('b')))")
    expect([status, JSON.parse(result ?? "")]).toEqual(["completed", ["did: a", "did: b"]])
  })

  test("a main() that nothing calls is refused", async () => {
    const project = await shared()
    const { status, text } = await run(project, "export async function main() { return agent('a') }")
    expect([status, stepsOf(project), text]).toEqual([undefined, [], expect.stringContaining("Nothing calls `main`")])
  })

  test("a step in the background outlives a race that it had no part in", async () => {
    const project = await shared()
    const [audit, never] = [gate(), gate()]
    const source = `void agent('audit').then(() => agent('file the audit'))
      await Promise.race([agent('slow'), agent('fast')])
      void sh('touch returned')`
    const outcome = run(project, source, {
      async worker({ prompt }) {
        if (firstLine(prompt) === "audit") await audit.opened
        if (firstLine(prompt) === "slow") await never.opened
        return "ok"
      },
    })
    await until("the script to return", () => project.read("returned"))
    audit.open()
    expect((await outcome).status).toBe("completed")
    expect(stepsOf(project).sort()).toEqual(["audit", "fast", "file the audit", "slow"])
  })

  test("a chain that sleeps as the script returns is waited for, and a race's time-out is not", async () => {
    const project = await shared()
    const source = `const sleep = (ms) => new Promise((wake) => setTimeout(wake, ms))
      await Promise.race([agent('first'), sleep(9e6).then(() => agent('late'))])
      setInterval(() => log('tick'), 9e6)
      void sleep(200).then(() => agent('second'))`
    expect([(await run(project, source)).status, stepsOf(project)]).toEqual(["completed", ["first", "second"]])
  })

  test("a family is its plain model in the chat's region, and an effort is never rounded up", async () => {
    const { model } = await shared()
    const variants = { high: model.protocol.variant("high"), max: model.protocol.variant("max") }
    const names = ["opus-5", "opus-5-fast", "haiku-4-5-20251001-v1:0", "fable-5", "sonnet-5"]
    const ids = ["us", "eu"].flatMap((region) => names.map((name) => `${region}.anthropic.claude-${name}`))
    const models = Object.fromEntries(ids.map((id) => [id, { tool_call: true, variants }]))
    const own = "scripted/eu.anthropic.claude-sonnet-5"
    const provider = { scripted: { ...Object(providerConfig(model)).scripted, models } }
    const config = { model: own, provider, agent: { build: { model: own, variant: "max" } } }
    const project = await bed.project(byRoute("task", version, { model, config }))
    const source = `await mapParallel(['opus', 'haiku', 'fable'], (model) => agent(model, { model }))
      await mapParallel(['low', 'xhigh'], (effort) => agent(effort, { effort }))`
    expect((await run(project, source)).status).toBe("completed")
    const sent = model.of("worker").map(({ prompt, model, effort }) => [firstLine(prompt), [model, effort]])
    expect(Object.fromEntries(sent)).toEqual({
      opus: ["eu.anthropic.claude-opus-5", undefined],
      haiku: ["eu.anthropic.claude-haiku-4-5-20251001-v1:0", undefined],
      fable: ["eu.anthropic.claude-fable-5", undefined],
      low: ["eu.anthropic.claude-sonnet-5", undefined],
      xhigh: ["eu.anthropic.claude-sonnet-5", "high"],
    })
  })
})
