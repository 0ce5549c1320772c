// A contract whose work is given as `edits`. No worker and no reviewer starts: the checks alone decide.

import { join } from "node:path"
import { diffText } from "../git/snapshots/patch.ts"
import { makeEdits } from "../git/worktree/run-in-copy.ts"
import { listed } from "../util/lists.ts"
import { checkTree, isGreen, isRed, recordChecks, restoreCopy } from "./checks.ts"
import { mergeAndCheck } from "./deliver.ts"
import { snapshotRound } from "./guard.ts"
import { type Ending, flaky, obstacle } from "./loop.ts"
import type { OpenContract } from "./open.ts"
import { finishRound } from "./steps.ts"
import { verify } from "./verify.ts"
import { deliverable } from "./work.ts"
import { directoryOf } from "./workspace.ts"

/** Once the user sends the work back, a worker goes on from it. */
export const isWorkGiven = ({ spec, history }: OpenContract) => !!spec.edits && !history.sinceReopened

/** Edits that do not pass leave nothing behind, since they can be made again for free. */
export async function mergeEdits(contract: OpenContract): Promise<Ending> {
  const { history, workspace, whyInPlace = "" } = contract
  if (!workspace.worktree) return { status: "cannot-run", message: `Edits are tried only in a copy. ${whyInPlace}` }
  if (workspace.fresh) await workspace.worktree.adopt(workspace.fresh.refs)
  if (history.carried) await history.record({ type: "rebased", conflicts: [] })
  if (history.round > 0) await discard(contract)
  const tried = await tryEdits(contract).catch(async (error) => {
    await discard(contract)
    throw error
  })
  const ending = tried.status === "passed" ? await mergeAndCheck(contract, tried) : tried
  if (ending.status !== "passed") await discard(contract)
  return ending
}

async function tryEdits(contract: OpenContract): Promise<Ending> {
  const { spec, history, context } = contract
  const { home, tree, store } = contract.workspace
  const start = { type: "round.started", round: history.round + 1, files: await snapshotRound(contract) } as const
  await history.record(start)
  const misfit = makeEdits(spec.edits ?? [], home, tree.root)
  await finishRound(contract, start, {
    summary: "",
    worker: "finished",
    tokens: 0,
    cost: 0,
  })
  if (misfit) return { status: "conflict", message: misfit }
  const refused = [...(history.last("round.finished")?.putBack.map(({ path }) => path) ?? []), ...history.stayedBehind]
  if (refused.length > 0)
    return { status: "blocked", message: `${listed(refused)} may not be changed, or git ignores it.` }
  const changes = await deliverable(contract)
  if (changes.length === 0) return { status: "unchanged", message: "The edits change nothing." }
  for (const change of changes)
    await context.permitEdit(directoryOf(home), join(home.root, change.path), await diffText(store, [change]))
  const files = await checkTree(contract, "round")
  if (isRed(history.checks)) return { status: "stuck", message: `With the edits, ${obstacle(contract)}` }
  if (!isGreen(history.checks)) return flaky(history.checks)
  await verify(contract)
  return { status: "passed", message: "The edits pass the checks. No model was asked.", files }
}

async function discard(contract: OpenContract): Promise<void> {
  const { history, workspace } = contract
  await restoreCopy(contract, history.copiedFiles as string)
  await recordChecks(contract, "again", history.checks, { work: workspace.store.save([]) })
}
