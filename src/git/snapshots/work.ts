import { isDeepStrictEqual } from "node:util"
import { withoutChange } from "./lines.ts"
import { currentVersions } from "./merge.ts"
import { lineCounts } from "./patch.ts"
import { type Change, isSame, isSaved, type Store } from "./store.ts"

/**
 * Adds later changes of the workers to their earlier ones. If someone else edited a file between the two, that edit
 * joins the file's `before`, so that it is neither shown nor undone as the workers'. On the same lines, it takes them over.
 */
export async function addChanges(store: Store, work: Change[], later: Change[]): Promise<Change[]> {
  const byPath = new Map(work.map((change) => [change.path, change]))
  for (const { path, before, after } of later) {
    const earlier = byPath.get(path)
    const isEdited = earlier && !isSame(earlier.after, before)
    const start = isEdited
      ? await withoutChange(store, [earlier.before, earlier.after, before])
      : (earlier ?? { before }).before
    byPath.set(path, { path, before: start, after })
  }
  return [...byPath.values()].filter(({ before, after }) => !isSame(before, after))
}

/** The same changes, on top of whatever others have done to those files since. */
export async function upToDate(store: Store, root: string, work: Change[]): Promise<Change[]> {
  const saved = work.filter(isSaved)
  const current = await currentVersions(store, root, saved)
  const none = saved.map(({ path }) => ({ path, before: current.get(path), after: current.get(path) }))
  return addChanges(store, work, none)
}

/** The paths at which `root` no longer has all of these changes. Edits to other lines do not count. */
export async function missingFrom(store: Store, root: string, changes: Change[]): Promise<string[]> {
  const [whole, left] = await Promise.all([
    lineCounts(store, changes),
    upToDate(store, root, changes).then((current) => lineCounts(store, current)),
  ])
  return [...whole].flatMap(([path, counts]) => (isDeepStrictEqual(counts, left.get(path)) ? [] : path))
}
