// Finds the changes to review, and cuts those that may be read into parts that fit a prompt.
import { diffsOf } from './diff.js'
import { binaryFile, isLockFile, lookAt, ownRepository, sortFiles, whyLeftOut, withheldFile } from './files.js'
import { changesIn, DIFF, git, hasFiles, literal, movedSecrets, untracked } from './git.js'
import { pullRequest } from './pull.js'
import { commitOf, DEEPEN, endsOf, spanOf } from './span.js'

const EMPTY_TREES = {
  sha1: '4b825dc642cb6eb9a060e54bf8d69288fbee4904',
  sha256: '6ef19b41225c5369f1c104d45d8d85efa9b057b53b14b4b9b939dd74decc5321',
}
const PART_CHARS = 80_000
const MAX_PARTS = 8
const MAX_NEW_FILES = 200
const NO_BASE = `no base branch was found. Name one, as in {"base": "origin/main"}. ${DEEPEN}`

const lockFile = (file) => ({ line: `${file}: a lock file` })
const overCap = (file) => ({ line: `${file}: past the most that one run reviews. Give its folder as the path`, isGap: true })

async function listChanges(given) {
  const { ref, path, pr } = given
  const where = await sh`git rev-parse --show-object-format --is-shallow-repository --show-cdup`
  if (!where.ok) throw new Error('This folder is not in a git repository, so there are no changes to review.')
  const [format, isShallow, up = ''] = where.stdout.split('\n')
  const head = await commitOf('HEAD')
  if (path && !(await hasFiles(path))) throw new Error(`There are no files under "${path}".`)
  const scope = path ? literal(path) : ':/'

  async function filesIn(span) {
    const ends = [span.from, span.to ?? []].flat()
    const changed = changesIn(await sh`git ${DIFF} --raw --numstat -z --ignore-submodules=none ${ends} -- ${scope}`, up)
    const added = span.to ? [] : await untracked(scope)
    return { ...span, ends, changed, added, isEmpty: changed.length + added.length === 0 }
  }

  let found = await filesIn(await (pr ? pullRequest(given) : spanOf(ref, head, EMPTY_TREES[format])))
  const named = found.isEmpty && ref && !pr && !endsOf(ref) && (await commitOf(ref))
  // A branch that is only ahead of this one is what to review, and not what to compare with.
  if (named && named !== head && found.from === head) found = await filesIn(await spanOf(`HEAD..${ref}`, head))
  if (found.isEmpty && !ref && !pr && isShallow === 'false' && (await git('rev-list', '--count', 'HEAD', '--')) === '1') {
    found = await filesIn({ from: EMPTY_TREES[format], title: 'in the first commit' })
  }
  if (found.isEmpty && found.hasNoBase) throw new Error(`Nothing was reviewed: ${NO_BASE}`)
  const range = found.from === EMPTY_TREES[format] ? 'HEAD' : `${found.from}..${found.to ?? 'HEAD'}`
  return { ...found, up, isFirst: found.from === EMPTY_TREES[format], head, range: (found.to ?? head) && range, isCheckedOut: !found.to || (found.to === head && !pr) }
}

/** Gives `pieces`, each a file with its `diff` or to be attached whole, and those that are `skipped`. */
async function piecesOf({ changed, added, ends, up, isCheckedOut }) {
  const moved = await movedSecrets(ends)
  const info = await lookAt(changed.flatMap(({ names }) => names))
  const [pieces, skipped, texts] = [[], [], []]
  for (const change of changed) {
    const { file, names, isSubmodule, isBinary } = change
    const onDisk = info.get(file)
    if (names.some((name) => moved.has(name) || info.get(name).type === 'withheld')) skipped.push(withheldFile(file, onDisk.why))
    else if (isSubmodule) skipped.push(ownRepository(file))
    else if (isLockFile(file)) skipped.push(lockFile(file))
    else if (!isBinary) texts.push(change)
    // Git has no diff for UTF-16, or for what .gitattributes calls binary.
    else if (isCheckedOut && !whyLeftOut(onDisk, moved)) pieces.push({ file, size: onDisk.bytes })
    else skipped.push(binaryFile(file))
  }
  const diffs = await diffsOf(texts, { ends, up, longest: PART_CHARS, most: MAX_PARTS * PART_CHARS })
  for (const { file } of texts) {
    const diff = diffs.get(file)
    if (diff) pieces.push({ file, size: diff.length, diff })
    else if (diff === undefined) skipped.push(overCap(file))
    else skipped.push({ line: `${file}: ${diff === null ? 'its diff is too large' : 'git gave no diff'}`, isGap: true })
  }
  const news = await sortFiles(added.filter((file) => !isLockFile(file)), MAX_NEW_FILES, moved)
  pieces.push(...news.readable.map(({ file, bytes }) => ({ file, size: bytes })))
  return { pieces, skipped: [...skipped, ...added.filter(isLockFile).map(lockFile), ...news.skipped, ...news.rest.map(overCap)] }
}

function intoParts(pieces) {
  const [parts, left] = [[], []]
  for (const { file, size, diff } of pieces) {
    let part = parts.find((each) => each.size + size <= PART_CHARS)
    if (!part && parts.length < MAX_PARTS) parts.push((part = { names: [], size: 0, diff: '', files: [] }))
    if (!part) {
      left.push(file)
      continue
    }
    part.names.push(file)
    part.size += size
    if (diff) part.diff += `${diff}\n`
    else part.files.push(file)
  }
  return { parts, left }
}

/** How many lines a file has once the changes are made: 0 if they delete it, and nothing if there is no such file. */
async function linesAfter({ changed, to }, file) {
  const change = changed.find((each) => each.file === file)
  if (change?.isDeleted) return 0
  const { type, lines } = (await lookAt([file])).get(file)
  if (type === 'withheld' || type === 'folder') return undefined
  // A sparse checkout leaves changed files off the disk.
  if (!to && (type === 'text' || !change)) return lines
  const count = await git('grep', '--no-color', '-c', '-h', '-a', '-e', '^', `${to ?? 'HEAD'}:./${file}`, '--')
  return /^\d+$/.test(count) ? Number(count) : undefined
}

/** Gives `parts`, each a `diff` and whole `files`, and names all that is in none of them. Paths start from this folder. */
export async function findChanges(given) {
  const found = await listChanges(given)
  const { from, isFirst, title, range, isCheckedOut } = found
  const { pieces, skipped } = await piecesOf(found)
  const inOrder = intoParts(pieces)
  // Where not all fits, data and generated files are the large ones.
  const { parts, left } = inOrder.left.length > 0 ? intoParts([...pieces].sort((a, b) => a.size - b.size)) : inOrder
  const log = range && parts.length > 0 ? await git('log', '--no-show-signature', '-n', '50', '--format=%h %B', range, '--') : ''
  const counts = new Map()
  return {
    title: given.path ? `${title} under ${given.path}` : title,
    messages: log.slice(0, 8000),
    parts,
    skipped: [...(found.hasNoBase ? [{ line: `Committed work: ${NO_BASE}`, isGap: true }] : []), ...skipped, ...left.map(overCap)],
    // Workers and proofs get the files of this commit.
    commit: isCheckedOut ? undefined : found.to,
    tip: found.to ?? found.head,
    tipName: found.to ? found.toName : 'HEAD',
    base: { commit: from, isEmpty: isFirst },
    linesOf: (file) => counts.get(file) ?? counts.set(file, linesAfter(found, file)).get(file),
  }
}
