import { readlinkSync, rmSync, symlinkSync } from "node:fs"
import { join } from "node:path"
import { setTimeout } from "node:timers/promises"
import { hasCode } from "../errors.ts"
import type { Repository } from "./repository.ts"

const lockFile = ({ gitDir }: Repository) => join(gitDir, "opencode-workflow.lock")

/**
 * Claims the user's working tree for one contract, among all runs and processes. Gives the way to release it,
 * or nothing if it is taken. The lock is a link to its owner's process id, so it is made and filled in one step.
 */
export function tryLock(repository: Repository): (() => void) | undefined {
  const file = lockFile(repository)
  try {
    symlinkSync(String(process.pid), file)
    return () => rmSync(file, { force: true })
  } catch (error) {
    if (!hasCode(error, "EEXIST")) throw error
  }
  try {
    process.kill(Number(readlinkSync(file)), 0)
  } catch (error) {
    if (hasCode(error, "EPERM")) return undefined
    if (!hasCode(error, "ENOENT")) rmSync(file, { force: true })
    return tryLock(repository)
  }
  return undefined
}

/** `waiting` is told the lock's file once, if the wait gets long. */
export async function lock(repository: Repository, signal: AbortSignal, waiting: (file: string) => void) {
  for (let tries = 0; ; tries++) {
    signal.throwIfAborted()
    const release = tryLock(repository)
    if (release) return release
    if (tries === 1200) waiting(lockFile(repository))
    await setTimeout(50)
  }
}
