import { existsSync, rmSync, writeFileSync } from "node:fs"
import { join } from "node:path"
import type { ContractEvent } from "../engine/contract-events.ts"
import type { RunEvent } from "../engine/events.ts"
import { trimStore } from "../git/snapshots/trim.ts"
import { keptWorktrees } from "../git/worktree/worktree.ts"
import { logged } from "../util/log.ts"
import { claim } from "./owner.ts"
import type { RunStore } from "./store.ts"

/** The latest runs are the likeliest to be resumed, which is quicker with their snapshots whole. */
const KEPT_WHOLE = 3

const markOf = (runFolder: string) => join(runFolder, "snapshots", "trimmed")

/** Call when a run is resumed, as it may take new snapshots. */
export function unmarkTrimmed(runFolder: string): void {
  rmSync(markOf(runFolder), { force: true })
}

/** Takes the copies of the whole project out of older runs, leaving all that a resume or an undo needs. Never rejects. */
export async function trimOldRuns(store: RunStore): Promise<void> {
  const withSnapshots = store.recent().filter(({ runId }) => existsSync(join(store.folder(runId), "snapshots")))
  for (const { runId } of withSnapshots.slice(KEPT_WHOLE))
    await trim(store, runId).catch(logged(`The snapshots of run ${runId} could not be trimmed`))
}

async function trim(store: RunStore, runId: string): Promise<void> {
  const folder = store.folder(runId)
  if (existsSync(markOf(folder)) || keptWorktrees(folder).length > 0) return
  // It is read again once it is ours, but not claimed for nothing each time that a run starts.
  const release = neededIn(store.read(runId).events) && claim(folder)
  if (!release) return
  try {
    const needed = neededIn(store.read(runId).events)
    if (!needed) return
    await trimStore(folder, needed)
    writeFileSync(markOf(folder), "")
  } finally {
    release()
  }
}

/** Nothing if all is needed: the snapshot before an unfinished round may be the only copy of what its worker destroyed. */
function neededIn(all: RunEvent[]): string[] | undefined {
  const events = all.filter((event) => event.type === "contract")
  const unfinished = new Set<string>()
  for (const { id, event } of events) {
    if (event.type === "round.started") unfinished.add(id)
    if (event.type === "round.finished") unfinished.delete(id)
  }
  return unfinished.size > 0 ? undefined : [...new Set(events.flatMap(({ event }) => neededBy(event)))]
}

/** The objects that a later resume may read. A round's `files` serve only until that round is over. */
function neededBy(event: ContractEvent): string[] {
  const changes = "work" in event ? event.work : "changes" in event ? event.changes : undefined
  const ids = [changes?.before, changes?.after, "generated" in event && event.generated, "git" in event && event.git]
  return ids.filter((id) => typeof id === "string")
}
