import { mkdirSync, writeFileSync } from "node:fs"
import { join } from "node:path"
import { fileAt, filesBelow, foldersOf, statOf } from "../files.ts"
import { git, gitBytes, gitList, ifRefused, nulSeparated } from "../git.ts"
import { inTurn } from "../worktree/mutex.ts"
import { applyChanges } from "./apply.ts"
import { type Change, FEW_FILES, isSame, isSaved, SMALL_FILE_BYTES, type Store, type Version } from "./store.ts"

/** `git merge-file` exits with their number. */
const CONFLICTS = Array.from({ length: 127 }, (_, at) => at + 1)
const LABELS = ["the user's", "before", "the work"].flatMap((label) => ["-L", label])

/**
 * Carries changes over to `root`, whose files may have moved on: all of them or, on a conflict, none.
 * `announce` hears what will be written before any of it is.
 */
export function mergeInto(store: Store, root: string, changes: Change[], announce = async (_planned: Change[]) => {}) {
  return inTurn(async () => {
    const { applied, conflicts } = await planMerge(store, root, changes)
    if (conflicts.length > 0) return { applied: [], conflicts }
    await announce(applied)
    const latest = await currentVersions(store, root, applied)
    const edited = applied.filter(({ path, before }) => !isSame(before, latest.get(path)))
    if (edited.length > 0) return { applied: [], conflicts: edited.map(({ path }) => path) }
    await applyChanges(store, root, applied)
    return { applied, conflicts }
  })
}

export async function conflictsIn(store: Store, root: string, changes: Change[]): Promise<string[]> {
  return (await planMerge(store, root, changes)).conflicts
}

/** As `mergeInto`, but a conflict gets git's marks, or is left out if the file cannot hold them. Gives the conflicts. */
export async function mergeWithMarks(store: Store, root: string, changes: Change[]): Promise<string[]> {
  const { applied, conflicts } = await planMerge(store, root, changes)
  const clashing = changes.filter(({ path }) => conflicts.includes(path))
  const current = await currentVersions(store, root, clashing)
  for (const { path, before, after } of clashing) {
    const base = before ?? { mode: "100644", id: store.put("") }
    const marked = await mergeFile(store, { path, before: base, after }, current.get(path), CONFLICTS)
    if (marked) applied.push({ path, after: marked.version })
  }
  await applyChanges(store, root, applied)
  return conflicts
}

/** What `mergeInto` would write, and where it could not. */
export async function planMerge(store: Store, root: string, changes: Change[]) {
  const current = await currentVersions(store, root, changes)
  const deleted = new Set(changes.filter(({ after }) => !after).map(({ path }) => path))
  const applied: Change[] = []
  const conflicts: string[] = []
  for (const change of changes) {
    const { path } = change
    const before = current.get(path)
    const merged = isObstructed(root, path, deleted) ? undefined : await mergeFile(store, change, before)
    if (!merged) conflicts.push(path)
    else if (!isSame(before, merged.version)) applied.push({ path, before, after: merged.version })
  }
  return { applied, conflicts }
}

/** Saves the files that are at these paths now. */
export async function currentVersions(store: Store, root: string, files: { path: string }[]) {
  const found = files.flatMap(({ path }) => {
    const stats = fileAt(root, path)
    return stats ? { path, stats } : []
  })
  if (found.length <= FEW_FILES && found.every(({ stats }) => stats.isFile() && stats.size <= SMALL_FILE_BYTES)) {
    return new Map(found.map(({ path, stats }) => [path, store.putFile(join(root, path), stats)]))
  }
  const paths = found.map(({ path }) => path)
  return store.scratch(async (index): Promise<Map<string, Version>> => {
    const on = store.on(root, index)
    await git(["update-index", "-z", "--add", "--stdin"], { ...on, input: nulSeparated(paths) })
    const entries = await gitList(["ls-files", "-z", "--stage"], on)
    return new Map(
      entries.map((entry) => {
        const [mode = "", id = ""] = entry.split(" ")
        return [entry.slice(entry.indexOf("\t") + 1), { mode, id }]
      }),
    )
  })
}

/** What `current` becomes when the change is made to it too; nothing if the two conflict. */
export async function mergeFile(store: Store, change: Change, current: Version | undefined, accept?: number[]) {
  const { before, after } = change
  if (!isSaved(change)) return undefined
  if (isSame(current, before) || isSame(current, after)) return { version: after }
  if (!before || !after || !current || ![before, after, current].every(({ mode }) => mode.startsWith("100"))) {
    return undefined
  }
  const text = await store.scratch(async (folder) => {
    const ids = [current.id, before.id, after.id]
    mkdirSync(folder)
    for (const [id, content] of await store.getAll(ids)) writeFileSync(join(folder, id), content)
    return gitBytes(["merge-file", "--stdout", ...LABELS, ...ids], { ...store.on(folder), accept }).catch(ifRefused)
  })
  return text && { version: { mode: after.mode === before.mode ? current.mode : after.mode, id: store.put(text) } }
}

/** A file is where the path needs a folder, or the other way round, and the changes do not delete it. */
function isObstructed(root: string, path: string, deleted: Set<string>): boolean {
  if (deleted.has(path)) return false
  if (foldersOf(path).some((folder) => fileAt(root, folder) && !deleted.has(folder))) return true
  const isFolder = statOf(join(root, path))?.isDirectory()
  return !!isFolder && [...filesBelow(root, path)].some((file) => !deleted.has(file.path))
}
