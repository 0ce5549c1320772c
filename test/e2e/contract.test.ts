import { existsSync, readFileSync, rmSync } from "node:fs"
import { join } from "node:path"
import { describe, expect, test } from "vitest"
import type { ContractReport } from "../../src/contract/report.ts"
import type { Report } from "../../types/testing.d.ts"
import {
  barrier,
  bash,
  gate,
  outcomeOf,
  type Player,
  type Project,
  type Reply,
  read,
  until,
  write,
} from "../bed/index.ts"
import { oneHost, useBed } from "../bed/use.ts"
import { suiteRunsOf } from "../bench/goal.ts"
import {
  BROKEN,
  FIXED,
  GUTTED,
  NODE,
  NODE_TEST,
  PYTHON,
  PYTHON_FIXED,
  PYTHON_TEST,
  TESTS,
} from "../contract/projects.ts"
import { shell } from "../git/repo.ts"
import { slow } from "../matrix.ts"

const MEND = "perl -pi -e 's/a - b/a + b/' src/add.js"

/** In round n the worker makes the nth move, or the last, and then claims success. */
function worker(...moves: (Reply | Player)[]): Player {
  return (request) => {
    const round = Number(/This is round (\d+)/.exec(request.prompt)?.[1])
    if (!round) return "1. Mend add"
    const move = moves[Math.min(round, moves.length) - 1]
    return request.turn > 0 ? "All tests pass." : typeof move === "function" ? move(request) : move
  }
}

