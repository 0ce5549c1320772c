import { existsSync, mkdirSync, realpathSync, renameSync, rmSync, writeFileSync } from "node:fs"
import { rm } from "node:fs/promises"
import { basename, dirname, join, resolve } from "node:path"
import { messageOf, UserError } from "../../util/errors.ts"
import { logged } from "../../util/log.ts"
import { namesIn, readJson, textOf, writeJson } from "../files.ts"
import { git, ifRefused } from "../git.ts"
import { commitOf, currentBranch, openRepository } from "../repository.ts"
import { folderName } from "../snapshots/store.ts"
import { readDraft } from "./draft.ts"
import { environmentOf, sideFolder } from "./environment.ts"
import { type GitStart, type HandOver, handOver } from "./hand-over.ts"
import { inTurn } from "./mutex.ts"
import { PrivateCopy } from "./private-copy.ts"
import { commonDirOf, copyGitDirectory, hasOwnGitDirectory, resetIndex, uncheckedIn } from "./private-git.ts"
import { guardPushes } from "./push-guard.ts"
import { removeThrowaways } from "./throwaway.ts"
import { holdPlace, removeSpares } from "./warm.ts"

/** What a later execution needs to know of a worktree. `linked` is its folder in the user's git directory, once it has one. */
type Saved = GitStart & { linked?: string }

const MARK = ".ready"
/** A mark names the worktree, unless that is beside it. */
const rootOf = (mark: string) => textOf(mark) || mark.slice(0, -MARK.length)

/**
 * A copy of the user's files that holds a step's work. An ordinary git worktree shares the user's settings, hooks,
 * branches and stash, so it has a git directory of its own while it is worked in, and becomes one only when it is kept.
 */
export class Worktree {
  readonly root: string
  readonly #origin: string
  /** Exists while the worktree is complete, and is the step's. */
  readonly #mark: string
  /** A folder while the worktree has its own git directory, and otherwise a file that links to the user's. */
  readonly #dotGit: string
  /** Where its own git directory is while not in use. */
  readonly #spare: string
  readonly #savedFile: string

