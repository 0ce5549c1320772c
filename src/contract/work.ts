import { mergeFile } from "../git/merge.ts"
import { type Change, isSame, type Store } from "../git/store.ts"

/**
 * Adds a round's changes to the work of the earlier rounds. If someone else edited a file between the two,
 * that edit joins the file's `before`, so that it is neither shown nor undone as the worker's.
 */
export async function addRound(store: Store, work: Change[], round: Change[]): Promise<Change[]> {
  const byPath = new Map(work.map((change) => [change.path, change]))
  for (const { path, before, after } of round) {
    const earlier = byPath.get(path)
    const start = earlier && (await mergeFile(store, { path, before: earlier.after, after: before }, earlier.before))
    byPath.set(path, { path, before: start ? start.version : before, after })
  }
  return [...byPath.values()].filter(({ before, after }) => !isSame(before, after))
}
