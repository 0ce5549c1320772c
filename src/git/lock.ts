import { readFileSync, rmSync } from "node:fs"
import { join } from "node:path"
import { setTimeout } from "node:timers/promises"
import { hasCode } from "../util/errors.ts"
import { createMarkFile, livingProcess } from "../util/process-mark.ts"
import type { Repository } from "./repository.ts"

export const POLL_MS = 50
const LONG_WAIT_MS = 60_000

/** The state of the process that made the file. Nothing if there is no file. */
export function holderOf(file: string): "living" | "dead" | undefined {
  try {
    return livingProcess(readFileSync(file, "utf8")) ? "living" : "dead"
  } catch (error) {
    if (hasCode(error, "ENOENT")) return undefined
    throw error
  }
}

/** Gives the way to release the file, or nothing if a living process has it. */
export function tryLockFile(file: string): (() => void) | undefined {
  const take = () => (createMarkFile(file) ? () => rmSync(file, { force: true }) : undefined)
  const release = take()
  if (release || holderOf(file) !== "dead") return release
  // Of two processes that find it stale, the slower would remove the lock that the faster has just made.
  const endTakeover = tryLockFile(`${file}.takeover`)
  if (!endTakeover) return undefined
  try {
    if (holderOf(file) === "dead") rmSync(file)
    return take()
  } finally {
    endTakeover()
  }
}

/** Waits until it has the file to itself, among all processes. `waiting` is told the file once, if the wait gets long. */
export async function lockFile(file: string, signal: AbortSignal, waiting: (file: string) => void) {
  for (let waited = 0; ; waited += POLL_MS) {
    signal.throwIfAborted()
    const release = tryLockFile(file)
    if (release) return release
    if (waited === LONG_WAIT_MS) waiting(file)
    await setTimeout(POLL_MS)
  }
}

/** Claims the user's working tree for one contract. Gives the way to release it. */
export function lock(home: Repository, signal: AbortSignal, waiting: (file: string) => void) {
  return lockFile(lockOf(home), signal, waiting)
}

export const tryLock = (home: Repository) => tryLockFile(lockOf(home))

const lockOf = ({ gitDir }: Repository) => join(gitDir, "opencode-workflow.lock")
