import { type Beginning, isWholePiece } from "./beginnings.ts"

/** What stands between the blocks of a prompt. */
export const GAP = "\n\n"
/** Shared text that is shorter saves too little to be set apart. */
const MIN_PART = 1000
const MAX_CUTS = 2
/** How far a cut may move back, to fall between lines or at least between words. */
const MAX_RETREAT = 300

/** A place in a prompt up to which other prompts are the same. */
export interface Cut {
  beginning: Beginning
  at: number
}

/**
 * Where to cut a prompt, whose `blocks` were added as `pieces`. A piece that is not its block only names it.
 * `earlier` gives the cuts that a sibling made up to a beginning: the same text cut elsewhere would miss the cache.
 * `expected` is a block that later steps are likely to have, even if none is known yet.
 */
export function chooseCuts(
  path: Beginning[],
  { blocks, pieces, expected }: { blocks: string[]; pieces: string[]; expected?: number },
  earlier: (beginning: Beginning) => Beginning[] | undefined,
): Cut[] {
  const starts = [0]
  for (const block of blocks) starts.push((starts.at(-1) ?? 0) + block.length + GAP.length)
  function cutAt(beginning: Beginning): Cut {
    const { piece, end } = beginning
    const [start = 0, block = ""] = [starts[piece], blocks[piece]]
    if (isWholePiece(beginning)) return { beginning, at: start + block.length + GAP.length }
    return { beginning, at: start + (block === pieces[piece] ? lastBreak(block, end) : 0) }
  }
  const kept = (path.map(earlier).findLast((cuts) => cuts) ?? []).map(cutAt)
  const candidates: (Cut & { saving: number })[] = []
  for (const [index, beginning] of path.entries()) {
    const parts = beginning.count > (path[index + 1]?.count ?? 1)
    const isExpected = beginning.piece === expected && isWholePiece(beginning) && beginning.count === 1
    if (!parts && !isExpected) continue
    const cut = cutAt(beginning)
    const size = cut.at - ((candidates.at(-1) ?? kept.at(-1))?.at ?? 0)
    if (size >= MIN_PART) candidates.push({ ...cut, saving: size * (beginning.count - 1) })
  }
  const best = candidates.sort((a, b) => b.saving - a.saving).slice(0, MAX_CUTS - kept.length)
  return [...kept, ...best.sort((a, b) => a.at - b.at)]
}

/** Providers may show a model a break where two parts meet. */
function lastBreak(text: string, end: number): number {
  const from = Math.max(0, end - MAX_RETREAT)
  const near = text.slice(from, end)
  const before = /^.*\n/s.exec(near) ?? /^.*\s/s.exec(near) ?? /^.*\p{P}/su.exec(near)
  return before ? from + before[0].length : text.lastIndexOf("\n", from) + 1
}
