import { mkdirSync, realpathSync, rmSync } from "node:fs"
import { rm } from "node:fs/promises"
import { basename, dirname, join, posix } from "node:path"
import { isInside } from "../../script/find/files.ts"
import { deferred } from "../../util/abort.ts"
import { checkLockOf } from "../check-turns.ts"
import { pathFrom } from "../files.ts"
import { type Status, statusOf } from "../repository.ts"
import { folderName } from "../snapshots/store.ts"
import { buildFolder, environmentIn, environmentOf, saveEnvironment, sideFolder } from "./environment.ts"
import { type ListedFile, type Listing, listTree, roomForIgnored } from "./listing.ts"
import { Mirror } from "./mirror.ts"
import { type Move, movedPath, realPathOf } from "./moves.ts"
import { inTurn } from "./mutex.ts"
import { linkNeighbours } from "./neighbours.ts"
import { copyGitDirectory, resetIndex } from "./private-git.ts"
import { activeVenvs, importsFrom, isVenv, managedVenv, sitePackagesOf } from "./python.ts"

/** Each takes poetry or pipenv a second to answer for. The nearest to the root are asked about. */
const MAX_MANAGED_PROJECTS = 8

/** A copy of a working tree as it is, committed or not, in which commands use the copy and nothing reaches back. */
export class PrivateCopy {
  readonly root: string
  readonly #source: string
  readonly #top: string | undefined

  /** `source` is the root of the user's working tree, or of another copy. The folders up to `top` are for its neighbours. */
  constructor(source: string, root: string, top?: string) {
    mkdirSync(dirname(root), { recursive: true, mode: 0o700 })
    this.#source = realpathSync(source)
    this.root = join(realpathSync(dirname(root)), basename(root))
    this.#top = top
  }

  /**
   * Makes the copy equal to the source, git's HEAD and refs included, by copying what differs.
   * `meanwhile` runs beside it, and is told when the files that git sees are there.
   */
  sync(signal: AbortSignal, meanwhile = async (_status: Status, _sources: Promise<void>) => {}) {
    return inTurn(async () => {
      const jobs: Promise<unknown>[] = []
      const start = <T>(job: Promise<T>) => {
        jobs.push(job)
        job.catch(() => {})
        return job
      }
      const sources = deferred()
      start(sources.promise)
      try {
        const mirror = this.#mirror([this.#source, this.root])
        const status = start(statusOf(this.#source))
        const gitDirectory = start(copyGitDirectory(this.#source, join(this.root, ".git"), [[this.#source, this.root]]))
        start(status.then((known) => meanwhile(known, sources.promise)))
        start(sources.promise.then(async () => resetIndex(this.root, (await gitDirectory).unchecked)))
        await mirror.look(signal)
        const listing = await this.list(await status, signal)
        const managed = await this.#findManaged(listing.files, signal)
        const outside = this.#outsideFolders(listing.files, [...managed.values()])
        const moves = this.#withInherited([[this.#source, this.root], ...outside])
        await mirror.update(listing, moves, signal, sources.resolve)
        for (const move of outside) {
          const installed = this.#mirror(move)
          await installed.look(signal)
          await installed.update(await listTree(move[0], { kind: "dependency" }, signal), moves, signal)
        }
        if (this.#top) linkNeighbours(this.#source, this.root, this.#top)
        rmSync(buildFolder(this.root), { recursive: true, force: true })
        await this.#saveEnvironment(moves, managed)
        await Promise.all(jobs)
        return { listing, refs: (await gitDirectory).refs }
      } finally {
        sources.reject(new Error("The copying has ended."))
        await Promise.allSettled(jobs)
      }
    }, signal)
  }

  /** What the copy gets of the source as it is now. */
  list({ ignored }: Status, signal: AbortSignal): Promise<Listing> {
    // The data folder may be inside the project.
    const holder = dirname(this.#top ?? this.root)
    const except = `${this.#source}/${pathFrom(this.#source, holder)}`
    return listTree(this.#source, { ignored, maxIgnoredBytes: roomForIgnored(holder), except }, signal)
  }

  /** For a copy that has its files, but none of what `sync` puts beside them. */
  async addEnvironment(): Promise<void> {
    if (!environmentOf(this.root)) await this.#saveEnvironment([[this.#source, this.root]], new Map())
  }

  async remove(): Promise<void> {
    for (const folder of [this.root, sideFolder(this.root)])
      await rm(folder, { recursive: true, force: true, maxRetries: 3 })
  }

  #mirror(move: Move): Mirror {
    return new Mirror(move, join(sideFolder(this.root), `${folderName(move[0])}.json`))
  }

  /** From each folder of the source that poetry or pipenv keeps an environment for, to that environment. */
  async #findManaged(files: ListedFile[], signal: AbortSignal): Promise<Map<string, string>> {
    const inherited = environmentOf(this.#source)
    if (inherited) return new Map(Object.entries(inherited.venvs))
    const folders = files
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
  #outsideFolders(files: ListedFile[], managed: string[]): Move[] {
    const venvs = [...activeVenvs(this.#source, { ...process.env, ...environmentIn(this.#source) }), ...managed]
    const linked = files
      .filter(({ path, stats }) => stats.isSymbolicLink() && /^(node_modules|\.?v?env)$/.test(posix.basename(path)))
      .flatMap(({ path }) => realPathOf(join(this.#source, path)) ?? [])
      .filter((folder) => isVenv(folder) || basename(folder) === "node_modules")
    const leadsBack = (venv: string) =>
      sitePackagesOf(venv).some((folder) => importsFrom(folder, [[this.#source, this.root]]))
    return [...new Set([...linked, ...venvs.filter(leadsBack)])]
      .filter((folder) => !isInside(this.#source, folder) && !isInside(folder, this.#source))
      .map((folder) => [folder, join(sideFolder(this.root), folderName(folder), basename(folder))])
  }

  /** A copy of a copy stands for what that one does, too. */
  #withInherited(own: Move[]): Move[] {
    const inherited = (environmentOf(this.#source)?.moves ?? []).map(([from, to]): Move => [from, movedPath(own, to)])
    return [...own, ...inherited]
  }

  async #saveEnvironment(moves: Move[], managed: Map<string, string>): Promise<void> {
    const venvs = Object.fromEntries([...managed].map((paths) => paths.map((path) => movedPath(moves, path))))
    const checkLock = environmentOf(this.#source)?.checkLock ?? (await checkLockOf(this.#source))
    saveEnvironment({ root: this.root, top: this.#top, moves, venvs, checkLock })
  }
}
