import { extname, join } from "node:path"
import { type EventOf, type FileEdit, HEAD_PATH, type RunEvent } from "../engine/events.ts"
import type { FileFindings } from "../engine/execution.ts"
import { statOf } from "../git/files.ts"
import { git, ifRefused } from "../git/git.ts"
import { commitOf, filesBetween, visibleFiles } from "../git/repository.ts"
import { marksOf, type Version, versionAt, versionsIn } from "../git/versions.ts"
import { append } from "../util/lists.ts"

/** Among which text that is missing is looked for. */
const MAX_NEW_FILES = 2000
/** With fewer, a text could be found in another file by chance. */
const MIN_MOVED_MARKS = 4

type Edited = EventOf<"file.edited">

/** Holds what a run's steps wrote and read against the files as they are now. It reads no others, unless an edit is missing. */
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
  const outdated = new Map<string, string[]>()
  const repeated = repeatedIn(histories)
  let newFiles: Promise<NewFile[]> | undefined
  for (const [path, history] of histories) {
    if (path === HEAD_PATH) {
      const gone = await goneCommits(history, directory)
      for (const step of new Set(gone.flatMap(({ steps }) => steps))) append(undone, step, path)
      continue
    }
    const now = versionAt(join(directory, path))
    ids.set(path, now.id)
    let gone = goneFrom(history, now)
    if (gone.length > 0 && now.text !== undefined) {
      newFiles ??= filesWrittenSince(directory, events[0]?.at ?? 0, histories)
      // A copy with another extension is more likely a backup or a patch.
      const files = (await newFiles).filter(({ extension }) => extension === extname(path))
      gone = notMoved(gone, now, files, repeated)
    }
    gone.push(...goneMode(history, now))
    const last = history.at(-1)
    if (last && gone.length === 0 && last.edit.after !== now.id)
      for (const step of last.steps) append(outdated, step, path)
    for (const step of new Set(gone.flatMap(({ steps }) => steps))) append(undone, step, path)
  }
  for (const [step, read] of reads) {
    for (const [path, seen] of Object.entries(read)) {
      if (!ids.has(path)) ids.set(path, versionAt(join(directory, path)).id)
      const history = histories.get(path) ?? []
      // What the run itself made of a file is no news.
      const isNews = ids.get(path) !== seen && ids.get(path) !== history.at(-1)?.edit.after
      if (isNews && !outdated.get(step)?.includes(path)) append(outdated, step, path)
    }
  }
  return { undone, outdated }
}

/** The edits of one file that no longer stand. */
function goneFrom(history: Edited[], now: Version): Edited[] {
  const left = history.findLastIndex(({ edit }) => edit.after === now.id)
  const met = history.findLastIndex(({ edit }) => edit.before === now.id)
  if (left >= 0 || met >= 0) return history.slice(Math.max(left + 1, met))
  const reset = history.findIndex(({ edit }) => edit.committed === now.id)
  const gone = reset >= 0 ? history.slice(reset) : []
  if (now.id === null || now.text === undefined) return gone
  // The file is as it never was in the run, so someone has worked on it since.
  const marks = marksOf(now.text)
  const overridden = new Set<number>()
  for (const event of history.slice(0, history.length - gone.length).reverse()) {
    const { before, added, removed, overrides } = event.edit
    if (before !== null && isTakenBack(event.edit, marks, overridden)) gone.unshift(event)
    // What such an edit did to those before it is not known.
    else if (!overrides && added.length + removed.length > 0) break
    else for (const mark of overrides ?? []) overridden.add(mark)
  }
  return gone
}

/** The last moves of HEAD that it no longer has, not even amended or rebased: none of their files has changed in it. */
async function goneCommits(history: Edited[], cwd: string): Promise<Edited[]> {
  async function isGone({ before, after }: FileEdit): Promise<boolean> {
    if (!before || !after || (await git(["rev-list", "--count", after, "^HEAD", "--"], { cwd })) === "0") return false
    const since = new Set(await filesBetween(cwd, before, "HEAD"))
    return !(await filesBetween(cwd, before, after)).some((path) => since.has(path))
  }
  const gone: Edited[] = []
  for (const event of history.toReversed()) {
    if (!(await isGone(event.edit).catch(ifRefused))) break
    gone.push(event)
  }
  return gone
}

