import { isUtf8 } from "node:buffer"
import { constants, mkdirSync, readdirSync, readlinkSync, rmSync, utimesSync } from "node:fs"
import { copyFile, readFile, rm, writeFile } from "node:fs/promises"
import { dirname, isAbsolute, join, posix, relative, resolve } from "node:path"
import { setImmediate } from "node:timers/promises"
import { isInside } from "../../script/find/files.ts"
import { hasCode } from "../../util/errors.ts"
import { type Found, filesBelow, foldersOf, isDependency, linkLike, stampOf, statOf } from "../files.ts"
import { statusOf, visibleFiles } from "../repository.ts"
import { fileAt, removeFile } from "../snapshots/apply.ts"
import { isReadable } from "../snapshots/snapshots.ts"
import { type Move, movedPath, movedSetting, movedText } from "./moves.ts"
import { isInPythonEnvironment, NAMES_A_FOLDER, withWorkingShebang } from "./python.ts"

/** An ignored file or folder that is larger stays out of a copy, unless it holds dependencies. */
const MAX_COPIED_IGNORED_BYTES = 64 * 2 ** 20
/** A larger file among the dependencies is a program, and not a script that starts one. */
const MAX_SCRIPT_BYTES = 2 ** 20

/** `source` is copied as it is. `dependency` and other `ignored` files are made on this machine, and name its folders. */
type Kind = "source" | "dependency" | "ignored"
type ListedFile = Found & { kind: Kind }
export type Listing = Map<string, ListedFile>
/** `settings` is `moves` for the paths that files name. */
export type Paths = { moves: Move[]; settings: Move[] }

/** Whether an ignored path is among the dependencies. */
export function isInstalled(root: string, path: string): boolean {
  return isDependency(path) || isInPythonEnvironment(root, path)
}

/** Adds what is at or below `path`, unless it is ignored and too large. Tells whether it did. */
export async function addBelow(files: Listing, root: string, path: string, kind: Kind, signal: AbortSignal) {
  const found: Found[] = []
  let room = kind === "ignored" ? MAX_COPIED_IGNORED_BYTES : Number.POSITIVE_INFINITY
  for (const file of filesBelow(root, path)) {
    room -= file.stats.size
    if (room < 0) return false
    if ((files.size + found.push(file)) % 1000 === 0) await pause(signal)
  }
  for (const file of found) files.set(file.path, { ...file, kind })
  return true
}

async function pause(signal: AbortSignal): Promise<void> {
  await setImmediate()
  signal.throwIfAborted()
}

/** The files of a working tree that a copy gets, and the ignored paths that are too large for one. */
export async function listTree(root: string, signal: AbortSignal) {
  const [visible, { ignored }] = await Promise.all([visibleFiles(root), statusOf(root)])
  const files: Listing = new Map()
  const venvs = visible.filter((path) => path.endsWith("/pyvenv.cfg")).map((path) => `${posix.dirname(path)}/`)
  for (const path of visible) {
    const isInVenv = venvs.some((venv) => path.startsWith(venv))
    await addBelow(files, root, path, isInVenv ? "dependency" : "source", signal)
  }
  // A tracked file's folder may have become a link since, and the link is copied in its place.
  const links = new Set([...files.values()].filter(({ stats }) => stats.isSymbolicLink()).map(({ path }) => path))
  for (const path of visible) {
    if (foldersOf(path).some((folder) => links.has(folder)) || (links.has(path) && !fileAt(root, path)))
      files.delete(path)
  }
  const leftOut: string[] = []
  for (const path of ignored) {
    const kind = isInstalled(root, path) ? "dependency" : "ignored"
    if (!(await addBelow(files, root, path, kind, signal))) leftOut.push(path)
  }
  return { files, leftOut }
}

/** Brings a listing up to date at these paths. Fails if many files are new, or ignored ones may be too large for a copy. */
export function relist(files: Listing, root: string, paths: string[], ignored: Set<string>): boolean {
  const limit = files.size + 1000
  let room = MAX_COPIED_IGNORED_BYTES
  for (const path of paths) {
    const [known, stats] = [files.get(path), fileAt(root, path)]
    files.delete(path)
    if (!stats?.isFile() && !stats?.isSymbolicLink()) continue
    const kind = known?.kind ?? (!ignored.has(path) ? "source" : isInstalled(root, path) ? "dependency" : "ignored")
    if (kind === "ignored") room -= stats.size - (known?.stats.size ?? 0)
    files.set(path, { path, stats, kind })
  }
  return room >= 0 && files.size < limit
}

/** A folder's copy. Dependencies are copied too, never linked, so that nothing done to the copy reaches back. */
export class Mirror {
  readonly #from: string
  readonly #to: string
  /** Sources get the time of their copying, and ignored files none later than this, so that old output never looks new. */
  readonly #oldTime = Date.now() - 2000
  /** For each file, its stamp and that of its copy, when that was made. */
  readonly #copied = new Map<string, string>()

  constructor([from, to]: Move) {
    this.#from = from
    this.#to = to
  }

