import { join, posix } from "node:path"
import type { ContractEventOf, Flag } from "../../engine/contract-events.ts"
import { dropBytecode } from "../../git/apply.ts"
import { isBuildOutput, isDependency, statOf } from "../../git/files.ts"
import { filesWereSwapped, gitChangedAt, parseGitState, readGitState, restoreGitState } from "../../git/state.ts"
import type { Change } from "../../git/store.ts"
import { generatedBy, type Site, workOf } from "../site.ts"
import { addRound } from "../work.ts"
import { readEdits } from "./edit.ts"
import { flagsFor } from "./flags.ts"
import { findOffences } from "./offences.ts"
import { guardSettings, putBack } from "./put-back.ts"
import { isTest } from "./tests.ts"

type Start = Pick<ContractEventOf<"round.started">, "files" | "git">

/** Saves what the guards will compare with. */
export async function snapshotRound({ snapshots, tree, store }: Site): Promise<Start> {
  const [files, state] = await Promise.all([snapshots.take(), readGitState(tree, store)])
  return { files, git: await store.put(JSON.stringify(state)) }
}

/**
 * Puts back what the round may not do, and flags what needs a review.
 * What changed after `goneAt`, when a crash ended the worker, is the user's: it is left as it is.
 */
export async function guardRound(site: Site, start: Start, goneAt = Number.POSITIVE_INFINITY) {
  const { store, snapshots, tree } = site
  const [files, was, now] = await Promise.all([
    snapshots.take(),
    store.get(start.git).then(parseGitState),
    readGitState(tree, store),
  ])
  // A worktree shares the stash, so a change to it could be anyone's: new entries stay, and only lost ones come back.
  if (site.worktree) now.stash = now.stash.filter((entry) => was.stash.includes(entry))
  if (gitChangedAt(tree, "index") > goneAt && now.commit === was.commit) now.staged = was.staged
  const userRanGit = gitChangedAt(tree, "HEAD", "logs/HEAD", "refs/stash") > goneAt
  const isLate = ({ path, after }: Change) =>
    after ? (statOf(join(tree.root, path))?.ctimeMs ?? 0) > goneAt : userRanGit

  const all = await store.changes({ before: start.files, after: files })
  dropBytecode(tree.root, all)
  const { changes, installed } = await withoutByProducts(site, all)
  const hasStashed = !site.worktree && now.stash.join() !== was.stash.join()
  const swapped = !userRanGit && (hasStashed || (await filesWereSwapped(tree.root, was, now)))
  const { offences, doubts } = await findOffences(site, changes, { was, now, swapped })
  for (const [change, { kind, reason }] of offences) {
    if (!isLate(change)) continue
    offences.delete(change)
    // Unless a worker outlived its run. The reviewer hears of whatever could make a check pass falsely.
    const isHarmless = (kind === "not-allowed" || kind === "user-work") && !isTest(change.path, site.commands)
    if (!isHarmless)
      doubts.push({ path: change.path, kind: "unattributed", reason: `changed while the run was down: ${reason}` })
  }
  const kept = changes.filter((change) => !offences.has(change) && !isLate(change))

  const undone = await putBack(site, offences)
  const restored = await guardSettings(site, { was, now }, goneAt)
  if (!userRanGit) restored.push(...(await restoreGitState(tree, store, was, now)))
  const work = await addRound(store, await workOf(site), kept)
  const flags = await flagWork(site, work, [...doubts, ...installed])
  return { kept, work, flags, putBack: [...restored, ...undone.putBack], damaged: undone.damaged }
}

/** A worker that runs the tests or the build writes what the checks write, and that is neither work nor offence. */
async function withoutByProducts(site: Site, all: Change[]) {
  const { snapshots, rules } = site
  const [ignored, generated] = await Promise.all([snapshots.ignores(all.map(({ path }) => path)), generatedBy(site)])
  const folders = new Set([...generated].map((path) => posix.dirname(path)))
  folders.delete(".")
  const builds = [...folders].some(isBuildOutput)
  const isByProduct = ({ path, before }: Change) => {
    if (rules.isBlocked(path) || rules.names(path)) return false
    if (generated.has(path) || !ignored.has(path)) return generated.has(path)
    if (isBuildOutput(path)) return builds || !rules.violation(path)
    return isDependency(path) ? !rules.violation(path) : !before && folders.has(posix.dirname(path))
  }
  const dependency = all.find(
    (change) => isDependency(change.path) && isByProduct(change) && !generated.has(change.path),
  )
  const installed: Flag[] = dependency
    ? [{ path: dependency.path, kind: "dependency", reason: "installed dependencies changed" }]
    : []
  return { changes: all.filter((change) => !isByProduct(change)), installed }
}

/** Flags that the work's content does not show are carried over from the earlier rounds. */
async function flagWork(site: Site, work: Change[], raised: Flag[]): Promise<Flag[]> {
  const { store, rules, commands, history, snapshots } = site
  const ignored = await snapshots.ignores(work.map(({ path }) => path))
  const edits = await readEdits(
    store,
    work.filter(({ path }) => !ignored.has(path)),
  )
  const carried = (history.last("round.finished")?.flags ?? []).filter(
    ({ kind, path }) =>
      kind === "user-work" || kind === "unattributed" || (kind === "dependency" && isDependency(path)),
  )
  const unseen = [...ignored].map(
    (path): Flag => ({ path, kind: "ignored-file", reason: "git ignores it, so no diff shows it" }),
  )
  const flags: Flag[] = [
    ...edits.flatMap((edit) => flagsFor({ ...edit, path: rules.show(edit.path) }, commands)),
    ...carried,
    ...[...raised, ...unseen].map((flag) => ({ ...flag, path: rules.show(flag.path) })),
  ]
  return [...new Map(flags.map((flag) => [`${flag.kind} ${flag.path}`, flag])).values()]
}
