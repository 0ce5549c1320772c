import { createHash, randomUUID } from "node:crypto"
import {
  existsSync,
  mkdirSync,
  readFileSync,
  readlinkSync,
  renameSync,
  rmSync,
  type Stats,
  writeFileSync,
} from "node:fs"
import { dirname, join } from "node:path"
import { deflateSync, inflateSync } from "node:zlib"
import type { SavedChanges } from "../../engine/contract-events.ts"
import { append, keepLatest } from "../../util/lists.ts"
import { statOf } from "../files.ts"
import { type GitOptions, git, gitBytes, gitList, nulSeparated } from "../git.ts"

/** A file's content and kind, in git's terms. */
export interface Version {
  mode: string
  id: string
}

/** A side is missing where there is no file. Paths start from the repository's root. */
export interface Change {
  path: string
  before?: Version
  after?: Version
}

/** In stored runs, the mode of an ignored file whose content was not kept. */
const UNSAVED = "160000"

/** Up to here, files are read and written in less time than it takes to start git. */
export const [FEW_FILES, SMALL_FILE_BYTES] = [50, 2 ** 17]

export const isSame = (a?: Version, b?: Version) => a?.id === b?.id && a?.mode === b?.mode
export const isSaved = ({ before, after }: Change) => before?.mode !== UNSAVED && after?.mode !== UNSAVED
export const reversed = ({ path, before, after }: Change): Change => ({ path, before: after, after: before })

const CONFIG = `[core]
repositoryformatversion = 0
bare = false
filemode = ${process.platform !== "win32"}
symlinks = true
autocrlf = false
quotepath = false
compression = 1
protectNTFS = false
ignorecase = false
[apply]
whitespace = nowarn
`
/** Outranks the project's own attributes, so that bytes go in and come out unconverted. */
const ATTRIBUTES = "* -text -eol -filter -ident -working-tree-encoding !diff\n"

const SETTINGS = {
  GIT_CONFIG_GLOBAL: "/dev/null",
  GIT_CONFIG_NOSYSTEM: "1",
  // Without it glibc grows and shrinks the heap for each file that git compresses, which doubles a first snapshot's time.
  MALLOC_TOP_PAD_: String(4 * 2 ** 20),
}

/**
 * A git repository of our own, for a run's changes or a tree's snapshots. It borrows nothing from the user's and puts nothing there,
 * so no `git gc` can take a snapshot away and no secret can be pushed.
 */
export class Store {
  readonly runFolder: string
  readonly gitDir: string
  /** Of the pairs of trees that were compared last. */
  readonly #differences = new Map<string, string[]>()

  readonly #alsoRead: Record<string, string>

  /** What `other` holds can be read through this one too. Stored runs have their snapshots in the run's. */
  constructor(runFolder: string, other?: Store) {
    this.#alsoRead = other ? { GIT_ALTERNATE_OBJECT_DIRECTORIES: JSON.stringify(join(other.gitDir, "objects")) } : {}
    this.runFolder = runFolder
    this.gitDir = join(runFolder, "snapshots")
    if (existsSync(join(this.gitDir, "HEAD"))) return
    for (const name of ["objects", "refs", "info"]) mkdirSync(join(this.gitDir, name), { recursive: true, mode: 0o700 })
    writeFileSync(join(this.gitDir, "config"), CONFIG)
    writeFileSync(join(this.gitDir, "info", "attributes"), ATTRIBUTES)
    writeFileSync(join(this.gitDir, "HEAD"), "ref: refs/heads/none\n")
  }

  /** Options that turn a git command on this store, with `root` as its working tree. */
  on(root = this.gitDir, index = join(this.gitDir, "index")): GitOptions {
    const env = { GIT_DIR: this.gitDir, GIT_WORK_TREE: root, GIT_INDEX_FILE: index }
    return { cwd: root, env: { ...env, ...SETTINGS } }
  }

  get #reading(): GitOptions {
    const { cwd, env } = this.on()
    return { cwd, env: { ...env, ...this.#alsoRead } }
  }

  /** Lends a path that nothing else uses, and removes what is there afterwards. */
  async scratch<T>(use: (path: string) => Promise<T>): Promise<T> {
    const path = join(this.gitDir, `scratch-${randomUUID()}`)
    try {
      return await use(path)
    } finally {
      rmSync(path, { force: true, recursive: true })
    }
  }

  /** Writes a loose object, at once: a caller may be racing the next writer of the file. */
  put(content: string | Buffer, type: "blob" | "tree" = "blob"): string {
    const { object, id } = objectOf(content, type)
    const file = this.#looseFile(id)
    if (existsSync(file)) return id
    const draft = join(this.gitDir, `scratch-${randomUUID()}`)
    writeFileSync(draft, deflateSync(object, { level: 1 }))
    mkdirSync(dirname(file), { recursive: true })
    renameSync(draft, file)
    return id
  }

  #looseFile(id: string): string {
    return join(this.gitDir, "objects", id.slice(0, 2), id.slice(2))
  }

