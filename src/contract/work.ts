// What the workers have changed.

import { join, posix } from "node:path"
import type { FileStat, SavedChanges } from "../engine/contract-events.ts"
import type { ContractContext } from "../engine/machine.ts"
import { ignoredAmong } from "../git/repository.ts"
import { applyChanges } from "../git/snapshots/apply.ts"
import { diffText, lineCounts, oldNames } from "../git/snapshots/patch.ts"
import { type Change, isSame, isSaved, reversed } from "../git/snapshots/store.ts"
import { discarding } from "../git/snapshots/uncommitted.ts"
import { addChanges, upToDate } from "../git/snapshots/work.ts"
import { listed } from "../util/lists.ts"
import { cutMiddle } from "../util/text.ts"
import { type History, latestWork, MAX_LISTED } from "./history.ts"
import type { PathRules } from "./paths.ts"
import { directoryOf, type Workspace } from "./workspace.ts"

export type Worked = { history: History; workspace: Workspace }

/** All of the work, on top of whatever others have done to those files in `root`. In a copy, every change is work. */
export async function workOf(worked: Worked, root = worked.workspace.tree.root): Promise<Change[]> {
  const { history, workspace } = worked
  const { store, worktree } = workspace
  const earlier = await recorded(worked, worktree ? history.workBeforeCopy : latestWork(history.events))
  return upToDate(store, root, await addChanges(store, earlier, worktree ? await deliverable(worked) : []))
}

/** Stored runs have ignored files among their changes. */
async function recorded({ workspace: { store, snapshots } }: Worked, saved: SavedChanges | undefined) {
  const changes = saved ? await store.changes(saved) : []
  return changes.filter((change) => isSaved(change) && !snapshots.isIgnored(change.path))
}

/** To git in the copy, the user's uncommitted work looks like the workers'. Whoever resets the copy does not mean to drop it. */
export async function keepDrafts(worked: Worked): Promise<void> {
  const { store, snapshots, home, tree } = worked.workspace
  const { history } = worked
  const [earlier, latest] = [
    await recorded(worked, history.workBeforeCopy),
    await recorded(worked, latestWork(history.events)),
  ]
  // How the workers left each file that they had changed. Earlier work that is not in the latest, they took out.
  const left = new Map([...earlier.map(reversed), ...latest].map(({ path, after }) => [path, after]))
  const byHand = (await deliverable(worked)).filter(
    ({ path, after }) => !left.has(path) || !isSame(left.get(path), after),
  )
  await applyChanges(store, tree.root, (await discarding(store, home.root, byHand, snapshots.start)).map(reversed))
}

/** From the snapshot `before` to now, or to `after`, but for the files that the checks make anyway. */
export async function changesSince({ history, workspace }: Worked, before: string, after?: string): Promise<Change[]> {
  const { store, snapshots } = workspace
  const id = history.all("checked").findLast(({ stage }) => stage === "baseline")?.generated
  const generated = new Set(id ? (await store.get(id)).toString().split("\0") : [])
  const changes = await snapshots.changes({ before, after: after ?? (await snapshots.take()) })
  return changes.filter(({ path }) => !generated.has(path))
}

/** All that has changed in the copy since it was made. */
export async function deliverable(worked: Worked, files?: string): Promise<Change[]> {
  const start = worked.history.copiedFiles
  return start ? changesSince(worked, start, files) : []
}

type Shown = Worked & { rules: PathRules; context: Pick<ContractContext, "mayShow"> }

/** The paths whose text the user's `read` rules keep from models, under this name or the one that it had. */
export async function withheldAmong(
  { store, home, history }: Pick<Workspace, "store" | "home"> & { history: History },
  changes: Change[],
  mayShow: ContractContext["mayShow"],
) {
  // A later round's changes no longer show the rename.
  const earlier = history.all("round.finished").flatMap(({ files }) => files.filter(({ withheld }) => withheld))
  const known = new Set(earlier.map(({ path }) => posix.join(home.prefix, path)))
  const isDenied = (path: string) => known.has(path) || !mayShow(join(home.root, path), directoryOf(home))
  const withheld = new Set(changes.map(({ path }) => path).filter(isDenied))
  if (withheld.size === 0) return withheld
  for (const [path, old] of await oldNames(store, changes))
    if (withheld.has(old) || withheld.has(path)) withheld.add(path).add(old)
  return withheld
}

/** Changes as people and models see them: tests first, and nothing of what ignored or withheld files hold. */
export async function describeChanges(contract: Shown, changes: Change[], maxChars: number) {
  const { rules } = contract
  const { store, home } = contract.workspace
  const withheld = await withheldAmong({ store, home, history: contract.history }, changes, contract.context.mayShow)
  const ignored = await ignoredAmong(
    home.root,
    changes.filter(({ path }) => rules.names(path)),
  )
  const isShown = ({ path }: Change) => !ignored.includes(path)
  const groups = [true, false].map((isTest) => changes.filter(({ path }) => rules.isTest(path) === isTest))
  const [counts, ...diffs] = await Promise.all([
    lineCounts(store, changes.filter(isShown)),
    ...groups.map((group) =>
      diffText(
        store,
        group.filter((change) => isShown(change) && !withheld.has(change.path)),
      ),
    ),
  ])
  const files = groups
    .flat()
    .slice(0, MAX_LISTED)
    .map(({ path }): FileStat => {
      const stat = { path: rules.show(path), added: 0, removed: 0, ...counts.get(path), test: rules.isTest(path) }
      return withheld.has(path) ? { ...stat, withheld: true } : stat
    })
  const notice =
    withheld.size > 0 &&
    `Changed too, but withheld by the user's read rules: ${listed(
      [...withheld].map((path) => rules.show(path)),
      30,
    )}`
  const whole = [notice, ...diffs].filter(Boolean).join("\n")
  return { files, diff: cutMiddle(whole, maxChars), wholeDiff: whole.length > maxChars ? store.put(whole) : undefined }
}
