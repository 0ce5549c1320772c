import { join } from "node:path"
import { Gate } from "../engine/gate.ts"
import { lockFile } from "./lock.ts"
import { commonDirOf } from "./private-git.ts"
import type { Repository } from "./repository.ts"

const gate = new Gate(1)

/** Makes, removes and merges worktrees one at a time: git's list of them bears one writer, and no copy may see half a merge. */
export function inTurn<T>(work: () => Promise<T>, signal = new AbortController().signal): Promise<T> {
  return gate.through(signal, work)
}

/** Keeps the waiters of this process in their order. */
const checkQueues = new Map<string, Gate>()

/**
 * Runs the checks of one repository one at a time, among all its working trees and all processes, since tests use
 * fixed ports and files. `home` is the user's working tree. `waiting` is as for `lockFile`.
 */
export async function inCheckTurn<T>(
  home: Repository,
  signal: AbortSignal,
  work: () => Promise<T>,
  waiting: (file: string) => void = () => {},
): Promise<T> {
  const file = join(await commonDirOf(home.root), "opencode-workflow-checks.lock")
  const queue = checkQueues.get(file) ?? new Gate(1)
  checkQueues.set(file, queue)
  return queue.through(signal, async () => {
    const release = await lockFile(file, signal, waiting)
    return work().finally(release)
  })
}
