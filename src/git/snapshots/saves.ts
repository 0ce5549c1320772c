import { type FSWatcher, readFileSync, readlinkSync, watch } from "node:fs"
import { join, posix } from "node:path"
import { CACHES, changedAt, foldersOf, isBuildOutput, isDependency, namesIn, statOf } from "../files.ts"
import { visibleFiles } from "../repository.ts"
import { fileAt } from "./apply.ts"
import type { Store, Version } from "./store.ts"

/** What was at a path from the time `at`. There is no version where a file or folder has gone. */
export interface Save {
  path: string
  at: number
  version?: Version
}

/** Of all its versions together, so that a growing log cannot fill the disk. */
const MAX_BYTES_PER_FILE = 8 * 2 ** 20
/** The user's editor needs watches too, and the system has only so many. */
const MAX_FOLDERS = 10_000
/** Linux watches one folder at a time, and Node's stand-in for more opens every file. */
const RECURSIVE = process.platform !== "linux"

/**
 * Keeps each version of a file as it is saved, which two snapshots would miss if another writer replaced it.
 * Ignored folders, and any that the system refuses to watch, are left to the snapshots. Gives the way to stop.
 */
export async function watchSaves(root: string, store: Store, onSave: (save: Save) => void): Promise<() => void> {
  const files = await visibleFiles(root)
  const known = new Set(["", ...new Set(files.flatMap(foldersOf))])
  const watchers = new Map<string, FSWatcher>()
  const bytes = new Map<string, number>()
  const since = Date.now()

  function follow(folder: string) {
    watchers.get(folder)?.close()
    const watcher = watch(join(root, folder), { recursive: RECURSIVE, persistent: false }, (_, name) => {
      if (name) attempt(see, posix.join(folder, RECURSIVE ? name.replaceAll("\\", "/") : name))
    })
    watchers.set(folder, watcher.on("error", watcher.close))
  }

  function see(path: string) {
    if (path.split("/").some((name) => name === ".git" || CACHES.includes(name))) return
    const file = join(root, path)
    const stats = statOf(file)
    const folder = stats?.isDirectory() ? path : foldersOf(path).at(-1) || ""
    if (!known.has(folder) && (isDependency(folder) || isBuildOutput(folder))) return
    if (file.startsWith(store.runFolder)) return
    if (!stats) {
      watchers.get(path)?.close()
      watchers.delete(path)
      return onSave({ path, at: changedAt(file) })
    }
    if (stats.isDirectory()) {
      if (RECURSIVE || watchers.has(path)) return
      follow(path)
      for (const name of namesIn(file)) attempt(see, `${path}/${name}`)
      return
    }
    const total = (bytes.get(path) ?? 0) + stats.size
    if (total > MAX_BYTES_PER_FILE || !(stats.isFile() || stats.isSymbolicLink()) || !fileAt(root, path)) return
    bytes.set(path, total)
    const id = store.put(stats.isFile() ? readFileSync(file) : readlinkSync(file))
    const mode = !stats.isFile() ? "120000" : stats.mode & 0o100 ? "100755" : "100644"
    onSave({ path, at: changedAt(file, since), version: { mode, id } })
  }

  for (const folder of RECURSIVE ? [""] : [...known].slice(0, MAX_FOLDERS)) attempt(follow, folder)
  return () => {
    for (const watcher of watchers.values()) watcher.close()
  }
}

/** Files come and go as we look. What is missed here, the next snapshot finds. */
function attempt(action: (path: string) => void, path: string): void {
  try {
    action(path)
  } catch {}
}
