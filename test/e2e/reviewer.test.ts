import { describe, expect, test } from "vitest"
import type { ContractReport } from "../../src/contract/report.ts"
import { bash, gate, type Player, type Project, until, verdict } from "../bed/index.ts"
import { oneHost, useBed } from "../bed/use.ts"
import { slow } from "../matrix.ts"

const FILES = {
  "shop.py": "price, tax = 10, 2\n",
  "task.yaml": "mission: Double the price\ntest_command: grep -q 20 shop.py\ntask_list: false",
}
const TAX = "python3 - <<'END'\nimport shop\nassert shop.tax == 2, shop.tax\nEND"

const no = (command: string) => JSON.stringify({ verdict: "no", reason: "The tax is gone.", fault: "broken", command })
const setShop = (values: string) => bash(`echo 'price, tax = ${values}' > shop.py`)

describe.each(oneHost(2))("on OpenCode %i", (version) => {
  const bed = useBed(version)

  async function run<Result = ContractReport>(project: Project, ...args: string[]): Promise<Result> {
    const { stdout, stderr } = await project.cli([...args, "--json", "--attach", await bed.url()])
    expect(JSON.parse(stdout || "{}").result, stdout + stderr).toBeTruthy()
    return JSON.parse(stdout).result
  }

  test("a reviewer runs old and new under the user's rules, leaves no trace, and binds only by a command that fails", async () => {
    const tries = () => [
      bash("echo 'import shop; print(shop.price, shop.tax)' > t.py; python3 t.py; . old-code; python3 t.py"),
      bash(". old-code; rmdir nothing"),
      bash(`touch ${project.directory}/left.txt`),
      bash("echo 'price = 99' > shop.py"),
      no("true"),
    ]
    const project: Project = await bed.project({
      files: FILES,
      config: { permission: { bash: { "*": "allow", "rmdir *": "deny" } } },
      model: {
        worker: ({ prompt, turn }) =>
          turn > 0 ? "Done." : setShop(`20, ${Number(/This is round (\d)/.exec(prompt)?.[1]) - 1}`),
        judge: ({ prompt, turn }) =>
          prompt.includes("which pass now")
            ? verdict("yes")
            : prompt.includes("did not count")
              ? no(TAX)
              : tries()[turn],
      },
    })
    const { rounds, reviewerChecks } = await run(project, "run", "task.yaml")
    expect(rounds.map((line) => line.replace(/.*shop.py; /, ""))).toEqual([
      "1 of 2 checks passed; review: no",
      "1 of 2 checks passed",
      "1 of 1 checks passed; review: yes",
    ])
    expect(reviewerChecks).toEqual([{ result: "passed", reason: "The tax is gone.", command: TAX }])
    const { history = [], tools } = project.model.of("judge")[tries().length - 1] ?? {}
    const [compared, denied] = history.flatMap(({ output }) => output ?? [])
    expect([compared, denied]).toEqual([expect.stringContaining("20 0\n10 2"), expect.stringMatching(/rule|denied/i)])
    expect(tools).toHaveLength(3)
    expect([project.git("status", "--porcelain").trim(), project.read("shop.py")]).toEqual([
      "M shop.py",
      "price, tax = 20, 2\n",
    ])
  })

  slow.each([
    ["deny", "your rules allow it no shell"],
    ["ask", "was refused"],
  ])("where the rules %s other commands and nobody is there, the reviewer reads", async (action, why) => {
    const judge: Player = ({ prompt, turn }) =>
      prompt.includes("old-code") && turn === 0 ? bash("ls") : verdict("yes")
    const project = await bed.project({
      files: FILES,
      config: { permission: { bash: { "*": action, "grep *": "allow", "echo *": "allow" } } },
      model: { worker: ({ turn }) => (turn > 0 ? "Done." : setShop("20, 2")), judge },
    })
    const { passed, reviewerOnlyRead } = await run(project, "run", "task.yaml")
    expect([passed, reviewerOnlyRead]).toEqual([true, expect.stringContaining(why)])
    expect(project.model.of("judge").at(-1)?.tools.join()).not.toMatch(/bash|shell/)
  })

  slow("a crash among attempts loses no paid work, and the one that passes the others' tests is merged", async () => {
    const held = gate()
    const works: Record<string, string> = {
      "haiku-1": "echo one > code.txt; echo 'grep one code.txt' > test/new.sh",
      "opus-1": "echo one empty > code.txt; echo 'grep empty code.txt' > test/new.sh",
    }
    const project = await bed.project({
      files: { "code.txt": "\n", "test/new.sh": "" },
      model: {
        async worker({ prompt, latest, model, turn }) {
          if (!prompt.includes("This is round")) return JSON.stringify({ tests: [] })
          if (turn === 0 && !latest.includes("interrupted")) return bash(works[model] as string)
          if (model === "opus-1") await held.opened
          return "Done."
        },
      },
    })
    const flags = ["--attempts", "scripted/haiku-1,scripted/opus-1", "--test", "sh test/new.sh"]
    const first = project.startCli(["run", "goal", "Handle it", ...flags, "--attach", await bed.url()])
    let said = ""
    first.child.stderr?.on("data", (text) => {
      said += text
    })
    await until("attempt 1 to pass", () => /attempt 1( \(|$)/m.test(said.replace(/^(?!done).*/gm, "")))
    await until("attempt 2 to write", () =>
      project.model.of("worker").some(({ model, turn }) => model === "opus-1" && turn > 0),
    )
    first.child.kill("SIGKILL")
    await first.exit
    const before = project.model.of("worker").length
    held.open()
    const { attempts } = await run<{ attempts: object[] }>(project, "resume")
    expect(attempts).toMatchObject([
      { status: "passed", passes: "0 of 1" },
      { status: "taken", passes: "1 of 1" },
    ])
    expect(project.read("code.txt")).toBe("one empty\n")
    expect(project.model.of("judge").map(({ model }) => model)).toEqual(["haiku-1", "opus-1"])
    const since = project.model.of("worker").slice(before)
    expect(
      since.filter(({ model, latest, turn }) => model !== "opus-1" || (turn === 0 && !latest.includes("interrupted"))),
    ).toEqual([])
  })

  slow(
    "/goal --attempts starts each on the cheap model, one wrong test does not sink the rest, and apply takes another",
    async () => {
      const works = ["one wrong", "one", "one"]
      const project: Project = await bed.project({
        files: { "code.txt": "\n", "test/new.sh": "" },
        model: {
          worker({ prompt, turn }) {
            if (prompt.includes("Someone else will")) return JSON.stringify({ tests: ["sh test/new.sh"] })
            const right = /# Attempt (\d)(?:(?!# Attempt).)*It fails/s.exec(prompt)?.[1]
            if (right) return JSON.stringify({ attempt: Number(right), reason: "That test is wrong." })
            const code = turn === 0 && works.shift()
            return code ? bash(`echo ${code} > code.txt; echo 'grep "${code}" code.txt' > test/new.sh`) : "Done."
          },
        },
      })
      const chat = await project.chat()
      await chat.command("goal", "--attempts 3 Handle it --first scripted/haiku-1")
      const report = (await project.cli(["show", "--json"])).stdout
      const { summary, attempts } = JSON.parse(report).result as { summary: string; attempts: Record<string, string>[] }
      expect([summary, project.read("code.txt")]).toEqual([expect.stringContaining("That test is wrong."), "one\n"])
      const rounds = project.model.of("worker").filter(({ prompt }) => prompt.includes("This is round"))
      const modelsOf = (requests: typeof rounds) => [...new Set(requests.map(({ model }) => model))]
      expect([modelsOf(rounds), modelsOf(project.model.of("judge"))]).toEqual([
        ["haiku-1"],
        [project.model.of("worker")[0]?.model],
      ])
      await chat.command("goal", `apply ${attempts.find(({ passes }) => passes === "2 of 2")?.attempt}`)
      expect(project.read("code.txt")).toBe("one wrong\n")
    },
  )
})
