import { git } from "../git.ts"
import type { Store, Version } from "./store.ts"

/** Replaces the lines from `from` up to `to`, counted from 0. */
interface Hunk {
  from: number
  to: number
  lines: string[]
}

/**
 * Someone took a file from `before` to `after`, and someone else has edited that into `edited`.
 * Gives `edited` without the first one's change. Unlike a merge it has no conflicts: where both wrote the same lines,
 * or the file is not text, the second one's stand.
 */
export async function withoutChange(store: Store, [before, after, edited]: (Version | undefined)[]) {
  if (!edited || [before, after, edited].some((version) => version && !version.mode.startsWith("100"))) return edited
  const ids = [before, after, edited].map((version) => version?.id ?? store.put(""))
  const contents = await store.getAll(ids)
  if ([...contents.values()].some((content) => content.includes(0))) return edited
  const [old = [], base = [], latest = []] = ids.map(
    (id) =>
      contents
        .get(id)
        ?.toString("latin1")
        .match(/.*?\n|.+/gs) ?? [],
  )
  async function hunksTo(id = "", lines: string[]): Promise<Hunk[]> {
    const diff = await git(["diff", "--unified=0", "--text", ids[1] as string, id], store.on())
    return [...diff.matchAll(/(?<=\n)@@ -(\d+)(?:,(\d+))? \+(\d+)(?:,(\d+))? @@/g)].map(
      ([, a, gone = 1, b, added = 1]) => {
        const from = Number(a) - Math.min(1, Number(gone))
        return { from, to: from + Number(gone), lines: lines.slice(Number(b) - 1, Number(b) - 1 + Number(added)) }
      },
    )
  }
  const [back, theirs] = await Promise.all([hunksTo(ids[0], old), hunksTo(ids[2], latest)])
  const rewritten = new Set(theirs.flatMap(rangeOf))
  const added = new Map(theirs.map(({ from, lines }) => [from, lines]))
  const removed = new Set(rewritten)
  for (const hunk of back) {
    const there = new Set(added.get(hunk.from))
    // An editor that still held the old lines has written them again.
    const isBack = hunk.lines.some((line) => line.trim() && there.has(line))
    if (isBack || (hunk.lines.length > 0 && rangeOf(hunk).some((at) => rewritten.has(at)))) continue
    for (const at of rangeOf(hunk)) removed.add(at)
    const [own, other] = [hunk.lines, added.get(hunk.from) ?? []]
    added.set(hunk.from, hunk.to === hunk.from ? [...own, ...other] : [...other, ...own])
  }
  const lines = [...base, ""].flatMap((line, at) => [...(added.get(at) ?? []), removed.has(at) ? "" : line])
  // Only the last line may lack its end.
  const text = lines
    .filter(Boolean)
    .map((line, at, all) => (at === all.length - 1 || line.endsWith("\n") ? line : `${line}\n`))
    .join("")
  if (!before && text === "") return undefined
  return {
    mode: before && edited.mode === after?.mode ? before.mode : edited.mode,
    id: store.put(Buffer.from(text, "latin1")),
  }
}

const rangeOf = ({ from, to }: Hunk) => Array.from({ length: to - from }, (_, step) => from + step)
