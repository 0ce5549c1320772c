import { expect, test } from "vitest"
import { PathRules } from "../../src/contract/guards/paths.ts"
import { clueOf, MAX_OUTPUT_CHARS, signatureOf, testsRun, trimOutput } from "../../src/contract/output.ts"
import { TestSide } from "../../src/contract/test-side.ts"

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
  ],
])("%s is code", (path) => {
  expect(under("bash greet.sh | grep hello").kindOf(path, "a", "b")).toBeUndefined()
})

const manifest = (scripts: object, rest = {}) =>
  `${JSON.stringify({ ...rest, scripts: { test: "npm run unit", unit: "node --test", ...scripts } }, null, 2)}\n`
const rust = (body: string, expected: string) =>
  `fn f() -> char { '${body}' }\n\n#[cfg(test)]\nmod tests {\n  #[test]\n  fn t() { assert!("}" != ${expected}); }\n}\nfn g() {}\n`
const python = (version: number, options: string) =>
  `[tool.pytest.ini_options]\naddopts = "${options}"\n[project]\nversion = "${version}"\n`

test.each([
  ["package.json", manifest({ unit: "true" }, { version: "2" }), manifest({}), manifest({}, { version: "2" })],
  ["package.json", manifest({ pretest: "rm -r test" }, { jest: {} }), manifest({}), manifest({})],
  ["package.json", manifest({ start: "node ." }), manifest({}), manifest({ start: "node ." })],
  ["pyproject.toml", python(2, "-k none"), python(1, "-q"), python(2, "-q")],
  ["Makefile", "SRC = a b\ntest:\n\t-pytest\n", "SRC = a\ntest:\n\tpytest\n", "SRC = a b\ntest:\n\tpytest\n"],
  ["src/lib.rs", rust("{", "new"), rust("a", "old"), rust("{", "old")],
])("%s, with its code from %j and its tests from %j", (path, code, tests, expected) => {
  expect(under("npm test && make test").mix(path, code, tests)).toBe(expected)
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
