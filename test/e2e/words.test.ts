import { describe, expect, test } from "vitest"
import { bash, gate, type Player, until } from "../bed/index.ts"
import { oneHost, useBed } from "../bed/use.ts"
import { slow } from "../matrix.ts"

const CHECK = "grep -q new a.txt"

/** Does what the latest message asks for. `held` is awaited in the middle of the first round. */
function worker(terms: object, held?: () => Promise<unknown>): Player {
  return async ({ prompt, latest, results }) => {
    if (latest.includes("A check fails")) return JSON.stringify({ cause: "job" })
    if (!prompt.includes("This is round")) return JSON.stringify({ tests: [CHECK], ...terms })
    const wish = [...latest.matchAll(/add (\w+)\.txt/g)][0]?.[1]
    if (results.length === 0)
      return bash(wish ? `echo x > ${wish}.txt` : "echo new > a.txt; sed -i.bak s/1/2/ keys.txt; rm *.bak")
    if (wish || !held || results.length > 1) return "The work is done. <done/>"
    await held()
    return bash("echo finished > call.txt")
  }
}

describe.each(oneHost(2))("on OpenCode %i", (version) => {
  const bed = useBed(version)
  const files = { "a.txt": "old\n", "keys.txt": "SECRET 1\n" }

  test("a goal is read and added to while its chat is busy, added to after it passes, committed and undone", async () => {
    const [reached, held] = [gate(), gate()]
    const hold = () => {
      reached.open()
      return held.opened
    }
    const config = { permission: { read: { "*keys.txt": "deny" } } }
    const project = await bed.project({ files, config, model: { worker: worker({}, hold) } })
    const chat = await project.chat()
    const shown = async () => (await chat.messages()).map(({ text }) => text).join("\n")
    const goal = chat.command("goal", "make it new")
    await reached.opened
    expect((await project.cli(["diff"])).stdout).toContain("-old\n+new\n")
    const typed = [chat.command("goal", "diff"), chat.command("goal", "also add b.txt")]
    const journal = async () => (await project.cli(["also", "add c.txt"])).stdout
    expect(await journal()).toContain("at its next turn")
    held.open()
    await Promise.all([goal, ...typed])
    await until("both answers", async () => /Added to run/.test(await shown()) && /\+new/.test(await shown()))
    expect(await shown()).toContain("read rules withhold it: keys.txt")

    const requests = project.model.of("worker").filter(({ prompt }) => prompt.includes("This is round"))
    expect(requests.every(({ prompt }) => prompt.includes("This is round 1."))).toBe(true)
    const told = requests.find(({ latest }) => latest.includes("The user has added"))
    expect([told?.latest.includes("add b.txt"), told?.latest.includes("add c.txt")]).toEqual([true, true])
    expect([project.read("call.txt"), told?.messages.some(({ text }) => text.includes("The work is done"))]).toEqual([
      "finished\n",
      false,
    ])
    expect(project.model.of("judge")[0]?.prompt).toMatch(/Acceptance\n(- .*add [bc].txt\n){2}/)

    await chat.command("workflow", "also add d.txt")
    expect(project.read("d.txt")).toBe("x\n")
    await chat.command("goal", "commit")
    expect(project.git("log", "-1", "--format=%B")).toMatch(/^make it new\n.*Also: add d.txt\n\nPasses: grep/s)
    expect(project.git("status", "--porcelain")).toBe("")
    expect((await project.cli(["undo"])).stdout).toContain("No commit was changed")
    expect([project.read("a.txt"), project.read("d.txt")]).toEqual(["old\n", undefined])
    expect(JSON.stringify(project.model.requests)).not.toContain("SECRET")
  })

  slow(
    "a commit that the goal asks for is made by code under the bash rules, and one that is typed is made anyway",
    async () => {
      const terms = { commit: true, commitWords: "and commit it" }
      const config = { permission: { bash: { "git commit *": "ask" } } }
      const project = await bed.project({ files, config, model: { worker: worker(terms) } })
      const chat = await project.chat()
      const goal = chat.command("goal", "make it new, and commit it")
      const request = await chat.permission()
      expect([project.read("a.txt"), project.git("rev-list", "--count", "HEAD").trim()]).toEqual(["new\n", "1"])
      await request.reply("once")
      await goal
      expect(project.git("log", "-1", "--format=%s").trim()).toBe("make it new")
      expect(project.model.of("worker").at(-1)?.prompt).not.toContain("commit it")

      await chat.command("goal", "add b.txt --commit")
      expect(project.git("log", "-1", "--format=%s").trim()).toBe("add b.txt")
    },
  )
})
