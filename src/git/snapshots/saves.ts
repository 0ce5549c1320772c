import { type FSWatcher, watch } from "node:fs"
import { join, posix } from "node:path"
import { setImmediate } from "node:timers/promises"
import {
  CACHES,
  changedAt,
  entriesOf,
  foldersOf,
  isBuildOutput,
  isDependency,
  isListed,
  namesIn,
  statOf,
} from "../files.ts"
import { fileAt } from "./apply.ts"
import type { Snapshots } from "./snapshots.ts"
import type { Version } from "./store.ts"

/** What was at a path from the time `at`. There is no version where a file or folder has gone. */
export interface Save {
  path: string
  at: number
  version?: Version
}

/** Of all its versions together, so that a growing log cannot fill the disk. */
const MAX_BYTES_PER_FILE = 8 * 2 ** 20
/** Of all saves in ignored folders, where a program of the user's may write a great deal. */
const MAX_IGNORED_BYTES = 32 * 2 ** 20
/** The user's editor needs watches too, and the system has only so many. */
const MAX_FOLDERS = 10_000
/** Linux watches one folder at a time, and Node's stand-in for more opens every file. */
const RECURSIVE = process.platform !== "linux"

const isLeftOut = (name: string) => name === ".git" || CACHES.includes(name)

/**
 * Keeps each version of a file as it is saved, which two snapshots would miss if another writer replaced it.
 * Ignored dependencies, and folders that the system refuses to watch, are left to the snapshots.
 * So are other ignored folders while `isWorking`. Gives the way to stop.
 */
export async function watchSaves(snapshots: Snapshots, onSave: (save: Save) => void, isWorking: () => boolean) {
  const { root, store } = snapshots
  const { visible, ignored } = await foldersToWatch(snapshots)
  const [known, hidden] = [new Set(visible), new Set(ignored.map((folder) => `${folder}/`))]
  const watchers = new Map<string, FSWatcher>()
  const bytes = new Map<string, number>()
  let ignoredRoom = MAX_IGNORED_BYTES
  const since = Date.now()

  function follow(folder: string) {
    watchers.get(folder)?.close()
    const watcher = watch(join(root, folder), { recursive: RECURSIVE, persistent: false }, (_, name) => {
      if (name) attempt(see, posix.join(folder, RECURSIVE ? name.replaceAll("\\", "/") : name))
    })
    watchers.set(folder, watcher.on("error", watcher.close))
  }

  function see(path: string) {
    if (path.split("/").some(isLeftOut)) return
    const file = join(root, path)
    const stats = statOf(file)
    const folder = stats?.isDirectory() ? path : foldersOf(path).at(-1) || ""
    const isIgnored = !known.has(folder) && (isBuildOutput(folder) || isListed(`${folder}/`, hidden))
    if ((!known.has(folder) && isDependency(folder)) || file.startsWith(store.runFolder)) return
    if (!stats) {
      watchers.get(path)?.close()
      watchers.delete(path)
      if (!isIgnored || bytes.has(path)) onSave({ path, at: changedAt(file) })
      return
    }
    if (stats.isDirectory()) {
      if (RECURSIVE || watchers.has(path) || (isIgnored && watchers.size >= MAX_FOLDERS)) return
      follow(path)
      for (const name of namesIn(file)) attempt(see, `${path}/${name}`)
      return
    }
    if (isIgnored && (isWorking() || stats.size > ignoredRoom)) return
    const total = (bytes.get(path) ?? 0) + stats.size
    if (total > MAX_BYTES_PER_FILE || !(stats.isFile() || stats.isSymbolicLink()) || !fileAt(root, path)) return
    bytes.set(path, total)
    if (isIgnored) ignoredRoom -= stats.size
    const version = store.putFile(file, stats)
    onSave({ path, at: changedAt(file, since), version })
  }

  for (const folder of RECURSIVE ? [""] : [...visible, ...ignored].slice(0, MAX_FOLDERS)) attempt(follow, folder)
  return () => {
    for (const watcher of watchers.values()) watcher.close()
  }
}

/** Nearest to the root first. `ignored` holds no dependencies. */
async function foldersToWatch({ root, ignores }: Snapshots) {
  const [visible, ignored] = [[""], [] as string[]]
  for (let level = [""]; level.length > 0 && visible.length < MAX_FOLDERS; ) {
    const below = level.flatMap((folder) => foldersIn(root, folder))
    const hidden = await ignores(below.map((folder) => `${folder}/`))
    level = below.filter((folder) => !hidden.has(`${folder}/`))
    for (const folder of below) (hidden.has(`${folder}/`) ? ignored : visible).push(folder)
  }
  const found = ignored.filter((folder) => !isDependency(folder))
  for (const [at, folder] of found.entries()) {
    if (visible.length + found.length >= MAX_FOLDERS) break
    if (at % 500 === 499) await setImmediate()
    for (const inner of foldersIn(root, folder)) if (!isDependency(inner)) found.push(inner)
  }
  return { visible, ignored: found }
}

function foldersIn(root: string, folder: string): string[] {
  const entries = entriesOf(join(root, folder)).filter((entry) => entry.isDirectory() && !isLeftOut(entry.name))
  return entries.map(({ name }) => posix.join(folder, name))
}

/** Files come and go as we look. What is missed here, the next snapshot finds. */
function attempt(action: (path: string) => void, path: string): void {
  try {
    action(path)
  } catch {}
}
