import { readFileSync, rmSync } from "node:fs"
import { join } from "node:path"
import { setTimeout } from "node:timers/promises"
import { hasCode } from "../errors.ts"
import { createMarkFile, livingProcess } from "../process-mark.ts"
import type { Repository } from "./repository.ts"

const lockFile = ({ gitDir }: Repository) => join(gitDir, "opencode-workflow.lock")

/**
 * Claims the user's working tree for one contract, among all runs and processes.
 * Gives the way to release it, or nothing if a living process has it.
 */
export function tryLock(repository: Repository): (() => void) | undefined {
  const file = lockFile(repository)
  if (createMarkFile(file)) return () => rmSync(file, { force: true })
  try {
    if (livingProcess(readFileSync(file, "utf8"))) return undefined
    rmSync(file)
  } catch (error) {
    if (!hasCode(error, "ENOENT")) throw error
  }
  return tryLock(repository)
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
