import { type FSWatcher, readdirSync, watch } from "node:fs"
import { join, posix } from "node:path"
import { setImmediate } from "node:timers/promises"
import { CACHES, changedAt, foldersOf, isBuildOutput, isDependency, namesIn, statOf } from "../files.ts"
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
/** Of all saves among build output, where a build of the user's may write a great deal. */
const MAX_OUTPUT_BYTES = 32 * 2 ** 20
/** The user's editor needs watches too, and the system has only so many. */
const MAX_FOLDERS = 10_000
/** Linux watches one folder at a time, and Node's stand-in for more opens every file. */
const RECURSIVE = process.platform !== "linux"

const isLeftOut = (name: string) => name === ".git" || CACHES.includes(name)

/**
 * Keeps each version of a file as it is saved, which two snapshots would miss if another writer replaced it.
 * Ignored dependencies, and folders that the system refuses to watch, are left to the snapshots.
 * So is ignored build output while `isBuilding`. Gives the way to stop.
 */
export async function watchSaves(snapshots: Snapshots, onSave: (save: Save) => void, isBuilding: () => boolean) {
  const { root, store } = snapshots
  const { folders, output } = await foldersToWatch(snapshots)
  const known = new Set(folders)
  const watchers = new Map<string, FSWatcher>()
  const bytes = new Map<string, number>()
  let outputRoom = MAX_OUTPUT_BYTES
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
    const isOutput = !known.has(folder) && isBuildOutput(folder)
    if ((!known.has(folder) && isDependency(folder)) || file.startsWith(store.runFolder)) return
    if (!stats) {
      watchers.get(path)?.close()
      watchers.delete(path)
      if (!isOutput || bytes.has(path)) onSave({ path, at: changedAt(file) })
      return
    }
    if (stats.isDirectory()) {
      if (RECURSIVE || watchers.has(path) || (isOutput && watchers.size >= MAX_FOLDERS)) return
      follow(path)
      for (const name of namesIn(file)) attempt(see, `${path}/${name}`)
      return
    }
    if (isOutput && (isBuilding() || stats.size > outputRoom)) return
    const total = (bytes.get(path) ?? 0) + stats.size
    if (total > MAX_BYTES_PER_FILE || !(stats.isFile() || stats.isSymbolicLink()) || !fileAt(root, path)) return
    bytes.set(path, total)
    if (isOutput) outputRoom -= stats.size
    const version = store.putFile(file, stats)
    onSave({ path, at: changedAt(file, since), version })
  }

  for (const folder of RECURSIVE ? [""] : [...folders, ...output].slice(0, MAX_FOLDERS)) attempt(follow, folder)
  return () => {
    for (const watcher of watchers.values()) watcher.close()
  }
}

/** Nearest to the root first. `output` are those of ignored build output. */
async function foldersToWatch({ root, ignores }: Snapshots) {
  async function walk(tops: string[], stopsAt = (_folder: string) => false) {
    const [found, stops] = [[...tops], [] as string[]]
    for (const [at, folder] of found.entries()) {
      if (at >= MAX_FOLDERS) break
      if (at % 500 === 499) await setImmediate()
      attempt(() => {
        for (const entry of readdirSync(join(root, folder), { withFileTypes: true })) {
          if (!entry.isDirectory() || isLeftOut(entry.name)) continue
          const path = posix.join(folder, entry.name)
          ;(stopsAt(path) ? stops : found).push(path)
        }
      }, folder)
    }
    return { found, stops }
  }
  const { found, stops } = await walk([""], (folder) => isDependency(folder) || isBuildOutput(folder))
  const ignored = await ignores(stops.map((folder) => `${folder}/file`))
  const isIgnored = (folder: string) => ignored.has(`${folder}/file`)
  const visible = await walk(stops.filter((folder) => !isIgnored(folder)))
  const output = await walk(stops.filter(isIgnored).filter(isBuildOutput), isDependency)
  return { folders: [...found, ...visible.found], output: output.found }
}

/** Files come and go as we look. What is missed here, the next snapshot finds. */
function attempt(action: (path: string) => void, path: string): void {
  try {
    action(path)
  } catch {}
}
