import { join, resolve } from "node:path"
import { type FileEdit, HEAD_PATH } from "../engine/events.ts"
import type { FileChanges, Files } from "../engine/machine.ts"
import { isInside } from "../script/find/files.ts"
import { CACHES, changedAt, filesBelow, isBuildOutput, isDependency, pathFrom, stampOf, statOf } from "./files.ts"
import { ifRefused } from "./git.ts"
import { commitOf, filesBetween, openRepository, statusOf, visibleFiles } from "./repository.ts"
import { marksChanged, type Version, versionAt, versionsIn } from "./versions.ts"

/** Of one look. To tell that a larger change was undone, a part of it is enough. */
const MAX_EDITS = 200
/** Of the files that are uncommitted when the run starts. */
const MAX_READ_FIRST = 2000
/** Outside git, every look at the project goes through all of its files. */
const MAX_WALKED = 5000
const MAX_KEPT_CHARS = 2 ** 25
const UNKNOWN: Version = { id: "unknown" }

type Earlier = ReadonlyMap<string, FileEdit[]>

interface Known {
  stamp: string
  version: Version
  /** Whether an edit of it has been told. */
  isEdited?: boolean
}

/** Follows the project's files. It reads only those that differ from HEAD. Calls of `changes` must not overlap. */
export class FileWatcher implements Files {
  readonly #directory: string
  /** By their paths from the root. Any other file is as it is in `#head`. */
  readonly #known = new Map<string, Known>()
  /** As first read, since HEAD tells nothing of a file in a submodule or an ignored folder. */
  readonly #firstRead = new Map<string, Version>()
  #root: string
  #isRepository = false
  #isTooLarge = false
  #head: string | undefined
  #keptChars = 0
  #started: Promise<void> | undefined

  constructor(directory: string) {
    this.#directory = directory
    this.#root = directory
  }

  start(): Promise<void> {
    // Where git cannot tell, every look at the whole project says that files have changed.
    this.#started ??= this.#start().catch(() => {})
    return this.#started
  }

