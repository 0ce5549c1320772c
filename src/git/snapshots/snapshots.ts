import { existsSync, realpathSync, rmSync, writeFileSync } from "node:fs"
import { homedir } from "node:os"
import { dirname, join, posix, resolve } from "node:path"
import { setImmediate } from "node:timers/promises"
import type { SavedChanges } from "../../engine/contract-events.ts"
import {
  CACHES,
  fileAt,
  foldersOf,
  ignoresCase,
  isListed,
  isReadable,
  namesIn,
  pathFrom,
  readJson,
  stampOf,
  statOf,
  textOf,
  writeJson,
} from "../files.ts"
import { GitError, type GitOptions, git, gitList, ifRefused, nulSeparated } from "../git.ts"
import { type Status, statusOf, visibleFiles } from "../repository.ts"
import { type Change, isSaved, Store } from "./store.ts"

const LEFT_OUT = [
  ...CACHES,
  // An open editor keeps writing these.
  ...[".*.sw[a-p]", ".#*", "\\#*#", "**/.idea/workspace.xml"],
  ...[".cache", ".vite", ".vite-temp", ".vitest"].map((name) => `**/node_modules/${name}`),
  // OpenCode installs these by itself, whenever it opens a folder.
  ...["node_modules", "package.json", "package-lock.json", "bun.lock", ".gitignore"].map((n) => `**/.opencode/${n}`),
]

/** Snapshots that keep no contents leave out larger files. */
export const MAX_HASHED_BYTES = 2 ** 23

/** The stamp of each file, and the files and whole folders that git would list for them. */
export type IgnoredFiles = { stamps: [path: string, stamp: string][]; entries: string[] }

/** Snapshots of the files in a working tree that git does not ignore, byte for byte. */
export class Snapshots {
  readonly root: string
  /** Gets the contents of whatever `changes` gives. */
  readonly store: Store
  /** What was ignored then stays so, whatever becomes of the rules. */
  readonly start: Status
  /** Git's note of each file's id, size and times, by which it knows what to read again. */
  readonly index: string
  readonly #idsOnly: boolean
  readonly #repository: string
  readonly #own: Store
  readonly #on: GitOptions
  readonly #ignored: Set<string>
  readonly #included: Set<string>
  /** Those of `#included` that the index has. */
  readonly #held = new Set<string>()
  readonly #excludes: () => Promise<string[]>
  /** The last snapshot, while the index still holds it. */
  #latest: string | undefined

