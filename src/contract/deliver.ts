import { isInstalled } from "../git/copy.ts"
import { isBuildOutput } from "../git/files.ts"
import { mergeInto } from "../git/merge.ts"
import { isInPythonEnvironment } from "../git/python.ts"
import { type Change, reversed } from "../git/store.ts"
import { upToDate } from "../git/work.ts"
import { listed } from "../lists.ts"
import { isGreen, isRed, recheck } from "./checks.ts"
import { type Ending, flaky, obstacle } from "./loop.ts"
import { generatedBy, type Site, workOf } from "./site.ts"
import { lockHome } from "./workspace.ts"

/** A worktree that the user asked for, by `isolation` or `branch`, is theirs to merge unless they say otherwise. */
export const wantsMerge = ({ spec, workspace: { worktree } }: Site) =>
  !!worktree && (spec.merge ?? !(spec.isolation || spec.branch))

/** Merges passing work into the user's tree, one contract at a time, and takes it out again unless it passes there. */
export async function mergeAndCheck(site: Site, passed: Ending): Promise<Ending> {
  const { history, rules } = site
  const { store, home } = site.workspace
  const release = await lockHome(home, site.context)
  let ending: Ending | undefined
  try {
    const announce = async (planned: Change[]) =>
      history.record({ type: "merging", changes: await store.save(planned) })
    const { conflicts } = await mergeInto(store, home.root, await deliverable(site), announce)
    if (conflicts.length > 0) {
      const paths = listed(conflicts.map((path) => rules.show(path)))
      const message = `It passed in its worktree, but conflicts with other changes to ${paths}. Your files are untouched.`
      return { status: "conflict", message }
    }
    const checks = await recheck(site, "merge", home)
    if (isGreen(checks)) ending = { ...passed, message: `${passed.message} Merged, and checked again.` }
    if (ending) return ending
    if (!isRed(checks)) return flaky(checks)
    const message = `It passed in its worktree, but not once merged, so the merge was taken back. ${obstacle(site)}`
    return { status: "failed-after-merge", message }
  } finally {
    await (ending ? Promise.resolve() : unmerge(site)).finally(release)
  }
}

/** All that has changed in the worktree since its first round: the user may have helped there between sittings. */
async function deliverable(site: Site): Promise<Change[]> {
  const { history } = site
  const { store, snapshots } = site.workspace
  const madeAt = history.events.findLastIndex((event) => event.type === "started" && event.isNew)
  const [first] = history.all("round.started", history.events.slice(madeAt))
  if (!first) return []
  const [files, generated, work] = await Promise.all([snapshots.take(), generatedBy(site), workOf(site)])
  const changes = await store.changes({ before: first.files, after: files })
  const ignored = await snapshots.ignores(changes.map(({ path }) => path))
  const worked = new Set(work.map(({ path }) => path))
  const isDerived = (path: string) =>
    generated.has(path) || (ignored.has(path) && (isInstalled(snapshots.root, path) || isBuildOutput(path)))
  // What is installed in a worktree's Python environment names the worktree, and would break the user's.
  const isInEnvironment = (path: string) => ignored.has(path) && isInPythonEnvironment(site.workspace.tree.root, path)
  return changes.filter(({ path }) => (worked.has(path) || !isDerived(path)) && !isInEnvironment(path))
}

/** Takes back a merge that has not been seen to pass. Edits made since are kept. */
export async function unmerge({ history, context, workspace: { store, home } }: Site): Promise<void> {
  const merge = history.openMerge
  if (!merge) return
  const { conflicts } = await mergeInto(store, home.root, (await store.changes(merge.changes)).map(reversed))
  if (conflicts.length > 0) {
    context.problem(
      `The merge could not be taken back, as ${listed(conflicts)} changed meanwhile. It is still in your files.`,
    )
  }
  await history.record({ type: "unmerged" })
}

/** What the contract did to the tree that holds its work. */
export async function delivered(site: Site): Promise<Change[]> {
  const last = site.history.events.findLast(({ type }) => type === "merging" || type === "unmerged")
  if (last?.type === "merging") return site.workspace.store.changes(last.changes)
  return site.workspace.worktree
    ? deliverable(site)
    : upToDate(site.workspace.store, site.workspace.tree.root, await workOf(site))
}

/** A contract that passed in an earlier sitting gets no worker and no second merge, only its checks. */
export async function checkAgain(site: Site): Promise<Ending> {
  const { history } = site
  const { store, tree } = site.workspace
  const checks = await recheck(site, "again", tree)
  if (isRed(checks)) {
    const message = `It passed before, but not now. ${obstacle(site)} Start a new run to mend that.`
    return { status: "regressed", message }
  }
  if (!isGreen(checks)) return flaky(checks)
  if ((await upToDate(store, tree.root, await workOf(site))).length === 0) {
    return { status: "unchanged", message: "The checks are green, but the work that had passed has been undone." }
  }
  return { status: "passed", message: `Passed in round ${history.round}, and its checks still pass.` }
}
