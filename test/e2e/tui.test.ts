import { cpSync, symlinkSync } from "node:fs"
import { join } from "node:path"
import { describe, expect, test } from "vitest"
import { type Bed, CHECKOUT, SILENCE, type Terminal } from "../bed/index.ts"
import { oneHost, useBed } from "../bed/use.ts"

const SCRIPT = `
  phase("探索")
  await agent("first", { label: "读取\\x1b[31m<b>" })
  phase("审查")
  await agent("held", { label: "很慢的一步" })
  return await agent("held too", { label: "最后一步" })`

/** Under node_modules, the host compiles no JSX and resolves its own modules differently. Its cache has colons. */
function install(bed: Bed): string {
  const folder = join(bed.root, "plugin@file:/node_modules/opencode-workflow-plugin")
  for (const part of ["package.json", "bin", "src", "skill", "workflows"]) {
    cpSync(join(CHECKOUT, part), join(folder, part), { recursive: true })
  }
  symlinkSync(join(CHECKOUT, "node_modules"), join(folder, "node_modules"))
  return folder
}

async function fromPalette(tui: Terminal, typed: string, title: string) {
  tui.press("C-p")
  await tui.waitFor("Commands")
  tui.type(typed)
  await tui.waitFor(new RegExp(`${typed}\\s[\\s\\S]*${title}`))
  tui.press("Enter")
}

/** A press and a release, as a terminal reports them, on ASCII text with no wide character before it. */
function click(tui: Terminal, text: string) {
  const lines = tui.screen().split("\n")
  const row = lines.findIndex((line) => line.includes(text))
  const place = `0;${(lines[row]?.indexOf(text) ?? 0) + 2};${row + 1}`
  tui.type(`\x1b[<${place}M\x1b[<${place}m`)
}

describe.each(oneHost(1))("the panel on OpenCode %i", (version) => {
  const bed = useBed(version)

  test("shows a run from an installed package, and pauses it, skips a step, opens one and stops the run", async () => {
    const plugin = install(bed)
    const project = await bed.project({
      plugin,
      files: version === 1 ? { "tui.json": JSON.stringify({ plugin: [plugin] }) } : {},
      workflows: { x: SCRIPT },
      model: { worker: ({ prompt }) => (prompt.startsWith("held") ? SILENCE : undefined) },
    })
    const chat = await project.chat()
    const tui = await project.tui(chat, { columns: 160 })
    const reply = chat.send("run x workflow")
    const screen = await tui.waitFor(/x running[\s\S]*✓ 探索[\s\S]*● 审查[\s\S]*● 很慢的一步/)
    expect(screen).toContain("✓ 读取\\u001b[31m<b>")
    expect(screen.match(/\[stop\]/g)).toHaveLength(1)

    click(tui, "[pause]")
    await tui.waitFor(/x paused[\s\S]*\[resume\]/)
    click(tui, "[resume]")
    await tui.waitFor("[pause]")

    await fromPalette(tui, "skip a", "Workflow: skip a step")
    await tui.waitFor("the script gets null")
    tui.press("Enter")
    await tui.waitFor(/» 很慢的一步.*skipped[\s\S]*● 最后一步/)

    await project.model.waitFor("worker", 3)
    await fromPalette(tui, "open a step", "Workflow: open a step's session")
    await tui.waitFor("Open a step's session")
    await tui.enter("最后")
    // A worker's session has no sidebar, so the strip stands in.
    await tui.waitFor(/held too[\s\S]*^ +x running[\s\S]*\[stop\]/m)

    click(tui, "[stop]")
    await tui.waitFor("Stop x?")
    tui.press("Enter")
    expect(await reply).toContain("x: stopped")
  })
})
