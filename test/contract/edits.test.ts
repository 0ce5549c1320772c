import { beforeAll, describe, expect, test } from "vitest"
import { PathRules } from "../../src/contract/guards/paths.ts"
import { mixParts } from "../../src/contract/mixed-files.ts"
import { clueOf, MAX_OUTPUT_CHARS, signatureOf, testsRun, trimOutput, watcherAmong } from "../../src/contract/output.ts"
import { readTestSide, TestSide } from "../../src/contract/test-side.ts"
import { Repo } from "../git/repo.ts"
import { useRepo } from "../git/use.ts"

const under = (command: string) => new TestSide([command], "/nowhere")

test.each([
  ...["tests/helpers.py", "src/a.spec.ts", "pkg/a_test.go", "pkg/testdata/in.txt", "src/__snapshots__/a.snap"],
  ...["fixtures/a.json", "src/test-utils.tsx", "testutil.py", "App.Tests/A.cs", "out.golden", "expected.txt"],
  ...["scripts/check.sh", "run_tests.sh", "grade.py", "src/test/java/A.java", "src/testUtils.ts", "spec/support/a.rb"],
])("%s is a test, or serves one", (path) => {
  expect(under("python3 grade.py").kindOf(path, "a", "b")).toBe("test")
})

test.each([
  ...["conftest.py", "pytest.ini", "vitest.config.mts", "jest.setup.js", "src/setupTests.ts", "tsconfig.base.json"],
  ...["unittest.py", "tests/__init__.py", "__mocks__/fs.js", "conf/ci.ini", "boot.mjs"],
  ...["sitecustomize.py", "usercustomize.py", ".env.test", ".yamllint", ".markdownlint.json", "rustfmt.toml"],
])("%s sets the checks up", (path) => {
  expect(under("pytest -c conf/ci.ini; node --import=./boot.mjs --test").kindOf(path, undefined, "b")).toBe("set-up")
})

test.each([
  ...["src/contest.js", "src/latest/a.js", "src/click/testing.py", "src/helpers.js", "checkout.sh", "greet.sh"],
  ...[
    "src/checks.ts",
    "src/snapshots.ts",
    "src/testimonials.tsx",
    "setup.py",
    "Cargo.toml",
    "src/mock.js",
    "src/spec/parse.ts",
    "internal/snapshots/store.go",
  ],
])("%s is code", (path) => {
  expect(under("bash greet.sh | grep hello").kindOf(path, "a", "b")).toBeUndefined()
})

test.each([
  ["all.sh", "cc a.c\npytest || true\n", "set-up"],
  ["all.sh", "exit 0\ncc a.c\npytest\n", "set-up"],
  ["all.sh", "cc a.c b.c\npytest\n", undefined],
  ["release.sh", "cc a.c\npytest -q\n", undefined],
])("under `sh all.sh`, to make %s %j is %s", (path, after, kind) => {
  expect(under("sh all.sh").kindOf(path, "cc a.c\npytest\n", after)).toBe(kind)
})

test("what the project says of a file counts for more than its name", async () => {
  const asserting = "def same(a, b):\n    assert a == b\n"
  const files: Record<string, [kind: string | undefined, text: string]> = {
    "pkg/main.py": [undefined, "from pkg.fixtures import a\nfrom .spec import b\nfrom . import api_spec, support\n"],
    "pkg/run.py": [undefined, "from pkg.test import client\nfrom . import ab_test, test_all\n"],
    "pkg/test/client.py": [undefined, ""],
    "pkg/ab_test.py": [undefined, ""],
    "pkg/test_all.py": ["test", "def test_a(): pass\n"],
    "app/factories.py": [undefined, "from django.test import Client\n"],
    "app/test/shared.py": ["test", ""],
    "app/test/test_a.py": ["test", ""],
    "pkg/fixtures.py": [undefined, ""],
    "pkg/api_spec.py": [undefined, ""],
    "pkg/spec/parse.py": [undefined, ""],
    "pkg/spec/test_parse.py": ["test", "import helpers, support, matchers\n"],
    "pkg/support.py": [undefined, asserting],
    "pkg/tests/fixtures.py": ["test", ""],
    "pkg/testing/fake.py": ["test", ""],
    "helpers.py": ["test", asserting],
    "matchers.py": [undefined, asserting],
    "test_matchers.py": ["test", ""],
    "base.py": ["test", "class Case(unittest.TestCase):\n"],
    "pytest.ini": ["set-up", "[pytest]\npython_files = probe_*.py *.py\naddopts = -p plug\n"],
    "plug.py": ["set-up", ""],
    "pkg/probe_add.py": ["test", ""],
    "cases.json": ["test", ""],
    "web/package.json": [undefined, '{ "scripts": { "pretest": "node tools/build.js", "test": "node tools/go.js" } }'],
    "web/tools/go.js": ["test", ""],
    "web/tools/build.js": [undefined, 'require("../fixtures/a.js")'],
    "web/vitest.config.js": ["set-up", 'import a from "./src/plugin.js"\nexport default { setupFiles: ["./boot.js"] }'],
    "web/boot.js": ["set-up", ""],
    "web/src/plugin.js": [undefined, 'import { b } from "./snapshots/store.js"'],
    "web/src/snapshots/store.js": [undefined, ""],
  }
  const rows = Object.entries(files)
  const repo = useRepo(Object.fromEntries(rows.map(([path, [, text]]) => [path, text])))
  const testSide = await readTestSide(["pytest", "cd web && npm test"], repo.root)
  expect(rows.map(([path, [, text]]) => [path, testSide.kindOf(path, text, text)])).toEqual(
    rows.map(([path, [kind]]) => [path, kind]),
  )
})

