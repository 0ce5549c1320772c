import { git, gitList } from "../git.ts"
import { type Change, isSaved, type Store } from "./store.ts"

function compare(store: Store, changes: Change[], ...options: string[]): string[] {
  const { before, after } = store.save(changes.filter(isSaved))
  return ["diff-tree", "-r", ...options, before, after]
}

/** A unified diff, for reading. */
export async function diffText(store: Store, changes: Change[]): Promise<string> {
  return changes.length === 0 ? "" : git(compare(store, changes, "--patch"), store.on())
}

/** Lines added and removed, by path. A binary file has none. */
export async function lineCounts(store: Store, changes: Change[]) {
  const lines = changes.length === 0 ? [] : await gitList(compare(store, changes, "--numstat", "-z"), store.on())
  return new Map(
    lines.map((line) => {
      const [added, removed, ...path] = line.split("\t")
      return [path.join("\t"), { added: Number(added) || 0, removed: Number(removed) || 0 }]
    }),
  )
}
