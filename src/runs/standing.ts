import { join } from "node:path"
import { type EventOf, HEAD_PATH, type RunEvent } from "../engine/events.ts"
import type { FileFindings } from "../engine/execution.ts"
import { commitOf } from "../git/repository.ts"
import { versionAt } from "../git/snapshots/run-files.ts"
import { append } from "../util/lists.ts"

type Changed = EventOf<"file.changed">

/** Holds the files that a run's steps changed and read against those files as they are now. It reads no others. */
export async function compareWithFiles(events: readonly RunEvent[], directory: string): Promise<FileFindings> {
  const histories = new Map<string, Changed[]>()
  const reads = new Map<string, Record<string, string>>()
  for (const event of events) {
    if (event.type === "file.changed") append(histories, event.path, event)
    if (event.type === "step.finished") reads.set(event.id, event.seen ?? {})
    if (event.type !== "step.undone") continue
    for (const path of event.files)
      histories.set(path, histories.get(path)?.filter(({ steps }) => !steps.includes(event.id)) ?? [])
  }
  const versions = new Map<string, string | null>()
  if (histories.has(HEAD_PATH)) versions.set(HEAD_PATH, (await commitOf(directory, "HEAD")) ?? null)
  function versionNow(path: string) {
    if (!versions.has(path)) versions.set(path, versionAt(join(directory, path)))
    return versions.get(path)
  }

  const undone = new Map<string, string[]>()
  const outdated = new Map<string, string[]>()
  for (const [path, history] of histories) {
    const gone = goneFrom(history, versionNow(path))
    for (const step of new Set(gone.flatMap(({ steps }) => steps))) append(undone, step, path)
    const last = history.at(-1)
    if (last && gone.length === 0 && last.after !== versionNow(path))
      for (const step of last.steps) append(outdated, step, path)
  }
  for (const [step, read] of reads) {
    for (const [path, seen] of Object.entries(read)) {
      // What the run itself made of a file is no news.
      const isNews = versionNow(path) !== seen && versionNow(path) !== histories.get(path)?.at(-1)?.after
      if (isNews && !outdated.get(step)?.includes(path)) append(outdated, step, path)
    }
  }
  return { undone, outdated }
}

/** The changes that came after a file was last as it is now. None if it never was. */
function goneFrom(history: Changed[], now: string | null | undefined): Changed[] {
  const at = history.findLastIndex(({ before, after }) => before === now || after === now)
  if (at < 0) return []
  return history.slice(history[at]?.after === now ? at + 1 : at)
}
