import { readFileSync } from "node:fs"
import { join } from "node:path"
import { expect, onTestFinished, test, vi } from "vitest"
import { keptWorktrees } from "../../src/git/worktree/worktree.ts"
import { deferred } from "../../src/util/abort.ts"
import { shell, writeFiles } from "../git/repo.ts"
import { useRepo } from "../git/use.ts"
import { everyOtherTest } from "../matrix.ts"
import { carryOut } from "./harness.ts"

everyOtherTest()

const LINES = "a\n1\n2\n3\nb\n4\n5\n6\nc\n7\n8\n9\n"
const edit = (from: string, to: string) => `perl -pi -e 's/^${from}$/${to}/' shared.txt`
const has = (word: string) => ({ test_command: [`grep -q ${word} shared.txt`, "test -f node_modules/dep/index.js"] })

function project() {
  const repo = useRepo({ ".gitignore": "node_modules\n", "shared.txt": LINES })
  repo.write({ "node_modules/dep/index.js": "real", "shared.txt": `${LINES}mine\n`, "draft.txt": "draft" })
  return repo
}

test("three contracts merge into the user's uncommitted file, and a fourth conflicts safely", async () => {
  const repo = project()
  const before = repo.gitState()
  const started = deferred()
  const three = ["a", "b", "c"].map(async (name) => {
    await started.promise
    return carryOut(repo, has(name.toUpperCase()), {
      id: name,
      concurrent: true,
      rounds: [edit(name, name.toUpperCase())],
    })
  })
  const late = async (directory: string) => {
    started.resolve()
    await Promise.all(three)
    shell(directory, edit("a", "Z"))
  }
  const fourth = await carryOut(repo, has("Z"), { id: "z", concurrent: true, rounds: [late] })
  for (const { report, changedFiles } of await Promise.all(three))
    expect([report.passed, changedFiles]).toEqual([true, true])
  expect(fourth).toMatchObject({ report: { passed: false, status: "conflict" }, changedFiles: false })
  expect(repo.read("shared.txt")).toBe(`${LINES.toUpperCase()}mine\n`)
  expect(repo.gitState()).toBe(before)
  expect(keptWorktrees(repo.runFolder)).toEqual([fourth.report.worktree])
  expect(readFileSync(join(fourth.report.worktree as string, "shared.txt"), "utf8")).toContain("Z")

  const { events, report } = await (three[1] as (typeof three)[number])
  const again = await carryOut(repo, has("B"), { id: "b", concurrent: true, past: events })
  expect(again).toMatchObject({ report: { passed: true }, workers: [], changedFiles: false })
  repo.sh(report.undo as string)
  expect(repo.read("shared.txt")).toBe(`${LINES.toUpperCase().replace("B", "b")}mine\n`)
})

test("work that fails once merged is taken out again, and kept in its worktree", async () => {
  const repo = project()
  const worker = `${edit("a", "A")}; touch "${repo.root}/veto"`
  const spec = { test_command: "grep -q A shared.txt && test ! -e veto" }
  const first = await carryOut(repo, spec, { concurrent: true, rounds: [worker] })
  expect(first.report.status).toBe("failed-after-merge")
  expect(repo.read("shared.txt")).toBe(`${LINES}mine\n`)

  repo.sh("rm veto")
  writeFiles(first.report.worktree as string, { "by-hand.txt": "help" })
  const second = await carryOut(repo, spec, { concurrent: true, past: first.events })
  expect([second.report.passed, second.workers, repo.read("by-hand.txt")]).toEqual([true, [], "help"])
  expect(keptWorktrees(repo.runFolder)).toEqual([])
})

test("isolation alone keeps the work apart, and the user's dependencies are out of the worker's reach", async () => {
  const repo = project()
  const rounds = [`${edit("a", "A")}; echo fake > node_modules/dep/index.js`]
  const { report, changedFiles } = await carryOut(repo, { ...has("A"), isolation: "worktree" }, { rounds })
  expect([report.passed, changedFiles, repo.read("node_modules/dep/index.js")]).toEqual([true, false, "real"])
  expect(report.stayedBehind).toEqual(["node_modules"])
  expect(repo.read("shared.txt")).not.toContain("A")
  repo.sh(report.undo as string)
  expect(keptWorktrees(repo.runFolder)).toEqual([])
})

test("undo keeps a worktree in which the user has written since, and takes only the work out", async () => {
  const spec = { ...has("A"), isolation: "worktree" }
  const repo = project()
  const { report } = await carryOut(repo, spec, { rounds: [edit("a", "A")] })
  const there = (command: string) => shell(report.worktree as string, command)
  there(`echo mine > notes.md; ${edit("c", "later")}`)
  expect(repo.sh(report.undo as string)).toContain("it is kept")
  expect(there("cat notes.md shared.txt")).toBe(`mine\n${LINES.replace("c", "later")}mine`)
})

