// Only commands that read are run here, so a caller that may not edit is never asked.

/** The most that `files` takes. */
const MAX_BYTES = 256 * 1024
const CUT = /\n\[… \d+ bytes cut …\]\n/
const SECRET = /(^|\/)\.env(\.(?!example$)[^/]*)?$/
const NO_CODE = /\.(png|jpe?g|gif|webp|avif|bmp|ico|icns|tiff?|psd|pdf|woff2?|[ot]tf|eot|mp[34]|mov|webm|wav|ogg|flac|zip|t?gz|bz2|xz|tar|mo|pyc|DS_Store)$/i

/** A program writes these, and most updates of a dependency make a long diff of one. */
const LOCK_FILE = /(^|\/)(package-lock\.json|npm-shrinkwrap\.json|pnpm-lock\.yaml|go\.sum|[^/]+\.lock)$/

/** A path as git is to take it: never as a pattern or an option. */
export const literal = (path) => `:(literal)${path}`

/** `accept` is an exit code that only means "none". */
function checked({ ok, exitCode, stdout, stderr }, accept) {
  if (!ok && exitCode !== accept) throw new Error(`git failed: ${stderr.trim().split('\n')[0]}`)
  if (CUT.test(stdout)) throw new Error('There are too many files. Name a smaller folder.')
  return stdout
}

/** The entries of a command with `-z`. */
export const entries = (result, accept) => checked(result, accept).split('\0').filter(Boolean)

export async function hasFiles(path) {
  const { stdout } = await sh`git ls-files --cached --others --exclude-standard -- ${literal(path)}`
  return stdout !== ''
}

const grep = (options, paths) => sh`git grep -z --no-recurse-submodules --untracked --no-exclude-standard --no-full-name --no-color ${options} -- ${paths.map(literal)}`

/** Git has no size for an untracked file, and a rule may allow only git. So this adds up the columns in which the lines end. */
async function sizesOf(files) {
  if (files.length === 0) return []
  const found = await grep(['--heading', '-n', '--column', '-o', '-E', '-e', '.$'], files)
  if (CUT.test(found.stdout)) {
    const half = files.length >> 1
    return half === 0 ? [[files[0], { bytes: Infinity }]] : [...(await sizesOf(files.slice(0, half))), ...(await sizesOf(files.slice(half)))]
  }
  return [...checked(found, 1).matchAll(/([^\0\n]+)\n((?:\d+\0\d+\0[^\n]*\n)+)/g)].map(([, file, ends]) => {
    const lines = ends.split('\n').slice(0, -1).map((line) => line.split('\0'))
    const bytes = lines.reduce((sum, [, column, last]) => sum + Number(column) + (last > '\x7f' ? 2 : 0), 0)
    const lastLine = Number(lines.at(-1)[0])
    return [file, { bytes: bytes + lastLine, lastLine }]
  })
}

/** Code in UTF-16, or that .gitattributes calls binary, is binary to git too. So only a known kind of file is let off. */
export const binaryFile = (file) => ({ line: `${file}: binary`, isGap: !NO_CODE.test(file) })

export const tooLarge = (file, why) => ({ line: `${file}: ${why}`, isGap: !LOCK_FILE.test(file) })

/**
 * Sorts files into `readable`, which a step can be given whole, and `skipped`, each a `line` with the reason.
 * One `isGap` if there was something to read in it. Once there are `most` readable ones, the others are the `rest`.
 */
export async function sortFiles(paths, most) {
  const [readable, skipped, rest] = [[], [], [...paths]]
  while (rest.length > 0 && readable.length < most) {
    const some = rest.splice(0, 200)
    const texts = entries(await grep(['-lI', '-e', '^'], some), 1)
    const others = some.filter((file) => !texts.includes(file))
    const binary = others.length > 0 ? entries(await grep(['-la', '-e', '^'], others), 1) : []
    const sizes = new Map(await sizesOf(texts.filter((file) => !SECRET.test(file))))
    for (const file of some) {
      const { bytes = 0, lastLine = 1 } = sizes.get(file) ?? {}
      if (SECRET.test(file)) skipped.push({ line: `${file}: may hold secrets` })
      else if (binary.includes(file)) skipped.push(binaryFile(file))
      else if (file.endsWith('/')) skipped.push({ line: `${file}: a repository of its own`, isGap: true })
      else if (!texts.includes(file)) skipped.push({ line: `${file}: empty, deleted, a link or a submodule` })
      else if (bytes > MAX_BYTES) skipped.push(tooLarge(file, 'too large'))
      else readable.push({ file, bytes, lastLine })
    }
  }
  return { readable: readable.slice(0, most), skipped, rest: [...readable.slice(most).map(({ file }) => file), ...rest] }
}
