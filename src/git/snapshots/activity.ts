import { appendFileSync, existsSync, realpathSync, writeFile, writeFileSync } from "node:fs"
import { basename, dirname, join, posix, relative, resolve } from "node:path"
import type { SavedChanges } from "../../engine/contract-events.ts"
import type { CallWait, ToolCall } from "../../engine/host.ts"
import { append } from "../../util/lists.ts"
import { changedAt, foldersOf, statOf, textOf } from "../files.ts"
import type { Repository } from "../repository.ts"
import { type Save, watchSaves } from "./saves.ts"
import type { Snapshots } from "./snapshots.ts"
import { checkedOutSince, type GitState } from "./state.ts"
import { type Change, isSame, type Store } from "./store.ts"

/** Where a worker works. `folder` keeps the record, and nobody else writes in a `worktree`. */
interface Place {
  tree: Repository
  store: Store
  snapshots: Snapshots
  folder: string
  worktree: object | undefined
}

/** A call of the worker's that can write: to `files`, or with none, as a shell can, to any file. */
export interface WorkerCall {
  id: string
  from: number
  to?: number
  files: string[]
  command: string
}

/** A worker's change, with the last call that made it, and everyone's `steps` on the way. */
export type Made = Change & { call: WorkerCall; isIgnored: boolean; steps: (Change & { call?: WorkerCall })[] }

/** A time in which the call with this id waited for a permission, and so wrote nothing. */
interface Wait {
  waiting: string
  from: number
  to?: number
}

const BEAT_MS = 250
/** A worker can outlive the run by a moment. */
const GRACE_MS = 1000
/** Git's log keeps whole seconds. */
const PULL_MS = 2000
/** Files are stamped by a coarser clock than calls are: Linux's by default, and the coarsest. */
const [TICK_MS, LONGEST_TICK_MS] = [4, 20]
const ANY_CALL: WorkerCall = { id: "", from: 0, files: [], command: "" }

/** Writes down the worker's calls and everyone's saves as they happen, so that even a crash leaves the record. */
export async function recordActivity({ folder, tree, snapshots }: Place, onSave: (path: string) => void) {
  const [log, heartbeat] = [join(folder, "activity.jsonl"), join(folder, "heartbeat")]
  const add = (entry: WorkerCall | Wait | Save) => appendFileSync(log, `${JSON.stringify(entry)}\n`)
  const [running, waiting] = [new Set<string>(), new Set<string>()]
  writeFileSync(log, "", { mode: 0o600 })
  writeFileSync(heartbeat, ".")
  const isWorking = () => [...running].some((id) => !waiting.has(id))
  const see = (save: Save) => {
    add(save)
    onSave(save.path)
  }
  const unwatch = await watchSaves(snapshots, see, isWorking)
  const timer = setInterval(() => writeFile(heartbeat, ".", () => {}), BEAT_MS).unref()
  return {
    onCall({ id, writes, input, files, startedAt, endedAt }: ToolCall) {
      if (writes === "no") return
      running[endedAt ? "delete" : "add"](id)
      const paths = files.map((file) => relative(tree.root, realPath(resolve(tree.root, tree.prefix, file))))
      const command = `${input.workdir ? `cd ${input.workdir} && ` : ""}${input.command ?? ""}`
      add({ id, from: startedAt, to: endedAt, files: paths.map((path) => path.replaceAll("\\", "/")), command })
    },
    onWait({ callId, from, to }: CallWait) {
      waiting[to ? "delete" : "add"](callId)
      add({ waiting: callId, from, to })
    },
    stop() {
      clearInterval(timer)
      writeFileSync(heartbeat, ".")
      unwatch()
    },
  }
}

function realPath(path: string): string {
  return existsSync(path) ? realpathSync.native(path) : join(realPath(dirname(path)), basename(path))
}

/** Who did what in the last round. */
export class Activity {
  readonly calls: WorkerCall[]
  readonly #saves = new Map<string, Save[]>()
  readonly #waits = new Map<string, Wait>()
  readonly #place: Place
  readonly #workerGoneAt: number

