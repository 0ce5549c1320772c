import { describe, expect } from "vitest"
import { type ModelScript, mainAgent, until } from "../bed/index.ts"
import { oneHost, useBed } from "../bed/use.ts"
import { slow } from "../matrix.ts"

const PATHS = " pkg/__init__.py src/**/*.ts,lib/**/*.js C:\\repo\\_build"
const REVIEW = `export const meta = { name: "look", description: "Looks for faults" }
return { summary: "One fault.", findings: [{ file: "a.js", line: 3, severity: "high", title: "Fault " + args + ${JSON.stringify(PATHS)} }] }`
/** Hands a run over, and then says nothing of its report. */
const terse: ModelScript = {
  main: (request) => (request.latest.startsWith("run") && request.results.length === 0 ? mainAgent(request) : "Fine."),
}

describe.each(oneHost(1))("the TUI of OpenCode %i", (version) => {
  const bed = useBed(version)

  slow(
    "shows each run's outcome once, whatever the chat's model says, and describes a workflow in its menu",
    async () => {
      const project = await bed.project({ workflows: { look: REVIEW }, model: terse })
      const chat = await project.chat()
      const tui = await project.tui(chat, { rows: 90 })
      const starts = {
        typed: () => chat.command("look", "typed"),
        asked: () => chat.send('run look workflow with args "asked"'),
        background: () => chat.command("look", "background --background"),
      }
      for (const [how, start] of Object.entries(starts)) {
        await start()
        await tui.waitFor(`1. [high] a.js:3: Fault ${how}${PATHS}`)
        await until("the chat to rest", async () => (await project.api.busy()).length === 0)
      }
      tui.type("/loo")
      const screen = await tui.waitFor("Looks for faults")
      expect([screen.match(/look: completed ·/g)?.length, screen.match(/Next: \/workflow show/g)?.length]).toEqual([
        3, 3,
      ])
      expect(screen).not.toContain("workflow-report")
    },
  )
})
