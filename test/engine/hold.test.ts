import { expect, it, vi } from "vitest"
import { RunState } from "../../src/engine/state.ts"
import { statusText } from "../../src/report/text.ts"
import { treeRows } from "../../src/report/tree.ts"
import { deferred } from "../../src/util/abort.ts"
import { start } from "./harness.ts"

const PAUSE = { kind: "pause", reason: "Paused by the user." } as const

/** Step a is at work when the run is held, b waits for its slot, and the rest are made while it is held. */
async function heldRun() {
  const first = deferred<string>()
  const started: string[] = []
  const run = await start(`await Promise.all([agent("a").then(() => Promise.all([sh("c"), ask("d")])), agent("b")])`, {
    options: { concurrency: 1 },
    agent: (prompt) => started.push(prompt) && first.promise,
    sh: (command) => String(started.push(command)),
    ask: (question) => String(started.push(question)),
  })
  await vi.waitFor(() => expect(started).toEqual(["a"]), 20_000)
  run.hold(PAUSE)
  first.resolve("ok")
  await vi.waitFor(() => expect(run.state.steps.size).toBe(4), 20_000)
  await run.quiet()
  return { run, started }
}

it("a held run finishes what has started, and starts nothing until its last hold is released", async () => {
  const { run, started } = await heldRun()
  run.hold({ kind: "provider", reason: "No quota." })
  run.release("pause")
  await new Promise(setImmediate)
  expect(started).toEqual(["a"])
  run.release("provider")
  expect((await run.done).status).toBe("completed")
  expect(started.toSorted()).toEqual(["a", "b", "c", "d"])
})

it("a hold shows its reason and its end to whoever reads the journal, and a stop ends it", async () => {
  const { run, started } = await heldRun()
  const now = new Date(2030, 0, 1, 23, 0).getTime()
  run.hold({ kind: "provider", reason: "The quota of a/b is spent.", until: now + 90 * 60_000 })
  const state = RunState.from(run.events)
  const said = "waiting until 00:30 on Wed Jan 02 (in 1h30m): The quota of a/b is spent."
  expect(statusText(state, now)).toContain(`Held:\n- paused: Paused by the user.\n- ${said}`)
  const rows = treeRows(state, { columns: 36, rows: 20 }, now).map(({ spans }) => spans.map((s) => s.text).join(""))
  expect(rows.join("").replaceAll(" ", "")).toContain(said.replaceAll(" ", ""))
  run.stop("Enough.")
  await run.done
  expect([run.state.status, run.state.holds.size, started]).toEqual(["stopped", 0, ["a"]])
})
