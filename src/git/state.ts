import { createHash } from "node:crypto"
import { existsSync, readFileSync, renameSync, rmSync, utimesSync, writeFileSync } from "node:fs"
import { join } from "node:path"
import * as z from "zod/mini"
import type { PutBack } from "../engine/contract-events.ts"
import { filesBelow, statOf } from "./files.ts"
import { git, gitBytes, ifRefused } from "./git.ts"
import { currentVersions } from "./merge.ts"
import { commitOf, currentBranch, type Repository, statusOf } from "./repository.ts"
import type { Store } from "./store.ts"

const GitState = z.object({
  at: z.number(),
  branch: z.optional(z.string()),
  commit: z.optional(z.string()),
  isMerging: z.boolean(),
  /** From each ref to its commit. */
  refs: z.record(z.string(), z.string()),
  /** Newest first, each as its commit, a space and its subject. */
  stash: z.array(z.string()),
  /** The index file, as an id in the store. */
  index: z.optional(z.string()),
  /** A hash of what is staged, which unlike the file outlasts a `git status`. */
  staged: z.string(),
  /** The config, hooks and local rules, by their paths in the git folder. */
  settings: z.record(z.string(), z.object({ mode: z.string(), id: z.string() })),
  uncommitted: z.array(z.string()),
})
export type GitState = z.infer<typeof GitState>

export const parseGitState = (saved: Buffer): GitState => GitState.parse(JSON.parse(saved.toString()))

export async function readGitState({ root, gitDir }: Repository, store: Store): Promise<GitState> {
  const lines = async (...args: string[]) => (await git(args, { cwd: root }).catch(ifRefused))?.split("\n") ?? []
  const indexFile = join(gitDir, "index")
  const [branch, commit, refs, stash, index, entries, { uncommitted }, settings] = await Promise.all([
    currentBranch(root),
    commitOf(root, "HEAD"),
    lines("for-each-ref", "--format=%(refname) %(objectname)", "refs/heads", "refs/remotes", "refs/tags"),
    lines("log", "--walk-reflogs", "--no-show-signature", "--format=%H %gs", "refs/stash", "--"),
    existsSync(indexFile) ? store.put(readFileSync(indexFile)) : undefined,
    gitBytes(["ls-files", "-z", "--stage", "-v"], { cwd: root }),
    statusOf(root),
    currentVersions(
      store,
      gitDir,
      ["config", "hooks", "info"]
        .flatMap((name) => [...filesBelow(gitDir, name)])
        .filter(({ path }) => !/\.sample$|^info\/refs$/.test(path)),
    ),
  ])
  const tips = Object.fromEntries(refs.filter(Boolean).map((line) => line.split(" ")))
  const staged = createHash("sha256").update(entries).digest("hex")
  return {
    at: Date.now(),
    branch,
    commit,
    isMerging: existsSync(join(gitDir, "MERGE_HEAD")),
    refs: tips,
    stash: stash.filter(Boolean),
    index,
    staged,
    settings: Object.fromEntries(settings),
    uncommitted,
  }
}

/** When HEAD, the index or the stash was last written. */
export function gitChangedAt({ gitDir }: Repository, ...files: ("HEAD" | "logs/HEAD" | "refs/stash" | "index")[]) {
  return Math.max(...files.map((file) => statOf(join(gitDir, file))?.ctimeMs ?? 0))
}

/** Whether git replaced files with those of another commit, between the two states. */
export async function filesWereSwapped(root: string, was: GitState, now: GitState): Promise<boolean> {
  if (now.isMerging && !was.isMerging) return true
  if (now.commit === was.commit || !was.commit) return false
  if (!now.commit) return true
  const commits = (...revisions: string[]) =>
    git(["rev-list", "--stdin"], { cwd: root, input: `${revisions.join("\n")}\n` })
  const known = [was.commit, ...Object.values(was.refs)].map((commit) => `^${commit}`)
  const [dropped, gained, made] = await Promise.all([
    commits(was.commit, `^${now.commit}`),
    commits(now.commit, `^${was.commit}`),
    commits(now.commit, ...known),
  ])
  return dropped !== "" || gained !== made
}

