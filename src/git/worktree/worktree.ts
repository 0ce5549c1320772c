import { existsSync, mkdirSync, readFileSync, renameSync, writeFileSync } from "node:fs"
import { rm } from "node:fs/promises"
import { basename, join } from "node:path"
import type { Isolation } from "../../engine/machine.ts"
import { messageOf, UserError } from "../../util/errors.ts"
import { listed } from "../../util/lists.ts"
import { logged } from "../../util/log.ts"
import { namesIn } from "../files.ts"
import { git, ifRefused } from "../git.ts"
import { commitOf, openRepository, statusOf } from "../repository.ts"
import { mergeInto } from "../snapshots/merge.ts"
import { Snapshots } from "../snapshots/snapshots.ts"
import { folderName, Store } from "../snapshots/store.ts"
import { type Committed, discarding } from "../snapshots/uncommitted.ts"
import { writeUndo } from "../snapshots/undo.ts"
import { isInstalled } from "./copy.ts"
import { readDraft } from "./draft.ts"
import { sideFolder } from "./environment.ts"
import { type GitStart, type HandOver, handOver } from "./hand-over.ts"
import { inTurn } from "./mutex.ts"
import { PrivateCopy } from "./private-copy.ts"
import { commonDirOf, copyGitDirectory, hasOwnGitDirectory, resetIndex } from "./private-git.ts"
import { guardPushes } from "./push-guard.ts"

/** What a later execution needs to know of a worktree. `linked` is its folder in the user's git directory. */
type Saved = GitStart & { linked: string }

/**
 * A git worktree with a copy of the user's files as they are now, committed or not. An ordinary one shares the user's
 * settings, hooks, branches and stash, so from `create` or `reopen` until `keep` it has a git directory of its own.
 */
export class Worktree {
  readonly root: string
  readonly #origin: string
  readonly #copy: PrivateCopy
  /** Exists while the worktree is complete. */
  readonly #mark: string
  /** A folder while the worktree has its own git directory, and otherwise a file that links to the user's. */
  readonly #dotGit: string
  /** Where its own git directory is while not in use. */
  readonly #spare: string
  readonly #savedFile: string

  constructor(origin: string, runFolder: string, id: string) {
    this.#origin = origin
    this.#copy = new PrivateCopy(origin, join(runFolder, "worktrees", folderName(id)))
    this.root = this.#copy.root
    this.#mark = `${this.root}.ready`
    this.#dotGit = join(this.root, ".git")
    this.#spare = join(sideFolder(this.root), "git")
    this.#savedFile = join(sideFolder(this.root), "git.json")
  }

