import { existsSync } from "node:fs"
import { join } from "node:path"
import { expect, test } from "vitest"
import { simulate } from "../../src/testing.ts"
import { useRepo } from "../git/use.ts"
import { onRealMachine } from "./harness.ts"

const script = (command: string, ...lists: object[][]) =>
  `return mapParallel(${JSON.stringify(lists)}, (edits) => sh(${JSON.stringify(command)}, { isolation: 'copy', edits }))`

test("a command in a copy sees uncommitted work and its edits, and leaves nothing", async () => {
  const repo = useRepo({ "a.txt": "一\r\n二\r\n", "gone.txt": "x" })
  repo.write({ "draft.txt": "draft " })
  const before = repo.gitState()
  const edits = [
    { file: "a.txt", find: "一\n二", text: "$&\n三" },
    { file: "new dir/b.txt", text: "b" },
  ]
  const { result } = await onRealMachine(
    repo,
    script("rm gone.txt; git branch x; cat draft.txt a.txt new*/*; pwd >&2", edits),
  )
  expect(result).toMatchObject([{ ok: true, stdout: "draft $&\r\n三\r\nb" }])
  expect(existsSync(Object(result)[0].stderr.trim())).toBe(false)
  expect([repo.gitState(), repo.sh("git status -s; git branch")]).toEqual([before, "?? draft.txt\n* main"])
})

test("an edit that is unclear, or leads out of the copy, stops the command", async () => {
  const repo = useRepo({ "a.txt": "x x" })
  repo.sh(`ln -s '${repo.runFolder}' out`)
  const files = ["a.txt", "out/b.txt", "../b.txt", ".git/hooks/b"].map((file) => [{ file, text: "y" }])
  const { result } = await onRealMachine(repo, script("true", [{ file: "a.txt", find: "x", text: "y" }], ...files))
  const reasons = ["2 times", "exists already", "outside", "outside", "outside"]
  expect(result).toMatchObject(reasons.map((why) => ({ exitCode: 125, stderr: expect.stringContaining(why) })))
  expect(existsSync(join(repo.runFolder, "b.txt"))).toBe(false)
})

test("edits need a copy, and withCalls a schema", async () => {
  for (const call of ["sh('true', { edits: [] })", "agent('x', { withCalls: ['read'] })"])
    expect((await simulate(`return ${call}`)).problems[0]?.message).toMatch(/only in a copy|needs a schema/)
})
