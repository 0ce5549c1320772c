import { git, gitBytes, gitList } from "../git.ts"
import { type Change, isSaved, type Store } from "./store.ts"

function compare(store: Store, changes: Change[], ...options: string[]): string[] {
  const { before, after } = store.save(changes.filter(isSaved))
  return ["diff-tree", "-r", ...options, before, after]
}

/** A unified diff, for reading. */
export async function diffText(store: Store, changes: Change[]): Promise<string> {
  return changes.length === 0 ? "" : git(compare(store, changes, "--patch"), store.on())
}

/** For `git apply`, byte for byte. */
export function patchOf(store: Store, changes: Change[], withBinary = true): Promise<Buffer> {
  return gitBytes(compare(store, changes, withBinary ? "--binary" : "--patch"), store.on())
}

/** The old name of each file that git takes for renamed, by its new one. */
export async function oldNames(store: Store, changes: Change[]): Promise<Map<string, string>> {
  const fields = await gitList(
    compare(store, changes, "-M", "-l0", "--diff-filter=R", "--name-status", "-z"),
    store.on(),
  )
  const names = new Map<string, string>()
  for (let at = 0; at < fields.length; at += 3) names.set(fields[at + 2] as string, fields[at + 1] as string)
  return names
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
