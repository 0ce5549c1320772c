import type { History } from "./history.ts"

/** Where a contract is to work. `home` is the user's own tree. */
export type Place =
  /** If another contract is at work there, a new worktree. */
  | "home-if-free"
  /** Its earlier rounds are there, so it waits for its turn. */
  | "home"
  | "new-worktree"
  | "kept-worktree"
  /** The worktree that held its work has been deleted. */
  | "gone"

/** A resume goes back to where the work is. */
export function placeFor(history: History, wantsWorktree: boolean, hasWorktree: boolean): Place {
  if (history.round === 0) return wantsWorktree ? "new-worktree" : "home-if-free"
  const wasIsolated = history.passed ? history.passed.worktree : history.last("started")?.worktree
  if (wasIsolated && hasWorktree) return "kept-worktree"
  if (!wasIsolated || history.passed) return "home"
  // One with no work in it was removed, and is made again.
  const wasEmpty = history.events.at(-1)?.type === "ended" && !history.last("ended")?.worktree
  return wasEmpty ? "new-worktree" : "gone"
}
