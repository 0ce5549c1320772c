import { existsSync, realpathSync } from "node:fs"
import { posix } from "node:path"
import { unescape as percentDecoded } from "node:querystring"
import { projectRoot } from "../../script/find/files.ts"

export const isAbsolutePath = (path: string) => /^(\/|[a-z]:\/)/i.test(path)

const slashed = (path: string) => path.replaceAll("\\", "/").replace(/^[a-z]:\//, (drive) => drive.toUpperCase())

/**
 * Gives the function that turns a path, as a model in `directory` wrote it, into one from the top of the repository.
 * A path outside the repository comes out absolute.
 */
export function pathsFrom(directory: string): (written: string) => string {
  const top = projectRoot(directory)
  const root = slashed(top)
  const roots = [root, existsSync(top) ? slashed(realpathSync(top)) : root].map((each) => posix.join(each, "/"))
  const inRepository = (path: string) => {
    const inside = roots.find((each) => `${path}/`.startsWith(each))
    return inside === undefined ? path : path.slice(inside.length) || "."
  }
  const here = slashed(directory)
  const subfolder = `${inRepository(here)}/`

  return (written) => {
    const isUrl = /^file:\/\//i.test(written)
    const path = slashed(isUrl ? percentDecoded(written).replace(/^file:\/\/(\/(?=[a-z]:))?/i, "") : written)
    if (isAbsolutePath(path)) {
      const normal = inRepository(posix.normalize(path))
      return isAbsolutePath(normal) && !existsSync(normal) && existsSync(root + normal) ? normal.slice(1) : normal
    }
    // Git prints paths from the top, and in a diff after `a/` or `b/`.
    const bases = path.startsWith(subfolder) ? [root, here] : [here, root]
    const meant = [...bases.map((base) => posix.join(base, path)), posix.join(root, path.replace(/^[ab]\//, ""))]
    return inRepository(meant.find(existsSync) ?? meant[0] ?? path)
  }
}
