import { join } from "node:path"
import type { PutBack } from "../../engine/contract-events.ts"
import { applyChanges, saveCopy } from "../../git/apply.ts"
import { statOf } from "../../git/files.ts"
import type { GitState } from "../../git/state.ts"
import { type Change, isSame, reversed, UNSAVED } from "../../git/store.ts"
import type { Site } from "../site.ts"

export type Offence = Pick<PutBack, "kind" | "reason">

export const PATH_REASONS = { blocked: "it is in block_paths", "not-allowed": "it is outside allow_paths" }

const copiesFolder = ({ folder, history }: Site) => join(folder, "put-back", `round-${history.round}`)

/**
 * Takes the changes back, after copying each file as it is: the user, not the worker, may have made the change.
 * `damaged` names those whose old content was too large to keep. They are left alone.
 */
export async function putBack(site: Site, offences: Map<Change, Offence>) {
  const { store, tree, rules } = site
  const possible = [...offences].filter(([{ before }]) => before?.mode !== UNSAVED)

  const done: PutBack[] = possible.map(([{ path }, offence]) => ({
    path: rules.show(path),
    ...offence,
    saved: saveCopy(tree.root, path, copiesFolder(site)),
  }))
  await applyChanges(
    store,
    tree.root,
    possible.map(([change]) => reversed(change)),
  )
  const damaged = [...offences.keys()].filter(({ before }) => before?.mode === UNSAVED)
  return { putBack: done, damaged: damaged.map(({ path }) => rules.show(path)) }
}

/** Holds git's config and hooks, which no snapshot covers, to the contract's paths. */
export async function guardSettings(site: Site, { was, now }: Record<"was" | "now", GitState>, goneAt: number) {
  const { store, tree, rules } = site
  const putBack: PutBack[] = []
  for (const path of Object.keys({ ...was.settings, ...now.settings })) {
    const kind = rules.violation(`.git/${path}`)
    if (!kind || isSame(was.settings[path], now.settings[path])) continue
    if ((statOf(join(tree.gitDir, path))?.ctimeMs ?? 0) > goneAt) continue
    const saved = saveCopy(tree.gitDir, path, `${copiesFolder(site)}-git`)
    await applyChanges(store, tree.gitDir, [{ path, after: was.settings[path] }])
    putBack.push({ path: rules.show(`.git/${path}`), kind, reason: PATH_REASONS[kind], saved })
  }
  return putBack
}
