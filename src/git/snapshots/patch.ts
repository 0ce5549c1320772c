import { mkdirSync, writeFileSync } from "node:fs"
import { dirname } from "node:path"
import { git, gitBytes, gitList } from "../git.ts"
import { type Change, isSaved, type Store } from "./store.ts"

async function compare(store: Store, changes: Change[], ...options: string[]): Promise<string[]> {
  const { before, after } = await store.save(changes.filter(isSaved))
  return ["diff-tree", "-r", ...options, before, after]
}

/** A unified diff, for reading. */
export async function diffText(store: Store, changes: Change[]): Promise<string> {
  return changes.length === 0 ? "" : git(await compare(store, changes, "--patch"), store.on())
}

/** Lines added and removed, by path. A binary file has none. */
export async function lineCounts(store: Store, changes: Change[]) {
  const lines = changes.length === 0 ? [] : await gitList(await compare(store, changes, "--numstat", "-z"), store.on())
  return new Map(
    lines.map((line) => {
      const [added, removed, ...path] = line.split("\t")
      return [path.join("\t"), { added: Number(added) || 0, removed: Number(removed) || 0 }]
    }),
  )
}

/**
 * Writes the changes to `file`, and gives the command that takes them out of `root` again.
 * As a patch, it leaves later edits alone, and does nothing at all if they are in its way.
 */
export async function writeUndo(store: Store, root: string, changes: Change[], file: string) {
  if (!changes.some(isSaved)) return undefined
  mkdirSync(dirname(file), { recursive: true })
  writeFileSync(file, await gitBytes(await compare(store, changes, "--binary"), store.on()), { mode: 0o600 })
  return commandLine("git", "-C", root, "--git-dir", store.gitDir, "apply", "-R", file)
}

export function commandLine(...words: string[]): string {
  return words.map((word) => (/^[\w./-]+$/.test(word) ? word : `'${word.replaceAll("'", "'\\''")}'`)).join(" ")
}