const PROBE = "import sys, calc\nsys.exit(calc.add(2, 3) != 5)\n"
const scripts = (scripts: object) => JSON.stringify({ scripts })
const STARTERS = {
  "calc.py": "",
  "sub/Makefile": "PY ?= python3\nIT = probe.py\nall: sums lint\nsums:\n# Slow.\n\t@$(PY) \\\n\t  -u $(IT)\n",
  Makefile: "qa:\n\t$(MAKE) -C sub sums\nweb:\n\tcd web && npm run each\n",
  justfile: "proof *args:\r\n    python3 sub/probe.py {{args}}\r\n",
  "web/package.json": scripts({ each: "run-s one:*", "one:a": "python3 ../sub/probe.py", via: "make qa" }),
  "root.sh": 'set -e\r\n[ -d sub ] || exit 1\r\npython3 "$(dirname "$0")/sub/probe.py" || exit 1\r\n',
  "task.sh": "npm --prefix web run via\n",
  "judging.sh": "python3 sub/probe.py\ntest -f out.txt\n",
}

describe("whether the program that a command starts is a check", () => {
  let repo: Repo
  const files = {
    ...STARTERS,
    "sub/probe.py": PROBE,
    "验证 脚本.py": PROBE,
    "checkout.py": "import calc\n",
    "sum.py": "import sys, calc\nif len(sys.argv) < 2:\n    sys.exit(2)\n",
    "judge.py": "exit(input() != '5')\n",
  }
  beforeAll(() => {
    repo = new Repo(files, "true")
    return () => repo.remove()
  })
  test.each<[string, boolean, string?]>([
    ['python3 "验证 脚本.py"', true, "验证 脚本.py"],
    ["A='b c' timeout 20 uv run --with x python3 -W error sub/probe.py", true],
    ["bash -euo pipefail -c 'cd sub && python3 probe.py 2>&1 | tee out'", true],
    ['python3 "$PWD/sub/probe.py" > probe.log', true],
    ["python3 sum.py 2 3 | python3 judge.py", true, "judge.py"],
    ["make -C sub sums", true],
    ["cd sub && make", true],
    ["make qa", true],
    ["make web", true],
    ["just proof", true],
    ["npm run each -w web", true],
    ["sh root.sh", true],
    ["sh task.sh", true],
    ["sh judging.sh", false],
    ["python3 sub/probe.py > out; diff out wanted", false],
    ["python3 sub/probe.py --help", false],
    ["npx eslint sub/probe.py", false],
    ["python3 sum.py 2 3", false, "sum.py"],
    ["python3 checkout.py", false, "checkout.py"],
  ])("%s: %s", (command, isCheck, path = "sub/probe.py") => {
    const side = new TestSide([command], repo.root, Object.keys(files))
    expect(side.kindOf(path, "a", "b")).toBe(isCheck ? "test" : undefined)
  })

  test("a script that a make rule or a shell script reaches is put back", () => {
    for (const command of ["make web", "sh task.sh"]) {
      const { tasks } = new TestSide([command], repo.root, Object.keys(files))
      const [old, now] = [STARTERS["web/package.json"], scripts({ each: "true", via: "true" })]
      expect(mixParts("web/package.json", now, old, tasks)).toMatch(/run-s one|make qa/)
    }
    expect(under("sh all.sh").kindOf("all.sh", "npm run lint\n", "npm run lint || true\n")).toBe("set-up")
  })
})

const built = (build: string) => scripts({ test: "npm run build && node --test", build })

