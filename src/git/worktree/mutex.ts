import { Gate } from "../../util/gate.ts"
import { checkLockOf, takeCheckTurn } from "../check-turns.ts"
import type { Repository } from "../repository.ts"

const gate = new Gate(1)

/** Makes, removes and merges worktrees one at a time: git's list of them bears one writer, and no copy may see half a merge. */
export function inTurn<T>(work: () => Promise<T>, signal = new AbortController().signal): Promise<T> {
  return gate.through(signal, work)
}

/** Keeps the waiters of this process in their order. */
const checkQueues = new Map<string, Gate>()

/** Runs checks in their repository's turn. `home` is the user's working tree. `waiting` is as for `lockFile`. */
export async function inCheckTurn<T>(
  home: Repository,
  signal: AbortSignal,
  work: () => Promise<T>,
  waiting: (file: string) => void = () => {},
): Promise<T> {
  const file = await checkLockOf(home.root)
  const queue = checkQueues.get(file) ?? new Gate(1)
  checkQueues.set(file, queue)
  return queue.through(signal, async () => {
    const release = await takeCheckTurn(file, signal, waiting)
    return work().finally(release)
  })
}
