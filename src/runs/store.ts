import { randomBytes } from "node:crypto"
import { existsSync, mkdirSync, readdirSync, rmSync, statSync } from "node:fs"
import { join } from "node:path"
import { setImmediate, setTimeout as sleep } from "node:timers/promises"
import type { RunEvent } from "../engine/events.ts"
import type { Journal } from "../engine/recorder.ts"
import { RunState } from "../engine/state.ts"
import { KEPT_INDEX } from "../git/snapshots/run-files.ts"
import { pruneCopies } from "../git/worktree/warm.ts"
import { keptWorktrees } from "../git/worktree/worktree.ts"
import { foldName, stemOf } from "../script/find/files.ts"
import { hasCode, messageOf, UserError } from "../util/errors.ts"
import { logError } from "../util/log.ts"
import { projectFolder } from "./folders.ts"
import { JournalReader, openJournal, requireRoom } from "./journal.ts"
import { claim, ownerOf } from "./owner.ts"
import { POLL_MS, sendRequest } from "./requests.ts"

const STOP_WAIT_MS = 30_000
const JOURNALS_AT_ONCE = 50
const DAY_MS = 24 * 60 * 60_000

/** A run that this process owns, until its journal is closed. */
export interface OwnedRun {
  runId: string
  folder: string
  /** Of the earlier executions. */
  events: RunEvent[]
  journal: Journal
}

/** A project's stored runs. In place of a run's id, a workflow's name means its latest run, and nothing the latest of all. */
export class RunStore {
  readonly root: string
  readonly #directory: string

  constructor(directory: string) {
    this.#directory = directory
    this.root = projectFolder(directory)
  }

  folder(runId: string): string {
    return join(this.root, runId)
  }

  create(): OwnedRun {
    const time = new Date().toISOString().replace(/\D/g, "")
    return this.#own(`${time.slice(0, 8)}-${time.slice(8, 14)}-${randomBytes(2).toString("hex")}`)
  }

  reopen(runId?: string): OwnedRun {
    return this.#own(this.#resolve(runId))
  }

  /** Adds an event to a run that has ended. */
  append(runId: string, event: RunEvent): void {
    const { journal } = this.#own(runId)
    try {
      journal.append(event)
    } finally {
      journal.close()
    }
  }

  /** Newest first. A run that cannot be read is listed as failed, with the reason. */
  list(limit = 20): RunState[] {
    return this.recent()
      .slice(0, limit)
      .map(({ runId, touchedAt }) => {
        try {
          return this.#read(runId).state
        } catch (error) {
          return unreadable(runId, touchedAt, messageOf(error))
        }
      })
  }

  read(runId?: string): { events: RunEvent[]; state: RunState } {
    return this.#read(this.#resolve(runId))
  }

