import { join } from "node:path"
import { foldersOf, isListed, statOf } from "../files.ts"
import { gitBytes, ifRefused } from "../git.ts"
import type { Status } from "../repository.ts"
import { type Change, isSaved, type Store } from "./store.ts"

type Committed = Pick<Status, "commit" | "uncommitted">

/**
 * The changes that throw away work that was never committed, as `git clean` and `git reset --hard` do:
 * its file is gone, and not merely moved, or none of its new lines are left.
 * A file that has none of the replaced lines back was not reset, but edited further.
 */
export async function discarding(store: Store, root: string, changes: Change[], was: Committed): Promise<Change[]> {
  // Git names a submodule that has changed, and not its files.
  const uncommitted = new Set(was.uncommitted.flatMap((path) => [path, `${path}/`]))
  const moved = new Set(changes.flatMap(({ before, after }) => (!before && after ? after.id : [])))
  const found: Change[] = []
  for (const change of changes.filter((each) => isListed(each.path, uncommitted) && isSaved(each))) {
    const { path, before, after } = change
    if (!after && (!before || moved.has(before.id))) continue
    const committed = await committedContent(root, path, was)
    if (!after) {
      if (before && !committed?.equals(await store.get(before.id))) found.push(change)
      continue
    }
    if (!committed) continue
    const [old, now] = [linesOf(committed), linesOf(await store.get(after.id))]
    const mine = before ? linesOf(await store.get(before.id)) : new Set<string>()
    const added = [...mine].filter((line) => !old.has(line))
    const removed = [...old].filter((line) => !mine.has(line))
    if (removed.length > 0 && !removed.some((line) => now.has(line))) continue
    const isAsCommitted = [...old].join("\n") === [...now].join("\n")
    if (added.length > 0 ? !added.some((line) => now.has(line)) : isAsCommitted) found.push(change)
  }
  return found
}

/** As a checkout would write it: from the submodule that holds it, if one does, and through filters such as LFS. */
async function committedContent(root: string, path: string, was: Committed): Promise<Buffer | undefined> {
  const inner = foldersOf(path).findLast((folder) => statOf(join(root, folder, ".git")))
  if (!inner && !was.commit) return undefined
  const name = inner ? `HEAD:${path.slice(inner.length + 1)}` : `${was.commit}:${path}`
  return gitBytes(["cat-file", "--filters", name], { cwd: join(root, inner ?? "") }).catch(ifRefused)
}

function linesOf(content: Buffer): Set<string> {
  return new Set(content.toString("latin1").split(/\r?\n/).filter(Boolean))
}
