import { statfsSync } from "node:fs"
import { setImmediate } from "node:timers/promises"
import { hashOf } from "../../util/fingerprint.ts"
import { CACHES, type Found, isDependency, namesIn, statOf } from "../files.ts"
import { isInPythonEnvironment } from "./python.ts"

/** `source` is copied as it is. `dependency` and other `ignored` files are made on this machine, and name its folders. */
export type Kind = "source" | "dependency" | "ignored"
export type ListedFile = Found & { kind: Kind }

/** What a copy is to hold. A folder comes before what is in it. */
export interface Listing {
  files: ListedFile[]
  folders: string[]
}

interface Wanted {
  /** As git lists them. */
  ignored?: string[]
  /** An ignored file or folder that is larger stays out, unless it holds dependencies. */
  maxIgnoredBytes?: number
  /** An absolute path that is left out. */
  except?: string
  kind?: Kind
}

/** Whether an ignored path is among the dependencies. */
export function isInstalled(root: string, path: string): boolean {
  return isDependency(path) || isInPythonEnvironment(root, path)
}

/** 2 GB, or less where the disk that holds `folder` is nearly full. */
export function roomForIgnored(folder: string): number {
  const { bavail, bsize } = statfsSync(folder)
  return Math.min(2 ** 31, (bavail * bsize) / 10)
}

/** Lets the host's other work go on during a long walk, and a stop end it. */
export async function pause(signal: AbortSignal): Promise<void> {
  await setImmediate()
  signal.throwIfAborted()
}

export async function listTree(root: string, wanted: Wanted, signal: AbortSignal): Promise<Listing> {
  const { maxIgnoredBytes = Infinity, except } = wanted
  const ignored = new Set(wanted.ignored)
  const [files, folders]: [ListedFile[], string[]] = [[], []]
  let room = Infinity

  async function addFolder(prefix: string, outer: Kind): Promise<void> {
    const names = namesIn(`${root}/${prefix}`)
    const kind = outer === "ignored" && names.includes("pyvenv.cfg") ? "dependency" : outer
    for (const name of names) {
      const path = prefix + name
      const stats = name === ".git" || CACHES.includes(name) ? undefined : statOf(`${root}/${path}`)
      if (!stats || room < 0 || `${root}/${path}` === except) continue
      const isFolder = stats.isDirectory()
      if (!isFolder && !stats.isFile() && !stats.isSymbolicLink()) continue
      if (kind === "source" && ignored.has(isFolder ? `${path}/` : path)) await addIgnored({ path, stats })
      else if (isFolder) await add({ path, stats, kind })
      else addFile({ path, stats, kind })
    }
  }

  function addFile(file: ListedFile): void {
    files.push(file)
    if (file.kind === "ignored") room -= file.stats.size
  }

  async function add(file: ListedFile): Promise<void> {
    if (!file.stats.isDirectory()) return addFile(file)
    if (folders.push(file.path) % 50 === 0) await pause(signal)
    await addFolder(`${file.path}/`, file.kind)
  }

  async function addIgnored(found: Found): Promise<void> {
    const lengths = [files.length, folders.length] as const
    room = maxIgnoredBytes
    await add({ ...found, kind: isInstalled(root, `${found.path}/`) ? "dependency" : "ignored" })
    if (room < 0) [files.length, folders.length] = lengths
    room = Infinity
  }

  await addFolder("", wanted.kind ?? "source")
  return { files, folders }
}

/** Changes whenever a listed file that git ignores does. */
export function stampOfIgnored({ files }: Listing): string {
  return hashOf(files.flatMap(({ path, stats, kind }) => (kind === "source" ? [] : [path, stats.ctimeMs])))
}
