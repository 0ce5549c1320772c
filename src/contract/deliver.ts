import { mergeInto } from "../git/snapshots/merge.ts"
import { type Change, isSame, reversed } from "../git/snapshots/store.ts"
import { upToDate } from "../git/snapshots/work.ts"
import { listed } from "../util/lists.ts"
import { isGreen, isRed, recheck } from "./checks.ts"
import { type Ending, flaky, obstacle } from "./loop.ts"
import { generatedBy, type OpenContract, workOf } from "./open.ts"
import { lockHome } from "./workspace.ts"

/** A worktree that the user asked for, by `isolation` or `branch`, is theirs to merge unless they say otherwise. */
export const wantsMerge = ({ spec, workspace: { worktree } }: OpenContract) =>
  !!worktree && (spec.merge ?? !(spec.isolation || spec.branch))

/** Merges passing work into the user's tree, one contract at a time, and takes it out again unless it passes there. */
export async function mergeAndCheck(contract: OpenContract, passed: Ending): Promise<Ending> {
  const { history, rules } = contract
  const { store, home } = contract.workspace
  const release = await lockHome(home, contract.context)
  let ending: Ending | undefined
  try {
    const announce = async (planned: Change[]) => history.record({ type: "merging", changes: store.save(planned) })
    const { conflicts } = await mergeInto(store, home.root, await deliverable(contract), announce)
    if (conflicts.length > 0) {
      const paths = listed(conflicts.map((path) => rules.show(path)))
      const message = `It passed in its worktree, but conflicts with other changes to ${paths}. Your files are untouched.`
      return { status: "conflict", message }
    }
    const checks = await recheck(contract, "merge", home)
    if (isGreen(checks)) ending = { ...passed, message: `${passed.message} Merged, and checked again.` }
    if (ending) return ending
    if (!isRed(checks)) return flaky(checks)
    const message = `It passed in its worktree, but not once merged, so the merge was taken back. ${obstacle(contract)}`
    return { status: "failed-after-merge", message }
  } finally {
    await (ending ? Promise.resolve() : unmerge(contract)).finally(release)
  }
}

/** All that has changed in the worktree since its first round: the user may have helped there before a resume. */
async function deliverable(contract: OpenContract): Promise<Change[]> {
  const { history } = contract
  const { store, snapshots } = contract.workspace
  const madeAt = history.events.findLastIndex((event) => event.type === "started" && event.isNew)
  const [first] = history.all("round.started", history.events.slice(madeAt))
  if (!first) return []
  const [files, generated, work] = await Promise.all([snapshots.take(), generatedBy(contract), workOf(contract)])
  const changes = await store.changes({ before: first.files, after: files })
  const ignored = await snapshots.ignores(changes.map(({ path }) => path))
  const worked = new Set(work.map(({ path }) => path))
  const isDerived = (path: string) => generated.has(path) && !worked.has(path)
  return changes.filter(({ path }) => (ignored.has(path) ? contract.rules.names(path) : !isDerived(path)))
}

/** Takes back a merge that has not been seen to pass. Edits made since are kept. */
export async function unmerge({ history, context, workspace: { store, home } }: OpenContract): Promise<void> {
  const merge = history.openMerge
  if (!merge) return
  const merged = await upToDate(store, home.root, await store.changes(merge.changes))
  const { conflicts } = await mergeInto(store, home.root, merged.map(reversed))
  if (conflicts.length > 0) {
    context.problem(
      `The merge could not be taken back, as ${listed(conflicts)} changed meanwhile. It is still in your files.`,
    )
  }
  await history.record({ type: "unmerged" })
}

/** What the workers did to the tree that holds their work. `isHelped`: its worktree has changes of the user's too. */
export async function delivered(contract: OpenContract): Promise<{ changes: Change[]; isHelped?: boolean }> {
  const { store, tree, home, worktree } = contract.workspace
  const work = await upToDate(store, tree.root, await workOf(contract))
  if (!worktree) return { changes: work }
  const all = await deliverable(contract)
  const worked = new Map(work.map((change) => [change.path, change.before]))
  const helped = new Set(
    all.filter(({ path, before }) => !worked.has(path) || !isSame(worked.get(path), before)).map(({ path }) => path),
  )
  const last = contract.history.events.findLast(({ type }) => type === "merging" || type === "unmerged")
  const [whole, root] = last?.type === "merging" ? [await store.changes(last.changes), home.root] : [all, tree.root]
  const shared = await upToDate(
    store,
    root,
    work.filter(({ path }) => helped.has(path)),
  )
  return { changes: [...whole.filter(({ path }) => !helped.has(path)), ...shared], isHelped: helped.size > 0 }
}

/** A contract that passed in an earlier execution gets no worker and no second merge, only its checks. */
export async function checkAgain(contract: OpenContract): Promise<Ending> {
  const { history } = contract
  const { store, tree } = contract.workspace
  const checks = await recheck(contract, "again", tree)
  if (isRed(checks)) {
    const message = `It passed before, but not now. ${obstacle(contract)} Start a new run to mend that.`
    return { status: "regressed", message }
  }
  if (!isGreen(checks)) return flaky(checks)
  if ((await upToDate(store, tree.root, await workOf(contract))).length === 0) {
    return { status: "unchanged", message: "The checks are green, but the work that had passed has been undone." }
  }
  return { status: "passed", message: `Passed in round ${history.round}, and its checks still pass.` }
}
