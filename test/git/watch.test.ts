import { expect, test } from "vitest"
import { filesChangedSince, fileWatcher } from "../../src/git/watch.ts"
import { useRepo } from "./use.ts"

test("the watcher sees each kind of change, and neither reads nor ignored folders", async () => {
  const repo = useRepo({ ".gitignore": ".env\ncache/\n", a: "1", b: "1" })
  const watch = fileWatcher(repo.root)
  const changes = async (command: string) => {
    const haveChanged = await watch()
    repo.sh(command)
    return Promise.all([haveChanged(), haveChanged()])
  }
  for (const command of ["echo 2 > a", "echo 3 > a", "rm b", "mkdir d; touch d/e", "touch .env", "git commit -qam x"]) {
    expect(await changes(command), command).toEqual([true, true])
  }
  expect(await changes("cat a; git status; mkdir cache; touch cache/x")).toEqual([false, false])
})

test("outside git, the watcher says that files changed", async () => {
  const haveChanged = await fileWatcher(useRepo({ a: "" }).runFolder)()
  expect(await haveChanged()).toBe(true)
})

test("files written or deleted after a time are listed", async () => {
  const repo = useRepo({ ".gitignore": ".env\n", a: "", b: "", "d/c": "" })
  const time = Date.now()
  repo.sh("sleep 0.02; echo 2 > a; rm -r d; touch new .env")
  expect(await filesChangedSince(repo.root, time)).toEqual(["a", "d/c", "new"])
  expect(await filesChangedSince(repo.runFolder, time)).toEqual([])
})
