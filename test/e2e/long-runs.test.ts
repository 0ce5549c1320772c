import { describe, expect, onTestFinished, test } from "vitest"
import {
  bash,
  byRoute,
  CLI,
  compactions,
  failure,
  type ModelRequest,
  outcomeOf,
  type Player,
  type Project,
  type Response,
  ROUTES,
  run,
  runIn,
  SILENCE,
  SUMMARY,
  stepsOf,
  until,
  verdict,
} from "../bed/index.ts"
import { Model } from "../bed/model/model.ts"
import { providerConfig } from "../bed/model/provider.ts"
import { REFUSALS } from "../bed/refusals.ts"
import { oneHost, sharedProject, useBed } from "../bed/use.ts"
import { slow } from "../matrix.ts"

/** `STEPS=200 MATRIX=full` is the whole night. */
const STEPS = Number(process.env.STEPS ?? 8)
const WIDTH = STEPS > 100 ? 16 : 2
const fanOut = (count: number, options = "{}") =>
  `return (await mapParallel([...Array(${count}).keys()], (n) => agent("step " + n, ${options}))).join()`
const spentFor = (seconds: number) => failure(429, "The usage limit has been reached", { "retry-after": `${seconds}` })
const DOWN = failure(500, "Internal server error", { "retry-after-ms": "1" })
/** At the test model's price, that is $1.50. */
const DEAR = { input: 1_500_000, output: 0 }
const dear = { worker: () => ({ text: "ok", usage: DEAR }) }
const status = async (project: Project) => (await project.chat()).command("workflow", "status")

