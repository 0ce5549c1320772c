import { setTimeout as sleep } from "node:timers/promises"
import fc from "fast-check"
import { describe, expect, test } from "vitest"
import type { Chat } from "../bed/chat.ts"
import {
  bash,
  byRoute,
  call,
  failure,
  gate,
  type ModelScript,
  outcomeOf,
  type Player,
  type Project,
  type ProjectSpec,
  type Reply,
  type Response,
  SILENCE,
  until,
  workflowAgent,
} from "../bed/index.ts"
import { oneHost, useBed } from "../bed/use.ts"
import { dealt } from "../matrix.ts"

const WORKFLOWS = {
  survey: `const first = await agent("first")
const three = await parallel(["a", "b", "c"].map((name) => () => agent(name)))
return await agent([first, ...three].join(", "))`,
  two: `await agent("first")\nreturn await agent("second")`,
  asks: `await agent("first")\nreturn await ask("Deploy?", { default: "no" })`,
  touches: `await agent("first")\nreturn (await sh("touch " + args)).ok`,
  pipes: `return await pipeline([args], (name) => sh("touch " + name), () => agent("after"))`,
  chain: `let n = 0\nwhile (n < 14) await agent("step " + n++)\nreturn n`,
}
const STEPS = ["a", "b", "c", "did: first, did: a, did: b, did: c", "first"]
const RESULT = `did: ${STEPS[3]}`
const CHATS = "Shall I go on?"
const REFUSED = failure(400, "No such model.")
const LONG_WAIT = failure(429, "Slow down.", { "retry-after": "7200" })
const FREE_TIER_ERROR = {
  type: "FreeTierError",
  message: "Error from provider (Console): OpenCode's free tier can only be used from within OpenCode",
}
const FREE_TIER: Response = { error: { status: 403, message: "", body: { type: "error", error: FREE_TIER_ERROR } } }

/** What the workflow agent does in place of a right response, and what the report then says of it. */
const FAULTS: Record<string, { reply(right: Response): Reply; says?: RegExp; stalls?: true; at?: number }> = {
  chats: { reply: () => CHATS, says: /stopped without making its calls/ },
  "claims success": { reply: () => "Workflow survey: completed. The result is 42." },
  "answers nothing": { reply: () => "" },
  "gets a 400": { reply: () => REFUSED, says: /No such model/ },
  "gets a free tier's 403": { reply: () => FREE_TIER, says: /shell and read tools/ },
  "gets 529s": { reply: () => failure(529, "Overloaded", { "retry-after": "1" }), says: /overloaded/i },
  "is told to wait two hours": { reply: () => LONG_WAIT, says: /Slow down/ },
  "overflows its context": {
    reply: () => ({ error: { status: 400, code: "context_length_exceeded", message: "prompt is too long" } }),
  },
  "gives no finish reason": { reply: () => ({ text: "Hm.", ends: "unfinished" }) },
  "calls a tool that does not exist": { reply: () => call("nonesuch"), says: /requests with no progress/ },
  "makes malformed calls": { reply: ({ calls }) => ({ calls: calls?.map((made) => ({ ...made, raw: '{"a":' })) }) },
  "breaks off in mid-batch": { reply: ({ calls }) => ({ calls: calls?.slice(0, 2), breaksOff: sleep(300) }), at: 2 },
  stalls: { reply: () => SILENCE, says: /no progress for 3 s/, stalls: true },
  "stalls in mid-batch": { reply: ({ calls }) => ({ calls: calls?.slice(0, 2), silent: true }), stalls: true, at: 2 },
  babbles: { reply: () => ({ text: "la ".repeat(20_000), typingMs: 600_000 }), stalls: true },
}

/** Behaves for `requests` requests, and never again. */
function failsAfter(requests: number, fault: Reply | ((right: Response) => Reply)): Player {
  let made = 0
  return (request) =>
    made++ < requests ? undefined : typeof fault === "function" ? fault(workflowAgent(request)) : fault
}