  /** Calls the listener now and at each change, whichever process runs the run. Gives the function that ends it. */
  follow(runId: string, listener: (state: RunState) => void): () => void {
    const reader = new JournalReader(this.#journal(runId))
    let state: RunState | undefined
    const poll = () => {
      try {
        const isOwned = state?.status === "running" ? ownerOf(this.folder(runId)) : true
        const events = reader.read()
        if (events.length === 0 && isOwned) return
        if (state) for (const event of events) state.apply(event)
        state ??= RunState.from(events)
        if (!isOwned && events.length === 0) markCrashed(state)
      } catch (error) {
        // Pruned or damaged: what was read stays on view.
        if (!hasCode(error, "ENOENT")) logError(`Run ${runId} can no longer be followed`, error)
        return clearInterval(timer)
      }
      listener(state)
    }
    const timer = setInterval(poll, POLL_MS).unref()
    poll()
    return () => clearInterval(timer)
  }

  /** Asks the run's owner to stop it, and waits until it has. With no id, it is the latest run that is running. */
  async stop(runId?: string): Promise<string> {
    const id = runId ? await this.find(runId) : this.recent().find((run) => ownerOf(this.folder(run.runId)))?.runId
    if (!id) throw new UserError("No workflow is running in this project.")
    const folder = this.folder(id)
    const owner = ownerOf(folder)
    if (!owner) throw new UserError(`Run ${id} is not running.`)
    sendRequest(folder, { type: "stop" })
    for (const deadline = Date.now() + STOP_WAIT_MS; ownerOf(folder); await sleep(POLL_MS / 4)) {
      if (Date.now() > deadline) throw new UserError(`Run ${id} has not stopped. End its process, ${owner}.`)
    }
    return id
  }

  skip(runId: string, stepId: string): void {
    sendRequest(this.folder(this.#resolve(runId)), { type: "skip", stepId })
  }

  /** Deletes old runs and the warm copy, but nothing that is running or holds unmerged work. Gives the runs' ids. */
  prune({ keep = 0, olderThanDays = 0 }: { keep?: number; olderThanDays?: number }): string[] {
    const pruned: string[] = []
    for (const { runId, touchedAt } of this.recent().slice(keep)) {
      const folder = this.folder(runId)
      if (Date.now() - touchedAt < olderThanDays * DAY_MS || keptWorktrees(folder).length > 0) continue
      if (!claim(folder)) continue
      rmSync(folder, { recursive: true })
      pruned.push(runId)
    }
    pruneCopies(this.root)
    rmSync(join(this.root, KEPT_INDEX), { force: true })
    return pruned
  }

  #journal(runId: string): string {
    return join(this.folder(runId), "journal.jsonl")
  }

  /** Newest first, without reading any. */
  recent(): { runId: string; touchedAt: number }[] {
    return (existsSync(this.root) ? readdirSync(this.root, { withFileTypes: true }) : [])
      .flatMap((entry) => {
        const file = entry.isDirectory() && statSync(this.#journal(entry.name), { throwIfNoEntry: false })
        return file ? [{ runId: entry.name, touchedAt: file.mtimeMs }] : []
      })
      .sort((a, b) => b.touchedAt - a.touchedAt || b.runId.localeCompare(a.runId))
  }

  /** A run's id. It lets the process do other work while it looks through many runs. */
  async find(runId?: string): Promise<string> {
    const search = this.#search(runId)
    for (let step = search.next(); ; step = search.next()) {
      if (step.done) return step.value
      await setImmediate()
    }
  }

  #resolve(runId: string | undefined): string {
    const search = this.#search(runId)
    for (let step = search.next(); ; step = search.next()) if (step.done) return step.value
  }

  /** Yields between batches of journals. */
  *#search(runId: string | undefined): Generator<void, string> {
    if (runId && /^[\w-]+$/.test(runId) && existsSync(this.#journal(runId))) return runId
    const ids = this.recent().map((run) => run.runId)
    if (ids.length === 0) throw new UserError("This project has no runs yet. Run a workflow first.")
    const names = runId === undefined ? undefined : [runId, stemOf(runId)].map(foldName)
    for (const [index, id] of ids.entries()) {
      if (!names || id === runId || this.namesOf(id).some((name) => names.includes(name))) return id
      if (index % JOURNALS_AT_ONCE === 0) yield
    }
    throw new UserError(`This project has no run "${runId}". The latest are: ${ids.slice(0, 5).join(", ")}.`)
  }

  /** What a run's workflow goes by, folded. None if the run cannot be read. */
  namesOf(runId: string): string[] {
    const start = this.startOf(runId)
    return start ? [start.name, stemOf(start.sources[0]?.path ?? "")].map(foldName) : []
  }

  /** Whether two words, each a run's id or a workflow's name, can stand for the same run. */
  meansSame(one: string, other: string): boolean {
    const namesFor = (word: string) => [word, stemOf(word)].map(foldName)
    const fits = (runId: string, name: string) => this.namesOf(runId).some((each) => namesFor(name).includes(each))
    return namesFor(one).some((name) => namesFor(other).includes(name)) || fits(one, other) || fits(other, one)
  }

  /** Its first event, which is quick to read. Nothing if the run cannot be read. */
  startOf(runId: string): RunState["start"] | undefined {
    try {
      return new JournalReader(this.#journal(runId)).start()
    } catch {
      return undefined
    }
  }

  #read(runId: string) {
    // The owner is looked at first: a run that ends in between has then written its end.
    const isOwned = ownerOf(this.folder(runId))
    const events = new JournalReader(this.#journal(runId)).read()
    if (events.length === 0) throw new UserError(`Run ${runId} ended before anything was recorded. Start a new run.`)
    const state = RunState.from(events)
    if (!isOwned) markCrashed(state)
    return { events, state }
  }

  #own(runId: string): OwnedRun {
    const folder = this.folder(runId)
    const path = this.#journal(runId)
    let release: (() => void) | undefined
    try {
      mkdirSync(folder, { recursive: true, mode: 0o700 })
      // Now that the project has a folder, this records which project it is.
      projectFolder(this.#directory)
      release = claim(folder)
      if (!release) {
        throw new UserError(
          `Run ${runId} is already running, in process ${ownerOf(folder)}. Wait for it, or stop it first.`,
        )
      }
      const reader = new JournalReader(path)
      const events = existsSync(path) ? reader.read() : []
      if (events.length > 0) requireRoom(path, reader.bytes)
      const journal = openJournal(path, reader.bytes)
      const close = () => {
        journal.close()
        if (existsSync(folder)) release?.()
      }
      return { runId, folder, events, journal: { ...journal, close } }
    } catch (error) {
      release?.()
      if (error instanceof UserError) throw error
      throw new UserError(
        `The run cannot be recorded in ${folder} (${messageOf(error)}). Make room there${existsSync(path) ? ", and resume" : ", or set XDG_DATA_HOME to another folder"}.`,
      )
    }
  }
}

function end(state: RunState, status: "stopped" | "failed", message: string): RunState {
  const at = state.updatedAt
  state.apply({ type: "problem", at, problem: { kind: "stop", message } })
  state.apply({ type: "run.ended", at, status, result: null })
  return state
}

function markCrashed(state: RunState): void {
  if (state.status === "running") end(state, "stopped", "The process that ran it ended before the run did.")
}

function unreadable(runId: string, at: number, message: string): RunState {
  const blank = { description: message, phases: [], sources: [], seed: 0, limits: {}, directory: "" }
  return end(new RunState({ type: "run.started", at, runId, name: "(unreadable)", ...blank }), "failed", message)
}
