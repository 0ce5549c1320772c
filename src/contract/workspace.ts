import { mkdirSync } from "node:fs"
import { join, resolve } from "node:path"
import type { ContractContext } from "../engine/machine.ts"
import { lock, tryLock } from "../git/lock.ts"
import { openRepository, type Repository } from "../git/repository.ts"
import { Snapshots } from "../git/snapshots/snapshots.ts"
import { folderName, Store } from "../git/snapshots/store.ts"
import { TrialCopy } from "../git/worktree/trial-copy.ts"
import { Worktree } from "../git/worktree/worktree.ts"
import { UserError } from "../util/errors.ts"
import type { Place } from "./place.ts"

/** The files that a contract works on. */
export interface Workspace {
  /** The user's working tree. */
  home: Repository
  /** Where the workers work: `home`, or the worktree. */
  tree: Repository
  worktree: Worktree | undefined
  /** Of `tree`. */
  snapshots: Snapshots
  /** Of `tree`, for running the checks on other files. */
  copy: TrialCopy
  /** What the snapshots' files hold. */
  store: Store
  /** The contract's private folder in the run. */
  folder: string
}

interface Wanted {
  home: Repository
  runFolder: string
  placeFor(hasWorktree: boolean): Place
  /** The ignored files that snapshots must hold all the same. */
  isGuarded(path: string): boolean
}

export const directoryOf = ({ root, prefix }: Repository) => resolve(root, prefix)

/** Takes a place to work in, and holds it until `use` ends. `isNew`: a worktree was made for it just now. */
export async function withWorkspace<T>(
  context: ContractContext,
  { home, runFolder, placeFor, isGuarded }: Wanted,
  use: (workspace: Workspace, isNew: boolean) => Promise<T>,
): Promise<T> {
  const candidate = new Worktree(home.root, runFolder, context.id)
  const place = placeFor(candidate.exists)
  if (place === "gone") throw new UserError(`The contract's worktree, ${candidate.root}, is gone. Start a new run.`)
  const release =
    place === "home" ? await lockHome(home, context) : place === "home-if-free" ? tryLock(home) : undefined
  try {
    const worktree = release ? undefined : candidate
    const isNew = !!worktree && place !== "kept-worktree"
    await (isNew ? worktree.create(context.signal) : worktree?.reopen(context.signal))
    if (worktree) mkdirSync(join(worktree.root, home.prefix), { recursive: true })
    const tree = worktree ? await openRepository(join(worktree.root, home.prefix)) : home
    const store = new Store(runFolder)
    const folder = join(runFolder, "contracts", folderName(context.id))
    const snapshots = await Snapshots.open(tree.root, store, join(folder, worktree ? "worktree" : "home"), isGuarded)
    const copy = new TrialCopy(tree, snapshots, join(folder, "copy"))
    return await use({ home, tree, worktree, snapshots, copy, store, folder }, isNew).finally(() => copy.remove())
  } finally {
    release?.()
  }
}

export function lockHome(home: Repository, context: ContractContext): Promise<() => void> {
  return lock(home, context.signal, (file) =>
    context.note(`Waiting for another contract to finish in ${home.root}. If none is running, delete ${file}.`),
  )
}
