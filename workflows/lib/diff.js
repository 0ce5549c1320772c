// Gets the diff of each changed file, with line numbers.
import { CUT, DIFF, literal } from './git.js'

const FILES_PER_DIFF = 100
const ESCAPES = { a: '\x07', b: '\b', f: '\f', n: '\n', r: '\r', t: '\t', v: '\v' }

/** Git puts some names in quotes, with the bytes that are not ASCII in octal. */
const unquoted = (line) =>
  line.replace(/"((?:[^"\\]|\\.)*)"/g, (_, name) =>
    name.replace(/(?:\\[0-7]{3})+|\\(.)/g, (run, letter) =>
      letter ? (ESCAPES[letter] ?? letter) : new TextDecoder().decode(Uint8Array.from(run.slice(1).split('\\'), (byte) => parseInt(byte, 8))),
    ),
  )

/** Gives each file's diff by its first line, and by '' what comes before any. The lines that are in the new file get their numbers there. */
function byHeader(patch) {
  let [lines, next] = [[]]
  const diffs = new Map([['', lines]])
  for (const line of patch.split('\n').slice(0, -1)) {
    if (line.startsWith('diff --git ')) {
      // A file that became a link has two diffs with one header.
      lines = diffs.get(unquoted(line)) ?? []
      diffs.set(unquoted(line), lines)
      next = undefined
    }
    const hunk = line.startsWith('@@ ') && /\+(\d+)/.exec(line)
    if (hunk) next = Number(hunk[1])
    if (hunk || next === undefined) lines.push(hunk ? line : unquoted(line))
    else lines.push(line[0] === '-' || line[0] === '\\' ? line : `${next++}: ${line}`)
  }
  return diffs
}

/**
 * Gives the diffs by file: of these changes alone, whatever else git prints. It stops once it has `most` characters that can be
 * used, so the smallest come first. A diff of over `longest` characters is `null`.
 */
export async function diffsOf(changes, { ends, up, longest, most }) {
  const diffs = new Map()
  let size = 0
  async function add(group) {
    if (group.length === 0 || size > most) return
    const { ok, stdout, stderr } = await sh`git ${DIFF} --src-prefix=a/${up} --dst-prefix=b/${up} ${ends} -- ${group.flatMap(({ names }) => names).map(literal)}`
    if (!ok) throw new Error(`git diff failed: ${stderr.split('\n')[0]}`)
    const isCut = CUT.test(stdout)
    const found = byHeader(isCut ? '' : stdout)
    for (const { names, file } of group) {
      // A dry run has one line in place of all the diffs.
      const diff = (found.get(`diff --git a/${names[0]} b/${file}`) ?? found.get('')).join('\n')
      if (diff || group.length === 1) diffs.set(file, isCut || diff.length > longest ? null : diff)
      size += diffs.get(file)?.length ?? 0
    }
    // Among fewer files, git may also pair the renames in another way.
    const left = group.filter(({ file }) => !diffs.has(file))
    for (const half of [left.slice(0, left.length >> 1), left.slice(left.length >> 1)]) await add(half)
  }
  const waiting = [...changes].sort((a, b) => a.lines - b.lines)
  while (waiting.length > 0) await add(waiting.splice(0, FILES_PER_DIFF))
  return diffs
}
