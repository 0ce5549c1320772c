import { describe, expect, test } from "vitest"
import {
  bash,
  byRoute,
  type Chat,
  call,
  gate,
  HOSTS,
  inTurn,
  type ModelScript,
  outcomeOf,
  type Player,
  ROUTES,
  SILENCE,
  stepsOf,
  until,
} from "../bed/index.ts"
import { sharedProject, useBed } from "../bed/use.ts"
import { dealt } from "../matrix.ts"

const TWO_STEPS = `const first = await agent("first")\nreturn first + ", " + await agent("second")`
const ASKS = `const first = await agent("first")\nreturn first + ", " + await ask("Go on?", { choices: ["yes", "no"], default: "no" })`
const touches = inTurn(bash("touch made"), "touched")

const reportsIn = async (chat: Chat) =>
  (await chat.messages()).flatMap(({ role, text }) =>
    role === "user" && outcomeOf(text).status ? outcomeOf(text) : [],
  )

describe.each(HOSTS.filter((version) => version === 2))("OpenCode %i, with every subagent in the background", () => {
  const bed = useBed(2)

  describe.each(dealt(ROUTES, 0, 2))("by the %s route", (route) => {
    const config = { permission: { bash: { "touch *": "ask" } } }
    const shared = sharedProject(bed, byRoute(route, 2, { alwaysBackground: true, config }))

    async function start(source: string, script?: ModelScript) {
      const project = await shared()
      project.workflow("sample", source)
      project.model.play(script)
      const chat = await project.chat()
      const quiet = () => until("every session to be idle", async () => (await project.api.busy()).length === 0)
      return { project, model: project.model, chat, quiet, reply: chat.send("run sample workflow") }
    }

    test("the result reaches the chat in one turn, each step is asked once, and no answer reaches the workflow agent", async () => {
      const { project, model, reply, quiet } = await start(TWO_STEPS)
      expect(outcomeOf(await reply)).toMatchObject({ status: "completed", result: "did: first, did: second" })
      await quiet()
      expect(model.of("main")[1]?.results[0]?.output).toContain("in the background")
      expect(model.of("main")).toHaveLength(3)
      expect(model.of("worker").map(({ messages }) => messages.length)).toEqual([1, 1])
      expect(stepsOf(project)).toEqual(["first", "second"])
      expect(model.of("workflow").some(({ raw }) => raw.includes("did: "))).toBe(false)
    })

    const followUp: Player = ({ latest, history, results }) => {
      if (latest !== "enough of that" || results.length > 0) return undefined
      const sessionID = /sessionID: (\w+)/.exec(history[0]?.output ?? "")?.[1]
      return call("task", { subagent_type: "workflow", description: "Stop", prompt: "Stop", sessionID })
    }
    const stopper: Player = ({ prompt, turn }) =>
      prompt === "Stop" && turn === 0 ? call("workflow-parse", { stop: "last" }) : undefined

    test.each([
      { way: "Esc", stop: (chat: Chat) => chat.interrupt() },
      { way: "/workflow stop", stop: (chat: Chat) => chat.command("workflow", "stop") },
      { way: "a follow-up to its agent", stop: (chat: Chat) => chat.send("enough of that") },
      { way: "interrupting its agent", stop: async (chat: Chat) => chat.interrupt((await chat.children())[0]?.id) },
    ])("$way stops the run, and the chat is told once", async ({ way, stop }) => {
      const script = { main: followUp, workflow: stopper, worker: () => SILENCE }
      const { project, model, chat, quiet } = await start(TWO_STEPS, script)
      await model.waitFor("worker")
      await stop(chat)
      await until("the report", async () => (await reportsIn(chat)).length > 0)
      await until("the model to read it", () => model.of("main").some(({ raw }) => raw.includes("sample: stopped")))
      await quiet()
      expect(await reportsIn(chat)).toMatchObject([{ status: "stopped" }])
      // Interrupted just as a response begins, the host may keep its connection for 10 s.
      await until("the worker's request to end", () => model.open.length === 0)
      expect(stepsOf(project)).toEqual(["first"])
      if (way === "Esc") expect(model.of("main").at(-1)?.tools).toEqual([])
    })

    test("a worker's permission request is shown, and the answer counts", async () => {
      const { project, chat, reply } = await start(`return await agent("make")`, { worker: touches })
      await (await chat.permission()).reply("once")
      expect([outcomeOf(await reply).result, project.read("made")]).toEqual(["touched", ""])
      project.git("clean", "--force", "made")
    })

    test("a question is shown, and the answer reaches the script", async () => {
      const { chat, reply } = await start(ASKS)
      await (await chat.question()).answer("yes")
      expect(outcomeOf(await reply).result).toBe("did: first, yes")
    })

    test("`opencode run` waits for the result, and answers what nobody can be asked", async () => {
      const project = await shared()
      project.workflow("sample", ASKS)
      project.model.play({ worker: touches })
      const args = ["run", "--server", await bed.url(), "run", "sample", "workflow"]
      const { code, stdout } = await bed.spawn("opencode", args, project.directory).exit
      expect([code, outcomeOf(stdout).result, project.read("made")]).toEqual([0, "touched, no", undefined])
    })

    test("the chat answers the user while the run goes on", async () => {
      const { open, opened } = gate()
      const { model, chat, reply } = await start(TWO_STEPS, { worker: () => opened.then(() => undefined) })
      await Promise.all([model.waitFor("worker"), model.waitFor("main", 2)])
      void chat.send("hello")
      await until("the answer", async () => (await chat.messages()).filter(({ text }) => text === "hello").length === 2)
      open()
      expect(outcomeOf(await reply).status).toBe("completed")
    })

    test("if the workflow agent fails, the chat gets the run's report and not that failure", async () => {
      const workflow: Player = ({ turn }) => (turn > 0 ? { error: { status: 400, message: "No." } } : undefined)
      const { model, reply } = await start(TWO_STEPS, { workflow })
      expect(outcomeOf(await reply).result).toBe("did: first, did: second")
      expect(model.of("main").some(({ raw }) => raw.includes("<subagent sessionID"))).toBe(false)
    })
  })
})
