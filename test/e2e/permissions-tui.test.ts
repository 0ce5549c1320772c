import { describe, expect, test } from "vitest"
import { bash, outcomeOf, until } from "../bed/index.ts"
import { oneHost, useBed } from "../bed/use.ts"

const SOURCE = `const steps = { first: "touch one", second: "touch two", third: "touch three", fourth: "mkdir four" }
const answers = []
for (const [label, command] of Object.entries(steps)) answers.push(await agent(command, { label }))
return JSON.stringify(answers)`

describe.each(oneHost(2))("the TUI of OpenCode %i", (version) => {
  const bed = useBed(version)

  test("shows a worker's request with its step and command, and once, always and reject all work", async () => {
    const project = await bed.project({
      config: { permission: { bash: "ask" } },
      workflows: { sample: SOURCE },
      model: { worker: ({ prompt, turn }) => (turn === 0 ? bash(prompt) : "ran") },
    })
    const chat = await project.chat()
    const tui = await project.tui(chat)
    const shown = async (step: string, command: string) => {
      await tui.waitFor(new RegExp(`Permission required.*${command}.*Allow once`, "s"))
      await tui.waitFor(step)
    }
    const confirm = async () => {
      await tui.waitFor(/Confirm|enter confirm +esc cancel/)
      tui.press("Enter")
    }
    await tui.enter("run sample workflow")

    await shown("first", "touch one")
    expect(project.read("one")).toBeUndefined()
    tui.press("Enter")

    await shown("second", "touch two")
    tui.press("Right", "Enter")
    // Version 1 shows what "always" grants, and asks again.
    if (version === 1) await tui.waitFor("touch *").then(confirm)

    await shown("fourth", "mkdir four")
    tui.press("Right", "Right", "Enter")
    await confirm()

    await tui.waitFor("Workflow sample: partial")
    const { result } = await until("the report", async () => {
      const outcome = outcomeOf(await chat.lastText())
      return outcome.result !== undefined && outcome
    })
    expect(result).toBe('["ran","ran","ran",null]')
    expect(["one", "two", "three", "four"].map((name) => project.read(name))).toEqual(["", "", "", undefined])
  })
})
