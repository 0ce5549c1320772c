import { expect, test } from "vitest"
import { History } from "../../src/contract/history.ts"
import { placeFor } from "../../src/contract/place.ts"
import type { ContractContext } from "../../src/engine/machine.ts"

const round = { type: "round.started", round: 1 }
const atHome = [{ type: "started" }, round]
const isolated = [{ type: "started", worktree: "/tree" }, round]

test.each([
  ["a new contract", [], false, false, "home-if-free"],
  ["a new one that wants a worktree", [], true, true, "new-worktree"],
  ["work in the user's tree, whatever is wanted now", atHome, true, false, "home"],
  ["work in a worktree, whatever is wanted now", isolated, false, true, "kept-worktree"],
  ["a worktree that was deleted with work in it", isolated, true, false, "gone"],
  ["one that was removed as empty", [...isolated, { type: "ended", status: "stuck" }], true, false, "new-worktree"],
  ["work that passed and was merged", [...isolated, { type: "ended", status: "passed" }], true, false, "home"],
])("%s", (_, past, wantsWorktree, hasWorktree, place) => {
  const history = new History({ past } as unknown as ContractContext)
  expect(placeFor(history, wantsWorktree, hasWorktree)).toBe(place)
})
