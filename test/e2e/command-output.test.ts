import { describe, expect, test } from "vitest"
import { gate, until } from "../bed/index.ts"
import { oneHost, sharedProject, useBed } from "../bed/use.ts"

const LABEL = "pkg/__init__.py ``` [a](b)"

describe.each(oneHost(1))("a command that the plugin answers itself, on OpenCode %i", (version) => {
  const bed = useBed(version)
  const shared = sharedProject(bed, { workflows: { sample: `return agent("look", { label: "${LABEL}" })` } })

  test("makes no request, shows its output as it is, and adds no request to what follows", async () => {
    const project = await shared()
    await (await project.chat()).command("workflow", "sample")
    const usual = project.model.of("main").length
    const chat = await project.chat()
    const tui = await project.tui(chat)
    project.model.play()
    expect(await chat.command("workflow")).toContain("- sample: The sample workflow")
    await tui.enter("/workflow show")
    await tui.waitFor(LABEL)
    await until("the chat to be idle", async () => (await project.api.busy()).length === 0)
    expect(project.model.requests).toEqual([])
    expect((await chat.messages()).filter(({ error }) => error)).toEqual([])

    expect(await chat.command("workflow", "sample")).toContain("did: look")
    expect(project.model.of("main")).toHaveLength(usual)
    expect(project.model.of("main").at(-1)?.raw).toContain("__init__")
    tui.close()
  })

  test("does not cut short a turn that waits for a run's report", async () => {
    const project = await shared()
    const free = gate()
    project.model.play({ worker: () => free.opened.then(() => "seen it") })
    const chat = await project.chat()
    const turn = chat.send("run sample workflow")
    await until("the worker", () => project.model.of("worker")[0])
    const status = chat.command("workflow", "status")
    await until("the status", async () => (await chat.messages()).some(({ text }) => text.includes("running")))
    free.open()
    await Promise.all([turn, status])
    expect(project.model.of("main").map(({ raw }) => raw.includes("seen it"))).toEqual([false, true])
  })

  // Version 2's `run` takes no commands.
  test.runIf(version === 1)("is printed by `opencode run`", async () => {
    const project = await shared()
    project.model.play()
    const exit = await bed.spawn("opencode", ["run", "--command", "workflow"], project.directory).exit
    expect(exit).toMatchObject({ code: 0, stdout: expect.stringContaining("- sample: The sample workflow") })
    expect(project.model.requests).toEqual([])
  })
})