function goneMode(history: Edited[], now: Version): Edited[] {
  const last = history.findLast(({ edit }) => edit.isExecutable !== undefined)
  return last && now.id !== null && last.edit.isExecutable !== now.isExecutable ? [last] : []
}

/** `overridden`: the marks that later edits have changed, which tell nothing of this one. */
function isTakenBack(edit: FileEdit, marks: Set<number>, overridden: Set<number>): boolean {
  const isReverted = ({ added, removed }: Pick<FileEdit, "added" | "removed">) =>
    added.length + removed.length >= 3 &&
    removed.every((mark) => marks.has(mark) && !overridden.has(mark)) &&
    added.every((mark) => !marks.has(mark))
  if (edit.places?.some(isReverted)) return true
  const added = edit.added.filter((mark) => !overridden.has(mark))
  const removed = edit.removed.filter((mark) => !overridden.has(mark))
  if (2 * (added.length + removed.length) <= edit.added.length + edit.removed.length) return false
  const isWhole = (removed.length === 0 || share(removed, marks) > 0.5) && share(added, marks) < 0.25
  // One old phrase can come back by chance. With two, a part of the edit was reverted.
  const [back, lost] = [removed.filter((mark) => marks.has(mark)), added.filter((mark) => !marks.has(mark))]
  return isWhole || (back.length >= 2 && lost.length >= 2)
}

function share(some: number[], marks: Set<number>): number {
  return some.filter((mark) => marks.has(mark)).length / (some.length || 1)
}

interface NewFile {
  extension: string
  id: Version["id"]
  marks: Set<number>
  /** In the commit that the run started on. */
  oldMarks: Set<number>
}

async function filesWrittenSince(directory: string, time: number, known: Map<string, unknown>): Promise<NewFile[]> {
  const paths = (await visibleFiles(directory).catch(ifRefused)) ?? []
  const written = paths
    .filter((path) => !known.has(path) && (statOf(join(directory, path))?.ctimeMs ?? 0) > time)
    .slice(0, MAX_NEW_FILES)
  if (written.length === 0) return []
  const old = await versionsIn(directory, await commitOf(directory, `HEAD@{${Math.floor(time / 1000)}}`), written)
  return written.map((path) => {
    const { id, text = "" } = versionAt(join(directory, path))
    return { extension: extname(path), id, marks: marksOf(text), oldMarks: marksOf(old.get(path)?.text ?? "") }
  })
}

/** The marks that the run brought to several files, such as a licence header's. */
function repeatedIn(histories: Map<string, Edited[]>): Set<number> {
  const [seen, repeated] = [new Set<number>(), new Set<number>()]
  for (const history of histories.values())
    for (const mark of new Set(history.flatMap(({ edit }) => edit.added))) (seen.has(mark) ? repeated : seen).add(mark)
  return repeated
}

/** Of one file's missing edits, those whose text has not gone to one of `files`. */
function notMoved(gone: Edited[], now: Version, files: NewFile[], repeated: Set<number>): Edited[] {
  const hasGained = (lost: number[]) => (file: NewFile) =>
    share(lost, file.marks) >= 0.75 && share(lost, file.oldMarks) < 0.75
  const isCopy = ({ id }: NewFile) => id === gone.at(-1)?.edit.after
  if (now.id === null)
    return files.some(isCopy) || files.some(hasGained(gone.flatMap(({ edit }) => edit.added))) ? [] : gone
  // A whole copy of a file that is still there is a backup.
  if (files.some(isCopy)) return gone
  const marks = marksOf(now.text ?? "")
  return gone.filter(({ edit }) => {
    const lost = edit.added.filter((mark) => !marks.has(mark) && !repeated.has(mark))
    return lost.length < MIN_MOVED_MARKS || !files.some(hasGained(lost))
  })
}
