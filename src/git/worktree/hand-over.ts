import { appendFileSync } from "node:fs"
import { basename } from "node:path"
import { listed } from "../../util/lists.ts"
import { textOf } from "../files.ts"
import { git, gitBytes } from "../git.ts"
import { commitOf, currentBranch } from "../repository.ts"
import type { Change } from "../snapshots/store.ts"
import { withoutDraft } from "./draft.ts"

/** What a worktree's own git directory started with. */
export interface GitStart {
  /** From each ref to its commit. */
  refs: Record<string, string>
  commit: string
  draft: Change[]
}

export interface HandOver {
  /** Whether a branch, named as `feature`, is for the user's repository. */
  wants(branch: string): boolean
  /** Whether HEAD's commits are too, because the worktree stays. */
  keepsHead: boolean
}

const HEADS = "refs/heads/"

async function branchesOf(cwd: string): Promise<Map<string, { tip: string; checkedOutIn: string }>> {
  const lines = await git(["for-each-ref", "--format=%(refname) %(objectname) %(worktreepath)", HEADS], { cwd })
  return new Map(
    lines
      .split("\n")
      .filter(Boolean)
      .map((line) => {
        const [ref = "", tip = "", ...path] = line.split(" ")
        return [ref, { tip, checkedOutIn: path.join(" ") }]
      }),
  )
}

/**
 * Brings the commits made in the worktree `root` into the repository `origin`, less the user's uncommitted work.
 * No branch of the user's is moved. Gives what the worktree's HEAD is there, and sentences for the report.
 * The file `madeByRun` lists the run's own branches, which its other steps may carry on with.
 */
export async function handOver(
  root: string,
  origin: string,
  start: GitStart,
  { wants, keepsHead }: HandOver,
  madeByRun: string,
) {
  const [branches, headRef, headCommit] = await Promise.all([
    branchesOf(root),
    currentBranch(root),
    commitOf(root, "HEAD"),
  ])
  const worked = [...branches].filter(([ref, { tip }]) => tip !== start.refs[ref] && wants(ref.slice(HEADS.length)))
  const head = headCommit ?? start.commit
  const { imported, notes } = await importCommits(root, origin, start, [
    ...worked.map(([, { tip }]) => tip),
    ...(keepsHead ? [head] : []),
  ])
  const theirs = await branchesOf(origin)
  const isFree = (ref: string) => [undefined, "", root].includes(theirs.get(ref)?.checkedOutIn)
  const names = new Map<string, string>()
  for (const [ref, { tip }] of worked) {
    const commit = imported(tip)
    const was = theirs.get(ref)?.tip
    const mayMove = was === start.refs[ref] && isFree(ref) && textOf(madeByRun).split("\n").includes(ref)
    const name = was === undefined || was === commit || mayMove ? ref : `${ref}-${commit.slice(0, 7)}`
    const old = name === ref ? was : theirs.get(name)?.tip
    names.set(ref, name)
    if (old === commit) continue
    await git(["update-ref", "-m", `worktree ${basename(root)}`, name, commit, old ?? ""], { cwd: origin })
    appendFileSync(madeByRun, `${name}\n`)
    const [given, asked] = [name, ref].map((each) => each.slice(HEADS.length))
    notes.push(name === ref ? `It left the branch ${given}.` : `Its commits for ${asked} are on the branch ${given}.`)
  }
  const branch = headRef && (names.get(headRef) ?? (theirs.get(headRef)?.tip === imported(head) ? headRef : undefined))
  return { branch: branch && isFree(branch) ? branch : undefined, commit: imported(head), notes }
}

/** `imported` gives a commit's id in `origin`. */
async function importCommits(root: string, origin: string, start: GitStart, tips: string[]) {
  const known = new Set([start.commit, ...Object.values(start.refs)])
  const fresh = tips.filter((tip) => !known.has(tip))
  if (fresh.length === 0) return { imported: (commit: string) => commit, notes: [] as string[] }
  const not = (commits: Iterable<string>) => [...commits].map((commit) => `^${commit}`)
  // What was fetched or pushed is other people's too, and stays as it is.
  const published = (await git(["rev-parse", "--remotes"], { cwd: root })).split("\n").filter(Boolean)
  const { rewritten, mixed } = await withoutDraft(root, start.draft, [...fresh, ...not(known), ...not(published)])
  const imported = (commit: string) => rewritten.get(commit) ?? commit
  const input = `${[...fresh.map(imported), ...not(known)].join("\n")}\n`
  const pack = await gitBytes(["pack-objects", "--revs", "--local", "--quiet", "--stdout"], { cwd: root, input })
  await git(["unpack-objects", "-q"], { cwd: origin, input: pack })
  const notes: string[] = []
  if (rewritten.size > 0) notes.push("Your uncommitted work was taken out of its commits, so their ids have changed.")
  if (mixed.length > 0) notes.push(`Its commits build on your uncommitted work in ${listed(mixed)}, and hold it.`)
  return { imported, notes }
}