  constructor(place: Place) {
    const log = join(place.folder, "activity.jsonl")
    const calls = new Map<string, WorkerCall>()
    const ended: WorkerCall[] = []
    // A crash can leave half a last line.
    for (const line of textOf(log).split("\n").slice(0, -1)) {
      const entry: WorkerCall | Wait | Save = JSON.parse(line)
      if ("path" in entry) append(this.#saves, entry.path, entry)
      else if ("waiting" in entry) this.#waits.set(`${entry.waiting} ${entry.from}`, entry)
      else if (entry.to === undefined) calls.set(entry.id, entry)
      else {
        // Some providers use an id again in their next response.
        calls.delete(entry.id)
        ended.push(entry)
      }
    }
    this.calls = [...ended, ...calls.values(), ...(place.worktree || !existsSync(log) ? [ANY_CALL] : [])]
    this.#workerGoneAt = (statOf(join(place.folder, "heartbeat"))?.mtimeMs ?? Date.now()) + GRACE_MS
    this.#place = place
  }

  /** The call that could have changed the file at that time, if any. `next`: when it changed again. */
  callAt(path: string, time: number, next = Number.POSITIVE_INFINITY): WorkerCall | undefined {
    // Some file systems keep whole seconds.
    const latest = time % 1000 === 0 ? time + 999 : time
    const waits = [...this.#waits.values()].filter(
      ({ from, to = Infinity }) => from <= time && latest + LONGEST_TICK_MS < to,
    )
    const open = this.calls.filter(({ id, files, from, to = this.#workerGoneAt }) => {
      if (waits.some(({ waiting }) => waiting === id)) return false
      const isLastWrite = files.length > 0 && next > to + 1
      return from <= latest + (isLastWrite ? LONGEST_TICK_MS : TICK_MS) && Math.floor(time) <= to
    })
    return open.find(({ files }) => files.includes(path)) ?? open.find(({ files }) => files.length === 0)
  }

  /**
   * Splits the changes between two snapshots into the worker's, in order, and the paths that others changed.
   * `steps` has both kinds, by path.
   */
  async split(snapshots: SavedChanges, was: GitState) {
    const { tree, worktree, store } = this.#place
    const changes = await store.changes(snapshots)
    // A file that the user saves and the worker then resets is the same in both.
    const undone = new Set(
      [...this.#saves].flatMap(([path, saves]) => (saves.some((save) => save.version) ? path : [])),
    )
    for (const { path } of changes) undone.delete(path)
    const atStart = await store.versionsIn(snapshots.before, undone)
    for (const path of undone) changes.push({ path, before: atStart.get(path), after: atStart.get(path) })
    const checkedOut = worktree ? undefined : await checkedOutSince(tree, was)
    const [own, others] = [[] as (Change & { call: WorkerCall })[], new Set<string>()]
    const steps = new Map<string, (Change & { call?: WorkerCall })[]>()
    for (const { path, before, after } of changes) {
      const saves = this.#saves.get(path) ?? []
      const folderGone = foldersOf(path).flatMap((folder) => this.#saves.get(folder) ?? [])[0]
      const at = (!after && folderGone?.at) || changedAt(join(tree.root, path), was.at)
      let last = before
      const versions = [...saves, { version: after, at }].filter(
        ({ version }, n, all) => !isSame(version, n > 0 ? all[n - 1]?.version : before),
      )
      for (const [n, { version, at: time }] of versions.entries()) {
        const call = this.callAt(path, time, versions[n + 1]?.at)
        // A pull also sets the user's draft aside, and merges it in again, in versions that no commit has.
        const wasPulled =
          call?.files.length === 0 &&
          checkedOut
            ?.get(path)
            ?.some(
              ({ id, at }) => id === (version?.id ?? "") || (Math.abs(time - at) < PULL_MS && !isAimedAt(call, path)),
            )
        const step = { path, before: last, after: version }
        if (call && !wasPulled) own.push({ ...step, call })
        else others.add(path)
        append(steps, path, { ...step, call: wasPulled ? undefined : call })
        last = version
      }
    }
    return { own, others, steps, all: changes }
  }
}

const WRITES = /(?<![\d&=-])>(?!&| ?\/dev\/)|\b(sed|perl)\b.* -\w*i|\b(tee|cp|mv|rm|ln|touch|patch)\b|write/i

/** Whether the call shows that it writes this file or folder. `pytest a.py` names a file, and does not. */
export function showsWriting({ files, command }: WorkerCall, path: string): boolean {
  const words = (text: string) => ` ${text} `.replace(/[\s\\/;&|()<>"'=,]+/g, " ")
  return files.includes(path) || (words(command).includes(words(posix.basename(path))) && WRITES.test(command))
}

/** Whether the call was meant for this very file, unlike a reset or a clean-up that took it along. */
export function isAimedAt({ files, command }: WorkerCall, path: string): boolean {
  const resets = /\bgit\b.*\b(checkout|restore|reset|stash|clean|show|cat-file)\b/.test(command)
  return files.includes(path) || (!resets && command.includes(posix.basename(path)))
}
