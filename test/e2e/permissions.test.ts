import { describe, expect, test } from "vitest"
import {
  bash,
  byRoute,
  gate,
  HOSTS,
  inTurn,
  type Player,
  ROUTES,
  read,
  run,
  runIn,
  stepsOf,
  together,
  until,
  write,
} from "../bed/index.ts"
import { sharedProject, useBed } from "../bed/use.ts"
import { takeTurns } from "../matrix.ts"

const RULES = {
  permission: {
    bash: { "*": "ask", "echo *": "allow", "rm *": "deny" },
    read: { "*": "allow", "*secret.txt": "deny" },
    edit: { "*": "allow", "*locked.txt": "deny", "db/*": "deny" },
    task: { "*": "allow", banned: "deny" },
  },
  agent: {
    banned: { mode: "subagent", description: "Not to be started" },
    writer: { mode: "subagent", description: "Writes", permission: { edit: "allow" } },
    careful: { mode: "primary", permission: { bash: "deny" } },
  },
}
const LOOKER = { agent: { looker: { mode: "subagent", description: "Has a shell" } } }
const FILES = {
  "secret.txt": "swordfish",
  "locked.txt": "mine",
  "keep.txt": "kept",
  "db/a.sql": "old",
  ".claude/agents/apart.md": "---\nisolation: worktree\nmaxTurns: 2\nskills: [tabs]\n---\nWork apart.",
  ".claude/agents/planner.md": "---\npermissionMode: plan\n---\nOnly plan.",
  ".claude/skills/tabs/SKILL.md": "---\nname: tabs\ndescription: Indents\n---\nIndent with three tabs.",
}

/** Runs its prompt as a command. */
const obedient: Player = ({ prompt, turn }) => (turn === 0 ? bash(prompt) : "ran")

takeTurns()