  /** `root`: a warm copy that is to become the step's worktree. */
  constructor(origin: string, runFolder: string, id: string, root?: string) {
    this.#origin = origin
    this.#mark = join(realpathSync(runFolder), "worktrees", folderName(id) + MARK)
    this.root = root ?? rootOf(this.#mark)
    this.#dotGit = join(this.root, ".git")
    this.#spare = join(sideFolder(this.root), "git")
    this.#savedFile = join(sideFolder(this.root), "git.json")
  }

  get exists(): boolean {
    return existsSync(this.#mark) && rootOf(this.#mark) === this.root && existsSync(this.root)
  }

  /** Makes it in the run's folder. */
  async create(signal: AbortSignal): Promise<void> {
    try {
      await this.remove()
      const { refs } = await new PrivateCopy(this.#origin, this.root).sync(signal)
      await this.adopt(refs)
      await this.#detach()
    } catch (error) {
      await this.remove().catch(logged(`The unfinished worktree ${this.root} could not be removed`))
      signal.throwIfAborted()
      throw new UserError(`A worktree of ${this.#origin} could not be made: ${messageOf(error)}`)
    }
  }

  /** Makes a fresh copy the step's. `refs` are those that its git directory was given. */
  async adopt(refs: GitStart["refs"]): Promise<void> {
    const head = await commitOf(this.root, "HEAD")
    const commit = head ?? (await emptyCommit(this.#origin))
    const saved = { commit, refs, draft: await readDraft(this.root, commit) }
    writeJson(this.#savedFile, saved)
    await guardPushes(this.root, saved)
    holdPlace({ root: this.root, mark: this.#mark })
    mkdirSync(dirname(this.#mark), { recursive: true })
    writeFileSync(this.#mark, this.root)
  }

  /** Takes up a worktree that an earlier execution left. */
  async reopen(signal: AbortSignal): Promise<void> {
    signal.throwIfAborted()
    await new PrivateCopy(this.#origin, this.root).addEnvironment()
    // The user's repository may have been moved since.
    const common = await commonDirOf(this.#origin)
    const saved = readJson<Saved>(this.#savedFile)
    const linked = saved?.linked && join(common, "worktrees", basename(saved.linked))
    if (saved) writeJson(this.#savedFile, { ...saved, linked })
    if (hasOwnGitDirectory(this.root))
      return writeFileSync(join(this.#dotGit, "objects", "info", "alternates"), `${join(common, "objects")}\n`)
    // A crash may also have come between the two steps that swap the folder and the file.
    if (saved) this.#link(await this.#register(saved.commit))
    await this.#unlink(saved?.draft ?? [])
    await guardPushes(this.root, this.#saved())
  }

  /** Makes it an ordinary worktree of the user's repository, which gets this one branch. */
  async keep(branch?: string): Promise<void> {
    // On a branch of the user's, it would keep them from switching to that.
    if (hasOwnGitDirectory(this.root) && (await currentBranch(this.root)) !== `refs/heads/${branch}`)
      await this.#detach()
    await this.handOver({ wants: (name) => name === branch, keepsHead: true })
    await removeThrowaways(this.root)
  }

  /** Brings its commits into the user's repository. Gives sentences for the report. */
  async handOver(what: HandOver): Promise<string[]> {
    if (!hasOwnGitDirectory(this.root)) return []
    const madeByRun = join(dirname(this.#mark), "branches")
    const { branch, commit, notes } = await inTurn(() =>
      handOver(this.root, this.#origin, this.#saved(), what, madeByRun),
    )
    if (!what.keepsHead) return notes
    const linked = await this.#register(commit)
    const head = branch ? ["symbolic-ref", "HEAD", branch] : ["update-ref", "--no-deref", "HEAD", commit]
    await git(head, { cwd: this.root, env: { GIT_DIR: linked } })
    const unchecked = await uncheckedIn(this.root)
    rmSync(this.#spare, { recursive: true, force: true })
    renameSync(this.#dotGit, this.#spare)
    this.#link(linked)
    // A filter such as git-crypt's works in no linked worktree. The files are whole all the same.
    await resetIndex(this.root, unchecked).catch(ifRefused)
    return notes
  }

  /** A warm copy only ceases to be the step's. */
  async remove(): Promise<void> {
    const top = environmentOf(this.root)?.top
    const linked = this.#linked()
    if (linked) await inTurn(() => rm(linked, { recursive: true, force: true }))
    rmSync(this.#savedFile, { force: true })
    if (top && !hasOwnGitDirectory(this.root)) rmSync(this.#dotGit, { force: true })
    rmSync(this.#mark, { force: true })
    await (top ? removeSpares(top) : new PrivateCopy(this.#origin, this.root).remove())
  }

  #saved(): Saved {
    return readJson(this.#savedFile) as Saved
  }

  /** Git gives a pruned folder's name to the next worktree, so the folder has to name this one. */
  #linked(): string | undefined {
    const linked = readJson<Saved>(this.#savedFile)?.linked
    return linked && resolve(linked, textOf(join(linked, "gitdir")).trim()) === this.#dotGit ? linked : undefined
  }

  /** Gives its folder in the user's git directory. Git adds only an empty worktree, so one is added and pointed here. */
  async #register(commit: string): Promise<string> {
    const known = this.#linked()
    if (known) return known
    const empty = join(sideFolder(this.root), "empty", folderName(this.root))
    rmSync(empty, { recursive: true, force: true })
    const add = ["worktree", "add", "--force", "--detach", "--no-checkout", empty, commit]
    await inTurn(() => git(add, { cwd: this.#origin }))
    const { gitDir: linked } = await openRepository(empty)
    writeFileSync(join(linked, "gitdir"), `${this.#dotGit}\n`)
    writeJson(this.#savedFile, { ...this.#saved(), linked })
    rmSync(empty, { recursive: true })
    return linked
  }

  async #detach(): Promise<void> {
    const commit = (await commitOf(this.root, "HEAD")) ?? this.#saved().commit
    await git(["update-ref", "--no-deref", "HEAD", commit], { cwd: this.root })
  }

  #link(linked: string): void {
    writeFileSync(this.#dotGit, `gitdir: ${linked}\n`)
  }

  async #unlink(draft: Saved["draft"]): Promise<void> {
    const [{ gitDir: linked }, commit, { refs, unchecked }] = await Promise.all([
      openRepository(this.root),
      commitOf(this.root, "HEAD"),
      copyGitDirectory(this.root, this.#spare, [[this.#origin, this.root]]),
    ])
    writeJson(this.#savedFile, { linked, commit, refs, draft })
    await rm(this.#dotGit)
    renameSync(this.#spare, this.#dotGit)
    await resetIndex(this.root, unchecked)
  }
}

/** A worktree needs a commit to stand on. This one is on no branch. */
async function emptyCommit(cwd: string): Promise<string> {
  const tree = await git(["mktree"], { cwd })
  const author = ["-c", "user.name=opencode-workflow", "-c", "user.email=none"]
  return git([...author, "commit-tree", "--no-gpg-sign", "-m", "Empty base of a worktree", tree], { cwd })
}

/** The worktrees of a run that may hold work which is nowhere else. */
export function keptWorktrees(runFolder: string): string[] {
  const folder = join(runFolder, "worktrees")
  const marks = namesIn(folder).filter((name) => name.endsWith(MARK))
  return marks.map((name) => rootOf(join(folder, name))).filter((root) => existsSync(root))
}
