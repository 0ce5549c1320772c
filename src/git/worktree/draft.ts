import { copyFileSync, existsSync, mkdirSync, rmSync, writeFileSync } from "node:fs"
import { join } from "node:path"
import { type GitOptions, git, gitBytes, gitList, ifRefused, nulSeparated } from "../git.ts"
import { type Change, isSame, type Version } from "../snapshots/store.ts"

// The draft is the user's uncommitted work that a worktree starts with. A worker's `git add -A` sweeps it into commits.

async function changesOf(args: string[], on: GitOptions): Promise<Change[]> {
  const fields = await gitList([...args.slice(0, 1), "-z", "--raw", "--no-renames", ...args.slice(1)], on)
  const version = (mode = "", id = "") => (mode === "000000" ? undefined : { mode, id })
  return fields.flatMap((field, at) => {
    if (at % 2 === 1) return []
    const [oldMode, newMode, oldId, newId] = field.slice(1).split(" ")
    return { path: fields[at + 1] as string, before: version(oldMode, oldId), after: version(newMode, newId) }
  })
}

const scratchOf = (root: string) => join(root, ".git", "opencode-workflow")

async function withScratchIndex<T>(root: string, use: (on: GitOptions, index: string) => Promise<T>): Promise<T> {
  const index = join(scratchOf(root), "index")
  mkdirSync(scratchOf(root), { recursive: true })
  try {
    return await use({ cwd: root, env: { GIT_INDEX_FILE: index } }, index)
  } finally {
    rmSync(scratchOf(root), { recursive: true, force: true })
  }
}

/** What a commit of everything would change. `root` has a git directory of its own, which gets the contents. */
export function readDraft(root: string, commit: string): Promise<Change[]> {
  return withScratchIndex(root, async (on, index) => {
    if (existsSync(join(root, ".git", "index"))) copyFileSync(join(root, ".git", "index"), index)
    await git(["-c", "core.safecrlf=false", "add", "--all", "--ignore-errors"], { ...on, accept: [1] })
    return changesOf(["diff-index", "--cached", commit], on)
  })
}

/**
 * Makes the commits that `revisions` select again, without the draft. One that holds none of it keeps its id.
 * Gives the new id of each that changed, and the files in which the worker's lines and the user's cannot be parted.
 */
export function withoutDraft(root: string, draft: Change[], revisions: string[]) {
  return withScratchIndex(root, async (on) => {
    const drafted = new Map(draft.map((change) => [change.path, change]))
    const rewritten = new Map<string, string>()
    const mixed = new Set<string>()
    const input = `${revisions.join("\n")}\n`
    const listed = await git(["rev-list", "--reverse", "--topo-order", "--parents", "--stdin"], { ...on, input })
    for (const line of draft.length > 0 ? listed.split("\n").filter(Boolean) : []) {
      const [commit = "", ...parents] = line.split(" ")
      const newParents = parents.map((parent) => rewritten.get(parent) ?? parent)
      const base = newParents[0] ?? (await git(["mktree"], on))
      const entries: string[] = []
      for (const { path, before, after } of await changesOf(["diff-tree", "-r", base, commit], on)) {
        const user = drafted.get(path)
        if (!user) continue
        const parted = isSame(after, user.after) ? { version: before } : await subtract(user, after, root)
        if (!parted) mixed.add(path)
        else if (!isSame(parted.version, after)) entries.push(entryFor(path, parted.version, commit.length))
      }
      if (entries.length === 0 && newParents.join() === parents.join()) continue
      await git(["read-tree", commit], on)
      await git(["update-index", "-z", "--index-info"], { ...on, input: nulSeparated(entries) })
      const header = [`tree ${await git(["write-tree"], on)}`, ...newParents.map((parent) => `parent ${parent}`)]
      rewritten.set(commit, await recommit(commit, header, on))
    }
    return { rewritten, mixed: [...mixed] }
  })
}

const entryFor = (path: string, version: Version | undefined, idLength: number) =>
  `${version?.mode ?? 0} ${version?.id ?? "0".repeat(idLength)}\t${path}`

/** The worker's version of a file, less the user's changes to it. Nothing if it builds on them. */
async function subtract(user: Change, worker: Version | undefined, cwd: string) {
  if (!worker || !user.after) return { version: worker }
  if (!user.before) return undefined
  const files: string[] = []
  for (const { id } of [worker, user.after, user.before]) {
    const content = await gitBytes(["cat-file", "blob", id], { cwd }).catch(ifRefused)
    if (!content) return undefined
    files.push(join(scratchOf(cwd), id))
    writeFileSync(files.at(-1) as string, content)
  }
  const input = await gitBytes(["merge-file", "--stdout", ...files], { cwd }).catch(ifRefused)
  return input && { version: { mode: worker.mode, id: await git(["hash-object", "-w", "--stdin"], { cwd, input }) } }
}

/** The commit, with another tree and other parents. Its signature would no longer hold. */
async function recommit(commit: string, header: string[], on: GitOptions): Promise<string> {
  const text = (await gitBytes(["cat-file", "commit", commit], on)).toString("latin1")
  const end = text.indexOf("\n\n")
  const kept = text
    .slice(0, end)
    .split("\n")
    .filter((line) => /^(author|committer|encoding) /.test(line))
  const input = Buffer.from([...header, ...kept].join("\n") + text.slice(end), "latin1")
  return git(["hash-object", "-t", "commit", "-w", "--stdin"], { ...on, input })
}