  async get(id: string): Promise<Buffer> {
    return (await this.getAll([id])).get(id) as Buffer
  }

  async getAll(ids: string[]): Promise<Map<string, Buffer>> {
    const contents = new Map<string, Buffer>()
    for (const id of ids.length <= FEW_FILES ? ids : []) {
      if ((statOf(this.#looseFile(id))?.size ?? Infinity) > SMALL_FILE_BYTES) continue
      const object = inflateSync(readFileSync(this.#looseFile(id)))
      contents.set(id, object.subarray(object.indexOf(0) + 1))
    }
    const rest = ids.filter((id) => !contents.has(id))
    if (rest.length === 0) return contents
    const output = await gitBytes(["cat-file", "--batch"], { ...this.#reading, input: `${rest.join("\n")}\n` })
    return new Map([...contents, ...objectsIn(output, this.gitDir)])
  }

  async changes({ before, after }: SavedChanges): Promise<Change[]> {
    if (before === after) return []
    const args = ["diff-tree", "-r", "-z", "--ignore-submodules=none", before, after]
    const fields = this.#differences.get(before + after) ?? (await gitList(args, this.#reading))
    keepLatest(this.#differences.set(before + after, fields), 8)
    const version = (mode = "", id = "") => (mode === "000000" ? undefined : { mode, id })
    return Array.from({ length: fields.length / 2 }, (_, at) => {
      const [oldMode, newMode, oldId, newId] = (fields[2 * at] as string).slice(1).split(" ")
      return { path: fields[2 * at + 1] as string, before: version(oldMode, oldId), after: version(newMode, newId) }
    })
  }

  /** Two trees that hold only these paths. `changes()` gives the list back. */
  save(changes: Change[]): SavedChanges {
    const tree = (side: "before" | "after") => this.#putTree(entriesOf(changes, side))
    return { before: tree("before"), after: tree("after") }
  }

  #putTree(entries: Entry[]): string {
    const [own, below] = [new Map<string, Version>(), new Map<string, Entry[]>()]
    for (const [path, version] of entries) {
      const slash = path.indexOf("/")
      if (slash < 0) own.set(path, version)
      else append(below, path.slice(0, slash), [path.slice(slash + 1), version])
    }
    for (const [name, inner] of below) own.set(name, { mode: "40000", id: this.#putTree(inner) })
    // Git sorts by bytes, and a folder as if it ended in a slash.
    const sorted = [...own]
      .map(([name, version]) => ({ name, ...version, key: Buffer.from(below.has(name) ? `${name}/` : name) }))
      .sort((a, b) => a.key.compare(b.key))
    const rows = sorted.flatMap(({ mode, name, id }) => [Buffer.from(`${mode} ${name}\0`), Buffer.from(id, "hex")])
    return this.put(Buffer.concat(rows), "tree")
  }

  /** Saves a file or a link as it is now. */
  putFile(file: string, stats: Stats): Version {
    return versionOf(file, stats, (content) => this.put(content))
  }
}

function objectOf(content: string | Buffer, type = "blob") {
  const object = Buffer.concat([Buffer.from(`${type} ${Buffer.byteLength(content)}\0`), Buffer.from(content)])
  return { object, id: createHash("sha1").update(object).digest("hex") }
}

/** Of a file or a link, as it is now. */
export function versionOf(
  file: string,
  stats: Stats,
  idOf = (content: string | Buffer) => objectOf(content).id,
): Version {
  const id = idOf(stats.isFile() ? readFileSync(file) : readlinkSync(file))
  return { mode: !stats.isFile() ? "120000" : stats.mode & 0o100 ? "100755" : "100644", id }
}

type Entry = readonly [path: string, version: Version]

export const entriesOf = (changes: Change[], side: "before" | "after") =>
  changes.flatMap((change): Entry[] => (change[side] ? [[change.path, change[side]]] : []))

export async function setEntries(on: GitOptions, entries: Entry[]): Promise<void> {
  if (entries.length === 0) return
  const input = nulSeparated(entries.map(([path, { mode, id }]) => `${mode} ${id}\t${path}`))
  await git(["update-index", "-z", "--index-info"], { ...on, input })
}

/** A folder name for a step, the same in every execution. */
export function folderName(id: string): string {
  return createHash("sha256").update(id).digest("hex").slice(0, 10)
}

/** Reads the output of `git cat-file --batch`. */
export function objectsIn(output: Buffer, repository: string): Map<string, Buffer> {
  const contents = new Map<string, Buffer>()
  for (let at = 0; at < output.length; ) {
    const start = output.indexOf("\n", at) + 1
    const [id = "", , size] = output.toString("latin1", at, start - 1).split(" ")
    if (size === undefined) throw new Error(`A snapshot is missing from ${repository}.`)
    contents.set(id, output.subarray(start, start + Number(size)))
    at = start + Number(size) + 1
  }
  return contents
}
