import { existsSync, mkdirSync, readFileSync, realpathSync, renameSync, writeFileSync } from "node:fs"
import { rm } from "node:fs/promises"
import { join } from "node:path"
import type { Isolation } from "../engine/machine.ts"
import { messageOf, UserError } from "../errors.ts"
import { listed } from "../lists.ts"
import { copyTree } from "./copy.ts"
import { isBuildOutput, isDependency, namesIn } from "./files.ts"
import { git, ifRefused } from "./git.ts"
import { mergeInto } from "./merge.ts"
import { writeUndo } from "./patch.ts"
import { commitOf, openRepository, statusOf } from "./repository.ts"
import { Snapshots } from "./snapshots.ts"
import { folderName, isSaved, Store } from "./store.ts"
import { inTurn } from "./turns.ts"
import { type Committed, discarding } from "./uncommitted.ts"

/** A git worktree with a copy of the user's files as they are now, committed or not. */
export class Worktree {
  readonly root: string
  readonly #origin: string
  /** Exists while the worktree is complete. */
  readonly #mark: string

  constructor(origin: string, runFolder: string, id: string) {
    mkdirSync(join(runFolder, "worktrees"), { recursive: true, mode: 0o700 })
    this.#origin = origin
    this.root = join(realpathSync(runFolder), "worktrees", folderName(id))
    this.#mark = `${this.root}.ready`
  }

  get exists(): boolean {
    return existsSync(this.#mark) && existsSync(this.root)
  }

  async create(): Promise<void> {
    try {
      await this.remove()
      const cwd = this.#origin
      const commit = (await commitOf(cwd, "HEAD")) ?? (await emptyCommit(cwd))
      await inTurn(async () => {
        await git(["worktree", "add", "--force", "--detach", "--no-checkout", this.root, commit], { cwd })
        await copyTree(cwd, this.root)
      })
      await git(["read-tree", "HEAD"], { cwd: this.root })
      await git(["update-index", "-q", "--refresh"], { cwd: this.root, accept: [1] })
      writeFileSync(this.#mark, "")
    } catch (error) {
      await this.remove().catch(() => {})
      throw new UserError(`A worktree of ${this.#origin} could not be made: ${messageOf(error)}`)
    }
  }

  async remove(): Promise<void> {
    await rm(this.#mark, { force: true })
    if (!existsSync(this.root)) return
    await rm(this.root, { recursive: true, force: true, maxRetries: 3 })
    const args = ["worktree", "remove", "--force", "--force", this.root]
    await inTurn(() => git(args, { cwd: this.#origin }).catch(ifRefused))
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
  const marks = namesIn(folder).filter((name) => name.endsWith(".ready"))
  return marks.map((name) => join(folder, name.slice(0, -".ready".length))).filter((root) => existsSync(root))
}

type Start = Committed & { files: string }

/** The worktree of an `agent()` step. */
export async function isolate(step: {
  directory: string
  runFolder: string
  id: string
  label: string
}): Promise<Isolation> {
  const { root, prefix } = await openRepository(step.directory)
  const store = new Store(step.runFolder)
  const worktree = new Worktree(root, step.runFolder, step.id)
  const folder = join(step.runFolder, "isolated", folderName(step.id))
  const startFile = join(folder, "start.json")
  const isNew = !worktree.exists || !existsSync(startFile)
  if (isNew) {
    await rm(folder, { recursive: true, force: true })
    await worktree.create()
  }
  const snapshots = await Snapshots.open(worktree.root, store, folder)
  if (isNew) {
    const [files, commit, status] = await Promise.all([snapshots.take(), commitOf(root, "HEAD"), statusOf(root)])
    writeFileSync(`${startFile}.new`, JSON.stringify({ files, commit, uncommitted: status.uncommitted }))
    renameSync(`${startFile}.new`, startFile)
  }
  const start: Start = JSON.parse(readFileSync(startFile, "utf8"))
  const directory = join(worktree.root, prefix).replace(/\/$/, "")
  mkdirSync(directory, { recursive: true })
  return {
    directory,
    finish: ({ merge }) =>
      finish({ worktree, snapshots, start, root, label: step.label }, merge).catch((error) => ({
        merged: false,
        problem: `Its work is kept in ${worktree.root}, after this error: ${messageOf(error)}`,
      })),
  }
}

async function finish(
  step: { worktree: Worktree; snapshots: Snapshots; start: Start; root: string; label: string },
  merge: boolean,
): ReturnType<Isolation["finish"]> {
  const { worktree, snapshots, start, root, label } = step
  const { store } = snapshots
  const all = await store.changes({ before: start.files, after: await snapshots.take() })
  const ignored = await snapshots.ignores(all.map(({ path }) => path))
  const changed = all.filter(({ path }) => !(ignored.has(path) && isDependency(path)))
  if (changed.length === 0) {
    await worktree.remove()
    return { merged: false }
  }
  const names = listed(changed.map(({ path }) => path))
  const kept = { merged: false, note: `"${label}" changed ${names}. Its worktree is kept: ${worktree.root}` }
  const changes = changed.filter((change) => isSaved(change) || !isBuildOutput(change.path))
  if (!merge || changes.length === 0) return kept
  const refuse = (why: string) => ({
    merged: false,
    problem: `Not merged: ${why}. Your files are untouched, and its work is kept in ${worktree.root}`,
  })
  const lost = await discarding(store, root, changes, start)
  if (lost.length > 0) return refuse(`it drops your uncommitted work in ${listed(lost.map(({ path }) => path))}`)
  const { applied, conflicts } = await mergeInto(store, root, changes)
  if (conflicts.length > 0) return refuse(`it conflicts with other changes to ${listed(conflicts)}`)
  const patch = join(store.runFolder, "patches", `${folderName(worktree.root + Date.now())}.patch`)
  const undo = await writeUndo(store, root, applied, patch)
  await worktree.remove()
  return { merged: true, note: `"${label}" was merged: ${names}.${undo ? ` To undo: ${undo}` : ""}` }
}
