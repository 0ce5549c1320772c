import { realpathSync } from "node:fs"
import { isAbsolute, join, relative, sep } from "node:path"
import { pathToFileURL } from "node:url"
import { ancestorsOf, isInside } from "../../script/find/files.ts"

/** A folder's real path, and where its copy is. Of two that hold a path, the earlier counts. */
export type Move = [from: string, to: string]

/** Nothing if there is no such file. */
export function realPathOf(path: string): string | undefined {
  try {
    return realpathSync.native(path)
  } catch {
    return undefined
  }
}

function counterpartOf(moves: Move[], real: string): string | undefined {
  const move = moves.find(([from]) => isInside(from, real))
  return move && join(move[1], relative(move[0], real))
}

const isInCopy = (moves: Move[], path: string) => moves.some(([from, to]) => from !== to && isInside(to, path))

/** As `movedPath`, for a path with no link in it, and so with no look at the disk. */
export function movedRealPath(moves: Move[], real: string): string {
  const moved = counterpartOf(moves, real)
  return moved && !isInCopy(moves, real) ? moved : real
}

/** The counterpart of a path in a copied folder, also of one that gets there through a link. Any other stays. */
export function movedPath(moves: Move[], path: string): string {
  const moved = (real: string) => counterpartOf(moves, real)
  if (!isAbsolute(path) || isInCopy(moves, path)) return path
  const direct = moved(path)
  if (direct) return direct
  for (const folder of ancestorsOf(path).reverse()) {
    const real = realPathOf(folder)
    if (!real) break
    const found = moved(real) && moved(join(real, relative(folder, path)))
    if (found) return found
  }
  return path
}

/** What a path can follow: anything but the rest of a longer one. `-I/usr/include` holds a path too. */
const STARTS = String.raw`(?<=^|[^\p{L}\p{N}_.~})-]|\s-[A-Z])`
const ENDS = String.raw`(?![\p{L}\p{N}_.-])`
/** A path that has a line, a string or an item of a list to itself. */
const WHOLE_PATH = /(?<=^|^#!|["'=:])\/(?!\/)[^"'\r\n:]*[^"'\r\n:/]/gm

/** The text, with the copied folders replaced by their copies wherever they are named. */
export function movedText(moves: Move[], text: string): string {
  const asUrl = (path: string) => pathToFileURL(path).href
  const escaped = (path: string) => path.replaceAll(" ", "\\ ")
  const slashed = (path: string) => path.replaceAll(sep, "/")
  // A copy may be below its original.
  const settled = moves.filter(([from, to]) => to.startsWith(`${from}${sep}`)).map(([, to]): Move => [to, to])
  const forms = new Map(
    [...settled, ...moves].flatMap((move) => [move.map(asUrl), move.map(escaped), move.map(slashed), move] as Move[]),
  )
  const names = [...forms.keys()].filter((from) => text.includes(from))
  if (names.length === 0) return text
  const any = names.map((name) => name.replace(/[.*+?^${}()|[\]\\]/g, "\\$&")).join("|")
  return text.replace(new RegExp(`${STARTS}(?:${any})${ENDS}`, "gu"), (from) => forms.get(from) ?? from)
}

/** As `movedText`, and for paths that reach a copied folder through a link. It asks the disk, so is for short texts. */
export function movedSetting(moves: Move[], text: string): string {
  return movedText(moves, text).replace(WHOLE_PATH, (path) => movedPath(moves, path))
}
