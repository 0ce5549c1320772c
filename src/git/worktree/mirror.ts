import { isUtf8 } from "node:buffer"
import {
  constants,
  copyFileSync,
  mkdirSync,
  readFileSync,
  readlinkSync,
  rmSync,
  type Stats,
  utimesSync,
  writeFileSync,
} from "node:fs"
import { copyFile, rm } from "node:fs/promises"
import { dirname, isAbsolute, join, relative, resolve } from "node:path"
import { isInside } from "../../script/find/files.ts"
import { hasCode } from "../../util/errors.ts"
import { fileAt, isReadable, linkLike, namesIn, readJson, statOf, writeJson } from "../files.ts"
import { isInstalled, type ListedFile, type Listing, pause } from "./listing.ts"
import { type Move, movedPath, movedSetting, movedText } from "./moves.ts"
import { NAMES_A_FOLDER, withWorkingShebang } from "./python.ts"

/** A larger file among the dependencies is a program, and not a script that starts one. It is copied in the background. */
const MAX_SCRIPT_BYTES = 2 ** 20
const MAX_SETTINGS_BYTES = 64 * 2 ** 20
/** Where Node's package managers keep the scripts that start programs, and their record of the install. */
const OF_PACKAGE_MANAGER = /\.bin\/|node_modules\/\.[^/]+$/
/** A build in the copy must not reuse what has the original's path compiled in, so ignored files are this much older there. */
const OLDER_MS = 10 * 365 * 24 * 3_600_000
/** A file that changed this lately can change again with no new time, so it is copied again at the next update. */
const TICK_MS = 20
const BATCH = 100
/** Without `EXCL` each file is truncated first, which makes ext4 write it out at once and triples the time. */
const FLAGS = constants.COPYFILE_FICLONE | constants.COPYFILE_EXCL

const stampOf = (stats: Stats | undefined) => `${stats?.ino} ${stats?.size} ${stats?.ctimeMs}`

/** A folder's copy. Dependencies are copied too, never linked, so that nothing done to the copy reaches back. */
export class Mirror {
  readonly #from: string
  readonly #to: string
  readonly #record: string
  /** What the copy holds. A folder has no stamp. */
  readonly #found = new Map<string, string | undefined>()
  #lookedAt = 0

  /** The file `record` keeps, for each copied file, its stamp and that of its copy. */
  constructor([from, to]: Move, record: string) {
    this.#from = from
    this.#to = to
    this.#record = record
  }