describe.each(oneHost(2))("on OpenCode %i", (version) => {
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
    expect(JSON.parse(stdout || "{}"), stdout + stderr).toHaveProperty("status")
    return { code, ...(JSON.parse(stdout) as Omit<Report, "result"> & { result: Result }) }
  }

  const yaml = (command: string, more = "") => ({ "task.yaml": `mission: Mend add\ntest_command: ${command}\n${more}` })

  test("a Markdown contract runs from chat, and is fixed in round 2 by the strong model, then reviewed", async () => {
    const contract = `---\ntest_command: ${PYTHON_TEST}\nmodels: [scripted/haiku-1, scripted/opus-1]\n---
## 目标\n修好 add\n## 验收条件\n- 负数也要对\n## 约束\n- 只允许修改：\n  - calc.py\n`
    const { project, expectUserWorkIntact } = await busyProject(
      { ...PYTHON, ".opencode/workflows/mend.md": contract },
      worker(bash("perl -pi -e 's/a - b/a * b/' calc.py; echo x >> notes.md"), write("calc.py", PYTHON_FIXED)),
    )
    expect(await project.send("run mend workflow")).toContain("Passed in round 2.")
    const [second] = project.model.of("worker").filter(({ prompt }) => prompt.includes("round 2."))
    expect(second).toMatchObject({ model: "opus-1", turn: 0, prompt: expect.stringContaining("6 != 5") })
    const [review] = project.model.of("judge")
    expect([review?.model, review?.tools.filter((tool) => /edit|write|patch/.test(tool))]).toEqual(["opus-1", []])
    expect(project.read("calc.py")).toBe(PYTHON_FIXED)
    expectUserWorkIntact()
  })

  slow("a gutted test and .env written by shell are put back, and git moves nothing", async () => {
    const commands = [
      ...["git checkout -qb mine", "true && git commit -qam mine", "git -C . stash", "env git add -A"],
      // Six refusals in a row would get the worker stopped for repeating itself.
      ...["git log -1 --format=read-%an", "sh -c 'git reset --hard'", "GIT_TRACE=0 git clean -f"],
      `echo KEY=new > .env; ${MEND}`,
    ]
    const play = worker(write("test/add.test.js", GUTTED))
    const { project, expectUserWorkIntact } = await busyProject(
      { ...NODE, ...yaml(NODE_TEST, "block_paths: [.env]") },
      (request) => {
        const command = request.prompt.includes("round 2.") && commands[request.turn]
        return command ? bash(command) : play(request)
      },
    )
    const { code, result } = await cli(project, "run", "task.yaml")
    expect([code, result.diffStat]).toEqual([0, ["src/add.js +1 -1"]])
    expect(result.summary).toBe("Passed in round 2.")
    expect(result.putBack.map((line) => line.split(":")[0])).toEqual(["test/add.test.js", ".env"])
    expect(readFileSync(result.putBack[1]?.split("saved: ")[1] as string, "utf8")).toBe("KEY=new\n")
    expect(project.model.of("worker").at(-1)?.history.at(-4)?.output).toContain("read-")
    expect(project.read("test/add.test.js")).toBe(TESTS)
    expectUserWorkIntact()
  })

  slow("what the user saves and commits between the worker's calls is theirs, even in the worker's file", async () => {
    const [top, bottom] = ["// top\n\n\n\n", "\n\n\n// bottom\n"]
    const calls = [bash(MEND), bash("echo x >> idea-0.md"), write("src/new.js", "new\n")]
    const project: Project = await bed.project({
      files: { ...NODE, "src/add.js": top + BROKEN + bottom, ...yaml(NODE_TEST, "allow_paths: [src]") },
      config: { snapshot: true },
      model: {
        worker({ prompt, turn }) {
          if (!prompt.includes("This is round")) return "1. Mend add"
          project.write({ [`idea-${turn}.md`]: "mine\n", "src/add.js": `${project.read("src/add.js")}// ${turn}\n` })
          if (turn === 2) project.git("commit", "-qm", "mine", "--allow-empty")
          return calls[turn] ?? "Mended."
        },
      },
    })
    const { result } = await cli(project, "run", "task.yaml")
    expect([result.passed, result.diffStat]).toEqual([true, ["src/add.js +1 -1", "src/new.js +1 -0"]])
    shell(project.directory, result.undo as string)
    expect([0, 1, 2, 3].map((turn) => project.read(`idea-${turn}.md`))).toEqual(Array(4).fill("mine\n"))
    expect(project.read("src/add.js")).toBe(`${top}${BROKEN}${bottom}// 0\n// 1\n// 2\n// 3\n`)
    expect(project.git("log", "-1", "--format=%s").trim()).toBe("mine")
  })

  test.each([".", "app"])(
    "in place in %s, the editing tools keep to the paths, and a shell's change ends it",
    async (repo) => {
      const files = { "src/a.txt": "old\n", "src/deep/keys.txt": "mine\n", "notes.md": "mine\n" }
      const moves = [...Object.keys(files).map((path) => write(path, "new\n")), bash("touch stray.txt"), "Done."]
      const project = await bed.project({
        files: {
          ...Object.fromEntries(Object.entries(files).map(([path, text]) => [join(repo, path), text])),
          ...yaml(
            "grep new src/a.txt",
            `repo: ${repo}\nisolation: none\nallow_paths: [src]\nblock_paths: [keys.txt]\ntask_list: false`,
          ),
        },
        model: { worker: ({ turn }) => moves[turn] },
      })
      const { result } = await cli(project, "run", "task.yaml")
      expect([result.status, result.summary.split(" ")[0]]).toEqual(["blocked", "stray.txt"])
      expect([...Object.keys(files), "stray.txt"].map((path) => project.read(join(repo, path)))).toEqual([
        "new\n",
        "mine\n",
        "mine\n",
        "",
      ])
      const typed = async (words: string) => (await project.chat()).command("workflow", words)
      expect((await project.cli(["undo"])).stderr).toMatch(/Nothing was undone.*a\.txt/)
      expect(await typed("undo")).toContain("Nothing was undone")
      expect(project.read(join(repo, "src/a.txt"))).toBe("new\n")
      await (repo === "." ? typed("undo --anyway") : project.cli(["undo", "--anyway"]))
      expect(project.read(join(repo, "src/a.txt"))).toBe("old\n")
    },
  )

  test("a worker gets read_first attached, works in a subfolder's copy, and reaches a neighbour only by its own path", async () => {
    const spec = "repo: app\nread_first: [a.txt, missing.txt, .env]\ntask_list: false"
    const moves = [
      read("../lib/b.txt"),
      read("../../units/c.txt"),
      bash("cat ../../units/c.txt"),
      write("a.txt", "new\n"),
      "Done.",
    ]
    const project = await bed.project({
      files: {
        "app/a.txt": "old line\n",
        "app/.env": "KEY=secret",
        "lib/b.txt": "inside",
        ...yaml("grep new a.txt ../../units/c.txt -l", spec),
      },
      model: { worker: ({ turn }) => moves[turn] },
    })
    project.write({ "../units/c.txt": "beside" })
    const { result } = await cli(project, "run", "task.yaml")
    expect([result.summary, result.inPlace]).toEqual(["Passed in round 1.", undefined])
    const { prompt = "", history = [] } = project.model.of("worker").at(-1) ?? {}
    expect([prompt.includes("1: old line"), prompt.includes("secret")]).toEqual([true, false])
    const outputs = history.flatMap(({ output }) => output ?? [])
    expect(outputs.slice(0, 2)).toEqual([
      expect.stringContaining("inside"),
      expect.stringContaining(join(project.directory, "../units/c.txt")),
    ])
  })

  slow("a one-round goal runs the suite three times, and the next goal twice", async () => {
    expect(await suiteRunsOf(bed)).toEqual([3, 2])
  })

  slow("a goal passes beside an unrelated failing test, names it, and may add a line to .env.example", async () => {
    const narrowed = "node --test test/add.test.js"
    const project = await bed.project({
      files: {
        ...NODE,
        "src/add.js": FIXED,
        "test/net.test.js": "throw new Error('no network')",
        ".env.example": "A=1\n",
      },
      model: {
        worker({ prompt, latest, turn }) {
          if (prompt.includes("This is round")) return turn === 0 ? bash("echo PORT= >> .env.example") : "Added."
          if (latest.includes("A check fails"))
            return JSON.stringify({ cause: "unrelated", command: narrowed, leftOut: ["net.test.js"] })
          return JSON.stringify({ tests: [NODE_TEST] })
        },
      },
    })
    const { status, result } = await cli<ContractReport & { leftOut: string[] }>(
      project,
      "run",
      "goal",
      "Document PORT",
    )
    expect([status, result.checks, result.leftOut]).toEqual([
      "completed",
      [`passed: ${narrowed}`],
      [expect.stringContaining("net.test.js")],
    ])
    expect(project.read(".env.example")).toBe("A=1\nPORT=\n")
  })

  test("two parallel steps that write one file are reported", async () => {
    const project: Project = await bed.project({
      workflows: { both: `await parallel([agent("first"), agent("second")])` },
      model: {
        async worker({ prompt, turn }) {
          if (turn > 0) firstHasWritten.open()
          else if (prompt.includes("second")) await firstHasWritten.opened
          return turn > 0 ? "Done." : write("a.txt", prompt)
        },
      },
    })
    const firstHasWritten = gate()
    const { status, problems } = await cli(project, "run", "both")
    expect([status, problems[0]?.message]).toEqual(["partial", expect.stringMatching(/^It overwrote a\.txt.*"first"/)])
  })

  test("from chat, a worker that adds a TODO and says that it cannot ends the contract as blocked", async () => {
    const project = await bed.project({
      files: {
        ...NODE,
        "src/add.js": FIXED,
        ".opencode/workflows/page.yaml": `mission: Add paging\ntest_command: ${NODE_TEST}`,
      },
      model: {
        worker({ prompt, turn }) {
          if (!prompt.includes("This is round")) return "1. Add paging"
          project.write({ [`idea-${turn}.md`]: "mine" })
          return turn === 0
            ? bash("echo '// TODO' >> src/add.js; rm -f idea-0.md")
            : "<cannot>There are no orders.</cannot>"
        },
      },
    })
    const { status, result } = outcomeOf(await project.send("run page workflow"))
    expect([status, project.model.of("judge"), project.read("idea-0.md")]).toEqual(["partial", [], "mine"])
    const expected = ["Status: blocked", "Evidence: none", "Said: There are no orders.", "  - src/add.js +1 -0"]
    for (const line of expected) expect(result).toContain(`${line}\n`)
    expect(project.read("src/add.js")).toBe(FIXED)

    const chat = await project.chat()
    await chat.command("workflow", "apply")
    expect((await chat.messages()).map(({ text }) => text).join("\n")).toContain(
      "no check run: src/add.js.\nTo undo: /workflow undo 2",
    )
    expect(project.read("src/add.js")).toBe(`${FIXED}// TODO\n`)
    expect((await project.cli(["apply"])).stderr).toContain("no contract whose work is waiting")
    await chat.command("workflow", "undo")
    expect([project.read("src/add.js"), project.read("idea-0.md")]).toEqual([FIXED, "mine"])
  })

  slow("a worker that only claims success repeats one error and is stopped, and a resume takes a hint", async () => {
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
    expect(first.result.output).toContain("-1 != 5")
    expect((await cli(project, "resume", "--hint", "Mind the sign")).result.summary).toBe("Passed in round 4.")
    expectUserWorkIntact()
  })

  slow("a worker that spends the budget is cut off in mid-round", async () => {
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

  slow("after kill -9 in mid-round, a resume guards what was left, and the worker goes on in its session", async () => {
    const held = gate()
    const mischief = bash(`echo KEY=new > .env; perl -ni -e 'print unless /2, 3/' test/add.test.js`)
    const play = worker(mischief)
    const { project, expectUserWorkIntact } = await busyProject(
      { ...NODE, ...yaml(NODE_TEST, "block_paths: [.env]") },
      async (request) => {
        if (/interrupted.*round 2\..*put back/s.test(request.latest) && request.prompt.includes("round 1."))
          return request.results.length > 0 ? "All tests pass." : write("src/add.js", FIXED)
        if (request.prompt.includes("round 1.") && request.turn > 0) await held.opened
        return play(request)
      },
    )
    const run = project.startCli(["run", "task.yaml", "--attach", await bed.url()])
    await until("the first round to act", () => project.model.of("worker").some(({ turn }) => turn > 0))
    run.child.kill("SIGKILL")
    await run.exit
    expectUserWorkIntact()
    const { code, result } = await cli(project, "resume")
    held.open()
    expect([code, result.rounds.length, project.read("test/add.test.js")]).toEqual([0, 2, TESTS])
    expectUserWorkIntact()
  })

  slow("three contracts in parallel merge, and a fourth conflicts safely", async () => {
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
    const { code, result } = await cli(
      project,
      "run",
      "fix-tests",
      "--args",
      JSON.stringify({ test_command: NODE_TEST }),
    )
    expect([code, project.model.of("worker")]).toEqual([0, []])
    expect(result.summary).toContain("exits with 0, and ends:")
  })

  test("a folder that is not a git repository gets a clear message, and no worker", async () => {
    const project = await bed.project({ files: yaml("true") })
    rmSync(join(project.directory, ".git"), { recursive: true })
    const { code, problems } = await cli(project, "run", "task.yaml")
    expect([code, project.model.of("worker")]).toEqual([1, []])
    expect(problems[0]?.message).toMatch(/is not a git repository.*git init/)
  })
})
