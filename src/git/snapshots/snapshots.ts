import { createHash } from "node:crypto"
import { accessSync, constants, realpathSync, rmSync, type Stats } from "node:fs"
import { join, posix } from "node:path"
import { setImmediate } from "node:timers/promises"
import {
  CACHES,
  type Found,
  filesBelow,
  foldersOf,
  ignoresCase,
  isBuildOutput,
  isDependency,
  namesIn,
  pathFrom,
  stampOf,
  statOf,
} from "../files.ts"
import { GitError, type GitOptions, git, gitList, nulSeparated } from "../git.ts"
import { freezeIgnores, type Ignores } from "../ignores.ts"
import { FEW_FILES, type Store, setEntries, UNSAVED } from "./store.ts"

/** The most that one snapshot copies of ignored files, smallest first and dependencies last. The rest are only watched. */
const MAX_IGNORED_BYTES = 512 * 2 ** 20

const LEFT_OUT = [
  ...CACHES,
  // An open editor keeps writing these.
  ...[".*.sw[a-p]", ".#*", "\\#*#", "**/.idea/workspace.xml"],
  ...[".cache", ".vite", ".vite-temp", ".vitest"].map((name) => `**/node_modules/${name}`),
  // OpenCode installs these by itself, whenever it opens a folder.
  ...["node_modules", "package.json", "package-lock.json", "bun.lock", ".gitignore"].map((n) => `**/.opencode/${n}`),
]

/** Snapshots of every file in a working tree, ignored or not, byte for byte. */
export class Snapshots {
  readonly root: string
  readonly store: Store
  readonly ignores: Ignores
  /** Gets each path that a snapshot after the first finds changed, even if only in its times. */
  readonly touched = new Set<string>()
  /** No later than the start of the last snapshot, by the coarser clock of files. */
  takenAt = 0
  readonly #on: GitOptions
  readonly #isGuarded: (path: string) => boolean
  /** The last snapshot, while the index still holds it. */
  #latest: string | undefined

  /**
   * `folder` keeps what later executions need.
   * Ignored dependencies and build output can be made again, so they are copied only if `isGuarded`.
   */
  static async open(root: string, store: Store, folder: string, isGuarded = (_path: string) => false) {
    const index = join(folder, "index")
    rmSync(`${index}.lock`, { force: true })
    return new Snapshots(root, store, await freezeIgnores(root, store, folder), index, isGuarded)
  }

  private constructor(
    root: string,
    store: Store,
    ignores: Ignores,
    index: string,
    isGuarded: (path: string) => boolean,
  ) {
    this.root = root
    this.store = store
    this.ignores = ignores
    this.#on = store.on(root, index)
    this.#isGuarded = isGuarded
  }

  /** Gives the id of a tree. Only what changed since the last snapshot is read. */
  take(): Promise<string> {
    return this.#take([])
  }

  /** The last snapshot, with these paths as they are now. What has changed elsewhere, the next one may be the first to find. */
  async amend(paths: string[]): Promise<string> {
    if (!this.#latest || paths.length > FEW_FILES) return this.take()
    return paths.length === 0 ? this.#latest : this.#take(paths.map((path) => `:(literal)${path}`))
  }

  /** With no `pathspecs`, of all files. */
  async #take(pathspecs: string[]): Promise<string> {
    for (let tries = 3; ; tries--) {
      try {
        const startedAt = Date.now() - 1000
        await this.#update(pathspecs)
        if (pathspecs.length === 0) this.takenAt = startedAt
        this.#latest ??= await git(["write-tree", "--missing-ok"], this.#on)
        return this.#latest
      } catch (error) {
        // A file that is written while git reads it makes git give up.
        if (tries === 1 || !(error instanceof GitError)) throw error
      }
    }
  }

