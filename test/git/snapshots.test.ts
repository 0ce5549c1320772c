import { join } from "node:path"
import fc from "fast-check"
import { expect, test } from "vitest"
import { applyChanges } from "../../src/git/snapshots/apply.ts"
import { Snapshots, startIn } from "../../src/git/snapshots/snapshots.ts"
import { reversed, Store } from "../../src/git/snapshots/store.ts"
import { EDITS, PICTURE, scriptFor } from "./edits.ts"
import type { Repo } from "./repo.ts"
import { useRepo } from "./use.ts"

async function snapshotsOf(repo: Repo, included: string[] = []) {
  const own = join(repo.runFolder, "own")
  return new Snapshots(repo.root, new Store(repo.runFolder), own, await startIn(own, repo.root, included))
}

test("whatever is done to a tree, reversing the changes between two snapshots restores it", async () => {
  const repo = useRepo({ ".gitignore": ".env\n" })
  const snapshots = await snapshotsOf(repo, [".env"])
  const { store } = snapshots
  const picture = () => repo.sh(PICTURE)
  const restores = fc.asyncProperty(EDITS, EDITS, async (setUp, mischief) => {
    repo.sh(scriptFor(setUp))
    const [before, expected] = [await snapshots.take(), picture()]
    repo.sh(scriptFor(mischief))
    const changes = await snapshots.changesSince(before)
    await applyChanges(store, repo.root, changes.map(reversed))
    expect([picture(), await snapshots.take()]).toEqual([expected, before])
  })
  await fc.assert(restores, { seed: 5, numRuns: 30 })
})

test("a rename in case alone is seen and can be reversed, also where the disk ignores case", async () => {
  const repo = useRepo({ "button.js": "1", "lib/a.js": "2" })
  const snapshots = await snapshotsOf(repo, [".env"])
  const { store } = snapshots
  const before = await snapshots.take()
  repo.sh("mv button.js x; mv x Button.js; mv lib x; mv x Lib")
  const changes = await snapshots.changesSince(before)
  const listed = changes.map(({ path, after }) => `${after ? "+" : "-"}${path}`)
  expect(listed).toEqual(["+Button.js", "+Lib/a.js", "-button.js", "-lib/a.js"])
  await applyChanges(store, repo.root, changes.map(reversed))
  expect(repo.sh("ls; cat button.js lib/a.js")).toBe("button.js\nlib\n12")
  expect(await snapshots.take()).toBe(before)
})

test("what git ignored at the start is in no snapshot, whatever becomes of the rules", async () => {
  const repo = useRepo({ ".gitignore": "*.log\n.env\n", ".env": "key", "kept.log": "1", a: "1" }, "git add -f kept.log")
  const snapshots = await snapshotsOf(repo)
  const before = await snapshots.take()
  repo.sh("printf 'a\\nout\\n' > .gitignore; echo 2 | tee .env kept.log a out")
  expect((await snapshots.changesSince(before)).map(({ path }) => path)).toEqual([".gitignore", "a", "kept.log"])
  expect((await snapshots.ignoredFiles()).entries).toEqual([".env", "out"])
})
