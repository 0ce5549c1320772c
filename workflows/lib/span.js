// Finds the commits that someone means by "review this".
import { git, hasFiles } from './git.js'

const USUAL_BASES = ['main', 'master', 'trunk', 'develop']
export const REMOTES = ['upstream', 'origin']
export const DEEPEN = 'In a shallow clone, run `git fetch --unshallow` or check out with `fetch-depth: 0`.'

export const commitOf = async (ref) => (ref.startsWith('-') ? '' : git('rev-parse', '--verify', '--quiet', `${ref}^{commit}`))
export const endsOf = (range) => /^(\S*?)\.{2,3}(?![./])(\S*)$/.exec(range)?.slice(1).map((end) => end || 'HEAD')

async function isRevision(word) {
  if (/\s|^\.+$/.test(word)) return false
  for (const end of endsOf(word) ?? [word]) if (!(await commitOf(end))) return false
  return true
}

/** Reads what was typed as a pull request, a ref or range, a path, a focus, or one of the first three and then a focus. */
export async function readWords(words) {
  const [first, ...rest] = words.split(/\s+/)
  const marked = /^(?:[#!]|[pm]r\s*[#!]?)(\d+)(?:\s+(.*))?$/is.exec(words)
  if (marked) return { pr: Number(marked[1]), focus: marked[2] }
  if (/^https?:\/\/\S+$/.test(words)) throw new Error("A review takes no address. Give the pull request's number, in a clone of its repository.")
  const looksNamed = /^[\w.@/~^{}-]*(\/|~\d*$|\^|\.\.\w)[\w.@/~^{}-]*$|^(?=.*\d)[\da-f]{7,40}$/.test(first)
  const readings = [[words, '']]
  if (rest.length > 0 && /[./~^]/.test(first)) readings.push([first, rest.join(' ')])
  for (const [name, focus] of words ? readings : []) {
    if (await isRevision(name)) return { ref: name, focus }
    if (await hasFiles(name.replace(/^@/, ''))) return { path: name.replace(/^@/, ''), focus }
  }
  if (/^\d{1,6}$/.test(words)) return { pr: Number(words) }
  if (rest.length === 0 && (looksNamed || USUAL_BASES.includes(first))) {
    throw new Error(`"${first}" is no commit, branch or path here. If it is what to look for, give {"focus": "${first}"}.`)
  }
  return { focus: words }
}

const branchNames = async (...kinds) => (await git('rev-parse', '--symbolic', ...kinds)).split('\n')
const upstreamOf = (branch) => git('rev-parse', '--abbrev-ref', `${branch}@{upstream}`)
const onRemotes = (name) => REMOTES.map((remote) => `${remote}/${name}`)

/** The first of those that leave the fewest commits to `end`. */
async function nearest(names, end) {
  const candidates = [...new Set(names)]
  if (candidates.length < 2) return candidates[0]
  const distances = []
  for (const name of candidates) distances.push(Number(await git('rev-list', '--count', `${name}..${end}`, '--')))
  return candidates[distances.indexOf(Math.min(...distances))]
}

/** The nearest of the usual bases and the branch that this one tracks. On a usual base, only what it has not pushed is its own. */
export async function findBase() {
  const names = await branchNames('--branches', '--remotes')
  const current = await git('rev-parse', '--abbrev-ref', 'HEAD')
  const remoteDefault = names.includes('origin/HEAD') ? await git('rev-parse', '--abbrev-ref', 'origin/HEAD') : ''
  const usual = [...new Set([remoteDefault.replace('origin/', ''), ...USUAL_BASES])].filter(Boolean)
  const isOnBase = usual.includes(current)
  const tracked = await upstreamOf('HEAD')
  // A branch that tracks its namesake was pushed there, and did not start there.
  const startedFrom = isOnBase || !tracked.endsWith(`/${current}`) ? [tracked] : []
  const candidates = [...(isOnBase ? [current] : usual).flatMap((name) => [...onRemotes(name), name]), ...startedFrom]
  return (await nearest(candidates.filter((name) => name !== current && names.includes(name)), 'HEAD')) ?? (isOnBase ? 'HEAD' : undefined)
}

/** A local branch may lag behind its remote one, whose commits are no more the reviewed branch's own. */
async function caughtUp(name, end) {
  const remotes = await branchNames('--remotes')
  if (name === 'HEAD' || remotes.includes(name) || !remotes[0]) return name
  return nearest([name, ...[await upstreamOf(name), ...onRemotes(name)].filter((each) => each && remotes.includes(each))], end)
}

/** With no `to`, the changes end in the working tree. */
export async function spanOf(ref, head, emptyTree) {
  if (!ref && !head) return { from: emptyTree, title: 'before the first commit' }
  const name = ref || (await findBase())
  if (!name) return { from: head, title: 'since HEAD', hasNoBase: true }
  const [given, end] = endsOf(name) ?? [name]
  const [base, to] = [await commitOf(given), end && (await commitOf(end))]
  if (!base || to === '') throw new Error(`git has no commit or branch "${base ? end : given}". ${DEEPEN}`)
  const start = ref ? await caughtUp(given, to ?? head) : given
  const from = await git('merge-base', start, to ?? head)
  if (!from) throw new Error(`git cannot find where ${end ?? 'HEAD'} left ${start}. ${DEEPEN}`)
  return { from, to, toName: end, title: end ? `in ${start === given ? name : `${start}..${end}`}` : `since ${start}` }
}
