import { Gate } from "../engine/gate.ts"

const gate = new Gate(1)

/** Makes, removes and merges worktrees one at a time: git's list of them bears one writer, and no copy may see half a merge. */
export function inTurn<T>(work: () => Promise<T>): Promise<T> {
  return gate.through(new AbortController().signal, work)
}