  /**
   * `folder` keeps the snapshots, and makes later ones quick. `repository` is the user's, whose rules count.
   * With `idsOnly`, no contents are kept: the snapshots tell what changed, and cannot put it back.
   */
  constructor(root: string, store: Store, folder: string, start: Status, repository = root, { idsOnly = false } = {}) {
    this.root = root
    this.store = store
    this.start = start
    this.#repository = repository
    this.#own = new Store(folder, store)
    this.#on = this.#own.on(root)
    this.index = join(this.#own.gitDir, "index")
    this.#idsOnly = idsOnly
    this.#ignored = new Set(start.ignored)
    this.#included = new Set(start.included)
    let excludes: Promise<string[]> | undefined
    this.#excludes = () => (excludes ??= excludeOptions(repository, join(this.#own.gitDir, "excludes")))
    rmSync(`${this.index}.lock`, { force: true })
  }

  isIgnored(path: string): boolean {
    return isListed(path, this.#ignored) && !this.#included.has(path)
  }

  /** Of a copy of `repository`, once its files `areThere`. Until then the originals are saved, which are mostly the same. */
  async takeFirst(areThere: Promise<void>): Promise<string> {
    const isCold = !existsSync(this.index)
    const original = this.#own.on(this.#repository)
    const files = isCold
      ? (await this.#unknown(original)).filter((path) => !path.endsWith("/") && !this.isIgnored(path))
      : []
    if (isCold) await this.#add(files, original).catch(ifRefused)
    await areThere
    if (isCold) await git(["update-index", "-q", "--refresh"], { ...this.#on, accept: [1] })
    // What an earlier snapshot held may be ignored now.
    const ignored = await gitList(["ls-files", "-z", "--cached", "--ignored", ...(await this.#excludes())], this.#on)
    for (const path of ignored) if (this.#included.has(path)) this.#held.add(path)
    await this.#drop(ignored.filter((path) => !this.#included.has(path)))
    return this.take()
  }

  /** Gives the id of a tree. Only what changed since the last snapshot is read. */
  async take(): Promise<string> {
    for (let tries = 3; ; tries--) {
      try {
        await this.#update()
        this.#latest ??= await git(["write-tree", ...(this.#idsOnly ? ["--missing-ok"] : [])], this.#on)
        return this.#latest
      } catch (error) {
        // A file that is written while git reads it makes git give up.
        if (tries === 1 || !(error instanceof GitError)) throw error
      }
    }
  }

  /** The files of the last snapshot. */
  paths(): Promise<string[]> {
    return gitList(["ls-files", "-z"], this.#on)
  }

  async changes(between: SavedChanges): Promise<Change[]> {
    // A file that has only become ignored is not deleted.
    const changes = (await this.#own.changes(between)).filter(
      (change) => isSaved(change) && !this.isIgnored(change.path) && (change.after || !this.#isThere(change.path)),
    )
    if (this.#idsOnly) return changes
    const ids = changes.flatMap(({ before, after }) => [before?.id ?? [], after?.id ?? []].flat())
    for (const content of (await this.#own.getAll(ids)).values()) this.store.put(content)
    return changes
  }

  async changesSince(before: string): Promise<Change[]> {
    return this.changes({ before, after: await this.take() })
  }

  /** What is not in the last snapshot. */
  async ignoredFiles(): Promise<IgnoredFiles> {
    const others = (...options: string[]) =>
      gitList(["ls-files", "-z", "--others", ...options, ...this.#leftOut()], this.#on)
    const [paths, entries] = await Promise.all([others(), others("--directory")])
    const stamps: IgnoredFiles["stamps"] = []
    for (const path of paths)
      if (stamps.push([path, stampOf(statOf(`${this.root}/${path}`))]) % 2000 === 0) await setImmediate()
    return { stamps, entries }
  }

  async #update(): Promise<void> {
    const [changed, added] = await Promise.all([
      gitList(["diff-files", "-z", "--name-only"], this.#on),
      this.#unknown(this.#on),
    ])
    for (const path of changed) this.#held.delete(path)
    const included = [...this.#included].filter((path) => !this.#held.has(path) && this.#isThere(path))
    const fresh = [...(await withNested(this.root, added)).filter((path) => !this.isIgnored(path)), ...included]
    if (changed.length + fresh.length === 0) return
    this.#latest = undefined
    const renamed = fresh.length > 0 && ignoresCase(this.root) ? await this.#spelledOtherwise() : new Set<string>()
    // Entries are dropped first, because git would trust one whose times match to the second.
    await this.#drop([...changed, ...renamed])
    const found = filesAmong(this.root, [...new Set([...changed, ...fresh])]).filter((path) => !renamed.has(path))
    await this.#add(found.sort(), this.#on)
    for (const path of found) if (this.#included.has(path)) this.#held.add(path)
  }

  /** The files that the index lacks, and that no rule ignores. */
  async #unknown(on: GitOptions): Promise<string[]> {
    return gitList(["ls-files", "-z", "--others", ...(await this.#excludes()), ...this.#leftOut()], on)
  }

  async #add(paths: string[], on: GitOptions): Promise<void> {
    const update = ["update-index", "-z", "--add", "--remove", "--replace"]
    const args = this.#idsOnly ? [...update, "--info-only"] : [...(await packing(paths.length)), ...update]
    const isSmall = (path: string) => (statOf(join(on.cwd, path))?.size ?? 0) <= MAX_HASHED_BYTES
    await git([...args, "--stdin"], { ...on, input: nulSeparated(this.#idsOnly ? paths.filter(isSmall) : paths) })
  }

  async #drop(paths: string[]): Promise<void> {
    if (paths.length === 0) return
    await git(["update-index", "-z", "--force-remove", "--stdin"], { ...this.#on, input: nulSeparated(paths) })
  }

  /** By this very spelling, also on a disk that ignores case. */
  #isThere(path: string): boolean {
    return !!fileAt(this.root, path) && (!ignoresCase(this.root) || isSpelledSo(this.root, path))
  }

  /** After a rename in case alone the old name still opens the file, so git does not see that it is gone. */
  async #spelledOtherwise(): Promise<Set<string>> {
    const listings = new Map<string, Set<string>>()
    return new Set((await this.paths()).filter((path) => !isSpelledSo(this.root, path, listings)))
  }

  /** The data folder may be inside the project. */
  #leftOut(): string[] {
    const data = pathFrom(this.root, dirname(realpathSync(this.store.runFolder)))
    const own = data.startsWith("..") ? [] : [`/${data.replace(/[\\*?[]/g, "\\$&")}`]
    return [...LEFT_OUT, ...own].map((pattern) => `--exclude=${pattern}`)
  }
}

/** How a working tree stood when the work on it began. It is kept in `folder`, and read now if that has none. */
export async function startIn(folder: string, root: string, included: string[] = []): Promise<Status> {
  const saved = readJson<Status | [ignored: string[], included: string[]]>(join(folder, "ignored.json"))
  const start = !Array.isArray(saved)
    ? (saved ?? (await statusOf(root)))
    : { ignored: saved[0], included: saved[1], uncommitted: [] }
  return saveStart(folder, { ...start, included: [...new Set([...start.included, ...included])] })
}

export function saveStart(folder: string, start: Status): Status {
  writeJson(join(folder, "ignored.json"), start)
  return start
}

/** The files that differ between two looks, each with the ignored file or folder that it is in. */
export function changedBetween(was: IgnoredFiles, now: IgnoredFiles): { entry: string; path: string }[] {
  const [before, after] = [new Map(was.stamps), new Map(now.stamps)]
  const entries = new Set([...was.entries, ...now.entries])
  return [...new Set([...before.keys(), ...after.keys()])]
    .filter((path) => before.get(path) !== after.get(path))
    .map((path) => ({ path, entry: foldersOf(path).find((folder) => entries.has(`${folder}/`)) ?? path }))
}

function isSpelledSo(root: string, path: string, listings = new Map<string, Set<string>>()): boolean {
  return [...foldersOf(path), path].every((part) => {
    const folder = posix.dirname(part)
    if (!listings.has(folder)) listings.set(folder, new Set(namesIn(join(root, folder))))
    return listings.get(folder)?.has(posix.basename(part))
  })
}

/** Git names a nested repository, but not its files. */
async function withNested(root: string, paths: string[]): Promise<string[]> {
  const found: string[][] = []
  for (const path of paths) {
    const inner = path.endsWith("/") && (await withNested(join(root, path), await visibleFiles(join(root, path))))
    found.push(inner ? inner.map((each) => path + each) : [path])
  }
  return found.flat()
}

/** Git still names a file whose folder has become a link. */
function filesAmong(root: string, paths: string[]): string[] {
  const folders = new Map<string, boolean>()
  const isFolder = (path: string) => {
    if (!folders.has(path)) folders.set(path, !!statOf(join(root, path))?.isDirectory())
    return folders.get(path)
  }
  return paths.filter((path) => {
    const stats = foldersOf(path).every(isFolder) && statOf(`${root}/${path}`)
    return stats && (stats.isFile() || stats.isSymbolicLink()) && isReadable(root, { path, stats })
  })
}

/** The options with which `ls-files` ignores what the repository does. Its rules outside the tree are written to `file`. */
async function excludeOptions(cwd: string, file: string): Promise<string[]> {
  const [configured, local] = await Promise.all([
    git(["config", "--path", "core.excludesFile"], { cwd, accept: [1] }),
    git(["rev-parse", "--git-path", "info/exclude"], { cwd }),
  ])
  const standard = join(process.env.XDG_CONFIG_HOME || join(homedir(), ".config"), "git", "ignore")
  writeFileSync(file, [configured || standard, local].map((path) => textOf(resolve(cwd, path))).join("\n"))
  return ["--exclude-per-directory=.gitignore", `--exclude-from=${file}`]
}

/** From 2.37, git streams "big" files into one pack, which is several times faster than a file for each. */
async function packing(files: number): Promise<string[]> {
  if (files < 200) return []
  const [major = 0, minor = 0] = (await git(["version"], { cwd: "/" })).match(/\d+/g)?.map(Number) ?? []
  return major > 2 || minor >= 37 ? ["-c", "core.bigFileThreshold=1"] : []
}
