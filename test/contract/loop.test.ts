import { rmSync } from "node:fs"
import { join } from "node:path"
import { describe, expect, test } from "vitest"
import { writeFiles } from "../git/repo.ts"
import { useRepo } from "../git/use.ts"
import { everyOtherTest } from "../matrix.ts"
import { carryOut } from "./harness.ts"
import {
  BROKEN,
  FIXED,
  NODE,
  NODE_TEST,
  PYTHON,
  PYTHON_BROKEN,
  PYTHON_FIXED,
  PYTHON_TEST,
  PYTHON_TESTS,
} from "./projects.ts"

everyOtherTest()

const FIX = { "src/add.js": FIXED }
const QUICK = { test_command: "grep -q 'a + b' src/add.js" }

test("a failure goes back to a fresh worker, with the diff, and the report says how to undo the lot", async () => {
  const repo = useRepo(NODE)
  const wrong = { "src/add.js": "exports.add = (a, b) => a * b\n" }
  const spec = { test_command: NODE_TEST, models: ["p/cheap", "p/strong"], read_first: "src/add.js" }
  const { report, workers, plans, reviews, problems, changedFiles } = await carryOut(repo, spec, {
    rounds: [wrong, FIX],
  })
  expect(report).toMatchObject({ passed: true, diffStat: ["src/add.js +1 -1"], usage: { tokens: 4000 } })
  expect(report.alreadyFailing).toEqual([`failed: ${NODE_TEST}`])
  expect([problems, reviews.length, changedFiles]).toEqual([[], 1, true])
  expect([...plans, ...workers].map(({ model }) => model)).toEqual(["p/cheap", "p/cheap", "p/strong"])
  expect(workers[0]?.tools).toEqual(["read", "edit", "grep", "glob", "list", "bash"])
  for (const part of [
    "Mend add",
    "- Find the fault",
    "6 == 5",
    "+exports.add = (a, b) => a * b",
    "Start from these files",
  ]) {
    expect(workers[1]?.prompt).toContain(part)
  }
  expect(workers[1]?.optionalFiles).toEqual(["src/add.js"])
  repo.sh(`git gc -q --prune=now; ${report.undo}`)
  expect(repo.sh("git status --porcelain")).toBe("")
})

test("Python's stale bytecode does not hide an edit of the same size and time", async () => {
  const repo = useRepo(PYTHON, "touch -t 202311142213 calc.py; git add -A; git commit -qm start")
  const spec = { test_command: `env -u PYTHONDONTWRITEBYTECODE ${PYTHON_TEST}`, allow_paths: ["calc.py"] }
  const { report } = await carryOut(repo, spec, {
    rounds: ["perl -pi -e 's/a - b/a + b/' calc.py; touch -t 202311142213 calc.py"],
  })
  expect(report).toMatchObject({ passed: true, diffStat: ["calc.py +1 -1"], putBack: [] })
  expect(repo.read("calc.py")).toBe(PYTHON_FIXED)
})

test("a claim of success passes nothing, the same failure stops the loop, and a resume takes a hint", async () => {
  const repo = useRepo(PYTHON)
  const noise = (round: number) => ({ "calc.py": `${"# moved down\n".repeat(round)}${PYTHON_BROKEN}` })
  const spec = { test_command: `date +%T.%N; ${PYTHON_TEST}` }
  const first = await carryOut(repo, spec, { rounds: [{}, noise(1), noise(2)] })
  expect(first.report).toMatchObject({ passed: false, status: "stuck" })
  expect(first.workers).toHaveLength(3)
  expect(first.problems[0]).toContain("AssertionError: -1 != 5")
  const second = await carryOut(repo, spec, {
    past: first.events,
    hint: "Mind the sign",
    rounds: [{ "calc.py": PYTHON_FIXED }],
  })
  expect(second.report.summary).toBe("Passed in round 4.")
  for (const { prompt } of [...second.workers, ...second.reviews]) expect(prompt).toContain("Mind the sign")
  expect(second.plans).toEqual([])
})

