import { describe, expect, test } from "vitest"
import { bash, type Chat, edit, outcomeOf, type Player, until, verdict } from "../bed/index.ts"
import { CLI } from "../bed/project.ts"
import { oneHost, useBed } from "../bed/use.ts"
import { slow } from "../matrix.ts"

const ASKING = { permission: { bash: "ask", edit: "ask" } }
const CHECK = "grep -q 20 src/shop.py"
const FILES = { "src/shop.py": "price = 10\ntax = 2\n" }

/** Says yes, once, to every request until the turn ends. Gives them in order. */
async function allowEach(chat: Chat, turn: Promise<string>): Promise<string[]> {
  const asked: string[] = []
  let isOver = false
  const end = () => {
    isOver = true
  }
  turn.then(end, end)
  for (;;) {
    const request = await until("a request", async () => isOver || (await chat.permissions())[0])
    if (request === true) return asked
    asked.push(`${request.permission} ${request.patterns.join()}`)
    await request.reply("once")
  }
}

describe.each(oneHost(1))("with bash and edit on ask, on OpenCode %i", (version) => {
  const bed = useBed(version)

  slow("a goal asks once for its check, shows an edit's diff, and asks about the reviewer's own command", async () => {
    const worker: Player = ({ system, prompt, latest, turn }) => {
      if (latest.includes("A check fails")) return JSON.stringify({ cause: "job" })
      if (prompt.includes("Someone else")) return JSON.stringify({ tests: [CHECK] })
      return (
        [edit(`${/Working directory: (.*)/.exec(system)?.[1]}/src/shop.py`, "10", "20 # \u001b[2J"), bash(CHECK)][
          turn
        ] ?? "Doubled."
      )
    }
    const judge: Player = ({ turn }) => [bash(CHECK), bash("wc src/shop.py")][turn] ?? verdict("yes")
    const project = await bed.project({ config: ASKING, files: FILES, model: { worker, judge } })
    const chat = await project.chat()
    const tui = await project.tui(chat)
    const turn = chat.command("goal", "double the price")

    await tui.waitFor(/Permission required.*each time that this run/s)
    await (await chat.permission()).reply("once")
    const screen = await tui.waitFor(/Permission required.*price = 10.*price = 20/s)
    // Version 2 shows the worker's own request, with a path in the copy.
    expect(screen).toMatch(version === 1 ? /Edit by workflow step "[^"]*round 1": src\/shop.py/ : "→ Edit ")
    await (await chat.permission()).reply("once")

    expect(await allowEach(chat, turn)).toEqual([expect.stringContaining("wc src/shop.py")])
    expect(outcomeOf(await turn).status).toBe("completed")
    expect(project.read("src/shop.py")).toContain("price = 20")
    expect(project.model.of("workflow").flatMap(({ tools }) => tools)).not.toContain("edit")
    tui.close()
  })

  test("a review asks once for all its git, and the next run asks again", async () => {
    const project = await bed.project({ config: ASKING, files: FILES, model: { worker: () => '{"findings":[]}' } })
    project.write({ "src/shop.py": "price = 20\n" })
    const chat = await project.chat()
    for (const words of ["", "HEAD"]) {
      const turn = chat.command("review-changes", words)
      expect(await allowEach(chat, turn)).toEqual([expect.stringMatching(/only read this repository/)])
      expect(outcomeOf(await turn).status).toBe("completed")
    }
  })

  test('"always" for an edit in a copy covers later steps, and not the chat', async () => {
    const worker: Player = ({ prompt, turn }) => (turn === 0 ? edit("src/shop.py", prompt.slice(0, 3), "x") : "Done.")
    const sample = `for (const word of ["tax", "pri"]) await agent(word, { isolation: "worktree" })`
    const project = await bed.project({ config: ASKING, files: FILES, workflows: { sample }, model: { worker } })
    const chat = await project.chat()
    const turn = chat.command("workflow", "sample")
    await (await chat.permission()).reply("always")
    expect(await allowEach(chat, turn)).toEqual([])
    // Version 2 saves it for the project by itself.
    if (version === 2) return
    project.model.play({ main: ({ results }) => (results.length > 0 ? "Done." : edit("src/shop.py", "2", "3")) })
    const own = await project.chat()
    expect(await allowEach(own, own.send("raise it"))).toEqual(["edit src/shop.py"])
  })

  test("the terminal shows the diff, with the step and the project's own path", async () => {
    const worker: Player = ({ turn }) => (turn === 0 ? edit("src/shop.py", "10", "20 # \u001b[2J") : "Done.")
    const sample = `await agent("double it", { label: "double", isolation: "worktree" })`
    const project = await bed.project({ config: ASKING, files: FILES, workflows: { sample }, model: { worker } })
    const terminal = project.terminal([process.execPath, CLI, "run", "sample", "--attach", await bed.url()])
    expect(await terminal.waitFor("Allow?")).toMatch(
      /"double" needs permission for edit:\n {2}src\/shop.py\n {2}@@.*\n {2}-price = 10\n {2}\+price = 20 # \\u001b\[2J\n/,
    )
    await terminal.enter("yes")
    await terminal.waitFor("completed")
  })
})
