import { describe, expect, test } from "vitest"
import {
  type Chat,
  call,
  gate,
  inTurn,
  type ModelRequest,
  type ModelScript,
  mainAgent,
  outcomeOf,
  type Project,
  read,
  run,
  SILENCE,
  stepsOf,
  task,
  until,
  workflowAgent,
  write,
} from "../bed/index.ts"
import { oneHost, sharedProject, useBed } from "../bed/use.ts"
import { BROKEN, FIXED, NODE, NODE_TEST } from "../contract/projects.ts"
import { slow } from "../matrix.ts"

const REVIEW = `
  const [security, style] = await parallel([
    () => agent("Look for holes", { label: "review: security" }),
    () => agent("Look at the style", { label: "review: style" }),
  ])
  return await agent("Sum up " + security + " " + style, { label: "sum up" })`
const AUDIT = `export const meta = {
  name: "audit", description: "Audits a folder",
  args: { type: "object", properties: { folder: { type: "string", default: "src", description: "Where to look" } } },
}
return await agent("Audit " + args.folder)`
const TERMS = { tests: [NODE_TEST], others: [], acceptance: ["2 加 3 得 5"], changesBehaviour: false, readFirst: [] }

/** The chat's model hands the prompt over, and the workflow agent makes this of it. */
function inWords(project: Project, prompt: string, parsed: object, more: ModelScript = {}, chat?: Chat) {
  project.model.play({
    main: inTurn(task("workflow", prompt), mainAgent),
    workflow: inTurn(call("workflow-parse", { ...parsed }), workflowAgent),
    ...more,
  })
  return chat ? chat.send("go") : project.send("go")
}

/** What a command that starts nothing puts into a new chat. */
async function typed(project: Project, line: string): Promise<string> {
  const chat = await project.chat()
  await chat.command("workflow", line)
  expect(await chat.children()).toEqual([])
  return chat.lastText()
}

