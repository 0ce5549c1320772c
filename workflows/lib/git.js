// Only commands that read are run here, so a caller that may not edit is hardly ever asked.
import { lookAt } from './files.js'

/** What `sh()` puts in the middle of a long output. */
export const CUT = /\n\[… \d+ bytes cut …\]\n/
/** Whatever the user's config says. A `textconv` may decrypt a file, and a submodule's own diff would hold files that nobody checked. */
export const DIFF = ['diff', '--no-color', '--no-ext-diff', '--no-textconv', '--no-relative', '--submodule=short', '-M', '-l0']
const SUBMODULE_MODE = '160000'

/** A path as git is to take it: never as a pattern or an option. */
export const literal = (path) => `:(literal)${path}`

/** What it prints, or nothing if it fails. */
export async function git(...words) {
  const { ok, stdout } = await sh`git ${words}`
  return ok ? stdout.trim() : ''
}

/** The entries of a command with `-z`. */
export function entries({ ok, stdout, stderr }) {
  if (!ok) throw new Error(`git failed: ${stderr.trim().split('\n')[0]}`)
  if (CUT.test(stdout)) throw new Error('There are too many files. Name a smaller folder.')
  return stdout.split('\0').filter(Boolean)
}

export async function hasFiles(path) {
  const { stdout } = await sh`git ls-files --cached --others --exclude-standard -- ${literal(path)}`
  return stdout !== ''
}

export const untracked = async (scope) => entries(await sh`git ls-files -z --others --exclude-standard -- ${scope}`)

/** Reads `git diff --raw -z`, and a `--numstat` after it. A rename has two `names`, and `file` is the last. `up` leads to the top folder. */
export function changesIn(result, up) {
  const fields = entries(result).reverse()
  const changes = new Map()
  while (fields.at(-1)?.startsWith(':')) {
    const [, mode, oldId, , status] = fields.pop().split(' ')
    const names = (status.startsWith('R') ? [fields.pop(), fields.pop()] : [fields.pop()]).map((name) => up + name)
    changes.set(names.at(-1), { names, file: names.at(-1), oldId, isDeleted: status === 'D', isSubmodule: mode === SUBMODULE_MODE, lines: 0 })
  }
  while (fields.length > 0) {
    const [, added, removed, name] = /^(\S+)\t(\S+)\t(.*)$/s.exec(fields.pop())
    const file = up + (name || fields.splice(-2)[0])
    Object.assign(changes.get(file) ?? {}, added === '-' ? { isBinary: true } : { lines: Number(added) + Number(removed) })
  }
  return [...changes.values()]
}

/** The names, from this folder, that share their text with a withheld file, since one was renamed to the other between `ends`. */
export async function movedSecrets(ends) {
  const result = await sh`git ${DIFF} --raw -z --no-abbrev --diff-filter=RD ${ends} -- :/`
  if (!result.ok || !result.stdout.startsWith(':')) return new Set()
  const [up, prefix] = (await sh`git rev-parse --show-cdup --show-prefix`).stdout.split('\n')
  const changes = changesIn(result, up)
  const info = await lookAt(changes.flatMap(({ names }) => names))
  const secrets = changes.filter(({ names }) => names.some((name) => info.get(name).type === 'withheld'))
  const moved = secrets.flatMap(({ names }) => names)
  // Git sees no rename to a file that it does not track.
  if (ends.length === 1 && secrets.some(({ isDeleted }) => isDeleted)) {
    const files = [...(await lookAt(await untracked(':/'))).values()].flatMap(({ path, canAttach }) => (canAttach ? path : []))
    while (files.length > 0) {
      const some = files.splice(0, 100)
      const ids = (await git('hash-object', '--', ...some)).split('\n')
      moved.push(...some.filter((_, index) => secrets.some(({ oldId }) => oldId === ids[index])))
    }
  }
  return new Set(moved.flatMap((name) => (name.startsWith(up + prefix) ? [name, name.slice((up + prefix).length)] : name)))
}