test("what the user writes in the copy before a resume is work like any other: listed, reviewed and undone", async () => {
  const [repo, spec] = [project(), { ...has("A"), max_rounds: 1 }]
  const first = await carryOut(repo, spec, { rounds: [{ "junk.txt": "" }] })
  shell(first.report.worktree as string, `rm junk.txt; ${edit("a", "A")}`)
  const { report, workers, reviews } = await carryOut(repo, spec, { past: first.events })
  expect([report.passed, report.diffStat, workers]).toEqual([true, ["shared.txt +1 -1"], []])
  expect(reviews[0]?.prompt).toContain("\n+A\n")
  repo.sh(report.undo as string)
  expect(repo.read("shared.txt")).toBe(`${LINES}mine\n`)
})

test.each(["git checkout -q .; git clean -qfd", "git stash -qu"])(
  "to throw an attempt away with `%s` in its copy drops nothing that the user has not committed",
  async (command) => {
    const [repo, spec] = [project(), { ...has("A"), max_rounds: 1 }]
    const first = await carryOut(repo, spec, { rounds: [`${edit("b", "B")}; touch junk.txt`] })
    shell(first.report.worktree as string, command)
    const { report } = await carryOut(repo, spec, { past: first.events, rounds: [edit("a", "A")] })
    expect([report.diffStat, repo.sh("cat shared.txt draft.txt")]).toEqual([
      ["shared.txt +1 -1"],
      `${LINES.replace("a", "A")}mine\ndraft`,
    ])
  },
)

test("after a conflict, a resume carries the work over to the user's files, and a worker resolves it", async () => {
  const repo = useRepo({ "log.md": "old\n" })
  const spec = { test_command: "true" }
  const onReview = () => repo.sh("echo mine | tee -a log.md new.md")
  const first = await carryOut(repo, spec, { rounds: ["echo work | tee -a log.md new.md other.md"], onReview })
  expect([first.report.status, repo.read("other.md")]).toEqual(["conflict", undefined])
  const resolve = "grep -q '^<<<' log.md; grep -q '^<<<' new.md; perl -ni -e 'print unless /^[<=>]{7}/' log.md new.md"
  const { report, workers } = await carryOut(repo, spec, { past: first.events, rounds: [resolve] })
  expect([report.summary, report.diffStat]).toEqual([
    "Passed in round 2.",
    ["log.md +1 -0", "new.md +1 -0", "other.md +1 -0"],
  ])
  expect(workers[0]?.prompt).toMatch(/conflict marks.*- log\.md\n- new\.md/s)
  expect([repo.read("log.md"), keptWorktrees(repo.runFolder)]).toEqual(["old\nmine\nwork\n", []])
  repo.sh(report.undo as string)
  expect([repo.sh("cat log.md new.md"), repo.read("other.md")]).toEqual(["old\nmine\nmine", undefined])
})

test.each([
  ["git switch -q release", "blocked"],
  ["git rebase release || true", "blocked"],
  ["git switch -qc fix", "passed"],
])("after the user's `%s` the work is %s", async (command, status) => {
  const repo = useRepo({ "a.txt": "1" })
  repo.sh(
    "git switch -qc release; echo 2 > a.txt; git commit -qam 2; git switch -q main; echo 3 > a.txt; git commit -qam 3",
  )
  const { report } = await carryOut(
    repo,
    { test_command: "true" },
    { rounds: [{ "b.txt": "" }], onReview: () => repo.sh(command) },
  )
  expect([report.status, repo.read("b.txt")]).toEqual([status, status === "passed" ? "" : undefined])
})

test("undo keeps a private file private, and says what is still staged", async () => {
  const repo = useRepo({ "a.txt": "old\n" }, "chmod 600 a.txt; git add -A; git commit -qm start")
  const { report } = await carryOut(repo, { test_command: "true" }, { rounds: [{ "a.txt": "new\n" }] })
  expect(repo.sh(`git add -A; ${report.undo}`)).toBe("Undone. What you have staged in a.txt is still staged.")
  expect(repo.sh("ls -l a.txt")).toMatch(/^-rw-------/)
})

test("a worktree with no work in it is removed, and a resume makes another", async () => {
  const repo = project()
  const first = await carryOut(repo, { ...has("A"), max_rounds: 1 }, { concurrent: true })
  expect(repo.sh("git worktree list | wc -l")).toBe("1")
  repo.write({ "draft.txt": "newer" })
  const { report } = await carryOut(repo, has("A"), { concurrent: true, past: first.events, rounds: [edit("a", "A")] })
  expect(report).toMatchObject({ passed: true, diffStat: ["shared.txt +1 -1"] })
})

test("a second contract starts while the first has written only its failing test, and both pass", async () => {
  const repo = useRepo({ "tests/all.sh": "", "a.txt": "", "b.txt": "" })
  const spec = { test_command: "for each in tests/*.sh; do sh $each; done" }
  let second: Awaited<ReturnType<typeof carryOut>> | undefined
  async function first(directory: string) {
    writeFiles(directory, { "tests/a.sh": "grep -q A a.txt" })
    second = await carryOut(repo, spec, { id: "b", rounds: [{ "tests/b.sh": "grep -q B b.txt", "b.txt": "B" }] })
    writeFiles(directory, { "a.txt": "A" })
  }
  const { report } = await carryOut(repo, spec, { rounds: [first] })
  expect([report.summary, second?.report.summary]).toEqual(Array(2).fill("Passed in round 1."))
  expect(repo.sh("cat a.txt b.txt")).toBe("AB")
})

