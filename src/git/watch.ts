import { createHash } from "node:crypto"
import { join } from "node:path"
import type { Machine } from "../engine/machine.ts"
import { changedAt, stampOf, statOf } from "./files.ts"
import { ifRefused } from "./git.ts"
import { commitOf, openRepository, statusOf, visibleFiles } from "./repository.ts"

/** Where it cannot tell, as outside git, it says that files have changed. */
export function fileWatcher(directory: string): Machine["watchFiles"] {
  let root: Promise<string> | undefined
  let latest: Promise<string | undefined> | undefined
  let queued: typeof latest
  let known: typeof latest

  /** Callers share a fingerprint that has yet to start: one under way may have missed their change. */
  function refresh() {
    queued ??= Promise.resolve(latest).then(async () => {
      latest = queued
      queued = undefined
      root ??= openRepository(directory).then((repository) => repository.root)
      const print = await root.then(fingerprint).catch(() => undefined)
      known = Promise.resolve(print)
      return print
    })
    return queued
  }

  return async () => {
    // An old fingerprint can only blame a step for a change that came before it, which errs on the safe side.
    known ??= refresh()
    const before = await known
    return async () => before === undefined || before !== (await refresh())
  }
}

/** Ignored files such as `.env` count. Ignored folders, where builds and caches go, do not. */
async function fingerprint(root: string): Promise<string> {
  const [head, { uncommitted, ignored }] = await Promise.all([commitOf(root, "HEAD"), statusOf(root)])
  const hash = createHash("sha256").update(head ?? "")
  for (const path of [...uncommitted, ...ignored.filter((entry) => !entry.endsWith("/"))]) {
    hash.update(`\0${path}\0${stampOf(statOf(join(root, path)))}`)
  }
  return hash.digest("hex")
}

/** The files below `directory`, ignored ones aside, that were written or deleted after `time`. None outside git. */
export async function filesChangedSince(directory: string, time: number): Promise<string[]> {
  const paths = new Set(await visibleFiles(directory).catch(ifRefused))
  return [...paths].filter((path) => Math.floor(changedAt(join(directory, path))) > time).sort()
}
