// Decides which files a worker is given. One that is left out has a `line` with the reason, and `isGap` if it has code to read.
import { READER } from './common.js'

const NO_CODE = /\.(png|jpe?g|gif|webp|avif|bmp|ico|icns|tiff?|psd|pdf|woff2?|[ot]tf|eot|mp[34]|mov|webm|wav|ogg|flac|zip|t?gz|bz2|xz|tar|mo|pyc|DS_Store)$/i
const LOCK_FILE = /(^|\/)(package-lock\.json|packages\.lock\.json|npm-shrinkwrap\.json|pnpm-lock\.yaml|go\.sum|Package\.resolved|[^/]+\.lock(b|file)?)$/

/** A program writes these, and most updates of a dependency make a long diff of one. */
export const isLockFile = (file) => LOCK_FILE.test(file)

/** What `fileInfo()` says for the workers that read, by path. */
export async function lookAt(paths) {
  const found = await fileInfo([...new Set(paths)], { agentType: READER.agentType })
  if (!found) throw new Error('Nothing is sent to a worker, since the files could not be checked against the read rules.')
  return new Map(found.map((info) => [info.path, info]))
}

export const withheldFile = (file, why = 'it was renamed from or to a file that may not be read') => ({ line: `${file}: withheld, as ${why}`, withheld: file })
/** Code may look binary, as in UTF-16 with no byte order mark. So only a known kind of file is let off. */
export const binaryFile = (file) => ({ line: `${file}: binary`, isGap: !NO_CODE.test(file) })
export const ownRepository = (file) => ({ line: `${file}: a submodule or a repository of its own. Run the workflow in that folder`, isGap: true })

/** Nothing if a step can be given the file whole. `moved` is from `movedSecrets`. */
export function whyLeftOut({ path, type, why, isLink, canAttach, lines }, moved) {
  if (type === 'withheld' || moved.has(path)) return withheldFile(path, why)
  if (isLink || type === 'missing' || lines === 0) return { line: `${path}: empty, deleted or a link` }
  if (type === 'folder') return ownRepository(path)
  if (type === 'binary') return binaryFile(path)
  if (canAttach) return undefined
  return { line: `${path}: too large${type === 'text' ? '' : ', or unreadable'}`, isGap: !isLockFile(path) && !NO_CODE.test(path) }
}

/** Sorts files into `readable` and `skipped`. Once there are `most` readable ones, the others are the `rest`. */
export async function sortFiles(paths, most, moved) {
  const [readable, skipped, rest] = [[], [], [...paths]]
  while (rest.length > 0 && readable.length < most) {
    for (const info of (await lookAt(rest.splice(0, 200))).values()) {
      const leftOut = whyLeftOut(info, moved)
      if (leftOut) skipped.push(leftOut)
      else readable.push({ file: info.path, bytes: info.bytes, lines: info.lines })
    }
  }
  return { readable: readable.slice(0, most), skipped, rest: [...readable.slice(most).map(({ file }) => file), ...rest] }
}
