import { cpSync, existsSync, renameSync, rmSync } from "node:fs"
import { rm } from "node:fs/promises"
import { dirname, join } from "node:path"
import { type FileEdit, HEAD_PATH } from "../../engine/events.ts"
import type { FileChanges, Files } from "../../engine/machine.ts"
import { isInside, projectRoot } from "../../script/find/files.ts"
import { logError } from "../../util/log.ts"
import { pathFrom, statOf } from "../files.ts"
import { commitOf, statusOf } from "../repository.ts"
import { MAX_HASHED_BYTES, Snapshots } from "./snapshots.ts"
import { Store, type Version, versionOf } from "./store.ts"

/** Of the files that one look finds changed for the first time. To tell that more was undone, a part is enough. */
const MAX_EDITS = 200
/** Beside a project's runs: the index of the latest first snapshot, with which the next reads only what differs. */
export const KEPT_INDEX = "index"

const named = (version: Version | undefined) => (version ? `${version.mode} ${version.id}` : null)

/** What a file holds, as a snapshot would name it. `null` if there is no file. */
export function versionAt(file: string): string | null {
  const stats = statOf(file)
  if (!stats?.isFile() && !stats?.isSymbolicLink()) return null
  try {
    return stats.size > MAX_HASHED_BYTES ? "large" : named(versionOf(file, stats))
  } catch {
    return "unreadable"
  }
}

interface Look {
  snapshots: Snapshots
  tree: string
  head: string | undefined
}

/** What a run's steps do to the project: the difference between one snapshot and the next. Calls must not overlap. */
export class RunFiles implements Files {
  readonly #directory: string
  readonly #runFolder: string
  readonly #folder: string
  readonly #root: string
  /** Each file that was read or changed, as it was then. */
  readonly #seen = new Map<string, string | null>()
  readonly #edited = new Set<string>()
  /** The files that editing tools have changed and that no snapshot holds, such as ignored ones. */
  readonly #unheld = new Set<string>()
  /** None outside git. */
  #last: Look | undefined
  #started: Promise<void> | undefined

  constructor(directory: string, runFolder: string) {
    this.#directory = directory
    this.#runFolder = runFolder
    this.#folder = join(runFolder, "files")
    this.#root = projectRoot(directory)
  }

  start(): Promise<void> {
    this.#started ??= this.#start().catch((error) => logError(`No snapshot could be taken of ${this.#root}`, error))
    return this.#started
  }

  async #start() {
    const root = this.#root
    if (!existsSync(join(root, ".git"))) return
    const status = await statusOf(root)
    const snapshots = new Snapshots(root, new Store(this.#runFolder), this.#folder, status, root, { idsOnly: true })
    const kept = join(dirname(this.#runFolder), KEPT_INDEX)
    if (existsSync(kept)) copyIndex(kept, snapshots.index)
    const tree = await snapshots.takeFirst(Promise.resolve()).catch(() => {
      rmSync(snapshots.index, { force: true })
      return snapshots.take()
    })
    this.#last = { snapshots, tree, head: status.commit }
    if (existsSync(snapshots.index)) copyIndex(snapshots.index, kept)
  }

  async end(): Promise<void> {
    await this.#started
    await rm(this.#folder, { recursive: true, force: true }).catch(() => {})
  }

  read(file: string): string | undefined {
    if (!isInside(this.#root, file)) return undefined
    const version = versionAt(file)
    if (!this.#unheld.has(file)) this.#seen.set(file, version)
    return version ?? undefined
  }

  changes(files: string[]): Promise<FileChanges> {
    return this.#changes(files).catch(() => ({ edits: [], hasOthers: true }))
  }

  async #changes(files: string[]): Promise<FileChanges> {
    const last = this.#last
    const found = last ? await this.#since(last) : []
    const isWanted = ({ path }: FileEdit) => this.#edited.has(path) || files.includes(path)
    const edits = [...found.filter(isWanted), ...found.filter((edit) => !isWanted(edit)).slice(0, MAX_EDITS)]
    for (const { path, after } of found) this.#seen.set(path, after)
    for (const { path } of edits) this.#edited.add(path)
    edits.push(...(await this.#unheldEdits(files)))
    const shown = edits.map((edit) => ({ ...edit, path: pathFrom(this.#directory, edit.path) }))
    const head = this.#last?.head
    if (last && last.head !== head) shown.push({ path: HEAD_PATH, before: last.head ?? null, after: head ?? null })
    return { edits: shown, hasOthers: !last || found.length > MAX_EDITS }
  }

  async #since({ snapshots, tree: before }: Look): Promise<FileEdit[]> {
    const [after, head] = await Promise.all([snapshots.take(), commitOf(snapshots.root, "HEAD")])
    const changes = await snapshots.changes({ before, after })
    this.#last = { snapshots, tree: after, head }
    return changes.map(({ path, before, after }) => ({
      path: join(snapshots.root, path),
      before: named(before),
      after: named(after),
    }))
  }

  /** Such a file counts as new unless a step has read it. */
  async #unheldEdits(files: string[]): Promise<FileEdit[]> {
    const differing = [...new Set([...files, ...this.#unheld])]
      .filter((path) => isInside(this.#root, path))
      .map((path) => ({ path, before: this.#seen.get(path) ?? null, after: versionAt(path) }))
      .filter(({ before, after }) => before !== after)
    const snapshots = differing.length > 0 ? this.#last?.snapshots : undefined
    const held = new Set(snapshots && (await snapshots.paths()).map((path) => join(snapshots.root, path)))
    const edits = differing.filter(({ path }) => !held.has(path))
    for (const { path, after } of edits) {
      this.#seen.set(path, after)
      this.#unheld.add(path)
    }
    return edits
  }
}

/** Git distrusts the entries that are as new as their index, so its time is kept. Other runs may be reading `to`. */
function copyIndex(from: string, to: string): void {
  const draft = `${to}.${process.pid}`
  cpSync(from, draft, { preserveTimestamps: true })
  renameSync(draft, to)
}
