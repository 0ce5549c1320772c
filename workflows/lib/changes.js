// Finds the changes that someone means by "review this", and cuts them into parts that fit a prompt.
import { binaryFile, entries, hasFiles, literal, sortFiles, tooLarge } from './git.js'

const USUAL_BASES = ['main', 'master', 'trunk', 'develop']
const EMPTY_TREES = {
  sha1: '4b825dc642cb6eb9a060e54bf8d69288fbee4904',
  sha256: '6ef19b41225c5369f1c104d45d8d85efa9b057b53b14b4b9b939dd74decc5321',
}
const DEEPEN = 'In a shallow clone, run `git fetch --unshallow` or check out with `fetch-depth: 0`.'
const PART_CHARS = 80_000
const MAX_PARTS = 8
const MAX_NEW_FILES = 200
const FILES_PER_DIFF = 100

const git = async (...words) => {
  const { ok, stdout } = await sh`git ${words}`
  return ok ? stdout.trim() : ''
}
const commitOf = async (ref) => (ref.startsWith('-') ? '' : git('rev-parse', '--verify', '--quiet', `${ref}^{commit}`))
const endsOf = (range) => /^(\S*?)\.{2,3}(?![./])(\S*)$/.exec(range)?.slice(1).map((end) => end || 'HEAD')

async function isRevision(word) {
  if (/\s|^\.+$/.test(word)) return false
  for (const end of endsOf(word) ?? [word]) if (!(await commitOf(end))) return false
  return true
}

/** Reads what was typed as a ref or range, a path, a focus, or one of the first two and then a focus. */
export async function readWords(words) {
  const [first, ...rest] = words.split(/\s+/)
  const looksNamed = /^[\w.@/~^{}-]*(\/|~\d*$|\^|\.\.\w)[\w.@/~^{}-]*$|^(?=.*\d)[\da-f]{7,40}$/.test(first)
  const readings = [[words, '']]
  if (rest.length > 0 && /[./~^]/.test(first)) readings.push([first, rest.join(' ')])
  for (const [name, focus] of words ? readings : []) {
    if (await isRevision(name)) return { ref: name, focus }
    if (await hasFiles(name.replace(/^@/, ''))) return { path: name.replace(/^@/, ''), focus }
  }
  if (rest.length === 0 && (looksNamed || USUAL_BASES.includes(first))) {
    throw new Error(`"${first}" is no commit, branch or path here. If it is what to look for, give {"focus": "${first}"}.`)
  }
  return { focus: words }
}

/** The nearest of the usual bases. On one of those, only what it has not pushed is its own. */
async function findBase() {
  const names = (await git('rev-parse', '--symbolic', '--branches', '--remotes')).split('\n')
  const current = await git('rev-parse', '--abbrev-ref', 'HEAD')
  const remoteDefault = names.includes('origin/HEAD') ? await git('rev-parse', '--abbrev-ref', 'origin/HEAD') : ''
  const usual = [...new Set([remoteDefault.replace('origin/', ''), ...USUAL_BASES])].filter(Boolean)
  const isOnBase = usual.includes(current)
  const candidates = (isOnBase ? [current] : usual)
    .flatMap((name) => [`upstream/${name}`, `origin/${name}`, name])
    .filter((name) => name !== current && names.includes(name))
  const distances = []
  for (const name of candidates) distances.push(Number(await git('rev-list', '--count', `${name}..HEAD`, '--')))
  return candidates[distances.indexOf(Math.min(...distances))] ?? (isOnBase ? 'HEAD' : undefined)
}

/** With no `to`, the changes end in the working tree. */
async function spanOf(ref, head, emptyTree) {
  if (!ref && !head) return { from: emptyTree, title: 'before the first commit' }
  const name = ref || (await findBase())
  if (!name) return { from: head, title: 'since HEAD', hasNoBase: true }
  const [start, end] = endsOf(name) ?? [name]
  const [base, to] = [await commitOf(start), end && (await commitOf(end))]
  if (!base || to === '') throw new Error(`git has no commit or branch "${base ? end : start}". ${DEEPEN}`)
  const from = await git('merge-base', base, to ?? head)
  if (!from) throw new Error(`git cannot find where ${end ?? 'HEAD'} left ${start}. ${DEEPEN}`)
  return { from, to, title: end ? `in ${name}` : `since ${name}` }
}

/** Git writes the bytes of a name that is not ASCII in octal. */
const withPlainNames = (diff) =>
  diff.replace(/^(diff --git|---|\+\+\+|Binary files|rename (from|to)) .*".*/gm, (line) =>
    line.replace(/(\\[23][0-7]{2})+/g, (run) =>
      new TextDecoder().decode(Uint8Array.from(run.slice(1).split('\\'), (byte) => parseInt(byte, 8))),
    ),
  )

