import { join } from "node:path"
import type { Check } from "../engine/contract-events.ts"
import { readJson, writeJson } from "../git/files.ts"
import type { Repository } from "../git/repository.ts"
import { copiesFolder, type WarmCopy } from "../git/worktree/warm.ts"
import { hashOf } from "../util/fingerprint.ts"

/** Services and tools outside the project change too, and no file shows that. */
const TRUSTED_MS = 60 * 60_000

/** A command's baseline. */
export interface Measured {
  check: Check
  /** Set if it fails in the copy. `check` is then what the user's tree gave. */
  inCopy?: Check
  /** The files that it made, and that git does not ignore. */
  made: string[]
}

type Entry = Measured & { key: string; runFolder: string; at: number }

/** The results of checks on files that have not changed since, so that a suite is not run twice for one answer. */
export class Remembered {
  readonly #copy: WarmCopy
  readonly #home: Repository
  readonly #runFolder: string
  readonly #file: string

  constructor(copy: WarmCopy, home: Repository) {
    this.#copy = copy
    this.#home = home
    this.#runFolder = copy.snapshots.store.runFolder
    this.#file = join(copiesFolder(this.#runFolder), "checks.json")
  }

  passOf(command: string): Check | undefined {
    return this.#find([command]).find((entry) => entry && !entry.inCopy)?.check
  }

  /** For all the commands, or none. A failure serves only once, and only its own run: its cause may lie outside the files. */
  take(commands: string[], { ofThisRun }: { ofThisRun: boolean }): Measured[] | undefined {
    const isOwn = (entry: Entry) => entry.runFolder === this.#runFolder
    const found = this.#find(commands).flatMap((entry) => {
      return entry && (isOwn(entry) || (!entry.inCopy && !ofThisRun)) ? entry : []
    })
    const spent = found.filter(({ inCopy }) => inCopy).map(({ key }) => key)
    if (spent.length > 0)
      writeJson(
        this.#file,
        this.#entries().filter(({ key }) => !spent.includes(key)),
      )
    return found.length === commands.length ? found : undefined
  }

  /** `files` is the snapshot that they hold for. A run in the user's tree may have changed ignored files there. */
  async keep(results: Measured[], files: string, { hasRunAtHome }: { hasRunAtHome: boolean }): Promise<void> {
    const ignored = hasRunAtHome ? await this.#copy.ignoredNow() : this.#copy.ignoredThen()
    const added = results.map((result) => {
      const key = this.#keyOf(result.check.command, files, ignored)
      return { ...result, key, runFolder: this.#runFolder, at: Date.now() }
    })
    writeJson(this.#file, [...this.#entries(), ...added])
  }

  #find(commands: string[]): (Entry | undefined)[] {
    const entries = this.#entries()
    const ignored = entries.length > 0 ? this.#copy.ignoredThen() : ""
    const keys = commands.map((command) => this.#keyOf(command, this.#copy.files, ignored))
    return keys.map((key) => entries.findLast((entry) => entry.key === key))
  }

  #entries(): Entry[] {
    return (readJson<Entry[]>(this.#file) ?? []).filter(({ at }) => Date.now() - at < TRUSTED_MS)
  }

  #keyOf(command: string, files: string, ignored: string): string {
    return hashOf([this.#home.root, this.#home.prefix, command, files, ignored, process.env.PATH])
  }
}
