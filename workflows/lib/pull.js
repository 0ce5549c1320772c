// Fetches a pull request. Only objects are stored: no branch, ref or file of the user's is written.
import { git } from './git.js'
import { commitOf, DEEPEN, REMOTES } from './span.js'

/** As GitHub, Gitea and Forgejo publish them, and as GitLab does. */
const PLACES = ['refs/pull', 'refs/merge-requests']
const FETCH = ['fetch', '--quiet', '--no-tags', '--no-write-fetch-head', '--no-recurse-submodules', '--no-auto-gc', '--refmap=']

async function fromRemote(remote, command) {
  const { ok, stdout, stderr } = await command
  if (ok) return stdout
  throw new Error(`Nothing was reviewed, as git could not read from the remote "${remote}". See that \`git fetch ${remote}\` works without a prompt, or name another, as in {"pr": 42, "remote": "origin"}. Git said:\n${stderr.trim().slice(-600)}`)
}

async function remotesToTry(given) {
  const all = (await git('remote')).split('\n').filter(Boolean)
  if (all.length === 0) throw new Error('A pull request is fetched from a remote, and this folder has none. Add it with `git remote add origin URL`.')
  const wanted = given ? all.filter((name) => name === given) : all.length === 1 ? all : REMOTES.filter((name) => all.includes(name))
  if (wanted.length > 0) return wanted
  throw new Error(`${given ? `There is no remote "${given}".` : 'It is not clear which remote has the pull request.'} Name one of ${all.join(', ')}, as in {"pr": 42, "remote": "${all[0]}"}.`)
}

async function find(number, remotes) {
  for (const remote of remotes) {
    const names = ['HEAD', ...PLACES.flatMap((place) => [`${place}/${number}/head`, `${place}/${number}/merge`])]
    const listed = await fromRemote(remote, sh`git ls-remote -- ${remote} ${names}`)
    const ids = new Map(listed.split('\n').map((line) => line.split('\t').reverse()))
    const place = PLACES.find((each) => ids.has(`${each}/${number}/head`))
    if (place) return { remote, ids, head: `${place}/${number}/head`, merge: `${place}/${number}/merge` }
  }
  throw new Error(`There is no pull request ${number} on ${remotes.join(' or ')}. Check the number. If the server has no refs/pull or refs/merge-requests, fetch the branch and give a range, such as origin/main..origin/topic.`)
}

/** Gives the span of its own commits. `base` is the branch that it is to be merged into, if the user has named that. */
export async function pullRequest({ pr: number, remote: given, ref: base }) {
  const { remote, ids, head, merge } = await find(number, await remotesToTry(given))
  const title = `in pull request ${number} of ${remote}`
  await fromRemote(remote, sh`git ${FETCH} -- ${remote} ${[head, merge, 'HEAD'].filter((name) => ids.has(name))}`)
  const to = await commitOf(ids.get(head))
  if (!to) throw new Error(`Pull request ${number} was pushed to while it was fetched. Start the review again.`)
  // The server's trial merge shows the target branch, unless it is of an earlier push.
  const isTried = ids.has(merge) && (await commitOf(`${ids.get(merge)}^2`)) === to
  const target = await commitOf(base ?? (isTried ? `${ids.get(merge)}^1` : (ids.get('HEAD') ?? '-')))
  const nameIt = `Name what to compare it with, as in {"pr": ${number}, "base": "${remote}/main"}.`
  if (!target) throw new Error(`${base ? `git has no commit or branch "${base}".` : `${remote} has no default branch.`} ${nameIt}`)
  const from = await git('merge-base', target, to)
  if (!from) throw new Error(`git cannot find where pull request ${number} left its target. ${DEEPEN}`)
  if (from === to) throw new Error(`Pull request ${number} has been merged, so git no longer tells which commits were its own. Give the commit before it, as in {"pr": ${number}, "base": "${to.slice(0, 10)}~1"}.`)
  return { from, to, title: `${title}, against ${base ?? (isTried ? 'its target' : 'the default branch')}` }
}