describe.each(oneHost(2))("from the chat, on OpenCode %i", (version) => {
  const bed = useBed(version)
  const shared = sharedProject(bed, { files: { ...NODE, "a.txt": "one" }, workflows: { audit: AUDIT, look: REVIEW } })

  slow("/goal finds the checks and carries the sentence out under a contract", async () => {
    const project = await shared()
    project.model.play({
      worker: ({ prompt, latest, turn }) => {
        if (latest.includes("A check fails")) return JSON.stringify({ cause: "job" })
        if (prompt.includes("Someone else")) return JSON.stringify(TERMS)
        return turn === 0 ? write("src/add.js", FIXED) : "Mended."
      },
    })
    const { status, text } = outcomeOf(await (await project.chat()).command("goal", "touch ran; 让加法正确"))
    expect([status, project.read("src/add.js"), project.read("ran")], text).toEqual(["completed", FIXED, undefined])
    expect(text).toMatch(/passed.*failed-before.*2 加 3 得 5/s)
    expect(project.model.of("judge")[0]?.prompt).toMatch(/touch ran; 让加法正确.*2 加 3 得 5/s)

    const more = `${FIXED}// 注释\n`
    project.model.play({ worker: ({ turn }) => (turn === 0 ? write("src/add.js", more) : "Added.") })
    const redone = await (await project.chat()).command("workflow", "resume --from review 加个注释")
    expect([outcomeOf(redone).status, project.read("src/add.js")], redone).toEqual(["completed", more])
    expect(redone).toMatch(/in all since its first start.*Passed in round 2/s)
    for (const role of ["worker", "judge"] as const) expect(project.model.of(role)[0]?.prompt).toContain("加个注释")
    expect(await typed(project, "show round 1")).toMatch(/before the latest resume.*Mended\./s)
    project.write({ "src/add.js": BROKEN })
  })

  slow("/goal with no check to run asks, and changes nothing if told so", async () => {
    const project = await shared()
    project.model.play({ worker: () => JSON.stringify({ ...TERMS, tests: [] }) })
    const chat = await project.chat()
    const reply = chat.command("goal", "make it faster --fresh")
    const question = await chat.question()
    expect(question.text).toContain("No tests were found")
    await question.answer("Do nothing")
    expect(await reply).toContain("Nothing was changed, since there is no check to run")
    expect(project.model.of("worker")).toHaveLength(3)
  })

  test("a one-off script with a mistake spends nothing; mended, it runs, resumes and can be saved", async () => {
    const project = await shared()
    const block = (source: string) => `Run this:\n\`\`\`js\n${source}\n\`\`\`\nwith args: lib`
    const script = (last: string) => `const a = await agent("first @a.txt $& " + args)\nif (a) return ${last}`
    const wrong = await inWords(project, block(script("await agnet(a)")), { script: "<block-1>", args: "lib" })
    expect(wrong).toMatch(/Nothing was run.*agnet.*Mend the script/s)
    expect(stepsOf(project)).toEqual([])

    const failed = outcomeOf(await inWords(project, block(script("JSON.parse(a)")), { args: "lib" }))
    expect([failed.status, stepsOf(project)]).toEqual(["failed", ["first @a.txt $& lib"]])
    for (const { prompt } of project.model.of("workflow")) expect(prompt).not.toContain("await agent")

    const resumed = await inWords(project, block(script("a")), { resume: "last" })
    expect([outcomeOf(resumed).result, stepsOf(project)]).toEqual(["did: first @a.txt $& lib", []])
    expect(project.git("status", "--porcelain")).toBe("")

    const planning = await project.chat("plan")
    expect(await inWords(project, "Save as 保留", { save: "last", name: "保留" }, {}, planning)).toContain("deny edit")
    project.model.play()
    expect(await typed(project, "save 保留")).toContain("Saved as")
    expect(project.read(".opencode/workflows/保留.js")).toBe(`${script("a")}\n`)
    expect(await typed(project, "save 保留")).toContain("is taken")
    expect(await (await project.chat()).command("workflow", "保留 --check")).toContain("Cost of earlier runs")
  })

  test("a stopped run can be read back, step by step", async () => {
    const project = await shared()
    const secure = inTurn(read("a.txt"), "SQL injection\nin a.txt")
    project.model.play({
      worker: (request) =>
        request.prompt.includes("holes") && request.prompt.startsWith("Look")
          ? secure(request)
          : request.prompt.startsWith("Sum")
            ? SILENCE
            : undefined,
    })
    const chat = await project.chat()
    const reply = chat.command("look")
    await project.model.waitFor("worker", 4)
    await typed(project, "stop")
    await reply
    expect(await typed(project, "show")).toMatch(/1\. review: security \(done.*SQL injection.*3\. sum up \(stopped/s)
    const whole = /Look for holes.*read \S*a\.txt.*<answer>\nSQL injection\nin a\.txt\n/s
    expect(await typed(project, "show look security")).toMatch(whole)
    const told = await inWords(project, "What did step 1 say?", { show: "last", step: "1" })
    expect(told).toMatch(whole)
    expect(told).toMatch(/1 tool call · \S+ tokens · \$/)
  })

  test("a redo gives the feedback to the same worker, and runs what depends on it", async () => {
    const project = await shared()
    await run(project, REVIEW)
    const first = project.model.of("worker").find(({ prompt }) => prompt.includes("holes"))
    project.model.play({ worker: ({ latest }) => (latest.includes("那是误报") ? "No holes" : undefined) })
    const { result } = outcomeOf(await (await project.chat()).command("workflow", "resume --from security 那是误报"))
    expect(result).toBe("did: Sum up No holes did: Look at the style")
    expect(project.model.of("worker").map(({ sessionId }) => sessionId === first?.sessionId)).toEqual([true, false])
  })

  test("a list shows the args, and a report gives those that the script got, with its path", async () => {
    const project = await shared()
    project.model.play()
    expect(await typed(project, "")).toContain('folder (string, default "src", plain words go here): Where to look')
    const reply = await (await project.chat()).command("workflow", "audit on lib/")
    expect(reply).toContain(`Script: ${project.directory}/.opencode/workflows/audit.js\nArgs: {"folder":"on lib/"}`)
  })

  test("a model and a limit hold, typed or in words, and a resume stays on that model", async () => {
    const project = await shared()
    const dear = { worker: () => ({ text: "ok", usage: { input: 2_000_000, output: 0 } }) }
    const models = () => [...new Set(project.model.of("worker").map(({ model }) => model))]
    project.model.play(dear)
    const byCommand = await (await project.chat()).command("workflow", "look --model haiku --max-cost 1")
    expect([outcomeOf(byCommand).status, models()]).toEqual(["stopped", ["haiku-2"]])
    const asked = { script: "look", model: "haiku", maxCost: "$1", maxSteps: 0 }
    const byWords = await inWords(project, "Run look on haiku, at most $1", asked, dear)
    expect([outcomeOf(byWords).status, models()]).toEqual(["stopped", ["haiku-2"]])
    expect(byWords).toContain("Model: haiku\nLimit: $1.00")
    project.model.play()
    expect([outcomeOf(await project.send("resume the workflow")).status, models()]).toEqual(["completed", ["haiku-2"]])
    project.model.play()
    expect(await (await project.chat()).command("workflow", "look --model sonnet")).toContain('no model "sonnet"')
    expect(stepsOf(project)).toEqual([])
  })

  if (version === 2) {
    test("a model that the chat gives to the subagent tool is the run's", async () => {
      const project = await shared()
      const given = { subagent_type: "workflow", description: "Audit", prompt: "Run audit", model: "scripted/haiku-2" }
      const reply = await inWords(project, "", { script: "audit" }, { main: inTurn(call("task", given), mainAgent) })
      expect(reply).toContain("Model: scripted/haiku-2")
      expect(project.model.of("worker").map(({ model }) => model)).toEqual(["haiku-2"])
    })
  }

  test("a paused run finishes the steps under way, starts no other, and goes on when resumed", async () => {
    const project = await shared()
    const held = gate()
    project.model.play({ worker: () => held.opened.then(() => undefined) })
    const reply = (await project.chat()).command("look")
    await project.model.waitFor("worker", 2)
    expect(await typed(project, "pause")).toContain("is paused. 2 steps under way will finish")
    held.open()
    await until("the steps to finish", async () => /paused.*2 done, 1 queued/.test(await typed(project, "status")))
    expect(stepsOf(project)).toHaveLength(2)
    expect(await typed(project, "resume --max-cost 1")).toContain("stop it, which loses no work")
    expect(await typed(project, "resume")).toContain("goes on")
    expect(outcomeOf(await reply).status).toBe("completed")
    expect(stepsOf(project)).toHaveLength(3)
  })

  test.each([
    ["run look workflow", "暂停一下", "Go on, please.", "completed"],
    ["/look", "pause", "继续", "completed"],
    ["run look workflow", "pause", "stop", "stopped"],
    ["run look workflow", "pause", "go on, but for at most 50 cents", "stopped"],
    ["/look", "/workflow pause", "go on", "completed"],
  ])("in the chat that waits for %j, the words %j and %j act at once", async (start, pause, next, status) => {
    const project = await shared()
    const held = gate()
    project.model.play({ worker: () => held.opened.then(() => undefined) })
    const chat = await project.chat()
    const reply = start === "/look" ? chat.command("look") : chat.send(start)
    await project.model.waitFor("worker", 2)
    const sees = (state: RegExp) => until(`${state}`, async () => state.test(await typed(project, "status")))
    void (pause.startsWith("/") ? chat.command("workflow", "pause") : chat.send(pause))
    await sees(/: paused/)
    held.open()
    await sees(/paused.*2 done, 1 queued/)
    await Promise.all([chat.send(next), reply])
    await sees(new RegExp(`: ${status}`))
    expect(stepsOf(project)).toHaveLength(status === "completed" ? 3 : 2)
    expect(
      project.model
        .of("main")
        .map(({ raw }) => raw)
        .join(),
    ).toContain(`Workflow look: ${status}`)
  })

  test("a check that names nothing is of the chat's last run, which says if it had no use for its args", async () => {
    const project = await shared()
    project.model.play()
    const chat = await project.chat()
    expect(await chat.command("look", "on haiku")).toContain("does not read args")
    const main = ({ results }: ModelRequest) => results[0]?.output ?? task("workflow", "Check")
    expect(await inWords(project, "", { check: true }, { main }, chat)).toMatch(/^(.*\n)*look .*no errors/)
  })
})
