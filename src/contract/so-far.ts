// Reads a contract's work without writing to anything that the contract uses, since it may be going on.

import { cpSync, existsSync, mkdirSync, writeFileSync } from "node:fs"
import { join } from "node:path"
import { readJson } from "../git/files.ts"
import type { Status } from "../git/repository.ts"
import { Snapshots } from "../git/snapshots/snapshots.ts"
import { type Change, folderName, Store } from "../git/snapshots/store.ts"
import { addChanges } from "../git/snapshots/work.ts"
import { sideFolder } from "../git/worktree/environment.ts"
import { Worktree } from "../git/worktree/worktree.ts"
import { delivered, type Recorded } from "./delivered.ts"
import { latestWork } from "./history.ts"
import { changesSince, type Worked, workOf } from "./work.ts"
import { trialFile } from "./workspace.ts"

export const copyOf = ({ id, home, store }: Recorded) => new Worktree(home.root, store.runFolder, id)

export const folderOf = ({ id, store }: Recorded) => join(store.runFolder, "contracts", folderName(id))

/** All of its work, wherever that is, with what a worker has written up to this moment. */
export async function workSoFar(contract: Recorded, isRunning: boolean): Promise<Change[]> {
  const { history, store } = contract
  const round = history.unguardedRound
  const hasCopy = copyOf(contract).exists
  // Between rounds, the checks try other versions of the files in the copy.
  const isBeingTried = (isRunning && !round) || existsSync(trialFile(folderOf(contract)))
  if (hasCopy && !isBeingTried) return looking(contract, workOf)
  const work = hasCopy ? [] : await delivered(contract)
  if (round && history.hasWorkedInPlace)
    return addChanges(store, work, await looking(contract, (worked) => changesSince(worked, round.files)))
  const saved = latestWork(history.events)
  return work.length > 0 || !saved ? work : store.changes(saved)
}

/** Lends snapshots of our own, which start from the contract's. */
function looking<T>(contract: Recorded, look: (worked: Worked) => Promise<T>): Promise<T> {
  const { history, home, store } = contract
  const [copy, folder] = [copyOf(contract), folderOf(contract)]
  const worktree = copy.exists ? copy : undefined
  const root = worktree?.root ?? home.root
  const own = join(folder, worktree ? "worktree" : "home")
  const start = { ignored: [], included: [], uncommitted: [], ...readJson<Partial<Status>>(join(own, "ignored.json")) }
  const theirs = new Store(worktree ? sideFolder(root) : own).gitDir
  return store.scratch((scratch) => {
    const ours = new Store(scratch).gitDir
    mkdirSync(join(ours, "objects", "info"))
    writeFileSync(join(ours, "objects", "info", "alternates"), `${join(theirs, "objects")}\n`)
    if (existsSync(join(theirs, "index")))
      cpSync(join(theirs, "index"), join(ours, "index"), { preserveTimestamps: true })
    const snapshots = new Snapshots(root, store, scratch, start, home.root)
    const workspace = { home, tree: { ...home, root }, worktree, snapshots, store, folder, close: async () => {} }
    return look({ history, workspace })
  })
}
