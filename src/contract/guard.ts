// Holds a round's changes against the contract's paths. In the copy what breaks them is put back. In place nothing is.

import { rmSync } from "node:fs"
import { join } from "node:path"
import type { PutBack } from "../engine/contract-events.ts"
import { readJson, writeJson } from "../git/files.ts"
import { applyChanges, dropBytecode, saveCopy } from "../git/snapshots/apply.ts"
import { changedBetween, type IgnoredFiles } from "../git/snapshots/snapshots.ts"
import { type Change, reversed } from "../git/snapshots/store.ts"
import { addChanges } from "../git/snapshots/work.ts"
import { environmentOf } from "../git/worktree/environment.ts"
import { copyAgain } from "../git/worktree/mirror.ts"
import { latestWork } from "./history.ts"
import type { OpenContract } from "./open.ts"
import { changesSince } from "./work.ts"

const BLOCKED = "it is in block_paths"
const NOT_ALLOWED = "it is outside allow_paths"

const ignoredFile = ({ workspace }: OpenContract) => join(workspace.folder, "before-round.json")

/** Whether a check that failed before the work has to pass with the tests as they were. Once it has, feedback may change them. */
export const areTestsFixed = ({ spec, history }: OpenContract) =>
  !spec.edit_tests && !history.sinceReopened && history.failedTests.length > 0

/** Saves what the round's changes are found by, even after a crash. Gives the snapshot. */
export async function snapshotRound(contract: OpenContract): Promise<string> {
  const { snapshots } = contract.workspace
  const files = await snapshots.take()
  writeJson(ignoredFile(contract), await snapshots.ignoredFiles())
  return files
}

export async function guardRound(contract: OpenContract, files: string) {
  const { rules, history } = contract
  const { store, snapshots, tree, worktree } = contract.workspace
  const changes = await changesSince(contract, files)
  const was = readJson<IgnoredFiles>(ignoredFile(contract))
  const ignored = was ? changedBetween(was, await snapshots.ignoredFiles()) : []
  const blocked = ignored.map(({ path }) => path).filter((path) => rules.isBlocked(path))
  // In place the old tests cannot be tried, so they have to stay.
  const keepsTests = !worktree && areTestsFixed(contract)
  const isGuarded = ({ path }: Change) => !rules.mayChange(path) || (keepsTests && rules.isFixedTest(path))
  const [offences, kept] = [changes.filter(isGuarded), changes.filter((change) => !isGuarded(change))]
  const saved = latestWork(history.events)
  const work = store.save(await addChanges(store, saved ? await store.changes(saved) : [], kept))
  const result = { kept, work, putBack: [] as PutBack[], damaged: [] as string[], ignored: [] as string[] }
  if (worktree) {
    dropBytecode(tree.root, changes)
    const reason = (path: string) => (rules.isBlocked(path) ? BLOCKED : NOT_ALLOWED)
    result.putBack = [...(await putBack(contract, offences, reason)), ...(await copyBack(contract, blocked))]
    const others = ignored.filter(({ path }) => !rules.isBlocked(path))
    result.ignored = [...new Set(others.map(({ entry }) => rules.show(entry)))]
  } else result.damaged = [...offences.map(({ path }) => path), ...blocked].map((path) => rules.show(path))
  rmSync(ignoredFile(contract), { force: true })
  return result
}

/** Takes changes out of the copy, after saving each file as it is. */
export async function putBack(contract: OpenContract, changes: Change[], reason: (path: string) => string) {
  const { store, tree } = contract.workspace
  const done = changes.map(({ path }) => setAside(contract, path, reason(path)))
  await applyChanges(store, tree.root, changes.map(reversed))
  return done
}

/** Ignored files are in no snapshot, so the copy gets the user's again. */
async function copyBack(contract: OpenContract, paths: string[]): Promise<PutBack[]> {
  const { home, tree } = contract.workspace
  const moves = environmentOf(tree.root)?.moves ?? []
  const done = paths.map((path) => setAside(contract, path, BLOCKED))
  for (const path of paths) await copyAgain([home.root, tree.root], path, moves)
  return done
}

function setAside(
  { rules, history, workspace: { tree, folder } }: OpenContract,
  path: string,
  reason: string,
): PutBack {
  const saved = saveCopy(tree.root, path, join(folder, "put-back", `round-${history.round}`))
  return { path: rules.show(path), reason, saved }
}
