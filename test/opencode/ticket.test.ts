import { setImmediate } from "node:timers/promises"
import { describe, expect, it } from "vitest"
import type { Turn } from "../../src/engine/host.ts"
import { Ticket, type TicketDriver } from "../../src/opencode/chat/ticket.ts"
import type { SessionEvent } from "../../src/opencode/driver.ts"
import { ruleFor } from "../../src/opencode/permissions/rules.ts"
import { ABORTED } from "../../src/opencode/wire/turn.ts"

const model = { providerID: "p", modelID: "m" }
const SPEC = { title: "step", agent: "general", model, rules: [ruleFor("edit", "deny")] }
const PROMPT = { text: "Costs $& more", agent: "general", model }
const STORED: Turn = { kind: "answer", text: "stored" }
const ANEW: Turn = { kind: "answer", text: "anew" }

function setUp(stored = STORED) {
  const listeners = new Set<(event: SessionEvent) => void>()
  const aborted: string[] = []
  const driver: TicketDriver = {
    createSession: async () => "direct",
    prompt: async () => ANEW,
    lastTurn: async () => stored,
    abort: async (id) => void aborted.push(id),
    watch: (_, listener) => listeners.add(listener) && (() => listeners.delete(listener)),
  }
  return { ticket: new Ticket(driver), listeners, aborted }
}

/** A ticket whose child has been given the real prompt. */
async function running(stored?: Turn) {
  const made = setUp(stored)
  const { ticket } = made
  const turn = ticket.open(SPEC).then((id) => ticket.firstTurn(id, PROMPT))
  const given = await ticket.meet("child", `Before. ${ticket.id}`)
  return { ...made, turn, given }
}

const isPending = (promise: Promise<unknown>) => Promise.race([promise.then(() => false), setImmediate(true)])

describe("a ticket", () => {
  it("holds its call until the step has a slot", async () => {
    const { ticket } = setUp()
    const released = ticket.released()
    expect(await isPending(released)).toBe(true)
    void ticket.open(SPEC)
    expect(await released).toBe(true)
  })

  it("turns its call away if the step ends first", async () => {
    const { ticket } = setUp()
    const released = ticket.released()
    ticket.close(undefined)
    expect([await released, await ticket.closed]).toEqual([false, undefined])
  })

  it("gives the child the step's prompt and rules, and the step the child's turn once the call ends", async () => {
    const { ticket, turn, given, listeners } = await running()
    expect(given).toEqual({ prompt: { ...PROMPT, text: "Before. Costs $& more" }, rules: SPEC.rules })
    expect(await isPending(turn)).toBe(true)
    expect(ticket.end("ended")).toBe(true)
    expect([await turn, listeners.size]).toEqual([STORED, 0])
  })

  it("serves one child only", async () => {
    const { ticket } = await running()
    await expect(ticket.meet("second", ticket.id)).rejects.toThrow("has been used")
  })

  it("gives no prompt to the child of a step that was stopped meanwhile", async () => {
    const { ticket } = setUp()
    void ticket.open(SPEC)
    const met = ticket.meet("child", ticket.id)
    ticket.close(undefined)
    await expect(met).rejects.toThrow("was stopped")
  })

  it("opens the step directly if the call ends with no child, and refuses a late one", async () => {
    const { ticket } = setUp()
    const opened = ticket.open(SPEC)
    expect(ticket.end("ended")).toBe(false)
    expect([await opened, await ticket.firstTurn("direct", PROMPT)]).toEqual(["direct", ANEW])
    await expect(ticket.meet("late", ticket.id)).rejects.toThrow("has been used")
  })

  it("stays closed, with its outcome", async () => {
    const { ticket } = await running()
    expect(ticket.isAbortExpected).toBe(false)
    ticket.close({ status: "done", value: 1 })
    await ticket.abort("child")
    expect([ticket.isAbortExpected, await ticket.closed]).toEqual([true, { status: "done", value: 1 }])
  })

  it("aborts a child again until it has begun, since the host forgets an earlier abort", async () => {
    const { ticket, listeners, aborted } = await running()
    const aborting = ticket.abort("child")
    expect([await isPending(aborting), aborted]).toEqual([true, ["child"]])
    for (const listener of listeners) listener({ type: "model" })
    await aborting
    expect(aborted).toEqual(["child", "child"])
  })
})

describe("a ticket whose call the host drops", () => {
  it("prompts a child again that had not begun", async () => {
    const { ticket, turn, aborted } = await running()
    ticket.end("dropped")
    expect([await turn, aborted]).toEqual([ANEW, ["child"]])
  })

  it("leaves the session alone if the run had stopped the turn, as a resume may be using it", async () => {
    const { ticket, turn, listeners, aborted } = await running()
    for (const listener of listeners) listener({ type: "model" })
    await ticket.abort("child")
    ticket.end("dropped")
    expect([await turn, aborted]).toEqual([STORED, ["child"]])
  })

  it.each([
    [STORED, "answer"],
    [{ kind: "failed", message: ABORTED } as const, "broken"],
  ])("gives %j of a child that had begun as %s", async (stored, kind) => {
    const { ticket, turn, listeners } = await running(stored)
    for (const listener of listeners) listener({ type: "model" })
    ticket.end("dropped")
    ticket.end("ended")
    expect((await turn).kind).toBe(kind)
  })
})
