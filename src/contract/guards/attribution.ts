import { appendFileSync, existsSync, realpathSync, writeFile, writeFileSync } from "node:fs"
import { basename, dirname, join, posix, relative, resolve } from "node:path"
import type { SavedChanges } from "../../engine/contract-events.ts"
import type { ToolCall } from "../../engine/host.ts"
import { changedAt, foldersOf, statOf, textOf } from "../../git/files.ts"
import { type Save, watchSaves } from "../../git/saves.ts"
import { checkedOutSince, type GitState } from "../../git/state.ts"
import { type Change, isSame } from "../../git/store.ts"
import { append } from "../../lists.ts"
import { directoryOf, type Site } from "../site.ts"

/** A call of the worker's that can write: to `files`, or with none, as a shell can, to any file. */
export interface Call {
  id: string
  from: number
  to?: number
  files: string[]
  command: string
}

const BEAT_MS = 250
/** A worker can outlive the run by a moment. */
const GRACE_MS = 1000
const ANY_CALL: Call = { id: "", from: 0, files: [], command: "" }

/** Writes down the worker's calls and everyone's saves as they happen, so that even a crash leaves the record. */
export async function recordActivity({ folder, tree, store }: Site) {
  const [log, heartbeat] = [join(folder, "activity.jsonl"), join(folder, "heartbeat")]
  const add = (entry: Call | Save) => appendFileSync(log, `${JSON.stringify(entry)}\n`)
  writeFileSync(log, "", { mode: 0o600 })
  writeFileSync(heartbeat, ".")
  const unwatch = await watchSaves(tree.root, store, add)
  const timer = setInterval(() => writeFile(heartbeat, ".", () => {}), BEAT_MS).unref()
  return {
    onCall({ id, writes, input, files, startedAt, endedAt }: ToolCall) {
      if (writes === "no") return
      const paths = files.map((file) => relative(tree.root, realPath(resolve(directoryOf(tree), file))))
      const command = String(input.command ?? "")
      add({ id, from: startedAt, to: endedAt, files: paths.map((path) => path.replaceAll("\\", "/")), command })
    },
    stop() {
      clearInterval(timer)
      unwatch()
    },
  }
}

function realPath(path: string): string {
  return existsSync(path) ? realpathSync.native(path) : join(realPath(dirname(path)), basename(path))
}

/** Who did what in the last round. */
export class Activity {
  readonly calls: Call[]
  readonly #saves = new Map<string, Save[]>()
  readonly #site: Site
  readonly #workerGoneAt: number

  constructor(site: Site) {
    const log = join(site.folder, "activity.jsonl")
    const calls = new Map<string, Call>()
    // A crash can leave half a last line.
    for (const line of textOf(log).split("\n").slice(0, -1)) {
      const entry: Call | Save = JSON.parse(line)
      if ("path" in entry) append(this.#saves, entry.path, entry)
      else calls.set(entry.id, entry)
    }
    // Nobody else works in a worktree.
    this.calls = [...calls.values(), ...(site.worktree || !existsSync(log) ? [ANY_CALL] : [])]
    this.#workerGoneAt = (statOf(join(site.folder, "heartbeat"))?.mtimeMs ?? Date.now()) + GRACE_MS
    this.#site = site
  }

  /** The call that could have changed the file at that time. With none, the change is the user's. */
  callAt(path: string, time: number): Call | undefined {
    // Some file systems keep whole seconds.
    const latest = time % 1000 === 0 ? time + 999 : time
    const open = this.calls.filter(({ from, to = this.#workerGoneAt }) => from <= latest && Math.floor(time) <= to)
    return open.find(({ files }) => files.includes(path)) ?? open.find(({ files }) => files.length === 0)
  }

  /** Splits the changes between two snapshots into the worker's, in order, and the paths that others changed. */
  async split(snapshots: SavedChanges, was: GitState) {
    const { tree, worktree, store } = this.#site
    const changes = await store.changes(snapshots)
    // A file that the user saves and the worker then resets is the same in both.
    const undone = new Set(
      [...this.#saves].flatMap(([path, saves]) => (saves.some((save) => save.version) ? path : [])),
    )
    for (const { path } of changes) undone.delete(path)
    const versions = await store.versionsIn(snapshots.before, undone)
    for (const path of undone) changes.push({ path, before: versions.get(path), after: versions.get(path) })
    const checkedOut = worktree ? new Set() : await checkedOutSince(tree, was)
    const [own, others] = [[] as (Change & { call: Call })[], new Set<string>()]
    for (const { path, before, after } of changes) {
      const saves = this.#saves.get(path) ?? []
      const folderGone = foldersOf(path).flatMap((folder) => this.#saves.get(folder) ?? [])[0]
      const at = (!after && folderGone?.at) || changedAt(join(tree.root, path), was.at)
      let last = before
      for (const { version, at: time } of [...saves, { version: after, at }]) {
        if (isSame(last, version)) continue
        const call = this.callAt(path, time)
        const wasPulled = call?.files.length === 0 && checkedOut.has(`${version?.id ?? ""} ${path}`)
        if (call && !wasPulled) own.push({ path, before: last, after: version, call })
        else others.add(path)
        last = version
      }
    }
    return { own, others, all: changes }
  }
}

/** Whether the call was meant for this very file, unlike a reset or a clean-up that took it along. */
export function isAimedAt({ files, command }: Call, path: string): boolean {
  const resets = /\bgit\b.*\b(checkout|restore|reset|stash|clean|show|cat-file)\b/.test(command)
  return files.includes(path) || (!resets && command.includes(posix.basename(path)))
}
