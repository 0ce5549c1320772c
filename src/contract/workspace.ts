import { mkdirSync, rmSync } from "node:fs"
import { rm } from "node:fs/promises"
import { join, resolve } from "node:path"
import type { SavedChanges } from "../engine/contract-events.ts"
import type { ContractContext } from "../engine/machine.ts"
import { readJson } from "../git/files.ts"
import { lock } from "../git/lock.ts"
import type { Repository } from "../git/repository.ts"
import { mergeInto } from "../git/snapshots/merge.ts"
import { Snapshots, saveStart, startIn } from "../git/snapshots/snapshots.ts"
import { folderName, reversed, Store } from "../git/snapshots/store.ts"
import { sideFolder } from "../git/worktree/environment.ts"
import { takeCopy, type WarmCopy } from "../git/worktree/warm.ts"
import { Worktree } from "../git/worktree/worktree.ts"
import { messageOf } from "../util/errors.ts"

/** The files that a contract works on. */
export interface Workspace {
  /** The user's working tree. */
  home: Repository
  /** Where the workers work: the copy, or `home`. */
  tree: Repository
  /** The copy. With none, the contract works in place. */
  worktree?: Worktree
  /** Set if the copy was made in this execution. */
  fresh?: WarmCopy
  /** Of `tree`. */
  snapshots: Snapshots
  /** The run's. */
  store: Store
  /** The contract's private folder in the run. */
  folder: string
  /** Lets others use the place. A copy that `worktree` still holds stays as it is. */
  close(): Promise<void>
}

export interface Wanted {
  home: Repository
  runFolder: string
  context: Pick<ContractContext, "id" | "signal" | "note">
  /** Ignored files that may be part of the work. */
  named: string[]
}

/** The checks would not tell in a copy what they tell in the user's tree. */
export class UnfaithfulCopy extends Error {}

export const directoryOf = ({ root, prefix }: Repository) => resolve(root, prefix)

/** Holds the changes that a trial has made in the copy, while they are there. */
export const trialFile = (folder: string) => join(folder, "trial.json")

export const worktreeOf = ({ home, runFolder, context }: Wanted) => new Worktree(home.root, runFolder, context.id)

const folderOf = ({ runFolder, context }: Wanted) => join(runFolder, "contracts", folderName(context.id))

export async function inNewCopy(wanted: Wanted): Promise<Workspace> {
  const { home, runFolder, context, named } = wanted
  const fresh = await takeCopy(home.root, runFolder, named, context.signal).catch((error) => {
    context.signal.throwIfAborted()
    throw new UnfaithfulCopy(`The project could not be copied: ${messageOf(error)}`)
  })
  const { root, snapshots } = fresh
  const [tree, folder] = [{ ...home, root }, folderOf(wanted)]
  const worktree = new Worktree(home.root, runFolder, context.id, root)
  mkdirSync(directoryOf(tree), { recursive: true })
  saveStart(join(folder, "worktree"), snapshots.start)
  rmSync(trialFile(folder), { force: true })
  return { home, tree, worktree, fresh, snapshots, store: snapshots.store, folder, close: fresh.giveBack }
}

export async function inKeptCopy(wanted: Wanted): Promise<Workspace> {
  const { home, runFolder, context, named } = wanted
  const [worktree, folder, store] = [worktreeOf(wanted), folderOf(wanted), new Store(runFolder)]
  const { root } = worktree
  await worktree.reopen(context.signal)
  const cutShort = readJson<SavedChanges>(trialFile(folder))
  for (const change of cutShort ? await store.changes(cutShort) : []) await mergeInto(store, root, [reversed(change)])
  rmSync(trialFile(folder), { force: true })
  const start = await startIn(join(folder, "worktree"), root, named)
  const snapshots = new Snapshots(root, store, sideFolder(root), start, home.root)
  return { home, tree: { ...home, root }, worktree, snapshots, store, folder, close: async () => {} }
}

/** Waits until no other contract works or merges there. */
export async function inPlace(wanted: Wanted): Promise<Workspace> {
  const { home, runFolder, context, named } = wanted
  const [folder, store] = [folderOf(wanted), new Store(runFolder)]
  const own = join(folder, "home")
  const snapshots = new Snapshots(home.root, store, own, await startIn(own, home.root, named))
  const unlock = await lockHome(home, context)
  return { home, tree: home, snapshots, store, folder, close: async () => unlock() }
}

/** In place, the snapshots are a second copy of the project, which only an unfinished round needs. */
export function dropSnapshots({ folder }: Workspace): Promise<void> {
  return rm(join(folder, "home", "snapshots"), { recursive: true, force: true })
}

export function lockHome(home: Repository, context: Wanted["context"]): Promise<() => void> {
  return lock(home, context.signal, (file) =>
    context.note(`Waiting for another contract to finish in ${home.root}. If none is running, delete ${file}.`),
  )
}
