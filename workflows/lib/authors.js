// Tells from git's records whether code is the user's own.
import { git } from './git.js'
import { findBase } from './span.js'

/** How the reflog describes a commit that was made here. An author's address alone is no proof, as anyone can write it. */
const MADE_HERE = String.raw`^(commit|cherry-pick|revert)|^[^:]*(\((pick|reword|edit|squash|fixup|continue)\):|: Merge made by)`

const [DO_NOT_RUN, RUN] = ['Do not run it', 'Run it']

async function commitsIn(range) {
  const { ok, stdout } = await sh`git log --no-show-signature -n 5000 ${'--format=%H %ae'} ${range} --`
  return ok ? stdout.split('\n').filter(Boolean).map((line) => line.split(' ')) : undefined
}

/** Says whose commits a test run would execute, or nothing if all are the user's. A review of one commit still runs the whole branch. */
async function othersCode(reviewedFrom, end, ranUpTo) {
  if (!(await git('rev-parse', '--verify', '--quiet', end))) return undefined
  const base = ranUpTo || (await findBase())
  const lists = [await commitsIn(`${reviewedFrom}..${end}`), await commitsIn(base ? `${base}..${end}` : end)]
  if (lists.includes(undefined)) return 'commits whose authors git does not tell'
  const commits = lists.flat()
  if (commits.length === 0) return undefined
  const own = /<(.*)>/.exec(await git('var', 'GIT_AUTHOR_IDENT'))?.[1].toLowerCase()
  const others = [...new Set(commits.map(([, author]) => author.toLowerCase()))].filter((author) => author !== own)
  if (others.length > 0) return `commits by ${others.slice(0, 3).join(', ').slice(0, 200)}${others.length > 3 ? ' and others' : ''}`
  const madeHere = new Set((await git('log', '-g', '--all', '--no-show-signature', '-E', `--grep-reflog=${MADE_HERE}`, '--format=%H')).split('\n'))
  return commits.every(([id]) => madeHere.has(id)) ? undefined : 'commits in your name that were not made in this clone'
}

/** Nothing if the tests may be run: the code is the user's own, or they have said yes. `ranUpTo` is a commit whose tests were allowed earlier. */
export async function whyNotRun(purpose, { prove, from, commit = 'HEAD', ranUpTo }) {
  const others = !prove && (await othersCode(from, commit, ranUpTo))
  if (!others) return undefined
  const question = `${purpose}, the tests of this branch would be run. It has ${others}. That code could do all that you can, and read your .env. Run it?`
  const answer = await ask(question, { label: "run other people's code", choices: [DO_NOT_RUN, RUN], default: DO_NOT_RUN })
  return answer === RUN ? undefined : `it would run ${others}. To allow that, give {"prove": true}`
}