const NPM = {
  ".gitignore": "node_modules\n",
  "package.json": '{ "name": "shop", "scripts": { "test": "node use.js" } }',
  "use.js": "",
}
const OFFLINE = "--offline --no-audit --no-fund"

test.each([undefined, `npm ci ${OFFLINE}`])(
  "work that adds a package passes, with setup_command: %s",
  async (setup_command) => {
    const repo = useRepo(NPM)
    writeFiles(repo.base, { "units/package.json": '{ "name": "units", "version": "1.0.0" }', "units/index.js": "" })
    repo.sh("cd ..; npm pack --silent ./units")
    vi.stubEnv("npm_config_audit", "false")
    onTestFinished(() => void vi.unstubAllEnvs())
    const rounds = [`npm install ${OFFLINE} ../units-1.0.0.tgz; echo 'require("units")' > use.js`]
    const { report } = await carryOut(repo, { test_command: "node use.js", setup_command }, { rounds })
    expect(report.summary).toBe(`Passed in round 1. \`${setup_command ?? "npm install"}\` was run in your tree.`)
    expect(repo.read("node_modules/units/index.js")).toBe("")
  },
)

test("setup_command runs when the merged work fails without it, and again when the merge is taken back", async () => {
  const repo = useRepo({ ".gitignore": "dist\n", "a.txt": "old", dist: "old" })
  const setup_command = "cp a.txt dist"
  const rounds = [`printf new > a.txt; ${setup_command}`]
  const spec = { test_command: "grep -q new dist && test ! -e veto", setup_command }
  const first = await carryOut(repo, spec, { rounds, onReview: () => repo.sh("touch veto") })
  expect([first.report.status, repo.sh("rm veto; cat dist")]).toEqual(["failed-after-merge", "old"])
  expect([(await carryOut(repo, spec, { past: first.events })).report.status, repo.read("dist")]).toEqual([
    "passed",
    "new",
  ])
})

test("work that passes only by an ignored file is not merged, and the report says what stayed behind", async () => {
  const repo = useRepo({ ".gitignore": "build\n", "build/CMakeCache.txt": "", "a.c": "" })
  const rounds = ["echo 'set(CTEST_CUSTOM_TESTS_IGNORE adds)' > build/CTestCustom.cmake; echo // >> a.c"]
  const { report } = await carryOut(repo, { test_command: "test -e build/CTestCustom.cmake" }, { rounds })
  expect([report.status, report.summary]).toEqual(["failed-after-merge", expect.stringContaining("Git ignores build,")])
  expect(repo.sh("ls build; git status --porcelain")).toBe("CMakeCache.txt")
})

test.each(["git stash -q", "git clean -qf"])(
  "work that `%s` takes a part of while it is checked has not passed",
  async (command) => {
    const repo = useRepo({ "shared.txt": LINES })
    const onCheck = (cwd: string) => cwd === repo.root && repo.sh(command)
    const rounds = [`${edit("a", "A")}; echo new > new.txt`]
    const first = await carryOut(repo, { test_command: "true" }, { rounds, onCheck })
    expect([first.report.status, repo.sh("git status --porcelain")]).toEqual(["conflict", ""])
    expect((await carryOut(repo, { test_command: "true" }, { past: first.events })).report.passed).toBe(true)
    expect(repo.sh("git status --porcelain")).toBe(" M shared.txt\n?? new.txt")
  },
)

test("a merge that a crash left unchecked is made once, checked, and can be undone", async () => {
  const repo = project()
  const spec = { test_command: "grep -q A shared.txt && test ! -e veto" }
  const { events } = await carryOut(repo, spec, {
    concurrent: true,
    rounds: [`${edit("a", "A")}; touch "${repo.root}/veto"`],
  })
  const past = events.slice(0, events.findIndex(({ type }) => type === "merging") + 1)
  repo.sh(`rm veto; ${edit("a", "A")}; ${edit("c", "later")}; echo 0 > .git/opencode-workflow.lock`)
  const { report, workers } = await carryOut(repo, spec, { concurrent: true, past })
  expect([report.passed, report.diffStat, workers]).toEqual([true, ["shared.txt +1 -1"], []])
  repo.sh(report.undo as string)
  expect(repo.read("shared.txt")).toBe(`${LINES.replace("c", "later")}mine\n`)
})

test("a merge that fails is taken back even from a file that the user has saved since", async () => {
  const repo = project()
  const spec = { test_command: "grep -q A shared.txt && test ! -e veto" }
  const onCheck = (cwd: string) => cwd === repo.root && repo.read("new.txt") && repo.write({ "new.txt": "new\nmine\n" })
  const rounds = [`${edit("a", "A")}; echo new > new.txt; touch "${repo.root}/veto"`]
  const { report } = await carryOut(repo, spec, { concurrent: true, rounds, onCheck })
  expect([report.status, repo.read("shared.txt"), repo.read("new.txt")]).toEqual([
    "failed-after-merge",
    `${LINES}mine\n`,
    "mine\n",
  ])
})