test("a panic with a new thread id in each round is the same failure", async () => {
  const test_command = `echo "thread 'adds' ($RANDOM) panicked at src/lib.rs:$(wc -l < lib.rs):5"; exit 101`
  const { report, workers } = await carryOut(
    useRepo({ "lib.rs": "" }),
    { test_command },
    { rounds: ["echo >> lib.rs"] },
  )
  expect([report.status, workers.length]).toEqual(["stuck", 3])
})

test("failures whose numbers show progress run up to max_rounds, and the prompt does not grow with them", async () => {
  const play = { rounds: ["printf x >> count"], failures: "different" as const }
  const { report, workers, comparisons } = await carryOut(
    useRepo({ count: "" }),
    { test_command: "wc -c count; false" },
    play,
  )
  expect(comparisons[0]?.prompt).toMatch(/1 count.*2 count.*3 count/s)
  expect([report.status, workers.length]).toEqual(["out-of-rounds", 8])
  expect(workers[7]?.prompt).not.toContain("Round 4 ")
})

test("the token budget stops the loop, and each worker is told what is left", async () => {
  const { report, workers } = await carryOut(useRepo(NODE), { ...QUICK, token_budget: 2500 })
  expect(report.status).toBe("out-of-tokens")
  expect(workers.map(({ maxTokens }) => maxTokens)).toEqual([1500, 500])
})

test.each(["no-such-runner --all", "yes | head -1 && true", "./src/add.js", "echo 'open"])(
  "nothing is spent if `%s` cannot run",
  async (command) => {
    const { report, plans } = await carryOut(useRepo(NODE), { test_command: ["true", command] })
    expect([report.status, plans]).toEqual(["cannot-run", []])
    expect(report.summary).toContain(command)
  },
)

test("only_if_failing spends nothing on checks that pass, and that is no problem", async () => {
  const repo = useRepo(NODE)
  const spec = { test_command: `${QUICK.test_command} && echo 'ok  shop [no tests to run]'`, only_if_failing: true }
  expect((await carryOut(repo, spec, { rounds: [FIX] })).report.passed).toBe(true)
  expect(await carryOut(repo, spec, { id: "again" })).toMatchObject({
    report: {
      status: "unchanged",
      summary: expect.stringMatching(/exits with 0, and ends: ok shop \[no tests to run\]$/),
      usage: { tokens: 0 },
    },
    problems: [],
  })
})

