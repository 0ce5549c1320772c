import { createHash, randomUUID } from "node:crypto"
import { existsSync, mkdirSync, renameSync, rmSync, writeFileSync } from "node:fs"
import { dirname, join } from "node:path"
import { deflateSync } from "node:zlib"
import type { SavedChanges } from "../../engine/contract-events.ts"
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

/** The mode of a file that is watched but not copied. Git never looks for the object behind such an entry. */
export const UNSAVED = "160000"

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
 * The run's own git repository, which holds its snapshots. It borrows nothing from the user's and puts nothing there,
 * so no `git gc` can take a snapshot away and no secret can be pushed.
 */
export class Store {
  readonly runFolder: string
  readonly gitDir: string

  constructor(runFolder: string) {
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
  put(content: string | Buffer): string {
    const object = Buffer.concat([Buffer.from(`blob ${Buffer.byteLength(content)}\0`), Buffer.from(content)])
    const id = createHash("sha1").update(object).digest("hex")
    const file = join(this.gitDir, "objects", id.slice(0, 2), id.slice(2))
    if (existsSync(file)) return id
    const draft = join(this.gitDir, `scratch-${randomUUID()}`)
    writeFileSync(draft, deflateSync(object, { level: 1 }))
    mkdirSync(dirname(file), { recursive: true })
    renameSync(draft, file)
    return id
  }

  async get(id: string): Promise<Buffer> {
    return (await this.getAll([id])).get(id) as Buffer
  }

  async getAll(ids: string[]): Promise<Map<string, Buffer>> {
    const contents = new Map<string, Buffer>()
    if (ids.length === 0) return contents
    const output = await gitBytes(["cat-file", "--batch"], { ...this.on(), input: `${ids.join("\n")}\n` })
    for (let at = 0; at < output.length; ) {
      const start = output.indexOf("\n", at) + 1
      const [id = "", , size] = output.toString("latin1", at, start - 1).split(" ")
      if (size === undefined) throw new Error(`A snapshot is missing from ${this.gitDir}.`)
      contents.set(id, output.subarray(start, start + Number(size)))
      at = start + Number(size) + 1
    }
    return contents
  }

  async changes({ before, after }: SavedChanges): Promise<Change[]> {
    if (before === after) return []
    const fields = await gitList(["diff-tree", "-r", "-z", "--ignore-submodules=none", before, after], this.on())
    const version = (mode = "", id = "") => (mode === "000000" ? undefined : { mode, id })
    return Array.from({ length: fields.length / 2 }, (_, at) => {
      const [oldMode, newMode, oldId, newId] = (fields[2 * at] as string).slice(1).split(" ")
      return { path: fields[2 * at + 1] as string, before: version(oldMode, oldId), after: version(newMode, newId) }
    })
  }

  /** What a snapshot holds at these paths. */
  async versionsIn(tree: string, paths: Set<string>): Promise<Map<string, Version>> {
    const versions = new Map<string, Version>()
    for (const entry of paths.size > 0 ? await gitList(["ls-tree", "-r", "-z", tree], this.on()) : []) {
      const path = entry.slice(entry.indexOf("\t") + 1)
      if (paths.has(path)) versions.set(path, { mode: entry.slice(0, 6), id: entry.split(/\s/)[2] as string })
    }
    return versions
  }

  /** Two trees that hold only these paths. `changes()` gives the list back. */
  async save(changes: Change[]): Promise<SavedChanges> {
    const tree = (side: "before" | "after") => this.withIndex(changes, side, undefined, (on) => git(["write-tree"], on))
    const [before, after] = await Promise.all([tree("before"), tree("after")])
    return { before, after }
  }

  /** Runs git commands on an index that holds one side of the changes. */
  withIndex<T>(
    changes: Change[],
    side: "before" | "after",
    root: string | undefined,
    use: (on: GitOptions) => Promise<T>,
  ) {
    return this.scratch(async (index) => {
      const on = this.on(root, index)
      await setEntries(
        on,
        changes.flatMap((change) => (change[side] ? [[change.path, change[side]] as const] : [])),
      )
      return use(on)
    })
  }
}

export async function setEntries(on: GitOptions, entries: (readonly [string, Version])[]): Promise<void> {
  if (entries.length === 0) return
  const input = nulSeparated(entries.map(([path, { mode, id }]) => `${mode} ${id}\t${path}`))
  await git(["update-index", "-z", "--index-info"], { ...on, input })
}

/** A folder name for a step, the same in every execution. */
export function folderName(id: string): string {
  return createHash("sha256").update(id).digest("hex").slice(0, 10)
}
