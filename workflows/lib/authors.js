// Tells from git's records whether the checked-out code is the user's own.
import { git } from './git.js'
import { findBase } from './span.js'

/** How the reflog describes a commit that was made here. An author's address alone is no proof, as anyone can write it. */
const MADE_HERE = String.raw`^(commit|cherry-pick|revert)|^[^:]*(\((pick|reword|edit|squash|fixup|continue)\):|: Merge made by)`

async function commitsIn(range) {
  const { ok, stdout } = await sh`git log --no-show-signature -n 5000 ${'--format=%H %ae'} ${range} --`
  return ok ? stdout.split('\n').filter(Boolean).map((line) => line.split(' ')) : undefined
}

/** Says whose commits a test run would execute, or nothing if all are the user's. A review of one commit still runs the whole branch. */
export async function othersCode(reviewedFrom) {
  if (!(await git('rev-parse', '--verify', '--quiet', 'HEAD'))) return undefined
  const base = await findBase()
  const lists = [await commitsIn(`${reviewedFrom}..HEAD`), await commitsIn(base ? `${base}..HEAD` : 'HEAD')]
  if (lists.includes(undefined)) return 'commits whose authors git does not tell'
  const commits = lists.flat()
  if (commits.length === 0) return undefined
  const own = /<(.*)>/.exec(await git('var', 'GIT_AUTHOR_IDENT'))?.[1].toLowerCase()
  const others = [...new Set(commits.map(([, author]) => author.toLowerCase()))].filter((author) => author !== own)
  if (others.length > 0) return `commits by ${others.slice(0, 3).join(', ').slice(0, 200)}${others.length > 3 ? ' and others' : ''}`
  const madeHere = new Set((await git('log', '-g', '--all', '--no-show-signature', '-E', `--grep-reflog=${MADE_HERE}`, '--format=%H')).split('\n'))
  return commits.every(([id]) => madeHere.has(id)) ? undefined : 'commits in your name that were not made in this clone'
}