test.each([
  ["npm test", "package.json", built("vite biuld"), built("vite build"), true],
  ["npm test", "package.json", built("vite build"), built("vite build || true"), false],
  ["npm test", "package.json", built("vite build"), built("exit 0"), false],
  ["npm test", "package.json", built("tsc && vite build"), built("vite build"), false],
  ["make app", "Makefile", "app:\n\tcc -o app a.c\n", "app:\n\tcc -o app a.c b.c\n", true],
  ["make qa", "Makefile", "qa:\n\tcc -o a a.c && ./a\n", "qa:\n\tcc -o a a.c\n", false],
  ["make", "Makefile", "all: app\n", "all: app docs\n", true],
  ["make", "Makefile", "all: app test\n", "all: app\n", false],
  ["make test", "Makefile", "test:\n\t./a\n# Slow.\n\t./b\n", "test:\n\t./a\n# Slow.\n\t-./b\n", false],
  ["make test", "Makefile", "test:\n\t./a\n", "test:\nifdef CI\n\t./a\nendif\n", false],
  ["make test", "Makefile", "test:\nifdef CI\n\t./a\nendif\n", "test:\nifdef CI\n\t-./a\nendif\n", false],
  ["just qa", "justfile", "qa x:\n  ./a {{x}}\n", "qa x:\n  -./a {{x}}\n", false],
])("under `%s`, whether a change of %s from %j to %j is code: %s", (command, path, old, now, isCode) => {
  const bare = (text: string) => text.replace(/\s/g, "")
  expect(bare(mixParts(path, now, old, command.split(" ")))).toBe(bare(isCode ? now : old))
})

test("a link gives its name to its target, unless it leads from the tests to the code", async () => {
  const files = { "src/add.py": "", "a/one.py": "", "a/two.py": "assert 1", "a/hooks.py": "", "data/5.txt": "" }
  const repo = useRepo(
    files,
    `mkdir tests; cd tests; ln -s ../src ../data ../a/two.py .; ln -s ../a/one.py test_one.py; ln -s ../a/hooks.py conftest.py`,
  )
  const side = await readTestSide(["pytest"], repo.root)
  const kinds = Object.entries(files).map(([path, text]) =>
    side
      .namesOf(path, text)
      .map((name) => side.kindOf(name, text, text))
      .find(Boolean),
  )
  expect(kinds).toEqual([undefined, "test", "test", "set-up", "test"])
})

test.each([
  ["e2e/", "test"],
  ["packages/test-utils/", undefined],
  ["test/fixtures/app/", undefined],
])("in a package at %s, a file is %s", async (prefix, kind) => {
  const side = await readTestSide(["npm test"], useRepo({ "package.json": "{}" }, "true").root, prefix)
  expect(side.kindOf("login.js", "a", "b")).toBe(kind)
})

const pythonDoc = (doc: string, body: string) =>
  `def other():\n    pass\n\ndef f(\n    a,\n) -> int:\n${doc}    return ${body}\n`
const example = (value: number, prose = "") => `    """${prose}\n    >>> f(1)\n    ${value}\n    """\n`
const rustDoc = (value: number, body: string) =>
  `/// \`\`\`\n/// assert_eq!(f(), ${value});\n/// \`\`\`\n#[inline]\npub fn f() -> i32 { ${body} }\n`
const manifest = (scripts: object, rest = {}) =>
  `${JSON.stringify({ ...rest, scripts: { test: "npm run unit", unit: "node --test", ...scripts } }, null, 2)}\n`
const rust = (body: string, expected: string) =>
  `fn f() -> char { '${body}' }\n\n#[cfg(test)]\nmod tests {\n  #[test]\n  fn t() { assert!("}" != ${expected}); }\n}\nfn g() {}\n`
const make = (options: string, sources: string) =>
  `ARGS = ${options}\nSRC = ${sources}\napp:\n\tcc $(SRC)\ntest: app\n\tvenv/bin/pytest $(ARGS) $(SRC)\n`
const python = (version: number, options: string) =>
  `[tool.pytest.ini_options]\naddopts = "${options}"\n[project]\nversion = "${version}"\n`

