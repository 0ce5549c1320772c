import { expect, test } from "vitest"
import { FileWatcher, filesChangedSince } from "../../src/git/watch.ts"
import { useRepo } from "./use.ts"

test("the watcher sees each kind of change, and neither reads nor ignored folders", async () => {
  const repo = useRepo({ ".gitignore": ".env\ncache/\n", a: "1", b: "1" })
  const watcher = new FileWatcher(repo.root)
  await watcher.start()
  for (const [command, edited, hasOthers] of [
    ["echo 2 > a", ["a"], false],
    ["echo 3 > a", ["a"], false],
    ["rm b", ["b"], false],
    ["mkdir d; touch d/e", ["d/e"], false],
    ["touch .env", [], true],
    ["git commit -qam x", [".git/HEAD"], true],
    ["cat a; git status; mkdir cache; touch cache/x", [], false],
  ] as const) {
    repo.sh(command)
    expect(await watcher.changes([], true), command).toMatchObject({
      edits: edited.map((path) => ({ path })),
      hasOthers,
    })
  }
})

test("outside git, the watcher says that files changed", async () => {
  const watcher = new FileWatcher(useRepo({ a: "" }).runFolder)
  await watcher.start()
  expect((await watcher.changes([], true)).hasOthers).toBe(true)
})

test("files written or deleted after a time are listed", async () => {
  const repo = useRepo({ ".gitignore": ".env\n", a: "", b: "", "d/c": "" })
  const time = Date.now()
  repo.sh("sleep 0.02; echo 2 > a; rm -r d; touch new .env")
  expect(await filesChangedSince(repo.root, time)).toEqual(["a", "d/c", "new"])
  expect(await filesChangedSince(repo.runFolder, time)).toEqual([])
})