describe("feedback on a contract that has passed", () => {
  const hint = "Export sub too"
  const MORE = { "src/add.js": `${FIXED}exports.sub = (a, b) => a - b\n` }

  test("goes to a new round and to the reviewer, and undo takes out both rounds", async () => {
    const repo = useRepo(NODE)
    const { events: past } = await carryOut(repo, QUICK, { rounds: [FIX] })
    const second = await carryOut(repo, QUICK, { past, hint, isRedone: true, rounds: [MORE] })
    expect([second.report.summary, second.changedFiles]).toEqual(["Passed in round 2.", true])
    for (const { prompt } of [...second.workers, ...second.reviews]) expect(prompt).toContain(hint)
    const third = await carryOut(repo, QUICK, { past: second.events })
    expect([second.reviews.length, third.workers, third.report.summary]).toEqual([
      1,
      [],
      expect.stringContaining("still pass"),
    ])
    repo.sh(`${third.report.undo}`)
    expect(repo.sh("git status --porcelain")).toBe("")
  })

  test("may change the tests that failed at first", async () => {
    const [repo, spec] = [useRepo(NODE), { test_command: NODE_TEST }]
    const { events: past } = await carryOut(repo, spec, { rounds: [FIX] })
    const rounds = ["perl -pi -e 's/\\badd\\b(?!\\.js)/sum/g' src/add.js test/add.test.js"]
    const { report } = await carryOut(repo, spec, { past, hint: "Call it sum", isRedone: true, rounds })
    expect([report.summary, report.putBack]).toEqual(["Passed in round 2.", []])
  })

  test("is not reviewed until a worker has finished with it", async () => {
    const repo = useRepo(NODE)
    const { events: past } = await carryOut(repo, QUICK, { rounds: [FIX] })
    const { events } = await carryOut(repo, QUICK, { past, hint, isRedone: true })
    const cut = events.slice(0, events.findLastIndex(({ type }) => type === "round.started") + 1)
    const { report } = await carryOut(repo, QUICK, { past: cut, rounds: [MORE] })
    expect([report.summary, repo.read("src/add.js")]).toEqual(["Passed in round 3.", MORE["src/add.js"]])
  })

  test("reaches the reviewer of a contract that starts over", async () => {
    const { reviews } = await carryOut(useRepo(NODE), QUICK, { hint, isRedone: true, rounds: [MORE] })
    expect(reviews[0]?.prompt).toContain(hint)
  })

  test("does not leave it passed if the rework fails", async () => {
    const [repo, spec] = [useRepo(NODE), { ...QUICK, max_rounds: 1 }]
    const { events: past } = await carryOut(repo, spec, { rounds: [FIX] })
    const second = await carryOut(repo, spec, { past, hint, isRedone: true, rounds: [{ "src/add.js": BROKEN }] })
    const third = await carryOut(repo, spec, { past: second.events, rounds: [MORE] })
    expect([second.report.status, third.report.summary]).toEqual(["out-of-rounds", "Passed in round 3."])
  })

  test.each([false, true])("in a worktree with merge: %s", async (merge) => {
    const [repo, spec] = [useRepo(NODE), { ...QUICK, isolation: "worktree", merge }]
    const { events: past } = await carryOut(repo, spec, { rounds: [FIX] })
    const second = await carryOut(repo, spec, { past, hint, isRedone: true, rounds: [MORE] })
    expect(second).toMatchObject({ report: { summary: "Passed in round 2." }, problems: [] })
    expect(repo.read("src/add.js")).toBe(merge ? MORE["src/add.js"] : BROKEN)
  })
})

test.each([
  `${NODE_TEST} 2>&1 | tail -20`,
  `${NODE_TEST} | grep -v duration`,
  `${NODE_TEST}; echo "exit $?"`,
  `${QUICK.test_command}\ntrue`,
])("the check %j fails as the tests do", async (test_command) => {
  const spec = { test_command, max_rounds: 2 }
  const { report, reviews } = await carryOut(useRepo(NODE), spec, { rounds: [{ "src/a.js": "// TODO\n" }, FIX] })
  expect([report.summary, report.evidence, reviews.length]).toEqual(["Passed in round 2.", "failed-before", 1])
})

test("a check may expect its tests to fail", async () => {
  const { report } = await carryOut(useRepo(NODE), { test_command: `! ${NODE_TEST}` }, { rounds: [{ "a.md": "Why" }] })
  expect(report.passed).toBe(true)
})

