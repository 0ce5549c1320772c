import { expect, test } from "vitest"
import { configChange } from "../../src/contract/guards/config.ts"
import { flagsFor } from "../../src/contract/guards/flags.ts"
import { PathRules } from "../../src/contract/guards/paths.ts"
import { weakening } from "../../src/contract/guards/tests.ts"
import { clueOf, MAX_OUTPUT_CHARS, signatureOf, testsRun, trimOutput } from "../../src/contract/output.ts"
import { PYTHON_TESTS, TESTS } from "./projects.ts"

const js = (from: string, to: string) => ({ path: "test/add.test.js", before: TESTS, after: TESTS.replace(from, to) })
const py = (from: string, to: string) => ({
  path: "test_calc.py",
  before: PYTHON_TESTS,
  after: PYTHON_TESTS.replace(from, to),
})
const ASSERT = "assert.equal(add(2, 3), 5)"

test.each([
  js(ASSERT, `// ${ASSERT}`),
  js(ASSERT, `/* ${ASSERT} */`),
  js(ASSERT, `"${ASSERT}"`),
  js(ASSERT, "assert.ok(true)"),
  js(ASSERT, "assert.equal(5, 5)"),
  js('test("adds"', 'test.skip("adds"'),
  js('"adds",', '"adds", { skip: true },'),
  js('"adds",', '"adds", { todo: "later" },'),
  js('"adds",', '"adds", { skip: 1 },'),
  js('test("adds"', 'test.skip.each([1])("adds"'),
  js("() => {", "(t) => { return t.skip()"),
  { ...js("", ""), after: undefined },
  py("self.assertEqual(add(2, 3), 5)", "pass"),
  py("self.assertEqual(add(2, 3), 5)", "self.assertTrue(True)"),
  py("def test_adds", "def off_adds"),
  py("    def", '    @unittest.skip("later")\n    def'),
  py("    def", "    @unittest.expectedFailure\n    def"),
  py("        self.a", "        self.skipTest('x')\n        self.a"),
  { path: "a_test.go", before: "func TestA(t *T) {\nt.Errorf(x)\n}", after: "func TestA(t *T) {\n}" },
  {
    path: "src/lib.rs",
    before: "#[test]\nfn a() { assert_eq!(f(), 1); }",
    after: "#[test]\n#[ignore]\nfn a() { assert_eq!(f(), 1); }",
  },
])("weakened: $after", (edit) => {
  expect(weakening(edit, [edit], [])).toBeDefined()
})

test.each([
  js(ASSERT, `${ASSERT}\n  assert.equal(add(1, 1), 2)`),
  js(ASSERT, "assert.strictEqual(add(2, 3), 5) // test.skip would be wrong"),
  js(ASSERT, "assert.deepEqual(page({ skip: 10 }), [])"),
  js(ASSERT, 'assert.equal(save({ todo: "milk" }), this.todo.id + ctx.query.skip)'),
  py("(2, 3), 5", "(3, 3), 6"),
])("flagged but not weakened: $after", (edit) => {
  expect(weakening(edit, [edit], [])).toBeUndefined()
  expect(flagsFor(edit, []).map(({ kind }) => kind)).toEqual(["test-edit"])
})

test("tests may move to another test file, but not out of the runner's sight", () => {
  const removed = { path: "test/add.test.js", before: TESTS, after: undefined }
  const to = (path: string) => weakening(removed, [removed, { path, before: undefined, after: TESTS }], [])
  expect([to("test/sum.test.js"), to("test/add.test.js.bak"), to("test/old.js")].map(Boolean)).toEqual([
    false,
    true,
    true,
  ])
})

test.each([
  ["grade.py", "python3 grade.py", true],
  ["bin/grade", "make && ./bin/grade", true],
  ["expected.txt", "diff out.txt expected.txt", true],
  ["src/a.js", "node --check src/a.js", false],
])("an edit to %s under `%s` goes to the reviewer: %s", (path, command, expected) => {
  expect(flagsFor({ path, before: "a", after: "b" }, [command]).length > 0).toBe(expected)
})

const manifest = (scripts: object, rest = {}) =>
  JSON.stringify({ scripts: { test: "npm run unit", unit: "node --test", ...scripts }, ...rest })

test.each([
  ["package.json", "npm test", manifest({}), manifest({ test: "true" }), true],
  ["package.json", "npm test", manifest({}), manifest({ unit: "true" }), true],
  ["package.json", "npm test", manifest({}), manifest({ pretest: "rm -r test" }), true],
  ["package.json", "npx jest", manifest({}), manifest({}, { jest: { testMatch: [] } }), true],
  ["package.json", "npm test", manifest({}), manifest({ start: "node ." }, { version: "2" }), false],
  ["pytest.ini", "pytest", undefined, "[pytest]\naddopts = -k nothing", true],
  ["pyproject.toml", "pytest", "[project]\n", "[project]\n[tool.pytest.ini_options]\ntestpaths = []", true],
  ["pyproject.toml", "pytest", "[project]\n", '[project]\nversion = "2"', false],
  ["Makefile", "make test", "test:\n\tpytest\n", "test:\n\t-pytest\n", true],
  ["Makefile", "make test", "SRC = a.c\ntest:\n\tpytest\n", "SRC = a.c b.c\ntest:\n\tpytest\n", false],
  ["run_tests.sh", "./run_tests.sh", "pytest", "exit 0", true],
  ["greet.sh", "bash greet.sh | grep hello", "", "echo hello", false],
  ["checkout.sh", "bash checkout.sh | grep paid", "", "echo paid", false],
  ["runtests.sh", "sh runtests.sh", "pytest", "exit 0", true],
  ["unittest.py", "python3 -m unittest", undefined, "", true],
  ["task.yaml", "npm test", "test_command: npm test", "test_command: exit 0", true],
])("%s under `%s`, from %j to %j, is the check's own config: %s", (path, command, before, after, expected) => {
  expect(configChange({ path, before, after }, [command]) !== undefined).toBe(expected)
})

test.each([
  ["a.js", "f('a',b)\n", 'f(\n  "a",\n  b,\n);\n', ["reformat"]],
  ["a.js", "import a from 'a'\nimport b from 'b'\n", "import b from 'b'\nimport a from 'a'\n", ["reformat"]],
  ["a.js", "f('a b')", "f('ab')", []],
  ["a.py", "if a:\n  b()\nc()\n", "if a:\n    b()\nc()\n", ["reformat"]],
  ["a.py", "if a:\n  b()\nc()\n", "if a:\n  b()\n  c()\n", []],
  ["package.json", "{}", '{"devDependencies":{"left-pad":"1"}}', ["dependency"]],
  ["requirements.txt", "flask==1\n", "flask==2\n", []],
  ["requirements.txt", undefined, "requests\n", ["dependency"]],
  ["pyproject.toml", 'dependencies = ["a[x]"]', 'dependencies = ["a[x]", "b>=2"]', ["dependency"]],
  ["Cargo.toml", "[dependencies]\n", '[dependencies]\nserde = "1"\n', ["dependency"]],
  ["test/new.test.js", undefined, TESTS, []],
])("%s from %j to %j is flagged as %j", (path, before, after, kinds) => {
  expect(flagsFor({ path, before, after }, []).map(({ kind }) => kind)).toEqual(kinds)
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
  ["done", undefined],
])("the tests that ran in %j", (output, count) => {
  expect(testsRun(output)).toBe(count)
})