/** Gives `parts`, each a `diff` and new `files`, and names all that is in none of them. Paths start from this folder. */
export async function findChanges({ ref, path }) {
  const where = await sh`git rev-parse --show-object-format --is-shallow-repository --show-cdup`
  if (!where.ok) throw new Error('This folder is not in a git repository, so there are no changes to review.')
  const [format, isShallow, up = ''] = where.stdout.split('\n')
  const head = await commitOf('HEAD')
  if (path && !(await hasFiles(path))) throw new Error(`There are no files under "${path}".`)
  const scope = path ? literal(path) : ':/'

  async function filesIn(span) {
    const ends = [span.from, span.to ?? []].flat()
    const fields = entries(await sh`git diff --no-relative -M -z --name-status ${ends} -- ${scope}`)
    // A renamed file has two names, which have to be in the same diff.
    const changed = []
    while (fields.length > 1) changed.push(fields.splice(0, /^[RC]/.test(fields.shift()) ? 2 : 1).map((name) => up + name))
    const added = span.to ? [] : entries(await sh`git ls-files -z --others --exclude-standard -- ${scope}`)
    return { ...span, ends, changed, added, isEmpty: changed.length + added.length === 0 }
  }

  let found = await filesIn(await spanOf(ref, head, EMPTY_TREES[format]))
  const named = found.isEmpty && ref && !endsOf(ref) && (await commitOf(ref))
  // A branch that is only ahead of this one is what to review, and not what to compare with.
  if (named && named !== head && found.from === head) found = await filesIn(await spanOf(`HEAD..${ref}`, head))
  if (found.isEmpty && !ref && isShallow === 'false' && (await git('rev-list', '--count', 'HEAD', '--')) === '1') {
    found = await filesIn({ from: EMPTY_TREES[format], title: 'in the first commit' })
  }
  const noBase = `no base branch was found. Name one, as in {"base": "origin/main"}. ${DEEPEN}`
  if (found.isEmpty && found.hasNoBase) throw new Error(`Nothing was reviewed: ${noBase}`)

  const { from, to, ends, changed, added, title } = found
  const skipped = found.hasNoBase ? [{ line: `Committed work: ${noBase}`, isGap: true }] : []
  const parts = []
  const overCap = (name) => skipped.push({ line: `${name}: past the most that one run reviews. Give its folder as the path`, isGap: true })

  function place(names, size, diff, files) {
    let part = parts.find((each) => each.size + size <= PART_CHARS)
    if (!part && parts.length === MAX_PARTS) return names.forEach(overCap)
    if (!part) parts.push((part = { names: [], size: 0, diff: '', files: [] }))
    part.names.push(...names)
    part.files.push(...files)
    part.size += size
    part.diff += diff
  }

  async function addDiff(group) {
    const names = group.map((each) => each.at(-1))
    if (parts.length === MAX_PARTS && parts.at(-1).size > PART_CHARS / 2) return names.forEach(overCap)
    const style = ['--no-color', '--no-ext-diff', '--no-relative', '-M', `--src-prefix=a/${up}`, `--dst-prefix=b/${up}`]
    const { ok, stdout, stderr } = await sh`git diff ${style} ${ends} -- ${group.flat().map(literal)}`
    if (!ok) throw new Error(`git diff failed: ${stderr.split('\n')[0]}`)
    if (stdout.length <= PART_CHARS) {
      const diff = withPlainNames(stdout)
      const binary = diff.match(/^Binary files .* differ$/gm) ?? []
      const isBinary = (name) => binary.some((line) => ['a', 'b'].some((side) => line.replaceAll('"', '').includes(` ${side}/${name} `)))
      skipped.push(...names.filter(isBinary).map(binaryFile))
      if (!names.every(isBinary)) place(names.filter((name) => !isBinary(name)), diff.length, diff, [])
    } else if (group.length === 1) skipped.push(tooLarge(names[0], 'its diff is too large'))
    else for (const half of [group.slice(0, group.length >> 1), group.slice(group.length >> 1)]) await addDiff(half)
  }

  for (let start = 0; start < changed.length; start += FILES_PER_DIFF) await addDiff(changed.slice(start, start + FILES_PER_DIFF))
  const news = await sortFiles(added, MAX_NEW_FILES)
  skipped.push(...news.skipped)
  news.rest.forEach(overCap)
  for (const { file, bytes } of news.readable) place([file], bytes, '', [file])

  const range = from === EMPTY_TREES[format] ? 'HEAD' : `${from}..${to ?? 'HEAD'}`
  const log = head && parts.length > 0 ? await git('log', '--no-show-signature', '-n', '50', '--format=%h %B', range, '--') : ''
  return { title: path ? `${title} under ${path}` : title, messages: log.slice(0, 8000), parts, skipped, isCheckedOut: !to || to === head, base: { commit: from, top: up || '.' } }
}
