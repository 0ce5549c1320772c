import { join } from "node:path"
import type { PutBack } from "../../engine/contract-events.ts"
import { applyChanges, saveCopy } from "../../git/apply.ts"
import { statOf } from "../../git/files.ts"
import type { GitState } from "../../git/state.ts"
import { isSame } from "../../git/store.ts"
import type { Site } from "../site.ts"
import { copiesFolder, PATH_REASONS } from "./put-back.ts"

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
