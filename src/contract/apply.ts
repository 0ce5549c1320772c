import type { ContractEvent, SavedChanges } from "../engine/contract-events.ts"
import { openRepository } from "../git/repository.ts"
import { mergeInto } from "../git/snapshots/merge.ts"
import { type Change, reversed } from "../git/snapshots/store.ts"
import { upToDate } from "../git/snapshots/work.ts"
import { UserError } from "../util/errors.ts"
import { listed } from "../util/lists.ts"
import { merge, undoAtHome } from "./deliver.ts"
import { History, latestWork } from "./history.ts"
import { deliverable, keepDrafts, type Worked } from "./work.ts"
import { inKeptCopy, inPlace, lockHome, worktreeOf } from "./workspace.ts"

export interface Kept {
  id: string
  repo: string
  runFolder: string
  past: ContractEvent[]
  record(event: ContractEvent): Promise<void>
  /** Another attempt at the same mission, whose work was the last to be merged. */
  rival?: { label: string; past: ContractEvent[] }
}

/** Brings a contract's work into the user's tree, unchecked, in place of its rival's. Says what it did. */
export async function applyWork({ id, repo, runFolder, past, record, rival }: Kept): Promise<string> {
  const history = new History(past, record)
  if (history.unguardedRound || history.openMerge) {
    throw new UserError("The run crashed before its work was held against the contract's paths. Resume it first.")
  }
  const home = await openRepository(repo)
  const context = { id, signal: new AbortController().signal, note() {} }
  const wanted = { home, runFolder, context, named: [] }
  const workspace = await (worktreeOf(wanted).exists ? inKeptCopy : inPlace)(wanted)
  const release = workspace.worktree ? await lockHome(home, context) : workspace.close
  try {
    const worked = { history, workspace }
    const { store, worktree } = workspace
    const savedIn = (events: ContractEvent[]) => store.changes(latestWork(events) as SavedChanges)
    if (worktree) await keepDrafts(worked)
    const work = await (worktree ? deliverable(worked) : savedIn(past))
    const replaced = rival ? await upToDate(store, home.root, await savedIn(rival.past)) : []
    const { applied, conflicts } = await mergeInPlaceOf(worked, replaced, work)
    if (conflicts.length > 0) {
      const wayOut = worktree
        ? "Resume to have it carried over to your files as they are now."
        : "Take those out first."
      throw new UserError(
        `Nothing was applied, as the work conflicts with other changes to ${listed(conflicts)}. ${wayOut}`,
      )
    }
    const { undo } = await undoAtHome(worked)
    await history.record({ type: "applied", undo })
    await workspace.worktree?.remove()
    const ignored = history.stayedBehind
    return [
      replaced.length > 0 && `Taken out: the work of ${rival?.label}.`,
      `Applied, with no check run: ${
        listed(
          applied.map(({ path }) => path),
          30,
        ) || "your files had it all"
      }.`,
      ignored.length > 0 && `Not applied, as git ignores it: ${listed(ignored)}.`,
    ]
      .filter(Boolean)
      .join("\n")
  } catch (error) {
    if (history.openMerge) await history.record({ type: "unmerged" })
    await workspace.worktree?.keep(history.last("branched")?.branch)
    throw error
  } finally {
    await release()
  }
}

/** On a conflict, what was taken out is put in again. */
async function mergeInPlaceOf(worked: Worked, replaced: Change[], work: Change[]) {
  const { store, home } = worked.workspace
  const out = await mergeInto(store, home.root, replaced.map(reversed))
  if (out.conflicts.length > 0) return out
  const merged = await merge(worked, work)
  if (merged.conflicts.length > 0) await mergeInto(store, home.root, out.applied.map(reversed))
  return merged
}
