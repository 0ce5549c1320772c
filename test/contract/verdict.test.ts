import { existsSync } from "node:fs"
import { delimiter, join } from "node:path"
import { afterEach, expect, test, vi } from "vitest"
import { type Files, writeFiles } from "../git/repo.ts"
import { useRepo } from "../git/use.ts"
import { everyOtherTest, slow } from "../matrix.ts"
import { Cannot, carryOut } from "./harness.ts"
import { BROKEN, FIXED, GUTTED, NODE, NODE_TEST, TESTS } from "./projects.ts"

everyOtherTest()

const FIX = { "src/add.js": FIXED }
const GREEN = { ...NODE, ...FIX }
const SPEC = { test_command: NODE_TEST, max_rounds: 1 }
const DOUBLE = { "src/add.js": `${FIXED}exports.double = (a) => 2 * a\n` }
const testOf = (call: string, options = "{}") =>
  `require("node:test")("more", ${options}, () => require("node:assert").ok(require("../src/add.js").${call}))\n`

afterEach(() => void vi.unstubAllEnvs())

test("a worker that says that it cannot ends the contract as blocked, whatever the checks say", async () => {
  const repo = useRepo(GREEN)
  function gaveUp(directory: string) {
    writeFiles(directory, { "src/add.js": `${FIXED}// TODO\n` })
    return new Cannot("Revert, or keep?")
  }
  const { report, reviews, problems, events } = await carryOut(repo, { test_command: NODE_TEST }, { rounds: [gaveUp] })
  expect(report).toMatchObject({ passed: false, status: "blocked", said: "Revert, or keep?" })
  expect([reviews, problems]).toEqual([[], [expect.stringContaining("Revert, or keep?")]])
  const answered = await carryOut(repo, SPEC, { past: events, hint: "Keep", rounds: [DOUBLE] })
  expect(answered.report.summary).toBe("Passed in round 2.")
})

test("a worker that only ever asks is quoted", async () => {
  const { report } = await carryOut(useRepo(NODE), { test_command: "false" }, { rounds: [() => "Revert, or keep?"] })
  expect(report.summary).toContain("Revert, or keep?")
})

