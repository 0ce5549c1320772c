import { extname, join } from "node:path"
import type { EventOf, FileEdit, RunEvent } from "../engine/events.ts"
import type { FileFindings } from "../engine/execution.ts"
import { statOf } from "../git/files.ts"
import { ifRefused } from "../git/git.ts"
import { visibleFiles } from "../git/repository.ts"
import { marksOf, type Version, versionAt } from "../git/versions.ts"
import { append } from "../util/lists.ts"

/** Among which a file that is missing is looked for. */
const MAX_NEW_FILES = 2000

type Edited = EventOf<"file.edited">

/** Holds what a run's steps wrote and read against the files as they are now. It reads no others, unless one is missing. */
export async function compareWithFiles(events: readonly RunEvent[], directory: string): Promise<FileFindings> {
  const histories = new Map<string, Edited[]>()
  const reads = new Map<string, Record<string, string>>()
  for (const event of events) {
    if (event.type === "file.edited") append(histories, event.edit.path, event)
    if (event.type === "step.finished") reads.set(event.id, event.read ?? {})
    if (event.type !== "step.undone") continue
    for (const path of event.files)
      histories.set(path, histories.get(path)?.filter(({ steps }) => !steps.includes(event.id)) ?? [])
  }
  const ids = new Map<string, Version["id"]>()
  const undone = new Map<string, string[]>()
  let newFiles: Promise<NewFile[]> | undefined
  for (const [path, history] of histories) {
    const now = versionAt(join(directory, path))
    ids.set(path, now.id)
    const gone = history.slice(
      standing(
        history.map(({ edit }) => edit),
        now,
      ),
    )
    if (gone.length > 0 && now.id === null) {
      newFiles ??= filesWrittenSince(directory, events[0]?.at ?? 0, histories)
      if (
        wasMoved(
          gone.map(({ edit }) => edit),
          await newFiles,
        )
      )
        continue
    }
    for (const step of new Set(gone.flatMap(({ steps }) => steps))) append(undone, step, path)
  }
  const outdated = new Map<string, string[]>()
  for (const [step, read] of reads) {
    for (const [path, seen] of Object.entries(read)) {
      if (!ids.has(path)) ids.set(path, versionAt(join(directory, path)).id)
      const history = histories.get(path) ?? []
      // What the run itself made of a file is no news.
      if (ids.get(path) !== seen && ids.get(path) !== history.at(-1)?.edit.after) append(outdated, step, path)
    }
  }
  return { undone, outdated }
}

/** How many of a file's edits, from the first, still stand. Undoing takes the latest first. */
function standing(edits: FileEdit[], now: Version): number {
  const left = edits.findLastIndex(({ after }) => after === now.id)
  const met = edits.findLastIndex(({ before }) => before === now.id)
  if (left >= 0 || met >= 0) return Math.max(left + 1, met)
  const reset = edits.findIndex(({ committed }) => committed === now.id)
  if (reset >= 0) return reset
  if (now.id === null || now.text === undefined) return edits.length
  // The file is as it never was in the run, so someone has worked on it since.
  const marks = marksOf(now.text)
  let count = edits.length
  for (const [index, { before, added, removed }] of [...edits.entries()].reverse()) {
    if (added.length + removed.length === 0) continue
    const isBack = removed.length === 0 || share(removed, marks) > 0.5
    if (before === null || !isBack || share(added, marks) >= 0.25) break
    count = index
  }
  return count
}

function share(some: number[], marks: Set<number>): number {
  return some.filter((mark) => marks.has(mark)).length / (some.length || 1)
}

interface NewFile {
  extension: string
  id: Version["id"]
  marks: Set<number>
}

async function filesWrittenSince(directory: string, time: number, known: Map<string, unknown>): Promise<NewFile[]> {
  const paths = (await visibleFiles(directory).catch(ifRefused)) ?? []
  const written = paths.filter((path) => !known.has(path) && (statOf(join(directory, path))?.ctimeMs ?? 0) > time)
  return written.slice(0, MAX_NEW_FILES).map((path) => {
    const { id, text = "" } = versionAt(join(directory, path))
    return { extension: extname(path), id, marks: marksOf(text) }
  })
}

/** A copy with another extension is more likely a backup or a patch. */
function wasMoved(edits: FileEdit[], files: NewFile[]): boolean {
  const { path = "", after } = edits.at(-1) ?? {}
  const added = edits.flatMap((edit) => edit.added)
  return files.some(
    ({ extension, id, marks }) => extension === extname(path) && (id === after || share(added, marks) >= 0.75),
  )
}
