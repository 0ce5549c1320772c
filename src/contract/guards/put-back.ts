import { join } from "node:path"
import type { PutBack } from "../../engine/contract-events.ts"
import { changedAt, isDependency } from "../../git/files.ts"
import type { Activity } from "../../git/snapshots/activity.ts"
import { applyChanges, saveCopy, setTime } from "../../git/snapshots/apply.ts"
import type { GitState } from "../../git/snapshots/state.ts"
import { type Change, isSame, reversed, UNSAVED } from "../../git/snapshots/store.ts"
import { upToDate } from "../../git/snapshots/work.ts"
import type { OpenContract } from "../open.ts"

export type Offence = Change & Pick<PutBack, "kind" | "reason" | "mayBeYours">

export const PATH_REASONS = { blocked: "it is in block_paths", "not-allowed": "it is outside allow_paths" }

const copiesFolder = ({ history, workspace: { folder } }: OpenContract) =>
  join(folder, "put-back", `round-${history.round}`)

/**
 * Takes the changes back, but not what others have done to those files since, after copying each file as it is.
 * `damaged` names those whose old content was too large to keep. They are left alone.
 * `since`: a time before the changes. An ignored file gets it back, since old output must not look newer than its source.
 */
export async function putBack(contract: OpenContract, offences: Offence[], since: number) {
  const { rules } = contract
  const { store, tree, home, snapshots } = contract.workspace
  const isLost = ({ before }: Change) => before?.mode === UNSAVED
  const ignored = await snapshots.ignores(offences.map(({ path }) => path))
  const mayBeLive = ({ path }: Change) => tree === home && ignored.has(path) && !rules.names(path)
  const possible = offences.filter((offence) => !isLost(offence) && !mayBeLive(offence))
  const changes = await upToDate(store, tree.root, possible)
  const paths = new Set(changes.map(({ path }) => path))
  const done = possible.flatMap(({ path, before, after, ...why }): PutBack[] =>
    paths.has(path)
      ? [{ path: rules.show(path), ...why, saved: saveCopy(tree.root, path, copiesFolder(contract)) }]
      : [],
  )
  await applyChanges(store, tree.root, changes.map(reversed))
  for (const path of ignored) if (paths.has(path) && !isDependency(path)) setTime(tree.root, path, since)
  return { putBack: done, damaged: offences.filter(isLost).map(({ path }) => rules.show(path)) }
}

/** Holds git's config and hooks, which no snapshot covers, to the contract's paths. */
export async function guardSettings(contract: OpenContract, activity: Activity, was: GitState, now: GitState) {
  const { rules } = contract
  const { store, tree } = contract.workspace
  const putBack: PutBack[] = []
  for (const name of Object.keys({ ...was.settings, ...now.settings })) {
    const path = `.git/${name}`
    const kind = rules.violation(path)
    if (!kind || isSame(was.settings[name], now.settings[name])) continue
    const call = activity.callAt(path, changedAt(join(tree.gitDir, name)))
    if (!call) continue
    const saved = saveCopy(tree.gitDir, name, `${copiesFolder(contract)}-git`)
    await applyChanges(store, tree.gitDir, [{ path: name, after: was.settings[name] }])
    putBack.push({ path: rules.show(path), kind, reason: PATH_REASONS[kind], mayBeYours: !call.files.length, saved })
  }
  return putBack
}