describe("a check that fails for want of any test", () => {
  const test_command = "if [ -f test/a.sh ]; then bash test/a.sh; else echo 'no tests ran in 0.01s'; exit 5; fi"

  test.each([
    ["true", "none"],
    [QUICK.test_command, "failed-before"],
  ])("is no evidence by itself: the new test `%s` gives %s", async (check, evidence) => {
    const { report } = await carryOut(useRepo(NODE), { test_command }, { rounds: [{ ...FIX, "test/a.sh": check }] })
    expect(report).toMatchObject({ passed: true, evidence })
  })

  test("may get its test in place too", async () => {
    const spec = { test_command: "sh test/new.sh || false", isolation: "none" }
    const { report } = await carryOut(useRepo(NODE), spec, { rounds: [{ ...FIX, "test/new.sh": "" }] })
    expect([report.status, report.evidence]).toEqual(["passed", "none"])
  })

  test("is not any check whose last word names a folder that the work adds", async () => {
    const repo = useRepo({ "a.test.js": "" })
    const { report } = await carryOut(
      repo,
      { test_command: "ls test", max_rounds: 1 },
      { rounds: [{ "test/only.js": "" }] },
    )
    expect(report.putBack).toEqual([expect.stringContaining("test/only.js")])
  })

  const newClass = "\nclass Fresh(unittest.TestCase):\n    def test_it(self):\n        self.assertEqual(add(1, 1), 2)\n"
  const vacuous = "import unittest\nclass A(unittest.TestCase):\n    def test_it(self): pass\n"
  test.each([
    [`${PYTHON_TEST} test_calc.Fresh`, { "test_calc.py": PYTHON_TESTS + newClass }, "failed-before", true],
    [`${PYTHON_TEST} test_new.py`, { "test_new.py": vacuous }, "none", false],
    ["python3 test_new.py", { "test_new.py": vacuous }, "none", false],
    ["node --test new.test.js", { "new.test.js": "" }, "none", false],
    ["node --test tests/new", { "tests/new/a.test.js": "" }, "none", false],
  ])("%j passes once its test is written", async (test_command, tests, evidence, edit_tests) => {
    const { report } = await carryOut(
      useRepo(PYTHON),
      { test_command, edit_tests },
      { rounds: [{ "calc.py": PYTHON_FIXED, ...tests }] },
    )
    expect(report).toMatchObject({ summary: "Passed in round 1.", evidence, putBack: [] })
  })
})

test("a worker that only claims the work is told so once, where acceptance lines ask for more than the checks", async () => {
  const spec = { test_command: "true", acceptance: ["It gives 0"] }
  const [late, never] = [
    await carryOut(useRepo(NODE), spec, { rounds: [{}, { "zero.js": "" }] }),
    await carryOut(useRepo(NODE), spec),
  ]
  expect([late.report.status, never.report.status, never.workers.length]).toEqual(["passed", "unchanged", 2])
  expect(late.workers[1]?.prompt).toContain("No file has been changed so far")
})

test("green from the start passes only with a change, made by a worker that finished", async () => {
  const repo = useRepo(NODE)
  const idle = await carryOut(repo, { test_command: "true" })
  expect([idle.report.status, idle.changedFiles, idle.problems.length]).toEqual(["unchanged", false, 1])
  const fails = (directory: string) => {
    writeFiles(directory, { "half.js": "" })
    return new Error("The provider is down.")
  }
  const { report } = await carryOut(repo, { test_command: "true" }, { id: "other", rounds: [fails, FIX] })
  expect([report.passed, report.rounds.length]).toEqual([true, 2])
})

test("a check that fails only once after the work is flaky, and neither passes nor is blamed", async () => {
  const repo = useRepo(NODE)
  const test_command = `echo >> ${repo.base}/runs; test $(wc -l < ${repo.base}/runs) != 2`
  const { report, workers } = await carryOut(repo, { test_command }, { rounds: [FIX] })
  expect([report.status, workers.length]).toEqual(["flaky", 1])
})

test("a reviewer's no starts another round, and is not asked again about the same work", async () => {
  const repo = useRepo(NODE)
  const spec = { ...QUICK, acceptance: ["page 0 gives 422"], models: { cheap: "p/c", strong: "p/s" } }
  const rounds = [FIX, "true", "echo 422 > src/page.js"]
  const { report, workers, reviews } = await carryOut(repo, spec, { rounds, verdicts: ["no", "yes"] })
  expect(report.summary).toBe("Passed in round 3.")
  expect(workers[1]?.prompt).toContain("page 0 is accepted")
  expect(reviews).toHaveLength(2)
  expect(reviews[0]).toMatchObject({ model: "p/s", tools: ["read", "grep", "glob", "list"] })
  expect(reviews[0]?.prompt).toContain("page 0 gives 422")
  expect(reviews[0]?.prompt).not.toContain("All tests pass")
})

test("no verdict is no pass", async () => {
  const { report } = await carryOut(
    useRepo(NODE),
    { ...QUICK, acceptance: "fast" },
    { rounds: [FIX], verdicts: ["unknown"] },
  )
  expect(report).toMatchObject({ passed: false, status: "unreviewed" })
})

