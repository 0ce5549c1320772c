import { rmSync } from "node:fs"
import { join } from "node:path"
import { filesBelow, stampOf } from "../files.ts"
import { git, gitList, nulSeparated } from "../git.ts"
import type { Repository } from "../repository.ts"
import type { Snapshots } from "../snapshots/snapshots.ts"
import { sideFolder } from "./environment.ts"
import { PrivateCopy } from "./private-copy.ts"
import { commonDirOf } from "./private-git.ts"

const GIT_STATE = ["HEAD", "refs", "packed-refs", "reftable", "config", "hooks", "info"]

/**
 * A private copy that commands run in again and again. To set it right, it looks at no more than the files that the
 * source's snapshots have seen change, and those that git finds changed in the copy.
 */
export class TrialCopy {
  readonly root: string
  readonly #copy: PrivateCopy
  readonly #source: Repository
  readonly #snapshots: Snapshots
  readonly #removed = new AbortController()
  #prepared: Promise<void> | undefined
  /** Both git directories as they were after the last sync. Not set until the copy is whole. */
  #gitState: string | undefined
  /** What commands have changed in the copy, if that was looked for since the last of them. */
  #strays: Promise<string[]> | undefined

  constructor(source: Repository, snapshots: Snapshots, root: string) {
    this.#copy = new PrivateCopy(source.root, root)
    this.root = this.#copy.root
    this.#source = source
    this.#snapshots = snapshots
  }

  /** Starts the copying, so that the first `sync` need not wait for it. That one tries again if this fails. */
  prepare(signal: AbortSignal): void {
    this.#prepared ??= this.#copyAll(AbortSignal.any([signal, this.#removed.signal])).then(
      () => {
        this.#strays = Promise.resolve([])
      },
      () => {},
    )
  }

  /** Starts the next `sync`'s look at the copy. Nothing may run there until then. */
  lookAhead(): void {
    if (!this.#gitState) return
    this.#strays ??= this.#findStrays()
    this.#strays.catch(() => {})
  }

  /** Makes the copy equal to the source at its last snapshot, or later. */
  async sync(signal: AbortSignal): Promise<void> {
    this.#prepared ??= Promise.resolve()
    await this.#prepared
    if (!this.#gitState) return this.#copyAll(signal)
    const touched = [...this.#snapshots.touched]
    const found = this.#strays ?? this.#findStrays()
    this.#strays = undefined
    const [ignored, gitState, strays] = await Promise.all([
      this.#snapshots.ignores(touched),
      this.#readGitState(),
      found,
    ])
    if (!(await this.#copy.refresh(touched, ignored, strays, signal))) return this.#copyAll(signal)
    if (gitState === this.#gitState) return
    await this.#copy.syncGit()
    this.#gitState = await this.#readGitState()
  }

  async remove(): Promise<void> {
    this.#removed.abort()
    await Promise.allSettled([this.#prepared, this.#strays])
    await this.#copy.remove()
  }

  async #findStrays(): Promise<string[]> {
    const lists = await Promise.all([
      gitList(["diff-files", "-z", "--name-only"], this.#on),
      gitList(["ls-files", "-z", "--others", "--directory"], this.#on),
    ])
    return lists.flat()
  }

  get #index(): string {
    return join(sideFolder(this.root), "index")
  }

  get #on() {
    return this.#snapshots.store.on(this.root, this.#index)
  }

  async #copyAll(signal: AbortSignal): Promise<void> {
    const { touched, takenAt } = this.#snapshots
    this.#gitState = undefined
    touched.clear()
    await this.#copy.sync(signal)
    // No snapshot will tell of a file that comes and goes between two of them.
    for (const { path, stats } of this.#copy.files) if (stats.ctimeMs >= takenAt) touched.add(path)
    rmSync(this.#index, { force: true })
    const input = nulSeparated(this.#copy.files.map(({ path }) => path).sort())
    await git(["update-index", "-z", "--add", "--remove", "--info-only", "--stdin"], { ...this.#on, input })
    this.#gitState = await this.#readGitState()
  }

  async #readGitState(): Promise<string> {
    const stamps = (folder: string, names: string[]) =>
      names.flatMap((name) => [...filesBelow(folder, name)].map(({ path, stats }) => `${path} ${stampOf(stats)}`))
    return JSON.stringify([
      stamps(await commonDirOf(this.#source.root), GIT_STATE),
      stamps(this.#source.gitDir, ["HEAD"]),
      stamps(join(this.root, ".git"), [...GIT_STATE, "index"]),
    ])
  }
}