  async #start() {
    const { prefix } = (await openRepository(this.#directory).catch(() => undefined)) ?? {}
    if (prefix === undefined) {
      for (const [index, path] of this.#walk().entries()) this.#look(path, index < MAX_READ_FIRST)
      return
    }
    // Not git's own spelling of the root, which has the links in it resolved.
    this.#root = resolve(this.#directory, prefix.replace(/[^/]+/g, ".."))
    const { head, uncommitted, ignored } = await this.#status()
    for (const [index, path] of uncommitted.entries()) this.#look(path, index < MAX_READ_FIRST)
    for (const path of ignored) this.#look(path, false)
    this.#head = head
    this.#isRepository = true
  }

  read(file: string): string | undefined {
    const path = this.#inside(file)
    if (path === undefined) return undefined
    if (this.#known.has(path)) return versionAt(file).id ?? undefined
    // With no commit to go by, this is the only sight of a file before it is edited.
    if (!this.#isRepository) return this.#look(path, true).version.id ?? undefined
    const version = versionAt(file)
    if (!this.#firstRead.has(path)) this.#firstRead.set(path, this.#keep(version, MAX_KEPT_CHARS / 4))
    return version.id ?? undefined
  }

  changes(files: string[], anywhere: boolean, earlier: Earlier = new Map()): Promise<FileChanges> {
    return this.#changes(files, anywhere, earlier).catch(() => ({ edits: [], hasOthers: true }))
  }

  async #changes(files: string[], anywhere: boolean, earlier: Earlier): Promise<FileChanges> {
    const before = this.#head
    const named = new Set(files.flatMap((file) => this.#inside(file) ?? []))
    const { head = before, uncommitted = [], ignored = [] } = anywhere && this.#isRepository ? await this.#status() : {}
    if (anywhere && !this.#isRepository) uncommitted.push(...this.#walk())
    const committed = before && head && head !== before ? await filesBetween(this.#root, before, head) : []
    const all = new Set([...named, ...uncommitted, ...committed, ...ignored, ...(anywhere ? this.#known.keys() : [])])
    const changed = [...all].filter((path) => this.#known.get(path)?.stamp !== stampOf(statOf(join(this.#root, path))))
    const unwanted = new Set(ignored)
    const isWork = (path: string) =>
      named.has(path) ||
      !(unwanted.has(path) || isDependency(path) || path.split("/").some((name) => CACHES.includes(name)))
    const told = new Set(changed.filter(isWork).slice(0, MAX_EDITS))
    const inCommit = await versionsIn(
      this.#root,
      before,
      [...told].filter((path) => !this.#known.get(path)?.isEdited),
    )
    this.#head = head
    for (const path of changed) if (!told.has(path)) this.#look(path, false)
    const edits = [...told].flatMap((path) => this.#edit(path, inCommit.get(path), earlier) ?? [])
    const hasOthers = changed.length > edits.length || head !== before || (anywhere && !this.#isRepository)
    if (head && before && head !== before) edits.push({ path: HEAD_PATH, before, after: head, added: [], removed: [] })
    return { edits, hasOthers }
  }

  #edit(path: string, committed: Version | undefined, earlier: Earlier): FileEdit | undefined {
    const last = this.#known.get(path)?.version
    const known = this.#look(path, true)
    const after = known.version
    // A new file can be read before it is first looked at.
    const read = committed?.id === null ? this.#firstRead.get(path) : undefined
    const before = last ?? (read && read.id !== after.id ? read : committed) ?? UNKNOWN
    const isModeNew = before !== UNKNOWN && after.id !== null && !before.isExecutable !== !after.isExecutable
    if (before.id === after.id && !isModeNew) return undefined
    known.isEdited = true
    const shown = pathFrom(this.#directory, join(this.#root, path))
    return {
      path: shown,
      before: before.id,
      after: after.id,
      committed: committed?.id === before.id ? undefined : committed?.id,
      isExecutable: isModeNew ? after.isExecutable : undefined,
      ...marksChanged(before, after, earlier.get(shown) ?? []),
    }
  }

  #look(path: string, shouldRead: boolean): Known {
    const file = join(this.#root, path)
    const earlier = this.#known.get(path)
    this.#keptChars -= earlier?.version.text?.length ?? 0
    const stamp = stampOf(statOf(file))
    const known = { ...earlier, stamp, version: shouldRead ? this.#keep(versionAt(file)) : UNKNOWN }
    this.#known.set(path, known)
    return known
  }

  /** Leaves out its text if there is no room for that. */
  #keep(version: Version, room = MAX_KEPT_CHARS): Version {
    if (this.#keptChars > room) return { ...version, text: undefined }
    this.#keptChars += version.text?.length ?? 0
    return version
  }

  /** Ignored files such as `.env` count. Ignored folders, where builds and caches go, do not. */
  async #status() {
    const [head, { uncommitted, ignored }] = await Promise.all([commitOf(this.#root, "HEAD"), statusOf(this.#root)])
    return { head, uncommitted, ignored: ignored.filter((entry) => !entry.endsWith("/")) }
  }

  /** Outside git: all files but dependencies and build output, or none if they are too many. */
  #walk(): string[] {
    const paths: string[] = []
    if (this.#isTooLarge) return paths
    for (const { path } of filesBelow(this.#root, ".", (path) => isDependency(path) || isBuildOutput(path))) {
      this.#isTooLarge = paths.push(path) > MAX_WALKED
      if (this.#isTooLarge) return []
    }
    return paths
  }

  #inside(file: string): string | undefined {
    return isInside(this.#root, file) ? pathFrom(this.#root, file) || undefined : undefined
  }
}

/** The files below `directory`, ignored ones aside, that were written or deleted after `time`. None outside git. */
export async function filesChangedSince(directory: string, time: number): Promise<string[]> {
  const paths = new Set(await visibleFiles(directory).catch(ifRefused))
  return [...paths].filter((path) => Math.floor(changedAt(join(directory, path))) > time).sort()
}
