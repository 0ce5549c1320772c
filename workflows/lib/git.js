// Only git commands that read are run here, so a caller that may not edit is never asked.

const MAX_LINES = 4000
const LONG_LINE = '^(.{250}){20}'

/** A path as git is to take it: never as a pattern or an option. */
export const literal = (path) => `:(literal)${path}`

/** The entries of a command with `-z`. `accept` is an exit code that only means "none". */
export function entries({ ok, exitCode, stdout, stderr }, accept) {
  if (!ok && exitCode !== accept) throw new Error(`git failed: ${stderr.trim().split('\n')[0]}`)
  if (/\n\[… \d+ bytes cut …\]\n/.test(stdout)) throw new Error('There are too many files. Name a smaller folder.')
  return stdout.split('\0').filter(Boolean)
}

export async function hasFiles(path) {
  const { stdout } = await sh`git ls-files --cached --others --exclude-standard -- ${literal(path)}`
  return stdout !== ''
}

/** Parts files into those that a step can be given whole, each with its count of lines, and the rest, each with the reason. */
export async function sortFiles(paths) {
  const [readable, skipped] = [[], []]
  for (let start = 0; start < paths.length; start += 200) {
    const some = paths.slice(start, start + 200)
    const search = (...how) => sh`git grep --untracked --no-exclude-standard --no-full-name --no-color -I -z ${how} -- ${some.map(literal)}`
    const counts = entries(await search('-c', '-e', ''), 1).join('\0')
    const lengths = new Map([...counts.matchAll(/([^\0]+)\0(\d+)\n/g)].map(([, file, lines]) => [file, Number(lines)]))
    const wide = entries(await search('-l', '-E', '-e', LONG_LINE), 1)
    for (const file of some) {
      const lines = lengths.get(file)
      if (/(^|\/)\.env(\.(?!example$)[^/]*)?$/.test(file)) skipped.push(`${file}: may hold secrets`)
      else if (!lines) skipped.push(`${file}: binary, empty, deleted or a link`)
      else if (lines > MAX_LINES || wide.includes(file)) skipped.push(`${file}: too large`)
      else readable.push({ file, lines })
    }
  }
  return { readable, skipped }
}