test("a check that rewrites the work makes all of them run again", async () => {
  const test_command = [QUICK.test_command, "perl -pi -e 's/a [+] b/b+a/' src/add.js"]
  const { report } = await carryOut(useRepo(NODE), { test_command, max_rounds: 1 }, { rounds: [FIX] })
  expect(report.passed).toBe(false)
})

test("a contract that had passed runs its checks again, and no worker", async () => {
  const repo = useRepo(NODE)
  const { events } = await carryOut(repo, QUICK, { rounds: [FIX] })
  expect(await carryOut(repo, QUICK, { past: events })).toMatchObject({
    report: { passed: true },
    workers: [],
    changedFiles: false,
  })
  repo.write({ "src/add.js": BROKEN })
  expect(await carryOut(repo, QUICK, { past: events })).toMatchObject({ report: { status: "regressed" }, workers: [] })
})

test("what the user edits before a resume is neither blamed nor undone", async () => {
  const repo = useRepo({ "a.txt": "1\n2\n3\n4\n5\n6\n7\n8\n9\n", "b.txt": "b\n" })
  const spec = { test_command: "grep -q done a.txt", allow_paths: "a.txt", max_rounds: 1 }
  const { events } = await carryOut(repo, spec, { rounds: ["perl -pi -e s/1/one/ a.txt"] })
  repo.sh("perl -pi -e s/9/mine/ a.txt; echo mine > b.txt")
  const { report } = await carryOut(repo, spec, { past: events, rounds: ["perl -pi -e s/2/done/ a.txt"] })
  expect(report).toMatchObject({ passed: true, putBack: [], diffStat: ["a.txt +2 -2"] })
  repo.sh(report.undo as string)
  expect([repo.read("a.txt"), repo.read("b.txt")]).toEqual(["1\n2\n3\n4\n5\n6\n7\n8\nmine\n", "mine\n"])
})

test("branch makes a work branch, and the undo leaves it", async () => {
  const repo = useRepo(NODE)
  const { report } = await carryOut(repo, { ...QUICK, branch: "feat/add" }, { rounds: [FIX] })
  expect([report.branch, repo.sh("git branch --show-current")]).toEqual(["feat/add", "feat/add"])
  repo.sh(report.undo as string)
  expect(repo.sh("git status --porcelain --branch")).toBe("## main")
})

test("work is not merged on another branch than its own", async () => {
  const [repo, spec] = [useRepo(NODE), { ...QUICK, branch: "feat/add" }]
  const first = await carryOut(repo, spec, { rounds: [FIX], onReview: () => repo.sh("git switch -q main") })
  expect([first.report.summary, repo.read("src/add.js")]).toEqual([
    expect.stringContaining("on the branch feat/add"),
    BROKEN,
  ])
  repo.sh("git switch -q feat/add")
  const { report, workers } = await carryOut(repo, spec, { past: first.events })
  expect([report.passed, workers, repo.read("src/add.js")]).toEqual([true, [], FIXED])
})

test("lessons are appended once, and later contracts are given them", async () => {
  const repo = useRepo(NODE)
  const spec = { ...QUICK, lessons: true, block_paths: ".env" }
  const { events } = await carryOut(repo, spec, { rounds: [{ ...FIX, ".env": "KEY=1" }] })
  await carryOut(repo, spec, { past: events })
  expect(repo.read("ai_lessons.md")?.match(/Put back: \.env/g)).toHaveLength(1)
  const later = await carryOut(repo, { test_command: "true" }, { id: "later" })
  expect(later.workers[0]?.prompt).toContain("Put back: .env")
})

test("a folder that is not a git repository is refused with the way out", async () => {
  const repo = useRepo(NODE)
  rmSync(join(repo.root, ".git"), { recursive: true })
  await expect(carryOut(repo, QUICK)).rejects.toThrow(/is not a git repository.*git init/)
})