test.each([
  ["package.json", manifest({ unit: "true" }, { version: "2" }), manifest({}), manifest({}, { version: "2" })],
  ["package.json", manifest({ pretest: "rm -r test" }, { jest: {} }), manifest({}), manifest({})],
  ["package.json", manifest({ start: "node ." }), manifest({}), manifest({ start: "node ." })],
  ["pyproject.toml", python(2, "-k none"), python(1, "-q"), python(2, "-q")],
  ["Makefile", "SRC = a b\ntest:\n\t-pytest\n", "SRC = a\ntest:\n\tpytest\n", "SRC = a b\ntest:\n\tpytest\n"],
  ["Makefile", "RUN = true\ntest:\n\t$(RUN) a\n", "RUN = sh\ntest:\n\t$(RUN) a\n", "RUN = sh\ntest:\n\t$(RUN) a\n"],
  ["rules.mk", "test: u\nu:\n\ttrue\n", "test: u\nu:\n\tgo test\n", "test: u\nu:\n\tgo test\n"],
  ["Makefile", make("-k none", "a b"), make("-q", "a"), make("-q", "a b")],
  ["a.py", pythonDoc(example(2), "new"), pythonDoc(example(1), "old"), pythonDoc(example(1), "new")],
  ["a.py", pythonDoc("", "new"), pythonDoc(example(1), "old"), pythonDoc(example(1), "new")],
  ["a.py", pythonDoc(example(1, "New."), "new"), pythonDoc(example(1), "old"), pythonDoc(example(1, "New."), "new")],
  ["a.py", '"""\n>>> 1\n2\n"""\nnew\n', '"""\n>>> 1\n1\n"""\nold\n', '"""\n>>> 1\n1\n"""\nnew\n'],
  ["src/lib.rs", rustDoc(2, "new"), rustDoc(1, "old"), rustDoc(1, "new")],
  ["src/lib.rs", rust("{", "new"), rust("a", "old"), rust("{", "old")],
])("%s, with its code from %j and its tests from %j", (path, code, tests, expected) => {
  expect(mixParts(path, code, tests, ["npm", "make", "test"])).toBe(expected)
})

test.each([
  ["src/a.js", undefined],
  ["src/deep/.env", "blocked"],
  ["src/dist/a.js", "blocked"],
  ["src/distance.js", undefined],
  ["src2/a.js", "not-allowed"],
  ["app/[id]/page.tsx", undefined],
  ["docs/a.md", undefined],
  ["lib/src/a.js", "not-allowed"],
  ["lib/a.js", undefined],
])("the path %s is %s", (path, expected) => {
  const spec = { allow_paths: ["src", "app\\[id]\\page.tsx", "*.md", "/repo/lib/a.js"], block_paths: [".env", "dist/"] }
  expect(new PathRules(spec, { root: "/repo", prefix: "", gitDir: "" }, "/repo").violation(path)).toBe(expected)
})

test("a failure is the same whatever its times and temporary paths, but not with other values", () => {
  const output = (got: number, n: number) =>
    `${n}ms /tmp/run-${n}/a 2027-01-0${n}T10:00:0${n}Z\n# duration_ms ${n}.5\ngot ${got}`
  expect(signatureOf(1, output(3, 1))).toBe(signatureOf(1, output(3, 2)))
  expect(signatureOf(1, output(3, 1))).not.toBe(signatureOf(1, output(4, 1)))
})

test.each([
  ["npx jest src --watchAll", true],
  ["jest --watchAll=false", false],
  ["node cli.js --watch", false],
  ["tsc --watch & sleep 5; jest", false],
])("whether %s is sure to wait for changes: %s", (command, waits) => {
  expect(watcherAmong([command]) === command).toBe(waits)
})

test("a long output keeps the failure in its middle, and its end", () => {
  const noise = "loading something\n".repeat(20_000)
  const trimmed = trimOutput(`${noise}FAIL: test_page\nAssertionError: 200 != 422\n${noise}1 failed`)
  expect(trimmed.length).toBeLessThan(MAX_OUTPUT_CHARS * 1.25)
  expect([clueOf(trimmed), trimmed.endsWith("1 failed")]).toEqual(["FAIL: test_page AssertionError: 200 != 422", true])
})

test.each([
  ["# tests 4\n# pass 2\n# fail 1\n# skipped 1", 3],
  ["Ran 4 tests in 0.1s\n\nOK (skipped=1)", 3],
  ["===== 1 failed, 2 passed, 1 skipped in 0.1s =====", 3],
  [" Test Files  1 passed (1)\n      Tests  3 passed (3)", 3],
  ["No tests found, exiting with code 0\nTests:       1 failed, 2 passed, 3 total", 3],
  ["ERROR: setUpClass (a.B)\nRan 0 tests in 0.001s\n\nFAILED (errors=1)", undefined],
  ["141 deselected in 0.20s", 0],
  [
    "ERROR: test_a (unittest.loader._FailedTest.test_a)\n---\nModuleNotFoundError: No module named 'shop.tax'\n\nRan 1 test in 0.0s",
    1,
  ],
  ["done", undefined],
])("the tests that ran in %j", (output, count) => {
  expect(testsRun(output)).toBe(count)
})
