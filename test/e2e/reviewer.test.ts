import { describe, expect, test } from "vitest"
import type { ContractReport } from "../../src/contract/report.ts"
import { bash, HOSTS, type Player, type Project, verdict } from "../bed/index.ts"
import { useBed } from "../bed/use.ts"

const FILES = {
  "shop.py": "price, tax = 10, 2\n",
  "task.yaml": "mission: Double the price\ntest_command: grep -q 20 shop.py\ntask_list: false",
}
const TAX = "python3 - <<'END'\nimport shop\nassert shop.tax == 2, shop.tax\nEND"

const no = (command: string) => JSON.stringify({ verdict: "no", reason: "The tax is gone.", fault: "broken", command })
const setShop = (values: string) => bash(`echo 'price, tax = ${values}' > shop.py`)

describe.each(HOSTS)("on OpenCode %i", (version) => {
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

  test.each([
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
})
