import { mkdirSync, realpathSync } from "node:fs"
import { rm } from "node:fs/promises"
import { basename, dirname, join, posix, sep } from "node:path"
import { isInside } from "../../script/find/files.ts"
import { checkLockOf } from "../check-turns.ts"
import { type Found, isBuildOutput, isListed, pathFrom } from "../files.ts"
import { folderName } from "../snapshots/store.ts"
import { addBelow, type Listing, listTree, Mirror, type Paths, relist } from "./copy.ts"
import { environmentIn, environmentOf, saveEnvironment, sideFolder } from "./environment.ts"
import { type Move, movedPath, realPathOf } from "./moves.ts"
import { inTurn } from "./mutex.ts"
import { copyGitDirectory, resetIndex } from "./private-git.ts"
import { activeVenvs, importsFrom, isVenv, managedVenv, sitePackagesOf } from "./python.ts"

/** Each takes poetry or pipenv a second to answer for. The nearest to the root are asked about. */
const MAX_MANAGED_PROJECTS = 8

/** A copy of a working tree as it is, committed or not, in which commands use the copy and nothing reaches back. */
export class PrivateCopy {
  readonly root: string
  readonly #source: string
  readonly #mirrors = new Map<string, Mirror>()
  /** What the last `copyFiles` found. */
  #last: { files: Listing; leftOut: string[]; outside: Move[]; paths: Paths } | undefined
  #managed: Map<string, string> | undefined

  /** `source` is the root of the user's working tree, or of another copy. */
  constructor(source: string, root: string) {
    mkdirSync(dirname(root), { recursive: true, mode: 0o700 })
    this.#source = realpathSync(source)
    this.root = join(realpathSync(dirname(root)), basename(root))
  }