/** What the host began on a smaller model would have this one sum up the task, and not do it. */
function expectNoCompaction({ model }: Project, name: string) {
  const sent = model.requests.filter((request) => request.model === name)
  expect(sent.filter(({ raw }) => /What did we do so far|## Objective/.test(raw))).toEqual([])
}

describe.each(oneHost(2))("long runs, on OpenCode %i", (version) => {
  const bed = useBed(version)
  const files = { "a.txt": "a" }
  const usual = sharedProject(bed, { files, options: { concurrency: 3 } })

  test.each(ROUTES)(
    "by the %s route, workers and judges go on with a fallback when the chat's own model is spent",
    async (route) => {
      const options = { fallback: ["scripted/thinker"] }
      const project = await bed.project(byRoute(route, version, { files, options }))
      let isSpent = false
      const orSpent = (reply: (request: ModelRequest) => string | Response | undefined) => (request: ModelRequest) =>
        isSpent && request.model === "default" ? { error: REFUSALS["ChatGPT plan"] } : reply(request)
      const script = `const first = await agent("a", { effort: "high", label: "first" })
      return first + ", " + await when("it went well", () => agent("b"))`
      const { text, ...outcome } = await run(project, script, {
        workflow: orSpent(() => undefined),
        judge: orSpent(() => verdict("yes")),
        worker: orSpent(({ turn, model, effort, history }) => {
          if (isSpent) return `${model} ${effort} ${history.length}`
          isSpent = turn === 0
          return bash("echo once >> calls.txt")
        }),
      })
      expect(outcome).toMatchObject({ status: "completed", result: "thinker high 1, thinker undefined 0" })
      expect(text).toContain("scripted/thinker answered in place of scripted/default in 3 steps: first, ")
      expect([
        project.read("calls.txt"),
        new Set(project.model.of("worker").map((each) => each.sessionId)).size,
      ]).toEqual(["once\n", 2])
    },
  )

  slow(
    "a session moves to another provider, which checks the calls in it, when its own cannot be reached",
    async () => {
      const second = await Model.start(version, "gemini")
      onTestFinished(() => second.close())
      second.play({ worker: ({ history }) => `after ${history.length} call` })
      const first = await Model.start(version)
      const provider = { ...providerConfig(first), second: Object.values(providerConfig(second))[0] }
      const config = { provider, enabled_providers: Object.keys(provider) }
      const project = await bed.project({ model: first, config, options: { fallback: ["second/other"] } })
      first.play({ worker: () => bash("touch started; until [ -e go ]; do sleep 0.05; done") })
      project.workflow("moving", `return agent("a")`)
      const ran = project.cli(["run", "moving", "--attach", await bed.url()])
      await until("the command", () => project.read("started") !== undefined)
      first.close()
      project.write({ go: "" })
      expect((await ran).stdout).toMatch(/completed.*scripted\/default is down.*Result:\nafter 1 call/s)
    },
  )

  slow("a provider that takes requests and never answers is fallen back from, in the step's session", async () => {
    const project = await bed.project({ options: { fallback: ["scripted/other"], silenceMs: 2000 } })
    const { text, ...outcome } = await run(project, `return agent("a")`, {
      worker: ({ model, history, prompt }) =>
        model === "other" ? `after ${history.length} call` : prompt === "a" && !history[0] ? bash("true") : SILENCE,
      probe: () => SILENCE,
    })
    expect(outcome).toMatchObject({ status: "completed", result: "after 1 call" })
    expect(text).toContain("scripted/default is down: The model went silent.")
  })

  const withFallbacks = sharedProject(bed, { options: { fallback: ["scripted/other", "scripted/opus-1"] } })
  const WHO = `return (await mapParallel(["a", "b", "c"], (name) => agent(name))).join()`

  test.each([
    failure(403, "Your plan's allowance is used up."),
    failure(404, "This model has been retired."),
    { error: REFUSALS["Anthropic, no credit"] },
  ])("a model that answers even a probe with $error.status is fallen back from", async (refusal) => {
    const play: Player = ({ model }) => (model === "default" ? refusal : model)
    const { text, ...outcome } = await run(await withFallbacks(), WHO, { worker: play, probe: play })
    expect(outcome).toMatchObject({ status: "completed", result: "other,other,other" })
    expect(text).toContain(`scripted/default refuses every request: ${refusal.error?.message}`)
  })

  test("one step's moderation 403 takes no model out, and goes to no other", async () => {
    const project = await withFallbacks()
    const outcome = await run(project, `return [await agent("a"), await agent("b")].join()`, {
      worker: ({ prompt, model }) => (prompt === "a" ? { error: REFUSALS["OpenRouter, moderation"] } : model),
    })
    expect(outcome).toMatchObject({ status: "partial", result: ",default" })
    expect(project.model.of("probe").map(({ bytesIn }) => bytesIn < 3000)).toEqual([true])
  })

  test.each(ROUTES)("by the %s route, a step passes over a fallback that is too small for it", async (route) => {
    const options = { fallback: ["scripted/other", "scripted/opus-1"] }
    const project = await bed.project(byRoute(route, version, { options }))
    const source = `return (await mapParallel(["long", "begun", "short"], (name) => agent(name))).join()`
    const play: Player = ({ model, prompt, history, latest }) => {
      if (model === "default") return prompt === "begun" && !history[0] ? bash("true") : spentFor(7200)
      if (model === "other" && prompt !== "short") return failure(400, "The prompt is too long")
      return latest.includes("## Objective") ? SUMMARY : `${model} ${prompt} ${history.length}`
    }
    const { text, ...outcome } = await run(project, source, { worker: play, main: compactions(play) })
    expect(outcome).toMatchObject({ status: "completed", result: "opus-1 long 0,opus-1 begun 1,other short 0" })
    expect(text).not.toContain("a step that it refused")
    expectNoCompaction(project, "opus-1")
  })

  slow("a step that is too long for its only fallback is kept for its own model", async () => {
    const model = await Model.start(version)
    const provider = providerConfig(model)
    provider.scripted.models.other.limit = { context: 8000, output: 1000 }
    const project = await bed.project({ model, config: { provider }, options: { fallback: ["scripted/other"] } })
    project.workflow("long", `return agent("A word. ".repeat(5000))`)
    const play: Player = ({ model }) => (model === "default" ? spentFor(7200) : failure(400, "The prompt is too long"))
    model.play({ worker: play, main: compactions(() => SILENCE) })
    const attach = ["--attach", await bed.url()]
    expect((await project.cli(["run", "long", ...attach])).stdout).toMatch(/stopped.*scripted\/other .* too small/s)
    model.play({ worker: ({ prompt }) => `${prompt.length}` })
    expect((await project.cli(["resume", ...attach])).stdout).toContain("Result:\n40000")
    expectNoCompaction(project, "default")
  })

  test("a fallback that does not exist is refused before anything runs", async () => {
    const project = await bed.project({ options: { fallback: ["scripted/othr"] } })
    const { text } = await run(project, fanOut(1))
    expect([text, stepsOf(project)]).toEqual([expect.stringMatching(/fallback.*Did you mean "scripted\/other"/s), []])
  })

  test("a wait of two hours shows in the status and can be stopped; with no terminal, the run stops at once", async () => {
    const project = await usual()
    const chat = await project.chat()
    const outcome = runIn(chat, project, fanOut(4), {
      worker: () => ({ error: REFUSALS["anyone, a wait of two hours"] }),
    })
    await project.model.waitFor("worker", 1)
    const waiting = /waiting until \d\d:\d\d.*\(in (2h00m|1h5\dm)\): scripted\/default has no quota left: Later/
    await until("the wait", async () => waiting.test(await status(project)))
    await (await project.chat()).command("workflow", "stop")
    expect((await outcome).status).toBe("stopped")
    expect(project.model.of("worker").length).toBeLessThanOrEqual(3)
    const { code, stdout } = await project.cli(["resume", "--attach", await bed.url()])
    expect([code, stdout]).toEqual([4, expect.stringMatching(/It resets at \d\d:\d\d.*--wait/)])
  })

  slow("a server error that one request causes loses only its step", async () => {
    const outcome = await run(await usual(), fanOut(2), { worker: ({ prompt }) => (prompt === "step 0" ? DOWN : "ok") })
    expect(outcome).toMatchObject({
      status: "partial",
      result: ",ok",
      text: expect.stringContaining("Internal server error"),
    })
  })

  test.each(ROUTES)("by the %s route, a dear fan-out is held for a question, in mid-step too", async (route) => {
    const project = await bed.project(
      byRoute(route, version, { files, options: { concurrency: 3, askAbove: { cost: 4 } } }),
    )
    const chat = await project.chat()
    const script = `await mapParallel([0, 1, 2, 3, 4], (n) => agent("step " + n)); return agent("long")`
    const outcome = runIn(chat, project, script, {
      worker: ({ prompt, history }) => ({
        usage: DEAR,
        ...(prompt === "long" && history.length < 7 ? bash(`echo ${history.length} >> calls.txt`) : { text: "ok" }),
      }),
    })
    const first = await chat.question()
    expect(first.text).toMatch(/Spent: \$4\.5\d .*Queued: 2 steps.*Model: scripted\/default\. Forecast: \$7\.5\d /)
    await first.answer("Go on")
    const second = await until("the second question", async () =>
      (await chat.questions()).find(({ text }) => text !== first.text),
    )
    expect(second.text).toMatch(/Spent: \$1[56]\.\d\d .*Queued: 0 steps/)
    await second.answer("Go on")
    expect(await outcome).toMatchObject({ status: "completed", result: "ok" })
    expect(project.read("calls.txt")).toBe("0\n1\n2\n3\n4\n5\n6\n")
  })

  test("a background run asks in its chat, and /workflow resume is the yes", async () => {
    const project = await usual()
    project.workflow("background", fanOut(8))
    project.model.play(dear)
    const chat = await project.chat()
    await chat.command("workflow", "background --background")
    const said = (wanted: RegExp) =>
      until(`${wanted}`, async () => (await chat.messages()).find(({ text }) => wanted.test(text)))
    // Version 2 shows the message at once, but lists it only from the chat's next turn on.
    await until("the question", async () => (await status(project)).includes("waiting on you: Spent: $4.5"))
    expect(stepsOf(project)).toHaveLength(3)
    await chat.command("workflow", "resume")
    await said(/Forecast: \$12\.\d\d .*\/workflow resume \d/s)
    await said(/background: completed/)
    expect(stepsOf(project)).toHaveLength(8)
  })

  slow(
    "the command stops a $300 fan-out with no terminal, asks on one, and gives earlier costs in a dry run",
    async () => {
      const project = await usual()
      const attach = ["--attach", await bed.url()]
      project.workflow("dear", fanOut(200))
      project.model.play(dear)
      expect((await project.cli(["check", "dear"])).stdout).toContain("Cost: nothing to go on")
      const { code, stdout } = await project.cli(["run", "dear", ...attach])
      expect([code, stdout]).toEqual([
        4,
        expect.stringMatching(/Queued: 197 steps.*Forecast: \$300\.00.*--max-cost 450/),
      ])
      const dry = await project.cli(["run", "dear", "--dry-run"])
      expect(dry.stdout).toMatch(
        /200 steps would call a model.*\$4\.50 · 3 of 200 steps · scripted\/default.*about .*\$300\.00/s,
      )
      const terminal = project.terminal([process.execPath, CLI, "resume", ...attach], { columns: 300 })
      await terminal.waitFor(/Forecast: \$295\.50.*of earlier runs.*Answer:/s)
      await terminal.enter("Stop")
      await terminal.waitFor("Stopped by the user, for its cost.")
      expect(stepsOf(project)).toHaveLength(3)
    },
  )

  const nights = [true, false].flatMap((hasFallback) => ["chat", "command"].map((from) => ({ hasFallback, from })))
  slow.each(nights)(
    "a run from the $from meets a spent quota, an outage and kill -9, and repeats nothing (fallback: $hasFallback)",
    async ({ hasFallback, from }) => {
      const fallback = hasFallback ? ["scripted/other", "scripted/opus-1"] : []
      const project = await bed.project({ options: { concurrency: WIDTH, fallback, waitMinutes: 10 } })
      const night = playNight(project, hasFallback)
      project.workflow("night", fanOut(STEPS))
      if (from === "chat") void (await project.chat()).command("workflow", "night")
      const cli = from === "command" ? project.startCli(["run", "night", "--attach", await bed.url()]) : undefined
      await until(
        "the time to kill it",
        () => night.held.size === Math.min(WIDTH, STEPS - night.answered.length),
        600_000,
      )
      await (cli ?? bed).kill()
      night.isKilled = true
      const resumed = cli
        ? project.cli(["resume", "--attach", await bed.url()]).then(({ stdout }) => stdout.trim())
        : project.send("resume the last workflow")
      const names = [...Array(STEPS).keys()].map((n) => `step ${n}`)
      expect(outcomeOf(await resumed)).toMatchObject({ status: "completed", result: names.join() })
      expect(night.met).toEqual(new Set(["quota", "outage"]))
      expect(night.answered.toSorted()).toEqual(names.toSorted())
      expect(project.read("calls.txt")?.trim().split("\n").toSorted()).toEqual(names.toSorted())
      expect(new Set(project.model.of("worker").map(({ sessionId }) => sessionId)).size).toBe(STEPS)
    },
    900_000,
  )
})

/**
 * Each worker runs one command and then answers. In mid-step, the quota runs out after a quarter of the answers, and
 * the model in use goes down after half. With a fallback, neither comes back. After three quarters, nothing is answered
 * until the kill.
 */
function playNight(project: Project, hasFallback: boolean) {
  const night = { answered: [] as string[], held: new Set<string>(), met: new Set<string>(), isKilled: false }
  let resetAt = 0
  let isDown = false
  const play: Player = ({ role, prompt, model, history }) => {
    const isPast = (share: number) => history.length > 0 && night.answered.length >= share * STEPS
    if (isPast(0.25) && !resetAt) resetAt = Date.now() + (hasFallback ? 7_200_000 : 5000)
    if (model === "default" && Date.now() < resetAt) {
      night.met.add("quota")
      return spentFor(Math.ceil((resetAt - Date.now()) / 1000))
    }
    isDown ||= isPast(0.5) && !night.met.has("outage")
    if (isDown && model !== "opus-1") {
      night.met.add("outage")
      isDown = hasFallback || role !== "probe"
      return DOWN
    }
    if (role === "probe") return "OK"
    if (history.length === 0) return bash(`echo ${prompt} >> calls.txt`)
    if (isPast(0.75) && !night.isKilled) return night.held.add(prompt) && SILENCE
    night.answered.push(prompt)
    return prompt
  }
  project.model.play({ worker: play, probe: play })
  return night
}
