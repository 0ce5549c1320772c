// Commits changes that are in the user's files, and nothing else. Like `git commit --only`, it uses an index of its own.

import { cpSync, existsSync, rmSync } from "node:fs"
import { join } from "node:path"
import { messageOf, UserError } from "../util/errors.ts"
import { listed } from "../util/lists.ts"
import { cutMiddle } from "../util/text.ts"
import { Blobs } from "./blobs.ts"
import { foldersOf, isListed } from "./files.ts"
import { GitError, git, gitList } from "./git.ts"
import { commitOf, filesBetween, type Repository, statusOf } from "./repository.ts"
import { currentVersions, mergeFile } from "./snapshots/merge.ts"
import { type Change, isSame, type Store, type Version } from "./snapshots/store.ts"

const UNDER_WAY = {
  MERGE_HEAD: "A merge",
  "rebase-merge": "A rebase",
  "rebase-apply": "A rebase or `git am`",
  CHERRY_PICK_HEAD: "A cherry-pick",
  REVERT_HEAD: "A revert",
}
const MAX_HOOK_CHARS = 3000

type Versions = Map<string, Version | undefined>

/** Git or a hook would not have the commit. */
export class CommitRefused extends UserError {}

/** Makes one commit after another, out of `work`. */
export class Committer {
  /** The files that differ from HEAD by the work alone. Whatever a hook makes of them is still the work. */
  readonly own = new Set<string>()
  readonly #store: Store
  readonly #home: Repository
  readonly #blobs: Blobs
  /** The files with changes of the user's that are not committed. */
  #drafts = new Set<string>()

  private constructor(store: Store, home: Repository) {
    this.#store = store
    this.#home = home
    this.#blobs = new Blobs(store, home.root)
  }

