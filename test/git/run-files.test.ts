import { existsSync, readdirSync, writeFileSync } from "node:fs"
import { dirname, join } from "node:path"
import { expect, test } from "vitest"
import { filesChangedSince } from "../../src/git/repository.ts"
import { KEPT_INDEX, RunFiles } from "../../src/git/snapshots/run-files.ts"
import { useRepo } from "./use.ts"

async function started({ root, runFolder }: { root: string; runFolder: string }) {
  const files = new RunFiles(root, runFolder)
  await files.start()
  return files
}

test("each kind of change is seen, and neither reads nor ignored or very large files", async () => {
  const repo = useRepo({ ".gitignore": ".env\ncache/\n", a: "1", b: "1" })
  const files = await started(repo)
  for (const [command, edited] of [
    ["echo 2 > a", ["a"]],
    ["echo 3 > a", ["a"]],
    ["rm b", ["b"]],
    ["mkdir d; touch d/e; ln -s a link", ["d/e", "link"]],
    ["git commit -qam x", [".git/HEAD"]],
    ["cat a; touch a .env; git status; mkdir cache; touch cache/x; head -c 9000000 /dev/zero > big", []],
  ] as const) {
    repo.sh(command)
    expect(await files.changes([]), command).toMatchObject({
      edits: edited.map((path) => ({ path })),
      hasOthers: false,
    })
  }
  await files.end()
  expect(existsSync(join(repo.runFolder, "files"))).toBe(false)
  expect(readdirSync(join(repo.runFolder, "snapshots", "objects"))).toEqual([])
})

test("of a large change, the files that were recorded before are always among those told", async () => {
  const repo = useRepo({ z: "1\n" })
  const files = await started(repo)
  repo.sh("echo 2 > z")
  await files.changes([])
  repo.sh("echo 1 > z; touch $(seq 300)")
  const { edits, hasOthers } = await files.changes([])
  expect([edits.length, edits[0]?.path, hasOthers]).toEqual([201, "z", true])
})

test.each(["as it was left", "damaged"])("a later run starts from the kept index, %s", async (state) => {
  const repo = useRepo({ a: "1", b: "1", c: "1" })
  await (await started(repo)).end()
  const kept = join(dirname(repo.runFolder), KEPT_INDEX)
  expect(existsSync(kept)).toBe(true)
  if (state === "damaged") writeFileSync(kept, "nonsense")
  repo.sh("printf 2 > a; echo c > .gitignore; git rm -q --cached c")
  const files = await started(repo)
  repo.sh("printf 2 | tee b c")
  expect(await files.changes([])).toMatchObject({ edits: [{ path: "b" }], hasOthers: false })
})

test("outside git, anything may have changed", async () => {
  const { runFolder } = useRepo({ a: "" })
  const files = await started({ root: runFolder, runFolder })
  expect((await files.changes([])).hasOthers).toBe(true)
})

test("files written or deleted after a time are listed", async () => {
  const repo = useRepo({ ".gitignore": ".env\n", a: "", b: "", "d/c": "" })
  const time = Date.now()
  repo.sh("sleep 0.02; echo 2 > a; rm -r d; touch new .env")
  expect(await filesChangedSince(repo.root, time)).toEqual(["a", "d/c", "new"])
  expect(await filesChangedSince(repo.runFolder, time)).toEqual([])
})
