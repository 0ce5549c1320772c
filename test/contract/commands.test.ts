import { spawnSync } from "node:child_process"
import { tmpdir } from "node:os"
import { expect, test } from "vitest"
import { withOwnExitCode } from "../../src/contract/commands.ts"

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
  // What judges the output keeps its say.
  ["(echo Usage; exit 2) | grep Usage | tail", 0, "Usage\n"],
  ["(echo Usage; exit 2) | grep -q Usage", 0, ""],
  ['test -z "$(false | head)"', 0, ""],
  ["yes | head -1 > /dev/null", 0, ""],
  ["echo 'a | tail'", 0, "a | tail\n"],
])("%j exits with %i", (command, status, stdout) => {
  const options = { cwd: tmpdir(), encoding: "utf8", timeout: 20_000 } as const
  expect(spawnSync("bash", ["--norc", "-c", withOwnExitCode(command)], options)).toMatchObject({ status, stdout })
})