  /** Throws a `UserError` if this is no time to commit. */
  static async open(store: Store, home: Repository, work: Change[]): Promise<Committer> {
    const paths = work.map(({ path }) => path)
    await requireCalm(home, paths)
    const committer = new Committer(store, home)
    const blobs = committer.#blobs
    const [head, index] = [await blobs.inTree(await committer.#head(), paths), await blobs.inIndex(paths)]
    const current = await currentVersions(store, home.root, work)
    for (const change of work) {
      const { path } = change
      const { before, after } = await committer.#cleaned(change, head.get(path))
      const hasStaged = ![before, after].some((version) => isSame(version, index.get(path)))
      if (isSame(before, head.get(path)) && isSame(change.after, current.get(path)) && !hasStaged)
        committer.own.add(path)
    }
    committer.#drafts = new Set((await statusOf(home.root)).uncommitted.filter((path) => !committer.own.has(path)))
    return committer
  }

  get hasDrafts(): boolean {
    return this.#drafts.size > 0
  }

  /** Gives nothing if HEAD has these changes already. `altered`: what a hook changed in the commit. */
  async commit(changes: Change[], messageFile: string, signal?: AbortSignal) {
    const { root } = this.#home
    const base = await this.#head()
    const planned = await this.#onto(base, changes)
    if (planned.length === 0) return undefined
    const clashes = (await this.#staged(planned)).conflicts
    if (clashes.length > 0) {
      throw new UserError(
        `What you have staged in ${listed(clashes)} is on the work's lines or next to them. Unstage it, or stage the whole file.`,
      )
    }
    const parent = await commitOf(root, "HEAD")
    const tree = await this.#run(base, planned, messageFile, signal)
    const commit = (await commitOf(root, "HEAD")) as string
    const altered = await filesBetween(root, tree, commit)
    const swept = await this.#sweptIn(commit, altered, planned)
    if (swept.length > 0) {
      const back = parent ? ["HEAD", parent, commit] : ["-d", "HEAD", commit]
      await git(["update-ref", "-m", "commit: taken back", ...back], { cwd: root })
      throw new CommitRefused(
        `A hook added your own changes in ${listed(swept)} to the commit, so it was taken back. Commit or stash those first.`,
      )
    }
    const paths = await filesBetween(root, base, commit)
    const [old, now] = [await this.#blobs.inTree(base, paths), await this.#blobs.inTree(commit, paths)]
    const { entries } = await this.#staged(paths.map((path) => ({ path, before: old.get(path), after: now.get(path) })))
    await this.#blobs.stage(entries)
    await git(["update-index", "-q", "--refresh"], { cwd: root, accept: [1] })
    return { commit, paths, altered }
  }

  /** Before the first commit, the empty tree. */
  async #head(): Promise<string> {
    return (await commitOf(this.#home.root, "HEAD")) ?? git(["mktree"], { cwd: this.#home.root })
  }

  async #cleaned({ path, before, after }: Change, committed: Version | undefined): Promise<Change> {
    // Where git does not trust the disk's executable bit, the two may differ with no change made.
    const keepsMode = before?.mode.startsWith("100") && (!after || before.mode === after.mode)
    const mode = keepsMode && committed?.mode.startsWith("100") && committed.mode
    const clean = (file: Version | undefined) =>
      this.#blobs.cleaned(path, file && mode ? { ...file, mode } : file, committed)
    return { path, before: await clean(before), after: await clean(after) }
  }

  /** What the changes make of that commit's files. */
  async #onto(base: string, changes: Change[]): Promise<Change[]> {
    const head = await this.#blobs.inTree(
      base,
      changes.map(({ path }) => path),
    )
    const [planned, resting]: [Change[], string[]] = [[], []]
    for (const change of changes) {
      const { path } = change
      const before = head.get(path)
      let merged = await mergeFile(this.#store, await this.#cleaned(change, before), before)
      // A hook has rewritten the file in an earlier commit of this work.
      if (!merged && this.own.has(path)) merged = { version: await this.#working(path, before) }
      if (!merged) resting.push(path)
      else if (!isSame(before, merged.version)) planned.push({ path, before, after: merged.version })
    }
    if (resting.length === 0) return planned
    throw new UserError(
      `The work in ${listed(resting)} rests on lines that HEAD does not have, so it cannot be committed alone. If those are your uncommitted changes, commit them first (\`git add -p\`), or commit both with git.`,
    )
  }

  async #working(path: string, committed: Version | undefined): Promise<Version | undefined> {
    const after = (await currentVersions(this.#store, this.#home.root, [{ path }])).get(path)
    return (await this.#cleaned({ path, before: after, after }, committed)).after
  }

  /** The entries that keep the user's staged changes staged, once HEAD has moved by `changes`. */
  async #staged(changes: Change[]) {
    const index = await this.#blobs.inIndex(changes.map(({ path }) => path))
    const [entries, conflicts]: [Versions, string[]] = [new Map(), []]
    for (const change of changes) {
      const { path, before, after } = change
      const staged = index.get(path)
      // As `git add --intent-to-add` leaves it.
      const isPlaceholder = !before && staged?.id === this.#store.put("")
      if (this.own.has(path) || isPlaceholder || isSame(staged, before)) entries.set(path, after)
      else if (!isSame(staged, await this.#working(path, before))) {
        const merged = await mergeFile(this.#store, change, staged)
        if (merged) entries.set(path, merged.version)
        else conflicts.push(path)
      }
    }
    return { entries, conflicts }
  }

  /** `git commit`, with the user's hooks, identity and key. Gives the tree that it was handed. */
  async #run(base: string, planned: Change[], messageFile: string, signal?: AbortSignal): Promise<string> {
    const { root, gitDir } = this.#home
    const index = join(gitDir, `opencode-workflow-index-${process.pid}`)
    const on = { cwd: root, env: { GIT_INDEX_FILE: index } }
    try {
      // With the times that the user's index has, git need not read every file.
      if (existsSync(join(gitDir, "index"))) cpSync(join(gitDir, "index"), index, { preserveTimestamps: true })
      await git(["read-tree", "--reset", base], on)
      await this.#blobs.stage(new Map(planned.map(({ path, after }) => [path, after])), on.env)
      const tree = await git(["write-tree"], on)
      const args = ["commit", "--quiet", "--cleanup=whitespace", "--file", messageFile]
      await git(args, { ...on, asUser: true, signal }).catch(async (error) => {
        if (!(error instanceof GitError)) throw error
        // A stop during the post-commit hook comes too late.
        if (signal?.aborted && (await this.#head()) !== base) return
        throw new CommitRefused(cutMiddle(messageOf(error), MAX_HOOK_CHARS))
      })
      return tree
    } finally {
      rmSync(index, { force: true })
    }
  }

  /** A hook that runs `git add` takes a whole file, with whatever the user has written in it. */
  async #sweptIn(commit: string, altered: string[], planned: Change[]): Promise<string[]> {
    const drafts = altered.filter((path) => isListed(path, this.#drafts))
    const committed = await this.#blobs.inTree(commit, drafts)
    const swept: string[] = []
    for (const path of drafts) {
      const version = committed.get(path)
      const isWork = planned.some((change) => change.path === path)
      if (!isWork || isSame(version, await this.#working(path, version))) swept.push(path)
    }
    return swept
  }
}

async function requireCalm({ root, gitDir }: Repository, paths: string[]): Promise<void> {
  for (const [name, what] of Object.entries(UNDER_WAY))
    if (existsSync(join(gitDir, name))) throw new UserError(`${what} is under way. Finish or abort it first.`)
  if ((await gitList(["ls-files", "--unmerged", "-z"], { cwd: root })).length > 0)
    throw new UserError("Some files have conflicts that are not resolved, as `git status` shows. Resolve them first.")
  const lock = join(gitDir, "index.lock")
  if (existsSync(lock)) throw new UserError(`Another git command is at work. If none is, delete ${lock}.`)
  const inner = paths.flatMap(foldersOf).find((folder) => existsSync(join(root, folder, ".git")))
  if (inner) throw new UserError(`Part of the work is in ${inner}, a repository of its own. Commit it with git.`)
}
