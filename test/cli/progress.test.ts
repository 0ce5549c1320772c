import { expect, test } from "vitest"
import { Progress } from "../../src/cli/progress.ts"
import type { RunEvent } from "../../src/engine/events.ts"
import type { RunState } from "../../src/engine/state.ts"
import { deferred } from "../../src/util/abort.ts"
import { started, stateOf, stepEvents } from "../report/fixtures.ts"

const ESCAPES = "\x1b]0;title\x07\x9b2J"
const SPELT_OUT = "\\u001b]0;title\\u0007\\u009b2J"

function watch(isTTY: boolean, state: RunState, ...events: RunEvent[]) {
  const written: string[] = []
  const stream = { isTTY, columns: 80, rows: 24, hasColors: () => false, write: (text: string) => written.push(text) }
  const progress = new Progress(stream, { TERM: "xterm" })
  const { promise: done, resolve } = deferred<RunState>()
  const shown = progress.show({ state, events: [state.start, ...events], subscribe: () => () => {}, done })
  const end = async () => {
    resolve(state)
    await shown
    return written.join("")
  }
  return { progress, written, end }
}

test.each([true, false])("escapes in labels and logs stay text (terminal: %s)", async (isTTY) => {
  const state = stateOf(started(), stepEvents({ label: ESCAPES, end: "running" }))
  const run = watch(isTTY, state, { type: "log", at: 0, text: ESCAPES }, { type: "step.started", at: 0, id: ESCAPES })
  const output = await run.end()
  expect(output.split(SPELT_OUT)).toHaveLength(3)
  expect(output).not.toContain("\x07")
})

test("a prompt has the screen to itself, and what was logged meanwhile comes after it", async () => {
  const { progress, written, end } = watch(true, stateOf(started(), stepEvents({ label: "a", end: "waiting" })))
  await progress.aside(async () => {})
  const height = written.join("").split("\n").length - 1
  written.length = 0
  await progress.aside(async () => {
    progress.say("meanwhile")
    await end()
    expect(written[0]).toBe(`\r\x1b[${height}A\x1b[J`)
    expect(written.join("")).not.toMatch(/meanwhile|demo/)
  })
  expect(written.at(-1)).toMatch(/^meanwhile\n.*demo running/)
})
