// A contract's work as its record shows it, for what the user does with it afterwards.

import type { ContractEvent } from "../engine/contract-events.ts"
import type { Repository } from "../git/repository.ts"
import { type Change, isSaved, reversed, type Store } from "../git/snapshots/store.ts"
import { addChanges } from "../git/snapshots/work.ts"
import { History, latestWork } from "./history.ts"

/** A contract of a run, seen from outside it. */
export interface Recorded {
  id: string
  history: History
  home: Repository
  store: Store
}

/** Whether, after these events, its rounds had changed the user's own tree. */
const isInPlace = (events: ContractEvent[]) => new History(events, async () => {}).hasWorkedInPlace

/** What it has brought into the user's tree: all of it, or only what came after the event `since`. */
export async function delivered({ history, store }: Recorded, since?: ContractEvent): Promise<Change[]> {
  const { events } = history
  const from = since ? events.indexOf(since) : -1
  const workAt = async (end: number) => {
    const saved = latestWork(events.slice(0, end))
    return saved ? (await store.changes(saved)).filter(isSaved) : []
  }
  let work: Change[] = []
  let isUndone = false
  async function add(changes: Change[]) {
    work = await addChanges(store, isUndone ? [] : work, changes.filter(isSaved))
    isUndone = false
  }
  for (const [at, event] of events.entries()) {
    if (at <= from) continue
    if (event.type === "undone") isUndone = true
    if (event.type === "reformatted" || (event.type === "merging" && isConfirmed(events.slice(at + 1))))
      await add(await store.changes(event.changes))
    if (event.type === "round.finished" && isInPlace(events.slice(0, at))) {
      // In place, each round records the work of all rounds so far.
      work = (await workAt(from + 1)).map(reversed)
      isUndone = false
      await add(await workAt(at + 1))
    }
  }
  return work
}

/** Of a merge, by the events after it. */
function isConfirmed(later: ContractEvent[]): boolean {
  const next = later.find(({ type }) => ["merging", "unmerged", "applied", "ended"].includes(type))
  return next?.type === "applied" || next?.type === "ended"
}

/** Whether `undo` has taken its work out, and nothing has brought any in since. */
export function isUndone(events: ContractEvent[]): boolean {
  const last = events.findLast(({ type }) => ["undone", "applied", "round.finished"].includes(type))
  return last?.type === "undone"
}