describe.each(oneHost(2))("a run whose workflow agent fails, on OpenCode %i", (version) => {
  const bed = useBed(version)

  /** Most of a fault is waiting, so tests share a project at once, and each chat has a model script of its own. */
  function sharedBy(spec: ProjectSpec) {
    const scripts = new Map<string, ModelScript>()
    const chatOf = new Map<string, string>()
    const play: Player = (request) => {
      const { sessionId, parentId = sessionId, role } = request
      chatOf.set(sessionId, chatOf.get(parentId) ?? parentId)
      return scripts.get(chatOf.get(sessionId) ?? "")?.[role]?.(request)
    }
    let made: Promise<Project> | undefined
    return async (script: ModelScript, agent?: string) => {
      made ??= bed.project({
        ...byRoute("task", version, {
          options: { dispatch: "auto", ...spec.options },
          config: { permission: { bash: "ask" } },
        }),
        workflows: WORKFLOWS,
        model: { main: play, workflow: play, worker: play },
      })
      const project = await made
      const chat = await project.chat(agent)
      scripts.set(chat.id, script)
      const of = (role: "main" | "workflow" | "worker") =>
        project.model.of(role).filter(({ sessionId }) => chatOf.get(sessionId) === chat.id)
      // A compaction's request has no tools, and is no step.
      const steps = () => {
        const workers = of("worker").filter(({ tools }) => tools.length > 0)
        return [...new Map(workers.map(({ sessionId, prompt }) => [sessionId, prompt])).values()]
      }
      const quiet = () =>
        until("the chat's sessions to stop", async () => {
          const busy = (await project.api.busy()).filter((id) => id === chat.id || chatOf.get(id) === chat.id)
          return busy.length === 0
        })
      return { project, chat, of, steps, quiet }
    }
  }
  const usual = sharedBy({})
  const impatient = sharedBy({ options: { silenceMs: 3000 } })

  const start = (chat: Chat, isCommand: boolean, name: string) =>
    (isCommand ? chat.command("workflow", name) : chat.send(`run ${name} workflow`)).then(outcomeOf)

  // Every fault once, at a request and by a way in that the seed picks. The fifth request follows the run's end.
  const seed = Number(process.env.SEED ?? version)
  const points = fc.sample(fc.tuple(fc.nat(4), fc.boolean()), { seed, numRuns: 100, unbiased: true })
  const cases = Object.entries(FAULTS).map(([name, fault], index) => {
    const [picked = 0, byCommand = false] = points[index] ?? []
    const after = fault.at ?? picked
    return { name, ...fault, after, isCommand: byCommand || after === 0 }
  })

  test.concurrent.each(dealt(cases, 0, 3))(
    `if it $name after $after requests (seed ${seed}, command $isCommand), each step runs once and the chat gets the result`,
    async ({ reply, says, stalls, after, isCommand }) => {
      const { chat, steps, quiet } = await (stalls ? impatient : usual)({ workflow: failsAfter(after, reply) })
      const { status, result, text } = await start(chat, isCommand, "survey")
      expect({ status, result }, text).toEqual({ status: "completed", result: RESULT })
      expect(steps().toSorted()).toEqual(STEPS)
      if (says && after < 4) expect(text).toMatch(says)
      expect(text).not.toContain("is 42")
      await quiet()
    },
  )

  test.concurrent.each([
    { what: "a free tier's 403", reply: FREE_TIER, says: /free tier.*shell and read tools/s },
    { what: "a long wait", reply: LONG_WAIT, says: /Slow down/ },
    { what: "chatter", reply: CHATS, says: /stopped without making its calls/ },
  ])("$what before it has named the workflow is explained, with a way that works", async ({ reply, says }) => {
    const { chat, steps } = await usual({ workflow: () => reply })
    const { text } = await start(chat, false, "two")
    expect(text).toMatch(says)
    expect(text).toMatch(/Nothing was run.*`\/workflow NAME/s)
    expect(steps()).toEqual([])
    expect((await start(chat, true, "two")).result).toBe("did: second")
  })

  test.concurrent.each([
    { what: "never called a tool", after: 0, reply: CHATS, isCommand: true },
    { what: "chatted", after: 2, reply: CHATS, isCommand: false },
    { what: "was refused", after: 2, reply: REFUSED, isCommand: false },
    { what: "was given up", after: 2, reply: LONG_WAIT, isCommand: true },
  ])("after it $what, Esc stops the run and the chat learns of it", async ({ after, reply, isCommand }) => {
    const { chat, of, steps, quiet } = await usual({
      workflow: failsAfter(after, reply),
      worker: ({ prompt }) => (prompt === "first" ? undefined : SILENCE),
    })
    const ended = start(chat, isCommand, "survey")
    await until("three steps at once", () => steps().length === 4)
    await chat.interrupt()
    await ended
    await quiet()
    await until("the main agent to be told", async () => {
      await chat.send("what happened?")
      return of("main").at(-1)?.raw.includes("Workflow survey: stopped")
    })
    expect(steps()).toHaveLength(4)
  })

  test.concurrent.each([0, 1])("after %i requests, a worker's permission request is still seen", async (after) => {
    const { project, chat } = await usual({
      workflow: failsAfter(after, LONG_WAIT),
      worker: ({ prompt, turn }) => (prompt === "second" && turn === 0 ? bash(`touch worker-${after}`) : undefined),
    })
    const ended = start(chat, true, "two")
    const request = await chat.permission()
    expect(project.read(`worker-${after}`)).toBeUndefined()
    await request.reply("once")
    expect((await ended).status).toBe("completed")
    expect(project.read(`worker-${after}`)).toBe("")
  })

  test.concurrent.each([0, 1])("after %i requests, sh() is asked for, or refused with the reason", async (after) => {
    const { project, chat } = await usual({ workflow: failsAfter(after, REFUSED) })
    const ended = start(chat, true, `touches sh-${after}`)
    const canAsk = version === 2 || after > 0
    if (canAsk) await (await chat.permission()).reply("once")
    expect((await ended).text).toMatch(canAsk ? /completed/ : /failed.*approval is needed.*permission\.bash/s)
    expect(project.read(`sh-${after}`)).toBe(canAsk ? "" : undefined)
  })

  test.concurrent("a request that is on the screen when it is given up can still be allowed", async () => {
    const seen = gate()
    const { project, chat, of } = await usual({
      workflow: ({ turn }) => (turn === 0 ? call("workflow-parse", {}) : seen.opened.then(() => LONG_WAIT)),
    })
    const ended = start(chat, true, "pipes shown")
    const request = await chat.permission()
    seen.open()
    await until("its failure", () => of("workflow").some(({ response }) => response?.error))
    await until("its end", async () => !(await project.api.busy()).includes(request.sessionId))
    await request.reply("once")
    expect((await ended).status).toBe("completed")
    expect(project.read("shown")).toBe("")
  })

  // Not beside the others: a session with no parent that begins during another chat's call is taken for that call's.
  test.each([
    { way: "--background", start: (chat: Chat) => chat.command("workflow", "two --background"), after: 0 },
    { way: "a session of its own", start: (chat: Chat) => chat.send("run two workflow"), after: 1, agent: "workflow" },
  ])("with $way, the report still reaches the chat", async ({ start, after, agent }) => {
    const { chat } = await usual({ workflow: failsAfter(after, LONG_WAIT) }, agent)
    await start(chat)
    await until("the report", async () => (await chat.messages()).some(({ text }) => text.includes("did: second")))
  })

  test.concurrent("a later ask() takes its default, and the report says why", async () => {
    const { chat } = await usual({ workflow: failsAfter(1, CHATS) })
    const { result, text } = await start(chat, false, "asks")
    expect(result).toBe("no")
    expect(text).toContain('"Deploy?" was not put to the user')
  })

  // Version 2 makes no call before the response has ended, and no request until the call has.
  if (version === 1) {
    test.concurrent.each(["answer", "dismiss", "interrupt"] as const)(
      "if it fails while its question is open, the user can still %s",
      async (action) => {
        const asked = gate()
        let hasAsked = false
        const { project, chat, of, quiet } = await usual({
          workflow(request) {
            if (hasAsked) return REFUSED
            const right = workflowAgent(request)
            hasAsked = right.calls?.[0]?.tool === "question"
            return hasAsked ? { ...right, breaksOff: asked.opened } : undefined
          },
        })
        const ended = start(chat, false, "asks")
        const question = await chat.question()
        asked.open()
        await until("its failure", () => of("workflow").some(({ response }) => response?.error))
        await until("its end", async () => !(await project.api.busy()).includes(question.sessionId))
        await (action === "interrupt" ? chat.interrupt() : question[action]("yes"))
        const outcome = await ended
        if (action !== "interrupt")
          expect(outcome).toMatchObject(action === "answer" ? { result: "yes" } : { status: "stopped" })
        await quiet()
        await until("no question", async () => (await chat.questions()).length === 0)
      },
    )
  }

  test.concurrent("a long chain goes direct after 12 of its turns", async () => {
    const { chat, of } = await usual({})
    expect((await start(chat, false, "chain")).result).toBe("14")
    const calls = of("workflow").flatMap(({ response }) => response?.calls ?? [])
    expect(calls.map(({ tool }) => tool.replace("subagent", "task"))).toEqual([
      "workflow-parse",
      ...Array(11).fill("task"),
      "workflow-run",
    ])
  })

  test.concurrent.each([
    { what: "is refused", reply: REFUSED },
    { what: "is told to wait two hours", reply: LONG_WAIT },
    { what: "says nothing of the run", reply: "Nice weather." },
  ])("if the chat's own model $what, /workflow still runs and the chat shows its status", async ({ reply }) => {
    const { chat } = await usual({ main: () => reply, workflow: () => reply })
    void start(chat, true, "two").catch(() => {})
    await until("the status", async () => (await chat.messages()).some(({ text }) => text.includes("two: completed")))
    await chat.interrupt()
  })

  if (version === 2) {
    test.concurrent.each([
      { what: "fails", reply: FREE_TIER },
      { what: "stalls", reply: SILENCE },
    ])("if the request that acknowledges /workflow $what, the chat waits for the report", async ({ reply }) => {
      const { chat } = await usual({ main: ({ tools }) => (tools.length === 0 ? reply : undefined) })
      expect((await start(chat, true, "two")).result).toBe("did: second")
    })

    test.concurrent.each([
      { what: "is refused", reply: REFUSED },
      { what: "never ends its answer", reply: { finish: "content_filter" } as const },
    ])("if the chat's own model $what, Esc still stops /workflow", async ({ reply }) => {
      const { chat, of, steps, quiet } = await usual({ main: () => reply, worker: () => SILENCE })
      void start(chat, true, "two")
      await until("a step, and the failure", () => steps().length > 0 && of("main")[0]?.endedAt)
      await until("the run to stop", async () => {
        await chat.interrupt()
        return of("worker")[0]?.aborted
      })
      await quiet()
      expect(steps()).toEqual(["first"])
    })
  }
})
