import { withoutChange } from "./lines.ts"
import { type Change, isSame, isSaved, type Store, type Version } from "./store.ts"

/**
 * A worker that writes a whole file, from what it read before the user saved it, drops that save unseen.
 * `steps`: each change to one file in a round, in order; the worker's have a `call`.
 * Gives the change from the worker's last version to one with the dropped saves in it again, if there are any.
 */
export async function restoreSaves(store: Store, steps: (Change & { call?: object })[]): Promise<Change | undefined> {
  const last = steps.findLast(({ call }) => call)
  if (!last?.after || steps.every(({ call }) => call) || !steps.every(isSaved)) return undefined
  const contents = await store.getAll(steps.flatMap(({ before, after }) => [before?.id ?? [], after?.id ?? []].flat()))
  const lines = new Map([...contents].map(([id, content]) => [id, linesOf(content)]))
  const has = (version: Version | undefined, line: string) => !!version && !!lines.get(version.id)?.has(line)
  const only = (one: Version | undefined, other: Version | undefined) =>
    [...((one && lines.get(one.id)) ?? [])].filter((line) => !has(other, line))

  let after: Version | undefined = last.after
  for (const [at, step] of steps.entries()) {
    if (!step.call) continue
    const dropped = steps.slice(0, at).find((save) => {
      if (save.call) return false
      const added = only(save.after, save.before).filter((line) => has(step.before, line))
      if (added.length > 0) return !added.some((line) => has(step.after, line) || has(after, line))
      const removed = only(save.before, save.after).filter((line) => !has(step.before, line))
      return removed.length > 0 && removed.every((line) => has(step.after, line) && has(after, line))
    })
    if (!dropped) continue
    // The worker built on `dropped.before`. Where there was no file, the two have nothing in common to merge on.
    after = dropped.before ? await withoutChange(store, [after, dropped.before, step.before]) : step.before
    if (after) lines.set(after.id, linesOf(await store.get(after.id)))
  }
  return isSame(after, last.after) ? undefined : { path: last.path, before: last.after, after }
}

/** Without what a formatter changes. */
function linesOf(content: Buffer): Set<string> {
  const lines = content.toString("latin1").split("\n")
  return new Set(lines.map((line) => line.replace(/[ \t\r"',;]/g, "")).filter(Boolean))
}
