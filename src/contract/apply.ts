import type { ContractEvent } from "../engine/contract-events.ts"
import { openRepository } from "../git/repository.ts"
import { UserError } from "../util/errors.ts"
import { listed } from "../util/lists.ts"
import { merge, undoAtHome } from "./deliver.ts"
import { History } from "./history.ts"
import { deliverable, keepDrafts } from "./work.ts"
import { inKeptCopy, lockHome } from "./workspace.ts"

export interface Kept {
  id: string
  repo: string
  runFolder: string
  past: ContractEvent[]
  record(event: ContractEvent): Promise<void>
}

/** Brings the work that a contract left in its copy into the user's tree, unchecked. Says what it did. */
export async function applyWork({ id, repo, runFolder, past, record }: Kept): Promise<string> {
  const history = new History(past, record)
  if (history.unguardedRound || history.openMerge) {
    throw new UserError("The run crashed before its work was held against the contract's paths. Resume it first.")
  }
  const home = await openRepository(repo)
  const context = { id, signal: new AbortController().signal, note() {} }
  const workspace = await inKeptCopy({ home, runFolder, context, named: [] })
  const release = await lockHome(home, context)
  try {
    const worked = { history, workspace }
    await keepDrafts(worked)
    const { applied, conflicts } = await merge(worked, await deliverable(worked))
    if (conflicts.length > 0) {
      throw new UserError(
        `Nothing was applied, as the work conflicts with other changes to ${listed(conflicts)}. Resume to have it carried over to your files as they are now.`,
      )
    }
    const { undo } = await undoAtHome(worked)
    await history.record({ type: "applied", undo })
    await workspace.worktree?.remove()
    const ignored = history.stayedBehind
    return [
      `Applied, with no check run: ${
        listed(
          applied.map(({ path }) => path),
          30,
        ) || "your files had it all"
      }.`,
      ignored.length > 0 && `Not applied, as git ignores it: ${listed(ignored)}.`,
      undo && `To undo: ${undo}`,
    ]
      .filter(Boolean)
      .join("\n")
  } catch (error) {
    if (history.openMerge) await history.record({ type: "unmerged" })
    await workspace.worktree?.keep(history.last("branched")?.branch)
    throw error
  } finally {
    release()
  }
}