  /** Makes the copy equal to the source, git's HEAD and refs included. After the first time, only what differs is copied. */
  async sync(signal: AbortSignal): Promise<void> {
    if (this.#mirrors.size === 0) await this.remove()
    await this.copyFiles(signal)
    await this.syncGit()
  }

  async syncGit(): Promise<void> {
    await copyGitDirectory(this.#source, join(this.root, ".git"), this.#last?.paths.moves ?? [])
    await resetIndex(this.root)
  }

  get files(): Found[] {
    return [...(this.#last?.files.values() ?? [])]
  }

  /**
   * As `copyFiles`, if only the paths `changed` have in the source, and only `strays` in the copy.
   * Does nothing, and says so, if so much is new that it has to be sorted out afresh.
   */
  async refresh(changed: string[], ignored: Set<string>, strays: string[], signal: AbortSignal): Promise<boolean> {
    if (!this.#last) return false
    const { files, leftOut, outside, paths } = this.#last
    const tooLarge = new Set(leftOut)
    const wanted = changed.filter((path) => !isListed(path, tooLarge))
    if (!relist(files, this.#source, wanted, ignored)) return false
    await this.#mirror([this.#source, this.root]).refresh(files, [...wanted, ...strays], paths, signal)
    await this.#copyOutside(outside, paths, signal)
    return true
  }

  /** All of `sync` but the git directory. */
  copyFiles(signal: AbortSignal): Promise<void> {
    return inTurn(async () => {
      const { files, leftOut } = await listTree(this.#source, signal)
      for (const path of files.keys()) if (this.#holds(join(this.#source, path))) files.delete(path)
      this.#managed ??= await this.#findManaged(files, signal)
      const managed = this.#managed
      const env = { ...process.env, ...environmentIn(this.#source) }
      const venvs = [...activeVenvs(this.#source, env), ...managed.values()]
      const nested = venvs.filter((venv) => leftOut.some((path) => isInside(join(this.#source, path), venv)))
      for (const venv of nested) await addBelow(files, this.#source, pathFrom(this.#source, venv), "dependency", signal)
      const outside = this.#outsideFolders(files, venvs)
      const tooLarge = leftOut.filter((path) => !nested.some((venv) => isInside(join(this.#source, path), venv)))
      const paths = this.#paths(outside, tooLarge)
      await this.#mirror([this.#source, this.root]).update(files, paths, signal)
      await this.#copyOutside(outside, paths, signal)
      await this.#saveEnvironment(paths.settings, managed)
      this.#last = { files, leftOut: tooLarge, outside, paths }
    }, signal)
  }

  async #copyOutside(outside: Move[], paths: Paths, signal: AbortSignal): Promise<void> {
    for (const move of outside) {
      const installed: Listing = new Map()
      await addBelow(installed, move[0], ".", "dependency", signal)
      await this.#mirror(move).update(installed, paths, signal)
    }
  }

  /** For a copy that has its files, but none of what `copyFiles` puts beside them. */
  async addEnvironment(): Promise<void> {
    if (!environmentOf(this.root)) await this.#saveEnvironment([[this.#source, this.root]], new Map())
  }

  async remove(): Promise<void> {
    this.#mirrors.clear()
    for (const folder of [this.root, sideFolder(this.root)])
      await rm(folder, { recursive: true, force: true, maxRetries: 3 })
  }

  /** The data folder may be inside the project. */
  #holds(path: string): boolean {
    return [this.root, sideFolder(this.root)].some((folder) => path.startsWith(`${folder}${sep}`))
  }

  #mirror(move: Move): Mirror {
    const mirror = this.#mirrors.get(move[0]) ?? new Mirror(move)
    this.#mirrors.set(move[0], mirror)
    return mirror
  }

  /** From each folder of the source that poetry or pipenv keeps an environment for, to that environment. */
  async #findManaged(files: Listing, signal: AbortSignal): Promise<Map<string, string>> {
    const inherited = environmentOf(this.#source)
    if (inherited) return new Map(Object.entries(inherited.venvs))
    const folders = [...files.values()]
      .filter(({ path, kind }) => kind === "source" && /(^|\/)(poetry\.lock|Pipfile)$/.test(path))
      .map(({ path }) => dirname(join(this.#source, path)))
      .sort((a, b) => a.length - b.length)
    const managed = new Map<string, string>()
    for (const folder of folders.slice(0, MAX_MANAGED_PROJECTS)) {
      const venv = await managedVenv(folder, process.env, signal)
      if (venv) managed.set(folder, venv)
    }
    return managed
  }

  /** Dependencies that are kept outside the project but lead back into it, or that it has a link in the place of. */
  #outsideFolders(files: Listing, venvs: string[]): Move[] {
    const linked = [...files.values()]
      .filter(({ path, stats }) => stats.isSymbolicLink() && /^(node_modules|\.?v?env)$/.test(posix.basename(path)))
      .flatMap(({ path }) => realPathOf(join(this.#source, path)) ?? [])
      .filter((folder) => isVenv(folder) || basename(folder) === "node_modules")
    const leadsBack = (venv: string) =>
      sitePackagesOf(venv).some((folder) => importsFrom(folder, [[this.#source, this.root]]))
    return [...new Set([...linked, ...venvs.filter(leadsBack)])]
      .filter((folder) => !isInside(this.#source, folder) && !isInside(folder, this.#source))
      .map((folder) => [folder, join(sideFolder(this.root), folderName(folder), basename(folder))])
  }

  /** A setting that names data which was too large to copy goes on naming the original. */
  #paths(outside: Move[], leftOut: string[]): Paths {
    const own: Move[] = [[this.#source, this.root], ...outside]
    const inherited = (environmentOf(this.#source)?.moves ?? []).map(([from, to]): Move => [from, movedPath(own, to)])
    const data = leftOut
      .filter((path) => !isBuildOutput(path))
      .map((path) => join(this.#source, path.replace(/\/$/, "")))
      .map((path): Move => [path, path])
    return {
      moves: [...own, ...inherited.filter(([from, to]) => from !== to)],
      settings: [...data, ...own, ...inherited],
    }
  }

  async #saveEnvironment(moves: Move[], managed: Map<string, string>): Promise<void> {
    const venvs = Object.fromEntries([...managed].map((paths) => paths.map((path) => movedPath(moves, path))))
    const checkLock = environmentOf(this.#source)?.checkLock ?? (await checkLockOf(this.#source))
    saveEnvironment({ root: this.root, moves, venvs, checkLock })
  }
}
