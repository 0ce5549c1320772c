import { randomUUID } from "node:crypto"
import { mkdirSync, readFileSync, renameSync, rmSync, unlinkSync, writeFileSync } from "node:fs"
import { join } from "node:path"
import * as z from "zod/mini"
import { namesIn } from "../git/files.ts"
import { logError } from "../util/log.ts"
import { livingProcess, processMark } from "../util/process-mark.ts"
import { projectFolder } from "./folders.ts"
import type { Wish } from "./requests.ts"
import type { RunStore } from "./store.ts"

const FILE = /^(starting-[\w-]+)\.(?:go|pause)$/

const DONE = {
  stop: "The run that was about to begin is stopped, and starts no step.",
  pause: "The run that was about to begin is paused, and starts no step. To go on: `/workflow resume`.",
  go: "The run that was paused before it began goes on.",
}

const Asked = z.object({ process: z.string(), chatId: z.optional(z.string()), name: z.optional(z.string()) })

/** Which runs are meant. What is left out fits any. */
export interface Scope {
  chatId?: string
  /** Of a workflow, or a run's id. */
  name?: string
}

/**
 * A run that has been asked for and has yet to begin, as a file that any process can find.
 * A pause renames the file, and a stop deletes it. So does the run as it begins, and only one of them can.
 */
export class Starting {
  readonly id = `starting-${randomUUID()}`
  #path: string | undefined

  constructor(directory: string, scope: Scope = {}) {
    try {
      const folder = projectFolder(directory)
      const path = join(folder, this.id)
      mkdirSync(folder, { recursive: true, mode: 0o700 })
      writeFileSync(`${path}.go`, JSON.stringify({ process: processMark(process.pid), ...scope }), { mode: 0o600 })
      this.#path = path
    } catch (error) {
      // Its journal cannot be written either, and the run will say so.
      logError("A run's start could not be recorded", error)
    }
  }

  /** Gives what the user has asked of the run so far. From now on they must ask the run itself. */
  end(): Wish {
    const path = this.#path
    this.#path = undefined
    if (!path) return "go"
    // It may be renamed between two tries.
    return (["go", "pause", "go"] as const).find((wish) => succeeds(() => unlinkSync(`${path}.${wish}`))) ?? "stop"
  }
}

/**
 * Stops, pauses or releases the runs that have yet to begin, but for `own`. If there was any, it says so.
 * Call it before you look for a run that is running, or one that begins in between is missed.
 */
export function askStarting(store: RunStore, wish: Wish, scope: Scope, own?: Starting): string | undefined {
  const asked = meant(store, scope, own).filter((path) => ask(path, wish))
  return asked.length > 0 ? DONE[wish] : undefined
}

export const isStarting = (store: RunStore, scope: Scope) => meant(store, scope).length > 0

function meant(store: RunStore, scope: Scope, own?: Starting): string[] {
  const ids = namesIn(store.root).flatMap((name) => FILE.exec(name)?.[1] ?? [])
  const paths = ids.filter((id) => id !== own?.id).map((id) => join(store.root, id))
  return paths.filter((path) => isMeant(path, store, scope))
}

function ask(path: string, wish: Wish): boolean {
  const [going, paused] = [`${path}.go`, `${path}.pause`]
  if (wish === "pause") return succeeds(() => renameSync(going, paused))
  if (wish === "go") return succeeds(() => renameSync(paused, going))
  return succeeds(() => unlinkSync(going)) || succeeds(() => unlinkSync(paused))
}

function isMeant(path: string, store: RunStore, { chatId, name }: Scope): boolean {
  const file = [`${path}.go`, `${path}.pause`].find((each) => read(each))
  const asked = file && read(file)
  if (!asked) return false
  if (!livingProcess(asked.process)) {
    rmSync(file, { force: true })
    return false
  }
  if (chatId && asked.chatId !== chatId) return false
  return !name || !asked.name || store.meansSame(name, asked.name)
}

function read(file: string): z.infer<typeof Asked> | undefined {
  try {
    return Asked.parse(JSON.parse(readFileSync(file, "utf8")))
  } catch {
    return undefined
  }
}

function succeeds(action: () => void): boolean {
  try {
    action()
    return true
  } catch {
    return false
  }
}
