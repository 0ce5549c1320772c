import { spawnSync } from "node:child_process"
import { tmpdir } from "node:os"
import { expect, test } from "vitest"
import { filesRunBy, scriptOf } from "../../src/contract/commands.ts"

test.each([
  ["(echo a; echo b >&2; exit 3) 2>&1 | tail -1", 3, "b\n"],
  ["(echo 中; exit 3) | grep -v a # note", 3, "中\n"],
  ["false; echo on", 1, ""],
  ["echo a\nfalse\necho b\n", 1, "a\n"],
  ["false || true\n! false\necho b >&2", 0, "b\n"],
  ["yes | head -1 && echo on", 141, "y\n"],
])("%j exits with %i", (command, status, stdout) => {
  const options = { cwd: tmpdir(), encoding: "utf8", timeout: 20_000 } as const
  expect(spawnSync("bash", ["--norc", "-c", scriptOf(command)], options)).toMatchObject({ status, stdout })
})

test.each([
  ["./ci.sh --fast && python3 -u 'my probe.py'", ["ci.sh", "my probe.py"]],
  ["uv run pytest -x checks/a.py::test_it", ["checks/a.py"]],
  ["CI=1 sh tools/size | tail", ["tools/size"]],
  ["python -m mypy src/a.py; grep -q new a.txt; eslint src/a.js", []],
  ["bash -c 'make test/all'", []],
])("%j runs the files %j", (command, files) => {
  expect(filesRunBy(command)).toEqual(files)
})