  async #update(pathspecs: string[]): Promise<void> {
    const excludes = this.#leftOut().map((pattern) => `--exclude=${pattern}`)
    const [changed, added] = await Promise.all([
      gitList(["diff-files", "-z", "--raw", "--ignore-submodules=none", "--", ...pathspecs], this.#on),
      gitList(["ls-files", "-z", "--others", ...excludes, "--", ...pathspecs], this.#on),
    ])
    if (changed.length + added.length === 0) return
    this.#latest = undefined
    const known = changed.filter((_, at) => at % 2 === 1)
    const unsaved = new Set(known.filter((_, at) => changed[2 * at]?.startsWith(`:${UNSAVED}`)))
    const renamed = added.length > 0 && ignoresCase(this.root) ? await this.#spelledOtherwise() : new Set<string>()
    const found = await this.#find(new Set([...known, ...added].filter((path) => !renamed.has(path))))
    if (this.takenAt)
      for (const path of [...known, ...renamed, ...found.map((file) => file.path)]) this.touched.add(path)
    const copied = await this.#worthCopying(found.filter(({ path }) => !unsaved.has(path)))
    // Entries are dropped first, because git would trust one whose times match to the second.
    const dropped = [...known, ...renamed]
    if (dropped.length > 0) {
      await git(["update-index", "-z", "--force-remove", "--stdin"], { ...this.#on, input: nulSeparated(dropped) })
    }
    if (copied.size > 0) {
      const args = [...(await packing(copied.size)), "update-index", "-z", "--add", "--remove", "--replace", "--stdin"]
      await git(args, { ...this.#on, input: nulSeparated([...copied].sort()) })
    }
    const stamp = (stats: Stats) => ({ mode: UNSAVED, id: createHash("sha1").update(stampOf(stats)).digest("hex") })
    const watched = found.filter(({ path }) => !copied.has(path))
    await setEntries(
      this.#on,
      watched.map(({ path, stats }) => [path, stamp(stats)] as const),
    )
  }

  /** After a rename in case alone the old name still opens the file, so git does not see that it is gone. */
  async #spelledOtherwise(): Promise<Set<string>> {
    const listings = new Map<string, Set<string>>()
    const isListed = (path: string) => {
      const folder = posix.dirname(path)
      if (!listings.has(folder)) listings.set(folder, new Set(namesIn(join(this.root, folder))))
      return listings.get(folder)?.has(posix.basename(path))
    }
    const entries = await gitList(["ls-files", "-z"], this.#on)
    return new Set(entries.filter((path) => ![...foldersOf(path), path].every(isListed)))
  }

  #leftOut(): string[] {
    const own = pathFrom(this.root, realpathSync(this.store.runFolder))
    return own.startsWith("..") ? LEFT_OUT : [...LEFT_OUT, `/${own.replace(/[\\*?[]/g, "\\$&")}`]
  }

  /** Git names a nested repository but not its files, and still names a file whose folder has become a link. */
  async #find(paths: Set<string>): Promise<Found[]> {
    const found = new Map<string, Found>()
    const folders = new Map<string, boolean>()
    const isFolder = (path: string) => {
      if (!folders.has(path)) folders.set(path, !!statOf(join(this.root, path))?.isDirectory())
      return folders.get(path)
    }
    for (const path of paths) {
      if (!foldersOf(path).every(isFolder)) continue
      for (const file of filesBelow(this.root, path)) {
        if (found.set(file.path, file).size % 2000 === 0) await setImmediate()
      }
    }
    return [...found.values()]
  }

  async #worthCopying(files: Found[]): Promise<Set<string>> {
    const ignored = await this.ignores(files.map(({ path }) => path))
    let room = MAX_IGNORED_BYTES
    const fits = ({ path, stats }: Found) => {
      if ((isDependency(path) || isBuildOutput(path)) && !this.#isGuarded(path)) return false
      room -= stats.size
      return room >= 0
    }
    const chosen = files
      .map((file) => ({ ...file, rank: Number(isDependency(file.path)) }))
      .sort((a, b) => a.rank - b.rank || a.stats.size - b.stats.size)
      .filter((file) => (!ignored.has(file.path) || fits(file)) && isReadable(this.root, file))
    return new Set(chosen.map(({ path }) => path))
  }
}

export function isReadable(root: string, { path, stats }: Found): boolean {
  if (stats.isSymbolicLink() || (stats.mode & 0o444) === 0o444) return true
  try {
    accessSync(join(root, path), constants.R_OK)
    return true
  } catch {
    return false
  }
}

/** From 2.37, git streams "big" files into one pack, which is several times faster than a file for each. */
async function packing(files: number): Promise<string[]> {
  if (files < 200) return []
  const [major = 0, minor = 0] = (await git(["version"], { cwd: "/" })).match(/\d+/g)?.map(Number) ?? []
  return major > 2 || minor >= 37 ? ["-c", "core.bigFileThreshold=1"] : []
}