  /** Makes the copy hold these files, and no others. */
  async update(files: Listing, paths: Paths, signal: AbortSignal): Promise<void> {
    mkdirSync(this.#to, { recursive: true })
    const folders = new Set([...files.keys()].flatMap(foldersOf))
    const current = new Set<string>()
    await this.#clear("", files, folders, current, signal)
    await this.#copyAll(
      [...files.values()].filter(({ path }) => !current.has(path)),
      paths,
      signal,
    )
  }

  /** As `update`, if nothing can differ but at these paths. A folder goes whole, so its files must be among them. */
  async refresh(files: Listing, suspects: string[], paths: Paths, signal: AbortSignal): Promise<void> {
    const missing: ListedFile[] = []
    // Folders come before their files, so that nothing is reached through a link.
    for (const [at, path] of [...new Set(suspects.map((each) => each.replace(/\/$/, "")))].sort().entries()) {
      const file = files.get(path)
      if (at % 1000 === 999) await pause(signal)
      if (file && this.#copied.get(path) === this.#stamps(file)) continue
      if (file) missing.push(file)
      if (fileAt(this.#to, path)) removeFile(this.#to, path)
      else if (!foldersOf(path).some((folder) => fileAt(this.#to, folder)))
        await rm(join(this.#to, path), { recursive: true, force: true })
    }
    await this.#copyAll(missing, paths, signal)
  }

  async #copyAll(missing: ListedFile[], paths: Paths, signal: AbortSignal): Promise<void> {
    let made = 0
    for (const folder of new Set(missing.map(({ path }) => dirname(path)))) {
      mkdirSync(join(this.#to, folder), { recursive: true })
      if (++made % 500 === 0) await pause(signal)
    }
    const queue = missing.values()
    const failed = new AbortController()
    const copyNext = async () => {
      for (const file of queue) {
        if (signal.aborted || failed.signal.aborted) return
        if (!isReadable(this.#from, file)) continue
        // Editors and other steps make and delete files as we copy.
        await this.#copy(file, paths).catch((error) => hasCode(error, "ENOENT") || failed.abort(error))
      }
    }
    await Promise.all(Array.from({ length: 16 }, copyNext))
    signal.throwIfAborted()
    failed.signal.throwIfAborted()
  }

  #stamps({ path, stats }: Found): string {
    return `${stampOf(stats)} ${stampOf(statOf(join(this.#to, path)))}`
  }

  /** Removes all from the copy but the files that are still right, and adds those to `current`. */
  async #clear(folder: string, files: Listing, folders: Set<string>, current: Set<string>, signal: AbortSignal) {
    for (const entry of readdirSync(join(this.#to, folder), { withFileTypes: true })) {
      const path = posix.join(folder, entry.name)
      const file = files.get(path)
      if (path === ".git") continue
      if (entry.isDirectory() && folders.has(path)) await this.#clear(path, files, folders, current, signal)
      else if (file && this.#copied.get(path) === this.#stamps(file)) {
        if (current.add(path).size % 1000 === 0) await pause(signal)
      } else if (!entry.isDirectory()) rmSync(join(this.#to, path))
      else await rm(join(this.#to, path), { recursive: true, force: true })
    }
  }

  async #copy(file: ListedFile, { moves, settings }: Paths): Promise<void> {
    const { path, stats, kind } = file
    const [source, copy] = [join(this.#from, path), join(this.#to, path)]
    if (stats.isSymbolicLink()) linkLike(source, this.#linkFor(source, moves), copy)
    else {
      const text = await movedContent(source, file, settings)
      if (text === undefined) await copyFile(source, copy, constants.COPYFILE_FICLONE)
      else await writeFile(copy, text, { mode: stats.mode })
      if (kind === "ignored") utimesSync(copy, stats.atime, new Date(Math.min(stats.mtimeMs, this.#oldTime)))
    }
    this.#copied.set(path, this.#stamps(file))
  }

  /** A link keeps its text if it never leaves the folder, since `../project/a` would lead nowhere from the copy. */
  #linkFor(source: string, moves: Move[]): string {
    const link = readlinkSync(source)
    const folder = dirname(source)
    const staysInside = !isAbsolute(link) && isInside(this.#to, resolve(this.#to, relative(this.#from, folder), link))
    return staysInside ? link : movedPath(moves, resolve(folder, link))
  }
}

/** The file's text, if it names a copied folder: through that name it would run or change the original. */
async function movedContent(source: string, { path, stats, kind }: ListedFile, moves: Move[]) {
  const isPython = NAMES_A_FOLDER.test(path)
  const isScript = (isPython || path.includes(".bin/")) && stats.size <= MAX_SCRIPT_BYTES
  if (kind === "source" || (kind === "dependency" && !isScript)) return undefined
  const content = await readFile(source)
  if (content.includes(0) || !isUtf8(content)) return undefined
  const text = content.toString()
  const moved = isPython && isScript ? movedSetting(moves, text) : movedText(moves, text)
  return moved === text ? undefined : withWorkingShebang(moved)
}