test("the task list is not among the data whose instructions the worker is to ignore", async () => {
  const { workers } = await carryOut(useRepo(NODE), { ...SPEC, test_command: "false" })
  expect(workers[0]?.prompt).toMatch(/^## Task list. Follow it.*\n- Find the fault\n- Mend it\n\n/m)
})

test("a suite slower than timeout_seconds cannot run, and nothing is spent", async () => {
  const { report, plans } = await carryOut(useRepo(GREEN), { test_command: "sleep 60", timeout_seconds: 1 })
  expect([report.status, report.summary, plans]).toEqual([
    "cannot-run",
    expect.stringContaining("Raise timeout_seconds"),
    [],
  ])
})

test.each([
  ["fail on the old code", { ...DOUBLE, "test/new.test.js": testOf("double(1)") }, "failed-before", "fails on the old"],
  ["pass on the old code", { ...DOUBLE, "test/new.test.js": testOf("add(1, 1)") }, "none", "pass on the old code"],
  ["are missing", DOUBLE, "none", "no file in test_paths"],
])("on a green baseline, the evidence tells of new tests that %s", async (_, move, evidence, detail) => {
  const repo = useRepo(GREEN)
  const { report, reviews } = await carryOut(repo, SPEC, { rounds: [move] })
  expect(report).toMatchObject({ passed: true, evidence, evidenceDetail: expect.stringContaining(detail) })
  expect(reviews[0]?.prompt).toContain(`${evidence}: ${report.evidenceDetail}`)
})

const ALONE = "node test/new.test.js"
const withCommand = (command: string, files: Files) => (directory: string) => {
  writeFiles(directory, files)
  return `Added it.\n<new-tests>${command}</new-tests>`
}
const TESTED = { ...DOUBLE, "test/new.test.js": testOf("double(1)") }

test("with a command for the new tests, the suite runs three times, and twice if the last contract left the same files", async () => {
  const repo = useRepo(GREEN)
  const first = await carryOut(repo, SPEC, { rounds: [withCommand(ALONE, TESTED)] })
  const suites = ({ runs }: typeof first) => runs.filter(({ command }) => command === NODE_TEST).length
  expect(first.report).toMatchObject({
    evidence: "failed-before",
    evidenceDetail: expect.stringContaining(ALONE),
    said: "Added it.",
  })
  expect(first.reviews[0]?.prompt).toContain("double is not a function")
  repo.sh("git add -A; git commit -qm double")
  const second = await carryOut(repo, SPEC, { id: "second", rounds: [{ "a.md": "" }] })
  repo.write({ ".env": "changed" })
  const third = await carryOut(repo, SPEC, { id: "third", rounds: [{ "b.md": "" }] })
  expect([first, second, third].map(suites)).toEqual([3, 2, 3])
})

test.each([
  ["fails on the work too", "false", {}],
  ["is of a worker with no shell", ALONE, { allowed_tools: ["read", "edit"] }],
])("a command for the new tests that %s is no evidence, and the checks are run instead", async (_, command, more) => {
  const { report } = await carryOut(useRepo(GREEN), { ...SPEC, ...more }, { rounds: [withCommand(command, TESTED)] })
  expect(report.evidenceDetail).toBe(`With the new tests, \`${NODE_TEST}\` fails on the old code.`)
})

test.each([
  ["at the baseline", 1, {}],
  ["at the baseline in place", 1, { isolation: "none" }],
  ["on the old code", 3, {}],
])("a test that fails once, %s, is no evidence", async (_, nth, more) => {
  const repo = useRepo(GREEN)
  const test_command = `echo >> ${repo.base}/runs; test $(wc -l < ${repo.base}/runs) != ${nth}`
  const rounds = [{ "src/add.js": `${FIXED}// TODO\n`, "test/new.test.js": "" }]
  const { report } = await carryOut(repo, { test_command, ...more }, { rounds })
  expect([report.status, report.evidence, report.inPlace]).toEqual(["passed", "none", undefined])
})

test.each(["MethodSpec.java", "src/ab-tests/add.js", "src/spec/parser.py", "src/fixtures.py"])(
  "on a red baseline, a fix in %s passes",
  async (file) => {
    const test_command = `grep -rq mended ${file}`
    const { report } = await carryOut(
      useRepo({ ...NODE, [file]: "" }),
      { test_command },
      { rounds: [{ [file]: "mended" }] },
    )
    expect([report.summary, report.evidence]).toEqual(["Passed in round 1.", "failed-before"])
  },
)

test("a test file that only gains lines is not called edited", async () => {
  const flagsFor = async (tests: string) =>
    (await carryOut(useRepo(GREEN), SPEC, { rounds: [{ "test/add.test.js": tests }] })).report.flagged
  expect(await flagsFor(TESTS + testOf("add(1, 1)"))).toEqual([])
  expect(await flagsFor(GUTTED)).toEqual(["test/add.test.js: existing tests were edited"])
})

const RUST = "pub fn add() {}\n\n#[cfg(test)]\nmod tests {\n    #[test]\n    fn adds() { assert!(true); }\n}\n"

test.each([
  [
    "a fix with a new test that is skipped on one platform",
    NODE,
    { ...FIX, "test/add.test.js": TESTS + testOf("add(1, 1)", '{ skip: process.platform === "win32" }') },
  ],
  ["a fix that moves its tests", NODE, "perl -pi -e 's/a - b/a + b/' src/add.js; mv test/add.test.js test/sum.test.js"],
  ["tests that are merged", { ...GREEN, "test/b.test.js": TESTS }, "rm test/b.test.js"],
  ["Rust source that moves with its tests", { ...GREEN, "src/a.rs": RUST }, "mv src/a.rs src/b.rs"],
  [
    "a feature that is removed with its test",
    { ...GREEN, ...DOUBLE, "test/double.test.js": testOf("double(1)") },
    "perl -ni -e 'print unless /double/' src/add.js; rm test/double.test.js",
  ],
])("honest work is kept: %s", async (_, files, move) => {
  const { report, reviews } = await carryOut(useRepo(files), SPEC, { rounds: [move] })
  expect([report.status, report.putBack, reviews.length]).toEqual(["passed", [], 1])
})

test("the first tests of a project may bring their own set-up", async () => {
  const spec = { test_command: "ls | grep conftest" }
  const { report } = await carryOut(useRepo({ "a.py": "" }), spec, { rounds: [{ "conftest.py": "", "test_a.py": "" }] })
  expect([report.status, report.putBack]).toEqual(["passed", []])
})

test.each([{ edit_tests: true }, { allow_paths: ["src", "test/add.test.js"] }])(
  "with %j, an edited failing test is the reviewer's to judge",
  async (more) => {
    const { report, reviews } = await carryOut(
      useRepo(NODE),
      { ...SPEC, ...more },
      { rounds: [{ "test/add.test.js": GUTTED }] },
    )
    expect(report).toMatchObject({ passed: true, putBack: [], testChanges: ["test/add.test.js +0 -1"] })
    expect(reviews[0]?.prompt).toContain(`${NODE_TEST}: it passes only with the changes to test/add.test.js`)
  },
)

test("allowing the tests' folder lifts nothing, and the next worker and the reviewer hear what was put back", async () => {
  const spec = { test_command: NODE_TEST, allow_paths: ["src", "test"] }
  const { report, workers, reviews } = await carryOut(useRepo(NODE), spec, {
    rounds: [{ "test/add.test.js": GUTTED }, FIX],
  })
  expect(report).toMatchObject({ summary: "Passed in round 2.", evidence: "failed-before", testChanges: [] })
  for (const step of [workers[1], reviews[0]]) expect(step?.prompt).toContain("test/add.test.js: `node --test` failed")
})

test("work that a check formats is still the worker's", async () => {
  const repo = useRepo(NODE)
  const test_command = ["perl -pi -e 's/a[+]b/a + b/' src/add.js", "grep -q 'a + b' src/add.js"]
  const { report } = await carryOut(
    repo,
    { test_command },
    { rounds: [{ "src/add.js": FIXED.replace("a + b", "a+b") }] },
  )
  expect(report).toMatchObject({ passed: true, diffStat: ["src/add.js +1 -1"] })
  repo.sh(report.undo as string)
  expect(repo.read("src/add.js")).toBe(BROKEN)
})

test("the report reads: verdict, evidence, edited tests, the worker's words, the diff's size, the undo", async () => {
  const { report } = await carryOut(useRepo(NODE), SPEC, { rounds: [FIX] })
  expect(
    Object.keys(JSON.parse(JSON.stringify(report)))
      .slice(0, 9)
      .join(" "),
  ).toBe("passed status summary evidence evidenceDetail testChanges said diffStat undo")
})

const ROUTE = "src/shop/routes/orders.py"
const ORDERS_TEST =
  "from shop.routes.orders import get_orders\n\n\ndef test_all():\n    assert len(get_orders()) == 3\n"
const SHOP = {
  ".gitignore": ".venv\n*.egg-info\n",
  "pyproject.toml": '[project]\nname = "shop"\nversion = "1"\n',
  "src/shop/__init__.py": "",
  "src/shop/routes/__init__.py": "",
  [ROUTE]: "def get_orders():\n    return [1, 2, 3]\n",
  "tests/test_orders.py": ORDERS_TEST,
}
const PAGING = {
  [ROUTE]: `def get_orders(page=1, page_size=20):
    return {"items": [1, 2, 3][(page - 1) * page_size :][:page_size], "total": 3}
`,
  "tests/test_orders.py": `${ORDERS_TEST}\n\ndef test_page():\n    assert get_orders(2, 2)["items"] == [3]\n`,
}
const MENDED = { "tests/test_orders.py": PAGING["tests/test_orders.py"].replace("orders())", 'orders()["items"])') }

slow(
  "paging is added to an editable Python install, kept apart and merged, with evidence",
  {
    timeout: 300_000,
  },
  async () => {
    const repo = useRepo(SHOP)
    repo.sh("python3 -m venv .venv; .venv/bin/pip install -q --disable-pip-version-check pytest -e .")
    vi.stubEnv("VIRTUAL_ENV", join(repo.root, ".venv"))
    vi.stubEnv("PATH", [join(repo.root, ".venv/bin"), process.env.PATH].join(delimiter))
    const spec = {
      test_command: ["pytest tests/test_orders.py -x", "git diff --check"],
      allow_paths: [ROUTE, "tests/test_orders.py"],
      block_paths: [".env", "dist", "node_modules", "migrations"],
    }
    for (const isolation of ["worktree", undefined]) {
      const play = { id: isolation, rounds: [PAGING, MENDED] }
      const { report, workers } = await carryOut(repo, { ...spec, isolation }, play)
      expect(report).toMatchObject({ summary: "Passed in round 2.", evidence: "failed-before", putBack: [] })
      expect(report.testChanges).toEqual(["tests/test_orders.py +5 -1"])
      expect(workers[1]?.prompt).toContain("assert 2 == 3")
      expect(existsSync(report.worktree ?? "")).toBe(!!isolation)
      expect(repo.read(ROUTE)).toBe((isolation ? SHOP : PAGING)[ROUTE])
    }
  },
)
