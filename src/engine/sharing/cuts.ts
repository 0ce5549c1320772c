import { type Beginning, type Beginnings, isWholePiece } from "./beginnings.ts"

/** What stands between the blocks of a prompt. */
export const GAP = "\n\n"
/** Shared text that is shorter saves too little to be set apart. */
const MIN_PART = 1000
const MAX_NEW_CUTS = 2
/** Where each prompt goes on from the one before, each adds a cut. Anthropic looks back 20 blocks for an entry. */
const MAX_CUTS = 16
/** How far a cut inside a line may move back, to fall between sentences or at least between words. */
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
  beginnings: Beginnings,
  { blocks, pieces, expected }: { blocks: string[]; pieces: string[]; expected?: number },
  earlier: (beginning: Beginning) => Beginning[] | undefined,
): Cut[] {
  const starts = [0]
  for (const block of blocks) starts.push((starts.at(-1) ?? 0) + block.length + GAP.length)
  function placeOf(beginning: Beginning): number {
    const [start = 0, block = ""] = [starts[beginning.piece], blocks[beginning.piece]]
    return start + (isWholePiece(beginning) ? block.length + GAP.length : beginning.end)
  }
  function cutBefore(beginning: Beginning): Cut {
    const { piece, end } = beginning
    if (isWholePiece(beginning)) return { beginning, at: placeOf(beginning) }
    const block = blocks[piece] ?? ""
    const shorter = beginnings.upTo(pieces, piece, block === pieces[piece] ? lastBreak(block, end) : 0)
    return { beginning: shorter, at: placeOf(shorter) }
  }
  const path = beginnings.of(pieces)
  const kept = (path.map(earlier).findLast((cuts) => cuts) ?? []).map((each) => ({
    beginning: each,
    at: placeOf(each),
  }))
  if (kept.length >= MAX_CUTS) return kept
  const candidates: (Cut & { saving: number })[] = []
  for (const [index, beginning] of path.entries()) {
    const parts = beginning.count > (path[index + 1]?.count ?? 1)
    const isExpected = beginning.piece === expected && isWholePiece(beginning) && beginning.count === 1
    const from = (candidates.at(-1) ?? kept.at(-1))?.at ?? 0
    if ((!parts && !isExpected) || placeOf(beginning) - from < MIN_PART) continue
    const cut = cutBefore(beginning)
    const size = cut.at - from
    if (size >= MIN_PART) candidates.push({ ...cut, saving: size * (beginning.count - 1) })
  }
  const best = candidates.sort((a, b) => b.saving - a.saving).slice(0, MAX_NEW_CUTS)
  return [...kept, ...best.sort((a, b) => a.at - b.at)]
}

/** A model may be shown a break where two parts meet, so a line is cut only if much of it is shared, and no word is. */
function lastBreak(text: string, end: number): number {
  const line = text.lastIndexOf("\n", end - 1) + 1
  if (end - line < MIN_PART) return line
  const near = text.slice(end - MAX_RETREAT, end)
  const before = /^.*(?:[.!?] |[。！？])/s.exec(near) ?? /^.*\s/s.exec(near) ?? /^.*\p{P}/su.exec(near)
  return before ? end - MAX_RETREAT + before[0].length : line
}
