// What the workers have changed.

import type { FileStat } from "../engine/contract-events.ts"
import { gitList, ifRefused, nulSeparated } from "../git/git.ts"
import { diffText, lineCounts } from "../git/snapshots/patch.ts"
import { type Change, isSaved } from "../git/snapshots/store.ts"
import { upToDate } from "../git/snapshots/work.ts"
import { cutMiddle } from "../util/text.ts"
import { type History, latestWork, MAX_LISTED } from "./history.ts"
import type { PathRules } from "./paths.ts"
import type { Workspace } from "./workspace.ts"

export type Worked = { history: History; workspace: Workspace }

/** The work of all rounds, on top of whatever others have done to those files in `root`. */
export async function workOf({ history, workspace }: Worked, root = workspace.tree.root): Promise<Change[]> {
  const { store, snapshots } = workspace
  const saved = latestWork(history.events)
  const work = saved ? await store.changes(saved) : []
  return upToDate(
    store,
    root,
    work.filter((change) => isSaved(change) && !snapshots.isIgnored(change.path)),
  )
}

/** From the snapshot `before` to now, or to `after`, but for the files that the checks make anyway. */
export async function changesSince({ history, workspace }: Worked, before: string, after?: string): Promise<Change[]> {
  const { store, snapshots } = workspace
  const id = history.all("checked").findLast(({ stage }) => stage === "baseline")?.generated
  const generated = new Set(id ? (await store.get(id)).toString().split("\0") : [])
  const changes = await snapshots.changes({ before, after: after ?? (await snapshots.take()) })
  return changes.filter(({ path }) => !generated.has(path))
}

/** All that has changed in the copy since it was made: the user may have helped there before a resume. */
export async function deliverable(worked: Worked, files?: string): Promise<Change[]> {
  const start = worked.history.copiedFiles
  return start ? changesSince(worked, start, files) : []
}

/** Changes as people and models see them: tests first, and nothing of what ignored files hold. */
export async function describeChanges(
  { rules, workspace: { store, home } }: { rules: PathRules; workspace: Workspace },
  changes: Change[],
  maxChars: number,
) {
  const named = changes.filter(({ path }) => rules.names(path)).map(({ path }) => `./${path}`)
  const options = { cwd: home.root, input: nulSeparated(named), accept: [1] }
  const ignored = named.length > 0 ? await gitList(["check-ignore", "-z", "--stdin"], options).catch(ifRefused) : []
  const isShown = ({ path }: Change) => !ignored?.includes(`./${path}`)
  const groups = [true, false].map((isTest) => changes.filter(({ path }) => rules.isTest(path) === isTest))
  const [counts, ...diffs] = await Promise.all([
    lineCounts(store, changes.filter(isShown)),
    ...groups.map((group) => diffText(store, group.filter(isShown))),
  ])
  const files = groups
    .flat()
    .slice(0, MAX_LISTED)
    .map(({ path }): FileStat => {
      return { path: rules.show(path), added: 0, removed: 0, ...counts.get(path), test: rules.isTest(path) }
    })
  return { files, diff: cutMiddle(diffs.filter(Boolean).join("\n"), maxChars) }
}
