import { existsSync, readFileSync } from "node:fs"
import { join } from "node:path"
import * as z from "zod/mini"
import { append } from "../../util/lists.ts"
import { filesBelow, statOf } from "../files.ts"
import { git, gitList, ifRefused } from "../git.ts"
import type { Repository } from "../repository.ts"
import { currentVersions } from "./merge.ts"
import type { Store } from "./store.ts"

const GitState = z.object({
  at: z.number(),
  commit: z.optional(z.string()),
  /** From each branch and tag to its commit. */
  refs: z.record(z.string(), z.string()),
  /** Newest first, each as its commit, a space and its subject. */
  stash: z.array(z.string()),
  /** The size of HEAD's reflog. */
  logged: z.optional(z.number()),
  /** The config, hooks and local rules, by their paths in the git folder. */
  settings: z.record(z.string(), z.object({ mode: z.string(), id: z.string() })),
})
export type GitState = z.infer<typeof GitState>

/** With what was uncommitted, which takes a look at every file, and so is read only as a round starts. */
const RoundStart = z.extend(GitState, { uncommitted: z.array(z.string()) })

export const parseGitState = (saved: Buffer) => RoundStart.parse(JSON.parse(saved.toString()))

export async function readGitState({ root, gitDir }: Repository, store: Store): Promise<GitState> {
  const lines = async (...args: string[]) =>
    (await git(args, { cwd: root }).catch(ifRefused))?.split("\n").filter(Boolean) ?? []
  const settingFiles = ["config", "hooks", "info"]
    .flatMap((name) => [...filesBelow(gitDir, name)])
    .filter(({ path }) => !/\.sample$|^info\/refs$/.test(path))
  const [at, logged] = [Date.now(), statOf(join(gitDir, "logs/HEAD"))?.size ?? 0]
  const [tips, stash, settings] = await Promise.all([
    lines("show-ref", "--head", "--heads", "--tags"),
    lines("log", "--walk-reflogs", "--no-show-signature", "--format=%H %gs", "refs/stash", "--"),
    currentVersions(store, gitDir, settingFiles),
  ])
  const { HEAD: commit, ...refs } = Object.fromEntries(tips.map((line) => line.split(" ").reverse()))
  return { at, commit, refs, stash, logged, settings: Object.fromEntries(settings) }
}

/**
 * What pulls, merges and switches have brought into the working tree since `was`.
 * By path, each version's id and when it came. The id is empty for a deletion.
 */
export async function checkedOutSince({ root, gitDir }: Repository, was: GitState) {
  const log = join(gitDir, "logs/HEAD")
  const added = was.logged !== undefined && existsSync(log) ? readFileSync(log).subarray(was.logged).toString() : ""
  const found = new Map<string, { id: string; at: number }[]>()
  for (const [, from = "", to = "", seconds] of added.matchAll(/^(\w+) (\w+) [^\t\n]* (\d+) \S+\t(?!commit|reset)/gm)) {
    const fields = (await gitList(["diff-tree", "-r", "-z", from, to], { cwd: root }).catch(ifRefused)) ?? []
    for (let at = 0; at < fields.length; at += 2) {
      const id = fields[at]?.split(" ")[3]?.replace(/^0+$/, "") ?? ""
      append(found, fields[at + 1] ?? "", { id, at: Number(seconds) * 1000 })
    }
  }
  return found
}

/** How git's own state has changed, with the commits by which to get anything back. */
export function movesBetween(was: GitState, now: GitState): { path: string; reason: string }[] {
  const gone = [
    ...Object.entries(was.refs).filter(([ref]) => !now.refs[ref] && !ref.startsWith("refs/remotes/")),
    ...was.stash.filter((entry) => !now.stash.includes(entry)).map((entry) => ["a stash", entry.split(" ")[0]]),
  ]
  const moves = gone.map(([path = "", commit]) => ({
    path,
    reason: `it was deleted during the round, and was at ${commit}`,
  }))
  if (now.commit !== was.commit)
    moves.push({ path: "HEAD", reason: `it moved during the round, from ${was.commit ?? "no commit"}` })
  if (now.stash.some((entry) => !was.stash.includes(entry)))
    moves.push({ path: "the stash", reason: "it grew during the round" })
  return moves
}