/** Takes HEAD, the stash, the index and deleted branches back to `was`. No file of the working tree is touched. */
export async function restoreGitState(repository: Repository, store: Store, was: GitState, now: GitState) {
  // Otherwise the user's next commit would finish the worker's merge, with none of its files.
  if (now.isMerging && !was.isMerging) await git(["merge", "--quit"], { cwd: repository.root })
  const putBack = [
    ...(await restoreHead(repository.root, was, now)),
    ...(await restoreStash(repository.root, was, now)),
  ]
  const refs = await restoreRefs(repository.root, was, now)
  if (now.staged === was.staged) return [...putBack, ...refs]
  const index = join(repository.gitDir, "index")
  const saved = now.index && join(store.runFolder, `index-${now.index}`)
  if (saved) writeFileSync(saved, readFileSync(index))
  if (was.index) {
    writeFileSync(`${index}.restored`, await store.get(was.index))
    renameSync(`${index}.restored`, index)
    // Git trusts the entries that are older than the index file. This makes it check them all once.
    utimesSync(index, 1, 1)
    await git(["update-index", "-q", "--refresh"], { cwd: repository.root }).catch(ifRefused)
  } else rmSync(index, { force: true })
  const unstaged = { path: "index", kind: "git", reason: "changed what is staged", saved } as const
  return [...(putBack.length > 0 ? putBack : [unstaged]), ...refs]
}

async function restoreHead(cwd: string, was: GitState, now: GitState): Promise<PutBack[]> {
  if (now.branch === was.branch && now.commit === was.commit) return []
  const reason = ["-m", "contract: put back"]
  for (const branch of new Set([was.branch, now.branch])) {
    if (!branch || was.refs[branch] === now.refs[branch]) continue
    const tip = was.refs[branch]
    if (tip) await git(["update-ref", "--create-reflog", ...reason, branch, tip], { cwd })
    else if (branch === was.branch) await git(["update-ref", "-d", branch], { cwd })
  }
  if (was.branch) await git(["symbolic-ref", ...reason, "HEAD", was.branch], { cwd })
  else if (was.commit) await git(["update-ref", "--no-deref", ...reason, "HEAD", was.commit], { cwd })
  const moved = now.branch === was.branch ? "committed, or moved the branch" : `switched to ${nameOf(now)}`
  return [{ path: "HEAD", kind: "git", reason: moved, saved: now.commit && `commit ${now.commit}` }]
}

/** A branch takes its reflog with it. One that only moved keeps it, and may be checked out elsewhere. */
async function restoreRefs(cwd: string, was: GitState, now: GitState): Promise<PutBack[]> {
  const putBack: PutBack[] = []
  for (const [ref, tip] of Object.entries(was.refs)) {
    if (now.refs[ref] || ref === was.branch || ref.startsWith("refs/remotes/")) continue
    const made = await git(["update-ref", "-m", "contract: put back", ref, tip, ""], { cwd }).catch(ifRefused)
    if (made !== undefined) putBack.push({ path: ref, kind: "git", reason: "it was deleted" })
  }
  return putBack
}

async function restoreStash(cwd: string, was: GitState, now: GitState): Promise<PutBack[]> {
  if (now.stash.join() === was.stash.join()) return []
  const commit = (entry: string) => entry.slice(0, entry.indexOf(" "))
  const saved: string[] = []
  // From the oldest, so that the places of the newer ones hold.
  for (const [place, entry] of [...now.stash.entries()].reverse()) {
    if (was.stash.includes(entry)) continue
    saved.push(`refs/opencode-workflow/stash-${commit(entry).slice(0, 12)}`)
    await git(["update-ref", saved.at(-1) as string, commit(entry)], { cwd })
    await git(["stash", "drop", "--quiet", `stash@{${place}}`], { cwd })
  }
  for (const entry of was.stash.filter((each) => !now.stash.includes(each)).reverse()) {
    const subject = entry.slice(entry.indexOf(" ") + 1)
    await git(["update-ref", "--create-reflog", "-m", subject, "refs/stash", commit(entry)], { cwd })
  }
  return [{ path: "stash", kind: "git", reason: "used the stash", saved: saved.join(" ") || undefined }]
}

export function nameOf({ branch, commit }: Pick<GitState, "branch" | "commit">): string {
  return branch?.replace("refs/heads/", "") ?? commit ?? "nothing"
}