describe.each(HOSTS)("permissions, on OpenCode %i", (version) => {
  const bed = useBed(version)
  const usual = sharedProject(bed, { config: RULES, files: FILES })

  describe.each(ROUTES)("by the %s route", (route) => {
    const shared = sharedProject(bed, byRoute(route, version, { config: RULES, files: FILES }))

    test("workers that ask at once are each put to the user, and a refusal costs only its own step", async () => {
      const project = await shared()
      const chat = await project.chat()
      const source = `return JSON.stringify(await mapParallel(["no", "yes"], (name) => agent("touch " + name, { label: name })))`
      const ended = runIn(chat, project, source, { worker: obedient })
      const answered: string[] = []
      while (answered.length < 2) {
        const request = await until("a new request", async () =>
          (await chat.permissions()).find(({ patterns }) => !answered.includes(patterns.join())),
        )
        answered.push(request.patterns.join())
        await request.reply(request.patterns.includes("touch yes") ? "once" : "reject")
      }
      const { text, ...outcome } = await ended
      expect(outcome).toMatchObject({ status: "partial", result: '[null,"ran"]' })
      expect(text).toMatch(/no: .*refused/)
      expect([project.read("no"), project.read("yes")]).toEqual([undefined, ""])
      expect(stepsOf(project)).toHaveLength(2)
    })

    test("interrupting the chat takes a worker's request off the screen", async () => {
      const project = await shared()
      const chat = await project.chat()
      const ended = runIn(chat, project, `await agent("touch late")`, { worker: obedient })
      await chat.permission()
      await chat.interrupt()
      await ended
      await until("the request to go", async () => (await chat.permissions()).length === 0)
      expect(project.read("late")).toBeUndefined()
    })

    test("the user's deny rules hold for workers, whatever tools a step lists", async () => {
      const project = await shared()
      const tries = together(bash("rm keep.txt"), read("secret.txt"), write("locked.txt", "theirs"), read("keep.txt"))
      const source = `await parallel([agent("usual"), agent("listed", { tools: ["bash", "read", "write"] })])`
      await run(project, source, { worker: inTurn(tries, "tried") })
      const outputs = project.model.of("worker").flatMap(({ results }) => results.map(({ output }) => output))
      expect(outputs.filter((output) => output.includes("kept"))).toHaveLength(2)
      expect(outputs.join()).not.toContain("swordfish")
      expect([project.read("keep.txt"), project.read("locked.txt")]).toEqual(["kept", "mine"])
    })

    test("from plan, no worker writes, not even one whose own agent may", async () => {
      const project = await shared()
      const worker = inTurn(write("planned.txt", "x"), "tried")
      const source = (agentType: string) => `return await agent("write", { agentType: "${agentType}" })`
      for (const agentType of ["general", "explore", "writer"]) {
        await runIn(await project.chat("plan"), project, source(agentType), { worker })
        expect(project.read("planned.txt")).toBeUndefined()
      }
      expect(stepsOf(project)).toEqual(["write"])
      await run(project, source("writer"), { worker })
      expect(project.read("planned.txt")).toBe("x")
    })

    test("from plan, a command that may change something is asked about first, a worker's too", async () => {
      const project = await bed.project(byRoute(route, version, { files: FILES, config: LOOKER }))
      const chat = await project.chat("plan")
      const source = `const look = (command) => agent(command, { agentType: "looker" })
        const seen = [(await sh("cat keep.txt")).stdout, await look("cat keep.txt")]
        await look("rm locked.txt")
        await sh("rm keep.txt").catch(() => {})
        return JSON.stringify(seen)`
      const worker: Player = ({ prompt, results: [result] }) => result?.output.trim() ?? bash(prompt)
      const ended = runIn(chat, project, source, { worker })
      for (const command of ["rm locked.txt", "rm keep.txt"]) {
        const request = await until(command, async () =>
          (await chat.permissions()).find(({ patterns }) => patterns.includes(command)),
        )
        await request.reply("reject")
      }
      await ended
      // On version 2 the scripted main agent repeats plan's reminder, and not the report.
      const told = (await chat.messages()).flatMap(({ text, calls }) => [text, ...calls.map(({ output }) => output)])
      expect(told.join()).toContain('["kept","kept"]')
      expect([project.read("keep.txt"), project.read("locked.txt")]).toEqual(["kept", "mine"])
    })

    test("an agent from .claude/agents works in its worktree, for its turns, with its skills", async () => {
      const project = await shared()
      const source = `await agent("plan", { agentType: "planner" })\nawait agent("endless", { agentType: "apart" })`
      const worker: Player = ({ prompt, turn }) =>
        prompt === "plan" && turn > 0 ? "a plan" : write(`made-${turn}`, "x")
      const { text } = await run(project, source, { worker })
      expect(text).toContain("no answer after 2 model requests")
      expect(text).toMatch(/changed made-0.*worktree is kept/)
      expect(project.read("made-0")).toBeUndefined()
      expect(project.model.of("worker").at(-1)?.system).toContain("Indent with three tabs.")
    })

    test("what the calling agent is denied, its workers and sh() are denied", async () => {
      const project = await shared()
      const source = `await agent("echo x > by-worker")\nawait sh("echo x > by-sh")`
      const { text } = await runIn(await project.chat("careful"), project, source, { worker: obedient })
      expect(text).toContain("deny bash")
      expect(stepsOf(project)).toHaveLength(1)
      expect([project.read("by-worker"), project.read("by-sh")]).toEqual([undefined, undefined])
    })

    test("ask() puts its question to the user in mid-run, and the answer reaches the script", async () => {
      const project = await shared()
      const chat = await project.chat()
      const source = `await agent("before")
        return await agent("paint it " + await ask("Which colour?", { choices: ["red", "蓝"], default: "red" }))`
      const ended = runIn(chat, project, source)
      const question = await chat.question()
      expect(question).toMatchObject({ text: "Which colour?", choices: ["red", "蓝"] })
      await question.answer("蓝")
      expect(await ended).toMatchObject({ status: "completed", result: "did: paint it 蓝" })
    })
  })

  test("/workflow has the rights of the agent that it was typed to", async () => {
    const project = await usual()
    project.workflow("sample", `await agent("write", { agentType: "writer" })`)
    project.model.play({ worker: inTurn(write("commanded.txt", "x"), "tried") })
    await (await project.chat("plan")).command("workflow", "sample")
    expect(stepsOf(project)).toEqual(["write"])
    expect(project.read("commanded.txt")).toBeUndefined()
  })

  test('"always" for one command of sh() does not lift a deny rule', async () => {
    const project = await bed.project({ config: { permission: { bash: { "*": "ask", "touch denied.txt": "deny" } } } })
    const chat = await project.chat()
    const ended = runIn(
      chat,
      project,
      `for (const name of ["first.txt", "second.txt", "denied.txt"]) await sh("touch " + name)`,
    )
    await (await chat.permission()).reply("always")
    expect((await ended).text).toContain("deny bash")
    expect(["first.txt", "second.txt", "denied.txt"].map((name) => project.read(name))).toEqual(["", "", undefined])
  })

  test("under `opencode run`, where nobody is there, a request is refused and a question takes its default", async () => {
    const project = await usual()
    project.workflow(
      "sample",
      `return JSON.stringify([await agent("touch unseen"), await ask("Go?", { default: "no" })])`,
    )
    project.model.play({ worker: obedient })
    const server =
      version === 1 ? ["--attach", await bed.url(), "--dir", project.directory] : ["--server", await bed.url()]
    // With a space in an argument, `opencode run` would put the message in quotes.
    await bed.spawn("opencode", ["run", ...server, "run", "sample", "workflow"], project.directory).exit
    // With --attach, version 1 may exit before it has printed the reply.
    const told = project.model.of("main").at(-1)?.results[0]?.output
    // Version 2 refuses with a message that tells the worker to go on without it.
    expect(told).toContain(version === 1 ? '[null,"no"]' : '["ran","no"]')
    expect(project.read("unseen")).toBeUndefined()
  })

  test("an agent that is denied questions has none put by its workflow", async () => {
    const project = await bed.project({ config: { permission: { question: "deny" } } })
    expect((await run(project, `return await ask("Go?", { default: "no" })`)).result).toBe("no")
  })

  test("a question that the user dismisses stops the run", async () => {
    const project = await usual()
    const chat = await project.chat()
    const ended = runIn(chat, project, `await agent("deploy " + await ask("Where to?"))`)
    await (await chat.question()).dismiss()
    expect((await ended).status).toBe("stopped")
    expect(stepsOf(project)).toEqual([])
  })

  test("an agent type that the user denies is never started", async () => {
    const project = await usual()
    const { text } = await run(project, `await agent("one")\nawait agent("two", { agentType: "banned" })`)
    expect(text).toMatch(/Nothing was run.*banned/s)
    expect(stepsOf(project)).toEqual([])
  })

  test("sh() runs an allowed command unasked, and none that has a denied part", async () => {
    const project = await usual()
    const denied = ["echo a && rm keep.txt", "echo $(rm keep.txt)", "echo a | rm keep.txt", "echo a > locked.txt"]
    denied.push("cd db && echo x > a.sql")
    const source = `for (const command of ${JSON.stringify(denied)}) await sh(command).catch(() => {})
      return (await sh("echo one; echo two")).stdout`
    expect((await run(project, source)).result?.trim()).toBe("one\ntwo")
    expect(project.read("db/a.sql")).toBe("old")
    expect([project.read("keep.txt"), project.read("locked.txt")]).toEqual(["kept", "mine"])
  })

  test.each(["once", "reject"] as const)("sh() asks for the part that needs it, and obeys %s", async (answer) => {
    const project = await usual()
    const chat = await project.chat()
    const ended = runIn(chat, project, `return (await sh("echo a && touch ${answer}")).ok`)
    const request = await chat.permission()
    expect(request.patterns).toEqual([`touch ${answer}`])
    expect(project.read(answer)).toBeUndefined()
    await request.reply(answer)
    expect((await ended).text).toMatch(answer === "once" ? /completed.*Result:\ntrue/s : /was refused/)
    expect(project.read(answer)).toBe(answer === "once" ? "" : undefined)
  })

  test("a background run's requests still reach the user", async () => {
    const project = await usual()
    const chat = await project.chat()
    project.workflow("sample", `await agent("touch by-worker")\nawait sh("mkdir by-sh && echo x > by-sh/file")`)
    const free = gate()
    project.model.play({ worker: (request) => free.opened.then(() => obedient(request)) })
    await chat.command("workflow", "sample --background")
    free.open()
    await (await chat.permission()).reply("once")
    await until("the worker's command", () => project.read("by-worker"))
    await (await chat.permission()).reply("once")
    expect(await until("the script's command", () => project.read("by-sh/file") || undefined)).toBe("x\n")
  })
})
