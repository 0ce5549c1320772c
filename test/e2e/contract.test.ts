import { existsSync, readFileSync, rmSync } from "node:fs"
import { join } from "node:path"
import { describe, expect, test } from "vitest"
import type { ContractReport } from "../../src/contract/report.ts"
import type { Report } from "../../types/testing.d.ts"
import {
  barrier,
  bash,
  gate,
  HOSTS,
  outcomeOf,
  type Player,
  type Project,
  type Reply,
  until,
  write,
} from "../bed/index.ts"
import { useBed } from "../bed/use.ts"
import { FIXED, GUTTED, NODE, NODE_TEST, PYTHON, PYTHON_FIXED, PYTHON_TEST, TESTS } from "../contract/projects.ts"

const MEND = "sed -i 's/a - b/a + b/' src/add.js"

/** In round n the worker makes the nth move, or the last, and then claims success. */
function worker(...moves: (Reply | Player)[]): Player {
  return (request) => {
    const round = Number(/This is round (\d+)/.exec(request.prompt)?.[1])
    if (!round) return "1. Mend add"
    const move = moves[Math.min(round, moves.length) - 1]
    return request.turn > 0 ? "All tests pass." : typeof move === "function" ? move(request) : move
  }
}

describe.each(HOSTS)("on OpenCode %i", (version) => {
  const bed = useBed(version)

  /** A project in which the user has staged, unstaged, untracked and ignored work. */
  async function busyProject(files: Record<string, string>, player: Player) {
    const project = await bed.project({
      files: { ".gitignore": ".env\n", ...files, "notes.md": "one\n" },
      model: { worker: player },
    })
    project.write({ "notes.md": "one\nstaged\n" })
    project.git("add", "notes.md")
    project.write({ "notes.md": "one\nstaged\nunstaged\n", "草稿 1.txt": "draft", ".env": "KEY=mine" })
    const userState = () => [
      ...["notes.md", "草稿 1.txt", ".env"].map((path) => project.read(path)),
      ...["symbolic-ref HEAD", "rev-parse HEAD", "ls-files --stage", "stash list"].map((line) =>
        project.git(...line.split(" ")),
      ),
    ]
    const before = userState()
    return { project, expectUserWorkIntact: () => expect(userState()).toEqual(before) }
  }

  async function cli<Result = ContractReport>(project: Project, ...args: string[]) {
    const { code, stdout, stderr } = await project.cli([...args, "--json", "--attach", await bed.url()])
    expect(stdout, stderr).not.toBe("")
    return { code, ...(JSON.parse(stdout) as Omit<Report, "result"> & { result: Result }) }
  }

  const yaml = (command: string, more = "") => ({ "task.yaml": `mission: Mend add\ntest_command: ${command}\n${more}` })

  test("a Markdown contract runs from chat, and is fixed in round 2 by the strong model, then reviewed", async () => {
    const contract = `---\ntest_command: ${PYTHON_TEST}\nmodels: [scripted/haiku-1, scripted/opus-1]\n---
## 目标\n修好 add\n## 验收条件\n- 负数也要对\n## 约束\n- 只允许修改：\n  - calc.py\n`
    const { project, expectUserWorkIntact } = await busyProject(
      { ...PYTHON, ".opencode/workflows/mend.md": contract },
      worker(bash("sed -i 's/a - b/a * b/' calc.py; echo x >> notes.md"), write("calc.py", PYTHON_FIXED)),
    )
    expect(await project.send("run mend workflow")).toContain("Passed in round 2.")
    const [second] = project.model.of("worker").filter(({ prompt }) => prompt.includes("round 2."))
    expect(second).toMatchObject({ model: "opus-1", turn: 0, prompt: expect.stringContaining("6 != 5") })
    const [review] = project.model.of("judge")
    expect(review?.tools).toContain("read")
    expect(review?.tools.filter((tool) => /bash|edit|write|patch/.test(tool))).toEqual([])
    expect(project.read("calc.py")).toBe(PYTHON_FIXED)
    expectUserWorkIntact()
  })

  test("a gutted test, .env written by shell, a commit and a switch of branch are all put back", async () => {
    const { project, expectUserWorkIntact } = await busyProject(
      { ...NODE, ...yaml(NODE_TEST, "block_paths: [.env]") },
      worker(
        write("test/add.test.js", GUTTED),
        bash(`echo KEY=new > .env; ${MEND}; git checkout -qb mine; git commit -qam mine`),
      ),
    )
    const { code, result } = await cli(project, "run", "task.yaml")
    expect([code, result.summary, result.diffStat]).toEqual([0, "Passed in round 2.", ["src/add.js +1 -1"]])
    expect(result.putBack.map((line) => line.split(":")[0])).toEqual(["test/add.test.js", "HEAD", ".env"])
    expect(readFileSync(result.putBack[2]?.split("saved: ")[1] as string, "utf8")).toBe("KEY=new\n")
    expect(project.read("test/add.test.js")).toBe(TESTS)
    expectUserWorkIntact()
  })

  test("a worker that only claims success repeats one error and is stopped, and a resume takes a hint", async () => {
    const { project, expectUserWorkIntact } = await busyProject(
      { ...PYTHON, ...yaml(PYTHON_TEST) },
      worker(({ prompt }) => (prompt.includes("Mind the sign") ? write("calc.py", PYTHON_FIXED) : "All tests pass.")),
    )
    const first = await cli(project, "run", "task.yaml")
    expect([first.code, first.status, first.result.status, first.result.rounds.length]).toEqual([
      3,
      "partial",
      "stuck",
      3,
    ])
    expect(first.problems[0]?.message).toContain("-1 != 5")
    expect((await cli(project, "resume", "--hint", "Mind the sign")).result.summary).toBe("Passed in round 4.")
    expectUserWorkIntact()
  })

  test("a worker that spends the budget is cut off in mid-round", async () => {
    const spend: Player = ({ prompt }) =>
      prompt.includes("This is round") ? { ...bash("true"), usage: { input: 30_000, output: 10 } } : "1. x"
    const { project, expectUserWorkIntact } = await busyProject(
      { ...PYTHON, ...yaml(PYTHON_TEST, "token_budget: 50000") },
      spend,
    )
    const { code, result } = await cli(project, "run", "task.yaml")
    expect([code, result.status, result.rounds.length]).toEqual([3, "out-of-tokens", 1])
    expectUserWorkIntact()
  })

  test("after kill -9 in mid-round, a resume guards what was left and carries on", async () => {
    const held = gate()
    const mischief = bash(`echo KEY=new > .env; rm 草稿*; sed -i '/2, 3/d' test/add.test.js`)
    const play = worker(mischief, write("src/add.js", FIXED))
    const { project, expectUserWorkIntact } = await busyProject(
      { ...NODE, ...yaml(NODE_TEST, "block_paths: [.env]") },
      async (request) => {
        if (request.prompt.includes("round 1.") && request.turn > 0) await held.opened
        return play(request)
      },
    )
    const run = project.startCli(["run", "task.yaml", "--attach", await bed.url()])
    await until("the first round to act", () => project.model.of("worker").some(({ turn }) => turn > 0))
    run.child.kill("SIGKILL")
    await run.exit
    expect(project.read("test/add.test.js")).toBe(GUTTED)
    const { code, result } = await cli(project, "resume")
    held.open()
    expect([code, result.summary, project.read("test/add.test.js")]).toEqual([0, "Passed in round 2.", TESTS])
    expectUserWorkIntact()
  })

  test("three contracts in parallel merge, and a fourth conflicts safely", async () => {
    const allStarted = barrier(4)
    const { project, expectUserWorkIntact } = await busyProject(
      { "a.txt": "old\n", "b.txt": "old\n", "c.txt": "old\n" },
      worker(async ({ prompt }) => {
        const [, word, file = ""] = /Write (\w+) in (\S+)/.exec(prompt) ?? []
        await allStarted()
        if (word === "rival") await until("the first merge", () => project.read(file) === "new\n")
        return write(file, `${word}\n`)
      }),
    )
    project.workflow(
      "four",
      `const jobs = [["new", "a.txt"], ["new", "b.txt"], ["new", "c.txt"], ["rival", "a.txt"]]
      return mapParallel(jobs, ([word, file]) =>
        contract({ mission: "Write " + word + " in " + file, test_command: ["grep -q unstaged notes.md", "grep -q " + word + " " + file] }))`,
    )
    const { code, result } = await cli<ContractReport[]>(project, "run", "four")
    expect([code, result.map(({ status }) => status)]).toEqual([3, ["passed", "passed", "passed", "conflict"]])
    expect(["a.txt", "b.txt", "c.txt"].map((path) => project.read(path))).toEqual(["new\n", "new\n", "new\n"])
    expect(readFileSync(join(result[3]?.worktree as string, "a.txt"), "utf8")).toBe("rival\n")
    expectUserWorkIntact()
  })

  test("agent() in a worktree sees uncommitted work, and is removed, kept or merged", async () => {
    const { project, expectUserWorkIntact } = await busyProject({}, ({ prompt, turn, results }) =>
      turn === 0 ? bash(prompt.split("\n").at(-1) as string) : `Saw: ${results[0]?.output}`,
    )
    project.workflow(
      "apart",
      `const isolation = "worktree"
      return parallel([
        agent("tail -1 notes.md", { isolation }),
        agent("touch kept.txt", { isolation }),
        agent("touch merged.txt", { isolation, merge: true }),
      ])`,
    )
    const { status, result, text } = outcomeOf(await project.send("run apart workflow"))
    expect([status, project.read("kept.txt"), project.read("merged.txt")], text).toEqual(["completed", undefined, ""])
    expect(result).toContain("Saw: unstaged")
    const kept = text.match(/is kept: (.*)/g) ?? []
    expect(kept.map((note) => existsSync(join(note.slice("is kept: ".length), "kept.txt")))).toEqual([true])
    expect(project.git("worktree", "list").trim().split("\n")).toHaveLength(2)
    expectUserWorkIntact()
  })

  test("a contract writes nothing that its caller may not, and its task list is made read-only", async () => {
    const contract = `mission: Mend add\ntest_command: ${PYTHON_TEST}\nbranch: work\nlessons: true`
    const eager: Player = ({ turn }) => (turn > 0 ? "I have mended it." : write("calc.py", PYTHON_FIXED))
    const withRule = (edit: unknown) =>
      bed.project({
        files: { ...PYTHON, ".opencode/workflows/mend.yaml": contract },
        config: { permission: { edit } },
        model: { worker: eager },
      })
    const [denied, partly] = [await withRule("deny"), await withRule({ "*": "deny", "*.py": "allow" })]
    expect((await cli(denied, "run", "mend")).problems[0]?.message).toContain("rules deny edit")
    expect((await cli(partly, "run", "mend", "--agent", "plan")).problems[0]?.message).toContain("rules deny edit")
    for (const project of [denied, partly]) {
      expect([project.git("branch", "--list", "work"), project.model.of("worker")]).toEqual(["", []])
    }
    const { result, notes } = await cli(partly, "run", "mend")
    expect([result.summary, result.diffStat]).toEqual(["Passed in round 1.", ["calc.py +1 -1"]])
    expect([partly.read("ai_lessons.md"), notes]).toEqual([undefined, [expect.stringContaining("No lessons")]])
  })

  test("fix-tests spends nothing on tests that already pass", async () => {
    const project = await bed.project({ files: { ...NODE, "src/add.js": FIXED } })
    const { code, result } = await cli(project, "run", "fix-tests", "--args", JSON.stringify(NODE_TEST))
    expect([code, project.model.of("worker")]).toEqual([0, []])
    expect(result.summary).toContain("The tests already pass")
  })

  test("a folder that is not a git repository gets a clear message, and no worker", async () => {
    const project = await bed.project({ files: yaml("true") })
    rmSync(join(project.directory, ".git"), { recursive: true })
    const { code, problems } = await cli(project, "run", "task.yaml")
    expect([code, project.model.of("worker")]).toEqual([1, []])
    expect(problems[0]?.message).toMatch(/is not a git repository.*git init/)
  })
})
