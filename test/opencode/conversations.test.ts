import { setImmediate } from "node:timers/promises"
import { expect, it } from "vitest"
import type { ChatAdapter } from "../../src/opencode/chat/adapter.ts"
import { Conversations, MAX_WAITING } from "../../src/opencode/chat/conversations.ts"
import { Watchers } from "../../src/opencode/wire/watchers.ts"
import { parseOptions } from "../../src/options.ts"
import { realClock } from "../../src/util/clock.ts"

/** Workflow agents that end without opening a run, which is all that these tests ask of a host. */
function setUp(announcesEnd = false) {
  const [posted, forgotten]: [string[], string[]] = [[], []]
  const watchers = new Watchers(
    () => ({}),
    (id) => forgotten.push(id),
  )
  const driver: Partial<ChatAdapter["driver"]> = {
    watch: (id, listener) => watchers.add(id, listener),
    lastTurn: async () => ({ kind: "answer", text: "Hello." }),
  }
  const post: ChatAdapter["post"] = async (chatId, _, wake) => void posted.push(`${chatId} ${wake ? "woken" : "left"}`)
  const adapter = { driver, clock: realClock, options: parseOptions({}), announcesEnd, post } as ChatAdapter
  const conversations = new Conversations()
  const begin = (sessionId: string, chatId = "chat") => conversations.begin(adapter, { sessionId, chatId }, "Run it")
  return { conversations, begin, posted, forgotten }
}

it("keeps only the latest reports that no chat has taken, and nothing else of their sessions", async () => {
  const { conversations, begin, forgotten } = setUp()
  const ids = Array.from({ length: 3 * MAX_WAITING }, (_, index) => `agent-${index}`)
  begin("still-open")
  for (const id of ids) {
    begin(id)
    await conversations.turnEnded(id)
  }
  await setImmediate()
  expect(ids.filter((id) => conversations.unreported(id))).toEqual(ids.slice(-MAX_WAITING))
  expect([ids.filter((id) => conversations.running(id)), forgotten]).toEqual([[], ids])
  expect(await conversations.takeReport("still-open")).toContain("Nothing was run")
  expect(conversations.unreported("still-open")).toBeUndefined()
})

it("posts a background agent's report once, whichever of its call and its turn ends first", async () => {
  const { conversations, begin, posted } = setUp()
  for (const id of ["slow", "quick"]) begin(id, `of-${id}`)
  await conversations.detach("slow")
  await conversations.turnEnded("quick")
  expect(posted).toEqual([])
  await conversations.detach("quick")
  for (const id of ["slow", "slow", "quick"]) await conversations.turnEnded(id)
  expect(posted).toEqual(["of-quick woken", "of-slow woken"])
})

it("leaves that report to a host that tells the chat itself", async () => {
  const { conversations, begin, posted } = setUp(true)
  begin("agent")
  await conversations.detach("agent")
  await conversations.turnEnded("agent")
  expect([posted, await conversations.takeReport("agent")]).toEqual([[], expect.stringContaining("Nothing was run")])
})

it("does not wake a chat that was interrupted", async () => {
  const { conversations, begin, posted } = setUp()
  begin("agent")
  await conversations.callInterrupted("agent")
  begin("own", "own")
  conversations.get("own")?.agentInterrupted()
  await conversations.turnEnded("own")
  expect(posted).toEqual(["chat left", "own left"])
})
