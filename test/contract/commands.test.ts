import { spawnSync } from "node:child_process"
import { tmpdir } from "node:os"
import { expect, test } from "vitest"
import { scriptOf } from "../../src/contract/commands.ts"
import { endsInFailedTests } from "../../src/contract/output.ts"

test.each([
  ["(echo a; echo b; exit 3) 2>&1 | tail -1", 3, "b\n"],
  ["(echo 中; exit 3) |& tee /dev/null | tail -n 5 # note", 3, "中\n"],
  ["seq 200000 | head -1", 0, "1\n"],
  ["false | cat && echo on", 1, ""],
  ["true && false |\n  tail || echo failed", 0, "failed\n"],
  ["(cd . && false | tail)", 1, ""],
  ["{ false | cat; } | tail", 1, ""],
  ["! false | tail", 0, ""],
  ["false | cat > /dev/null\n", 1, ""],
  ["bash <<EOF | tail -1\necho a; exit 4\nEOF", 4, "a\n"],
  ["for i in 1; do false | tail; done", 1, ""],
  ["echo a\nfalse\necho b\n", 1, "a\n"],
  ["false | tail\necho b", 1, ""],
  ["false || true\nseq 200000 | head -1\n! false\necho b", 0, "1\nb\n"],
  ["pytest() { echo '# fail 1'; echo a; return 1; }; pytest | grep -v '^#'", 1, "a\n"],
  // What judges the output keeps its say.
  ["(echo Usage; exit 2) | grep Usage | tail", 0, "Usage\n"],
  ["(echo Usage; exit 2) | grep -q Usage", 0, ""],
  ["echo a | grep -v a", 1, ""],
  ['test -z "$(false | head)"', 0, ""],
  ["yes | head -1 > /dev/null", 0, ""],
  ["echo 'a | tail'", 0, "a | tail\n"],
])("%j exits with %i", (command, status, stdout) => {
  const options = { cwd: tmpdir(), encoding: "utf8", timeout: 20_000 } as const
  expect(spawnSync("bash", ["--norc", "-c", scriptOf(command)], options)).toMatchObject({ status, stdout })
})

test.each([
  ["# pass 1\n# fail 2\n# skipped 0\nexit 1", true],
  ["ℹ fail 0", false],
  ["Ran 3 tests in 0.1s\n\nFAILED (failures=1)", true],
  ["OK (expected failures=1)", false],
  ["==== 1 failed, 2 passed in 0.12s ====", true],
  ["1 error in 0.12s", true],
  ["2 passed, 1 xfailed in 0.12s", false],
  ["1 failed, 2 passed in 0.12s\n1 passed in 0.05s", false],
  ["Tests:       1 failed, 2 passed, 3 total", true],
  ["test result: ok. 3 passed; 0 failed; 0 ignored", false],
  ["test result: FAILED. 2 passed; 1 failed; 0 ignored", true],
  ["FAIL\tshop/a\t0.1s\nok  \tshop/b\t0.1s\nFAIL", true],
  ["  2 passing (5ms)\n  1 failing", true],
  ["FAILED to connect, trying again", false],
])("whether %j ends in failed tests: %s", (output, hasFailed) => {
  expect(endsInFailedTests(output)).toBe(hasFailed)
})

test("a summary that a passing suite prints on its other stream is no failure", () => {
  expect(endsInFailedTests("2 passed in 0.1s", "FAILED (failures=1)")).toBe(false)
  expect(endsInFailedTests("Starting", "\x1b[31mFAILED\x1b[0m (failures=1)\r\n")).toBe(true)
})
