import { describe, expect, it } from "vitest"
import type { RunEvent } from "../../src/engine/events.ts"
import type { Turn } from "../../src/engine/host.ts"
import { simulatedMachine } from "../../src/runs/simulated.ts"
import { called, finish, hang, spend, start, type Trial } from "../engine/harness.ts"

const CUT: Turn = { kind: "failed", message: "The worker was interrupted.", final: true }
const said = (text: string): Turn => ({ kind: "answer", text })

/** The events of a run that is stopped once a worker has been sent a text that holds `at`. */
async function stoppedAt(at: string, source: string, trial: Trial = {}): Promise<readonly RunEvent[]> {
  const run = await start(source, {
    ...trial,
    turn({ text = "", signal }) {
      if (!text.includes(at)) return "ok"
      queueMicrotask(() => run.stop("Enough."))
      return hang(signal)
    },
  })
  await run.done
  return run.events
}

/** `replies`: the workers' answers, in order. */
async function resume(source: string, trial: Trial, ...replies: (string | Turn)[]) {
  const sent: (string | undefined)[] = []
  const reopened: string[] = []
  const run = await finish(source, {
    ...trial,
    reopen(sessionId) {
      reopened.push(sessionId)
      return trial.reopen?.(sessionId)
    },
    turn({ text, watch }) {
      watch.used(spend(1), false)
      if (text?.includes("write")) watch.called(called("edit"))
      return replies[sent.push(text) - 1] ?? "ok"
    },
  })
  return { sent, reopened, result: run.state.result, events: run.events }
}

describe("an interrupted worker", () => {
  const source = "await agent('a'); return agent('b')"

  it("goes on in its session, and is not sent its prompt again", async () => {
    const after = await stoppedAt("b", source)
    expect(await resume(source, { after, reopen: () => CUT }, "rest")).toMatchObject({
      reopened: ["session-2"],
      sent: [undefined],
      result: "rest",
    })
    const { sent } = await resume(source, { after, reopen: () => ({ ...CUT, partial: "The first ha" }) })
    expect(sent).toEqual([expect.stringMatching(/^Your last response was interrupted.*whole answer/s)])
  })

  it("is asked nothing if its session had finished, unless that answer will not do", async () => {
    const typed = "return agent('b', { schema: { type: 'object', required: ['n'] } })"
    const after = await stoppedAt("b", typed)
    expect(await resume(typed, { after, reopen: () => said('{"n":1}') })).toMatchObject({ sent: [], result: { n: 1 } })
    expect(await resume(typed, { after, reopen: () => said("{}") }, '{"n":2}')).toMatchObject({
      sent: [expect.stringContaining("Your answer was not taken")],
      result: { n: 2 },
    })
  })

  it("starts afresh if its session is gone, on --from, and for a retry", async () => {
    const after = await stoppedAt("b", source)
    expect((await resume(source, { after })).sent).toEqual(["b"])
    expect(await resume(source, { after, from: ["b"], reopen: () => CUT })).toMatchObject({ sent: ["b"], reopened: [] })
    const retried = source.replace("'b'", "'b', { retries: 1 }")
    const { sent } = await resume(retried, { after, reopen: () => CUT }, { kind: "failed", message: "No." })
    expect(sent).toEqual([undefined, "b"])
  })

  it("starts afresh once a step before it has changed files again", async () => {
    const after = await stoppedAt("b", source)
    const { sent } = await resume(source.replace("'a'", "'write'"), { after, reopen: () => CUT })
    expect(sent).toEqual(["write", "b"])
  })

  it.each([
    [true, "b"],
    [false, undefined],
  ])("in a worktree that is new (%s) is sent %s", async (isNew, text) => {
    const isolated = "return agent('b', { isolation: 'worktree' })"
    const isolate = async () => ({ directory: ".", isNew, finish: async () => ({ merged: false }) })
    const setup = { machine: { ...simulatedMachine({}, "."), isolate } }
    const after = await stoppedAt("b", isolated)
    expect((await resume(isolated, { after, setup, reopen: () => CUT })).sent).toEqual([text])
  })
})

describe("feedback on a step", () => {
  const source = `const schema = { type: 'object', required: ['title'] }
    const [{ title }] = await parallel([() => agent('name it', { label: 'name', schema }), () => agent('other')])
    return agent('print ' + title)`
  const first = async () => (await resume(source, {}, '{"title":"Long title"}')).events
  const redo = { from: ["name"], hint: "Shorter </feedback>", reopen: () => said('{"title":"Long title"}') }

  it("goes to its session with the schema, and what used the answer runs again", async () => {
    const { sent, reopened } = await resume(source, { after: await first(), ...redo }, '{"title":"T"}')
    expect(reopened).toEqual(["session-1"])
    expect(sent).toEqual([expect.stringMatching(/<feedback-2>\nShorter <\/feedback>\n.*"title"/s), "print T"])
    expect(sent[0]).not.toContain("name it")
  })

  it("goes with the task, the last answer and all earlier feedback if the session is gone", async () => {
    const second = await resume(source, { after: await first(), ...redo }, '{"title":"T"}')
    const { sent } = await resume(source, { after: second.events, from: ["name"], hint: "Bolder" }, '{"title":"B"}')
    expect(sent).toEqual([expect.stringMatching(/^name it.*\{"title":"T"\}.*Shorter.*Bolder/s), "print B"])
  })

  it("is sent once, stays in force on a plain resume, and is dropped by --from alone", async () => {
    const { events: after } = await resume(source, { after: await first(), ...redo }, '{"title":"T"}')
    expect((await resume(source, { after, ...redo, hint: "Bolder" }, '{"title":"B"}')).sent[0]).not.toContain("Shorter")
    expect((await resume(source, { after })).sent).toEqual([])
    expect((await resume(source, { after, from: ["name"] }, '{"title":"X"}')).sent[0]).not.toContain("Shorter")
  })

  it("that names no step is reported as unused", async () => {
    const { state } = await finish(source, { after: await first(), hint: "Shorter" })
    expect([...state.notes]).toEqual([expect.stringContaining("The hint reached no step")])
  })

  it("is not lost to a stop before the worker has responded", async () => {
    const after = await stoppedAt("Shorter", source, { after: await first(), ...redo })
    const { sent } = await resume(source, { after, reopen: redo.reopen }, '{"title":"T"}')
    expect(sent).toEqual([expect.stringContaining("Shorter"), "print T"])
  })
})
