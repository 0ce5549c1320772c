import { join } from "node:path"
import { ifRefused } from "../git/git.ts"
import { filesBetween, ignoredAmong } from "../git/repository.ts"
import { startIn } from "../git/snapshots/snapshots.ts"
import type { Change } from "../git/snapshots/store.ts"
import { takeOut } from "../git/snapshots/undo.ts"
import { UserError } from "../util/errors.ts"
import { listed } from "../util/lists.ts"
import { delivered, isUndone, type Recorded } from "./delivered.ts"
import { copyOf, folderOf, workSoFar } from "./so-far.ts"

/** Takes a contract's work out of the user's tree, and removes its copy. Says what it did, if anything. */
export async function undoWork(contract: Recorded): Promise<string | undefined> {
  const { history, store, home } = contract
  if (history.unguardedRound || history.openMerge)
    throw new UserError("The run crashed in the middle of its work. Resume it first.")
  if (isUndone(history.events)) return undefined
  const copy = copyOf(contract)
  const kept = copy.exists ? await workSoFar(contract, false) : undefined
  const { own, left } = await parted(contract, await delivered(contract))
  const out = await takeOut(store, home.root, own)
  const leftNote = left.length > 0 && `Left as it is, since git ignores it or a commit has changed it: ${listed(left)}.`
  if (!out && !kept) return leftNote || undefined
  await history.record({ type: "undone", work: kept && store.save(kept) })
  if (kept) await copy.remove()
  const branched = history.last("branched")
  const commit = history.last("committed")?.commit.slice(0, 7)
  const parts = [
    out && `Taken out of ${listed(out.paths, 30)}${out.remarks}`,
    leftNote,
    kept && "Its copy, with the work that was not merged, is removed.",
    commit && `No commit was changed, ${commit} included.`,
    branched && `The branch ${branched.branch} stays. It was started from ${branched.from}.`,
  ]
  return parts.filter(Boolean).join(" ")
}

/** The files in which `undo` may take out what the user saved, since in place nothing tells whose a change was. */
export async function filesInDoubt(contract: Recorded): Promise<string[]> {
  const { history } = contract
  if (!history.hasWorkedInPlace || isUndone(history.events)) return []
  return (await parted(contract, await delivered(contract))).own.map(({ path }) => path)
}

/** In place, what a pull has brought is among the changes, and in stored runs so are ignored files. */
async function parted(contract: Recorded, changes: Change[]) {
  const { history, home } = contract
  if (!history.hasWorkedInPlace) return { own: changes, left: [] }
  const start = await startIn(join(folderOf(contract), "home"), home.root)
  const end = history.last("committed") ? `${history.all("committed")[0]?.commit}^` : "HEAD"
  const pulled = (start.commit && (await filesBetween(home.root, start.commit, end).catch(ifRefused))) || []
  const ignored = (await ignoredAmong(home.root, changes)).filter((path) => !start.included.includes(path))
  const left = changes.map(({ path }) => path).filter((path) => pulled.includes(path) || ignored.includes(path))
  return { own: changes.filter(({ path }) => !left.includes(path)), left }
}
