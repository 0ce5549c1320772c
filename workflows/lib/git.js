// Only commands that read are run here, so a caller that may not edit is never asked.

/** The most that `files` takes. */
const MAX_BYTES = 256 * 1024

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

/**
 * Sorts files into `readable`, which a step can be given whole, and `skipped`, each with the reason.
 * Once it has `most` readable ones, the others are the `rest`.
 */
export async function sortFiles(paths, most) {
  const [readable, skipped, rest] = [[], [], [...paths]]
  while (rest.length > 0 && readable.length < most) {
    const some = rest.splice(0, 200)
    const texts = entries(await sh`git grep -z -lI --untracked --no-exclude-standard --no-full-name --no-color -e ^ -- ${some.map(literal)}`, 1)
    const counts = texts.length > 0 ? (await sh`wc -c -- ${texts}`).stdout : ''
    // The first of a name wins, as the last line is the total.
    const sizes = new Map([...counts.matchAll(/^ *(\d+) (.*)$/gm)].map(([, bytes, file]) => [file, Number(bytes)]).reverse())
    for (const file of some) {
      const bytes = sizes.get(file) ?? 0
      if (/(^|\/)\.env(\.(?!example$)[^/]*)?$/.test(file)) skipped.push(`${file}: may hold secrets`)
      else if (!texts.includes(file)) skipped.push(`${file}: binary, empty, deleted or a link`)
      else if (bytes > MAX_BYTES) skipped.push(`${file}: too large`)
      else readable.push({ file, bytes })
    }
  }
  return { readable: readable.slice(0, most), skipped, rest: [...readable.slice(most).map(({ file }) => file), ...rest] }
}
