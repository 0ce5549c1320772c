import { existsSync, mkdirSync } from "node:fs"
import { rm } from "node:fs/promises"
import { join } from "node:path"
import type { Isolation } from "../../engine/machine.ts"
import { messageOf } from "../../util/errors.ts"
import { listed } from "../../util/lists.ts"
import { readJson, writeJson } from "../files.ts"
import { openRepository, type Status } from "../repository.ts"
import { mergeInto } from "../snapshots/merge.ts"
import { changedBetween, type IgnoredFiles, Snapshots, startIn } from "../snapshots/snapshots.ts"
import { folderName, Store } from "../snapshots/store.ts"
import { discarding } from "../snapshots/uncommitted.ts"
import { writeUndo } from "../snapshots/undo.ts"
import { sideFolder } from "./environment.ts"
import { isInstalled } from "./listing.ts"
import { Worktree } from "./worktree.ts"

type Start = Pick<Status, "commit" | "uncommitted"> & { files: string; ignoredFiles?: IgnoredFiles }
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
  const worktree = new Worktree(root, step.runFolder, step.id)
  const folder = join(step.runFolder, "isolated", folderName(step.id))
  const startFile = join(folder, "start.json")
  const isNew = !worktree.exists || !existsSync(startFile)
  if (isNew) {
    await rm(folder, { recursive: true, force: true })
    await worktree.create(step.signal)
  } else await worktree.reopen(step.signal)
  const status = await startIn(folder, root)
  const snapshots = new Snapshots(worktree.root, new Store(step.runFolder), sideFolder(worktree.root), status, root)
  if (isNew) {
    const files = await snapshots.take()
    const { commit, uncommitted } = status
    writeJson(startFile, { files, commit, uncommitted, ignoredFiles: await snapshots.ignoredFiles() })
  }
  const start = readJson(startFile) as Start
  const directory = join(worktree.root, prefix).replace(/\/$/, "")
  mkdirSync(directory, { recursive: true })
  return {
    directory,
    isNew,
    async finish({ merge }) {
      let ending: Ending = { merged: false }
      try {
        const { isKept, ...result } = await mergeWork({ snapshots, start, root, label: step.label }, merge)
        ending = result
        const notes = await worktree.handOver({ wants: () => true, keepsHead: isKept })
        if (!isKept) await worktree.remove().then(() => rm(folder, { recursive: true }))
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
  { snapshots, start, root, label }: { snapshots: Snapshots; start: Start; root: string; label: string },
  merge: boolean,
): Promise<Ending & { isKept: boolean }> {
  const { store, root: worktree } = snapshots
  const changes = await snapshots.changesSince(start.files)
  const ignored = changedBetween(
    start.ignoredFiles ?? { stamps: [], entries: [] },
    await snapshots.ignoredFiles(),
  ).filter(({ path }) => !isInstalled(worktree, path))
  if (changes.length + ignored.length === 0) return { merged: false, isKept: false }
  if (!merge || changes.length === 0) {
    const names = listed([...changes, ...ignored].map(({ path }) => path))
    return { merged: false, isKept: true, note: `"${label}" changed ${names}. Its worktree is kept: ${worktree}` }
  }
  const refuse = (why: string) => ({
    merged: false,
    isKept: true,
    problem: `Not merged: ${why}. Your files are untouched, and its work is kept in ${worktree}`,
  })
  const lost = await discarding(store, root, changes, start)
  if (lost.length > 0) return refuse(`it drops your uncommitted work in ${listed(lost.map(({ path }) => path))}`)
  const { applied, conflicts } = await mergeInto(store, root, changes)
  if (conflicts.length > 0) return refuse(`it conflicts with other changes to ${listed(conflicts)}`)
  const patch = join(store.runFolder, "patches", `${folderName(worktree + Date.now())}.patch`)
  const undo = await writeUndo(store, root, applied, patch)
  const left = ignored.map(({ path }) => path)
  const note = [
    `"${label}" was merged: ${listed(changes.map(({ path }) => path))}.`,
    left.length > 0 && `Git ignores ${listed(left)}, so its changes there stay in ${worktree}.`,
    undo && `To undo: ${undo}`,
  ]
  return { merged: true, isKept: left.length > 0, note: note.filter(Boolean).join(" ") }
}
