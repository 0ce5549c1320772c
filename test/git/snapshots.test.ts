import { join } from "node:path"
import fc from "fast-check"
import { expect, test } from "vitest"
import { applyChanges } from "../../src/git/snapshots/apply.ts"
import { Snapshots } from "../../src/git/snapshots/snapshots.ts"
import { reversed, Store } from "../../src/git/snapshots/store.ts"
import { useRepo } from "./use.ts"

const path = fc.constantFrom("a", "a/b", "a/b/c", "d e", "d e/文", ".env")
const action = fc.constantFrom(
  "echo 1 >",
  "echo 2 >",
  "printf 'x\\r\\n' >",
  "install /etc/hosts",
  "ln -s nowhere",
  "rm -f",
)
const edits = fc.array(fc.tuple(action, path), { minLength: 1, maxLength: 5 })

/** Each edit first clears its way, so files, links and folders take one another's places. */
function script(list: [string, string][]): string {
  const clear = (name: string) => `for f in a a/b "d e"; do [[ "${name}" != "$f"/* || -d $f ]] || rm -f "$f"; done`
  return list
    .map(([act, name]) => `${clear(name)}; rm -rf "${name}"; mkdir -p "$(dirname "${name}")"; ${act} "${name}"`)
    .join("\n")
}

test("whatever is done to a tree, reversing the changes between two snapshots restores it", async () => {
  const repo = useRepo({ ".gitignore": ".env\n" })
  const store = new Store(repo.runFolder)
  const snapshots = await Snapshots.open(repo.root, store, join(repo.runFolder, "own"))
  const picture = () =>
    repo.sh("find . -name .git -prune -o -type l -print -exec readlink {} ';' -o -type f -exec cksum {} + | sort")
  const restores = fc.asyncProperty(edits, edits, async (setUp, mischief) => {
    repo.sh(script(setUp))
    const [before, expected] = [await snapshots.take(), picture()]
    repo.sh(script(mischief))
    const changes = await store.changes({ before, after: await snapshots.take() })
    await applyChanges(store, repo.root, changes.map(reversed))
    expect([picture(), await snapshots.take()]).toEqual([expected, before])
  })
  await fc.assert(restores, { seed: 5, numRuns: 30 })
})

test("a rename in case alone is seen and can be reversed, also where the disk ignores case", async () => {
  const repo = useRepo({ "button.js": "1", "lib/a.js": "2" })
  const store = new Store(repo.runFolder)
  const snapshots = await Snapshots.open(repo.root, store, join(repo.runFolder, "own"))
  const before = await snapshots.take()
  repo.sh("mv button.js x; mv x Button.js; mv lib x; mv x Lib")
  const changes = await store.changes({ before, after: await snapshots.take() })
  const listed = changes.map(({ path, after }) => `${after ? "+" : "-"}${path}`)
  expect(listed).toEqual(["+Button.js", "+Lib/a.js", "-button.js", "-lib/a.js"])
  await applyChanges(store, repo.root, changes.map(reversed))
  expect(repo.sh("ls; cat button.js lib/a.js")).toBe("button.js\nlib\n12")
  expect(await snapshots.take()).toBe(before)
})

test("an amended snapshot holds the given paths as they are, and the next one finds the rest", async () => {
  const repo = useRepo({ "[a]": "1", a: "1", gone: "1" })
  const store = new Store(repo.runFolder)
  const snapshots = await Snapshots.open(repo.root, store, join(repo.runFolder, "own"))
  const before = await snapshots.take()
  repo.sh("echo 22 | tee '[a]' a new other; rm gone")
  const changed = async (after: string) => (await store.changes({ before, after })).map(({ path }) => path)
  expect(await changed(await snapshots.amend(["[a]", "gone", "new"]))).toEqual(["[a]", "gone", "new"])
  expect(await changed(await snapshots.take())).toEqual(["[a]", "a", "gone", "new", "other"])
})