  get exists(): boolean {
    return existsSync(this.#mark) && existsSync(this.root)
  }

  async create(signal: AbortSignal): Promise<void> {
    try {
      await this.remove()
      const cwd = this.#origin
      const commit = (await commitOf(cwd, "HEAD")) ?? (await emptyCommit(cwd))
      const add = ["worktree", "add", "--force", "--detach", "--no-checkout", this.root, commit]
      await inTurn(() => git(add, { cwd }), signal)
      await this.#copy.copyFiles(signal)
      await this.#unlink([])
      signal.throwIfAborted()
      writeWhole(this.#savedFile, { ...this.#saved(), draft: await readDraft(this.root) })
      await guardPushes(this.root, this.#saved())
      writeFileSync(this.#mark, "")
    } catch (error) {
      await this.remove().catch(logged(`The unfinished worktree ${this.root} could not be removed`))
      signal.throwIfAborted()
      throw new UserError(`A worktree of ${this.#origin} could not be made: ${messageOf(error)}`)
    }
  }

  /** Takes up a worktree that an earlier execution left. */
  async reopen(signal: AbortSignal): Promise<void> {
    signal.throwIfAborted()
    await this.#copy.addEnvironment()
    await this.#followOrigin()
    if (hasOwnGitDirectory(this.root)) return
    const saved = existsSync(this.#savedFile) ? this.#saved() : undefined
    // A crash came between the two steps that swap the folder and the file.
    if (saved && !existsSync(this.#dotGit)) this.#link(saved)
    await this.#unlink(saved?.draft ?? [])
    await guardPushes(this.root, this.#saved())
  }

  /** Makes it an ordinary worktree of the user's repository, which gets this one branch. */
  async keep(branch?: string): Promise<void> {
    await this.handOver({ wants: (name) => name === branch, keepsHead: true })
  }

  /** Brings its commits into the user's repository. Gives sentences for the report. */
  async handOver(what: HandOver): Promise<string[]> {
    if (!hasOwnGitDirectory(this.root)) return []
    const saved = this.#saved()
    const { branch, commit, notes } = await inTurn(() => handOver(this.root, this.#origin, saved, what))
    if (!what.keepsHead) return notes
    const head = branch ? ["symbolic-ref", "HEAD", branch] : ["update-ref", "--no-deref", "HEAD", commit]
    await git(head, { cwd: this.root, env: { GIT_DIR: saved.linked } })
    renameSync(this.#dotGit, this.#spare)
    this.#link(saved)
    await resetIndex(this.root)
    return notes
  }

  async remove(): Promise<void> {
    await rm(this.#mark, { force: true })
    const wasThere = existsSync(this.root)
    await this.#copy.remove()
    const args = ["worktree", "remove", "--force", "--force", this.root]
    if (wasThere) await inTurn(() => git(args, { cwd: this.#origin }).catch(ifRefused))
  }

  /** If the user's repository has been moved, the links to it lead nowhere. */
  async #followOrigin(): Promise<void> {
    if (!existsSync(this.#savedFile) || existsSync(this.#saved().linked)) return
    const common = await commonDirOf(this.#origin)
    const saved = { ...this.#saved(), linked: join(common, "worktrees", basename(this.#saved().linked)) }
    if (!hasOwnGitDirectory(this.root)) this.#link(saved)
    else writeFileSync(join(this.#dotGit, "objects", "info", "alternates"), `${join(common, "objects")}\n`)
    writeWhole(this.#savedFile, saved)
  }

  #saved(): Saved {
    return JSON.parse(readFileSync(this.#savedFile, "utf8"))
  }

  #link({ linked }: Saved): void {
    writeFileSync(this.#dotGit, `gitdir: ${linked}\n`)
  }

  async #unlink(draft: Saved["draft"]): Promise<void> {
    const [{ gitDir: linked }, commit, refs] = await Promise.all([
      openRepository(this.root),
      commitOf(this.root, "HEAD"),
      copyGitDirectory(this.root, this.#spare, [[this.#origin, this.root]]),
    ])
    writeWhole(this.#savedFile, { linked, commit, refs, draft })
    await rm(this.#dotGit)
    renameSync(this.#spare, this.#dotGit)
    await resetIndex(this.root)
  }
}

/** A crash leaves the old file or the new one. */
function writeWhole(file: string, value: object): void {
  writeFileSync(`${file}.new`, JSON.stringify(value))
  renameSync(`${file}.new`, file)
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
  const marks = namesIn(folder).filter((name) => name.endsWith(".ready"))
  return marks.map((name) => join(folder, name.slice(0, -".ready".length))).filter((root) => existsSync(root))
}

type Start = Committed & { files: string }
type Ending = Awaited<ReturnType<Isolation["finish"]>>

/** The worktree of an `agent()` step. */
export async function isolate(step: {
  directory: string
  runFolder: string
  id: string
  label: string
  signal: AbortSignal
}): Promise<Isolation> {
  const { root, prefix } = await openRepository(step.directory)
  const store = new Store(step.runFolder)
  const worktree = new Worktree(root, step.runFolder, step.id)
  const folder = join(step.runFolder, "isolated", folderName(step.id))
  const startFile = join(folder, "start.json")
  const isNew = !worktree.exists || !existsSync(startFile)
  if (isNew) {
    await rm(folder, { recursive: true, force: true })
    await worktree.create(step.signal)
  } else await worktree.reopen(step.signal)
  const snapshots = await Snapshots.open(worktree.root, store, folder)
  if (isNew) {
    const [files, commit, status] = await Promise.all([snapshots.take(), commitOf(root, "HEAD"), statusOf(root)])
    writeWhole(startFile, { files, commit, uncommitted: status.uncommitted })
  }
  const start: Start = JSON.parse(readFileSync(startFile, "utf8"))
  const directory = join(worktree.root, prefix).replace(/\/$/, "")
  mkdirSync(directory, { recursive: true })
  return {
    directory,
    isNew,
    async finish({ merge }) {
      let ending: Ending = { merged: false }
      try {
        const { isKept, ...result } = await mergeWork({ worktree, snapshots, start, root, label: step.label }, merge)
        ending = result
        const notes = await worktree.handOver({ wants: () => true, keepsHead: isKept })
        if (!isKept) await worktree.remove()
        if (notes.length === 0) return ending
        // The other note comes last, since it ends in a path or a command to copy.
        return { ...ending, note: [`"${step.label}":`, ...notes, ending.note ?? ""].join(" ").trim() }
      } catch (error) {
        return { ...ending, problem: `Its work is kept in ${worktree.root}, after this error: ${messageOf(error)}` }
      }
    },
  }
}

async function mergeWork(
  step: { worktree: Worktree; snapshots: Snapshots; start: Start; root: string; label: string },
  merge: boolean,
): Promise<Ending & { isKept: boolean }> {
  const { worktree, snapshots, start, root, label } = step
  const { store } = snapshots
  const all = await store.changes({ before: start.files, after: await snapshots.take() })
  const ignored = await snapshots.ignores(all.map(({ path }) => path))
  const changed = all.filter(({ path }) => !(ignored.has(path) && isInstalled(worktree.root, path)))
  if (changed.length === 0) return { merged: false, isKept: false }
  const names = listed(changed.map(({ path }) => path))
  const kept = {
    merged: false,
    isKept: true,
    note: `"${label}" changed ${names}. Its worktree is kept: ${worktree.root}`,
  }
  const changes = changed.filter(({ path }) => !ignored.has(path))
  if (!merge || changes.length === 0) return kept
  const refuse = (why: string) => ({
    merged: false,
    isKept: true,
    problem: `Not merged: ${why}. Your files are untouched, and its work is kept in ${worktree.root}`,
  })
  const lost = await discarding(store, root, changes, start)
  if (lost.length > 0) return refuse(`it drops your uncommitted work in ${listed(lost.map(({ path }) => path))}`)
  const { applied, conflicts } = await mergeInto(store, root, changes)
  if (conflicts.length > 0) return refuse(`it conflicts with other changes to ${listed(conflicts)}`)
  const patch = join(store.runFolder, "patches", `${folderName(worktree.root + Date.now())}.patch`)
  const undo = await writeUndo(store, root, applied, patch)
  return { merged: true, isKept: false, note: `"${label}" was merged: ${names}.${undo ? ` To undo: ${undo}` : ""}` }
}
