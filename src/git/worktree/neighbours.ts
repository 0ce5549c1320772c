import { mkdirSync, rmSync } from "node:fs"
import { basename, dirname, join } from "node:path"
import { logError } from "../../util/log.ts"
import { entriesOf, linkLike, namesIn } from "../files.ts"
import { sideFolder } from "./environment.ts"

/** `../../../neighbour` is as far as a path leads from a copy. */
const LEVELS = 3

/** Where below `top` a copy of `source` goes, so that there is room above it for its neighbours. */
export function placeBelow(top: string, source: string): string {
  const names: string[] = []
  for (let folder = source; names.length < LEVELS && basename(folder); folder = dirname(folder))
    names.unshift(basename(folder))
  return join(top, ...(names.length > 0 ? names : ["project"]))
}

/** Fills each folder between the copy and `top` with links to what the original's folder holds, and with nothing else. */
export function linkNeighbours(source: string, root: string, top: string): void {
  for (let [original, copy] = [source, root]; copy !== top; [original, copy] = [dirname(original), dirname(copy)]) {
    const folder = dirname(copy)
    // Git must never find another repository above the copy.
    const isOurs = (name: string) => [".git", basename(copy), basename(sideFolder(copy))].includes(name)
    const wanted = new Set(namesIn(dirname(original)).filter((name) => !isOurs(name)))
    mkdirSync(folder, { recursive: true })
    for (const entry of entriesOf(folder).filter(({ name }) => !isOurs(name))) {
      const isRight = entry.isSymbolicLink() && wanted.delete(entry.name)
      if (!isRight) rmSync(join(folder, entry.name), { recursive: true, force: true })
    }
    for (const name of wanted) {
      const neighbour = join(dirname(original), name)
      try {
        linkLike(neighbour, neighbour, join(folder, name))
      } catch (error) {
        // On Windows a link to a file takes a privilege. Checks that need it show the copy to be at fault.
        logError(`${neighbour} could not be linked`, error)
      }
    }
  }
}