  /** Sees what the copy holds. Call it before the original is listed. */
  async look(signal: AbortSignal): Promise<void> {
    this.#lookedAt = Date.now()
    mkdirSync(this.#to, { recursive: true })
    const pending = [""]
    for (const [at, prefix] of pending.entries()) {
      if (at % 50 === 49) await pause(signal)
      for (const name of namesIn(`${this.#to}/${prefix}`)) {
        if (prefix + name === ".git") continue
        const stats = statOf(`${this.#to}/${prefix}${name}`)
        if (stats?.isDirectory()) pending.push(`${prefix}${name}/`)
        this.#found.set(prefix + name, stats?.isDirectory() ? undefined : stampOf(stats))
      }
    }
  }

  /** Makes the copy hold these files and no others, by copying what differs. The sources come first. */
  async update({ files, folders }: Listing, moves: Move[], signal: AbortSignal, sourcesAreThere = () => {}) {
    const saved = readJson<{ moves: Move[]; stamps: string[] }>(this.#record)
    const known = new Set(String(saved?.moves) === String(moves) ? saved?.stamps : [])
    const lineOf = ({ path, kind, stats }: ListedFile, ofCopy?: string) => `${stampOf(stats)} ${ofCopy} ${kind} ${path}`
    const [stamps, missing]: [string[], ListedFile[]] = [[], []]
    const strays = this.#found
    for (const file of files) {
      const line = lineOf(file, strays.get(file.path))
      if (known.has(line) && strays.delete(file.path)) stamps.push(line)
      else missing.push(file)
    }
    const newFolders = folders.filter((path) => strays.get(path) !== undefined || !strays.delete(path))
    await this.#remove(strays, signal)
    for (const path of newFolders) mkdirSync(`${this.#to}/${path}`)

    const copyOne = async (file: ListedFile, inBackground: boolean) => {
      const isSettled = file.stats.ctimeMs < this.#lookedAt - TICK_MS
      if ((await copy([this.#from, this.#to], file, moves, inBackground)) && isSettled)
        stamps.push(lineOf(file, stampOf(statOf(`${this.#to}/${file.path}`))))
    }
    // This thread copies a small file in less time than it takes to hand it to another, so the two share each batch.
    const copyAll = async (some: ListedFile[]) => {
      for (let from = 0; from < some.length; from += BATCH) {
        const copying = some.slice(from, from + BATCH).map((file, at) => copyOne(file, at < BATCH / 2))
        await Promise.allSettled(copying).then(() => Promise.all(copying))
        signal.throwIfAborted()
      }
    }
    await copyAll(missing.filter(({ kind }) => kind === "source"))
    sourcesAreThere()
    await copyAll(missing.filter(({ kind }) => kind !== "source"))
    await pause(signal)
    // A line of the old record that no longer holds matches no file, so only what is new needs writing.
    if (missing.length > 0) writeJson(this.#record, { moves, stamps })
  }

  /** Files go before the folders that they are in. */
  async #remove(strays: Map<string, string | undefined>, signal: AbortSignal): Promise<void> {
    for (const [at, path] of [...strays.keys()].reverse().entries()) {
      if (at % 100 === 99) await pause(signal)
      rmSync(`${this.#to}/${path}`, { recursive: true, force: true })
    }
    strays.clear()
  }
}

/** Makes an ignored file of the copy what the original's is now. */
export async function copyAgain([from, to]: Move, path: string, moves: Move[]): Promise<void> {
  if (fileAt(to, path)) await rm(join(to, path))
  const stats = fileAt(from, path)
  if (!stats) return
  mkdirSync(dirname(join(to, path)), { recursive: true })
  await copy([from, to], { path, stats, kind: isInstalled(from, path) ? "dependency" : "ignored" }, moves)
}

/** Tells whether there was a file to copy: editors and other steps delete files meanwhile. */
async function copy([from, to]: Move, file: ListedFile, moves: Move[], inBackground = true): Promise<boolean> {
  const { path, stats, kind } = file
  const [source, target] = [`${from}/${path}`, `${to}/${path}`]
  if (!isReadable(from, file)) return false
  try {
    if (stats.isSymbolicLink()) {
      linkLike(source, linkFor([from, to], source, moves), target)
      return true
    }
    const text = movedContent(source, file, moves)
    if (text !== undefined) writeFileSync(target, text, { mode: stats.mode })
    else if (inBackground || stats.size > MAX_SCRIPT_BYTES) await copyFile(source, target, FLAGS)
    else copyFileSync(source, target, FLAGS)
    if (kind === "ignored") utimesSync(target, stats.atime, Math.max(1, stats.mtimeMs - OLDER_MS) / 1000)
    return true
  } catch (error) {
    if (hasCode(error, "ENOENT")) return false
    throw error
  }
}

/** A link keeps its text if it never leaves the folder, since `../project/a` may lead nowhere from the copy. */
function linkFor([from, to]: Move, source: string, moves: Move[]): string {
  const link = readlinkSync(source)
  const folder = dirname(source)
  const staysInside = !isAbsolute(link) && isInside(to, resolve(to, relative(from, folder), link))
  return staysInside ? link : movedPath(moves, resolve(folder, link))
}

/** The file's text, if it names a copied folder: through that name it would run or change the original. */
function movedContent(source: string, { path, stats, kind }: ListedFile, moves: Move[]): string | undefined {
  if (kind === "source" || stats.size > MAX_SETTINGS_BYTES) return undefined
  const isPython = NAMES_A_FOLDER.test(path)
  const isScript = (isPython || OF_PACKAGE_MANAGER.test(path)) && stats.size <= MAX_SCRIPT_BYTES
  if (kind === "dependency" && !isScript) return undefined
  const content = readFileSync(source)
  if (content.includes(0) || !isUtf8(content)) return undefined
  const text = content.toString()
  const moved = isPython && isScript ? movedSetting(moves, text) : movedText(moves, text)
  return moved === text ? undefined : withWorkingShebang(moved)
}
