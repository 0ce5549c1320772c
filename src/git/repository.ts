import { existsSync } from "node:fs"
import { join, normalize, posix } from "node:path"
import { UserError } from "../util/errors.ts"
import { changedAt } from "./files.ts"
import { GitError, git, gitList, ifRefused, nulSeparated } from "./git.ts"

/** A working tree, seen from one of its folders. */
export interface Repository {
  root: string
  /** From the root to the folder: empty, or ending in a slash. */
  prefix: string
  /** This working tree's own, where it has several. */
  gitDir: string
}

export async function openRepository(directory: string): Promise<Repository> {
  if (!existsSync(directory)) throw new UserError(`There is no folder ${directory}. Check the path given as "repo".`)
  try {
    const found = await git(["rev-parse", "--show-toplevel", "--show-prefix", "--absolute-git-dir"], { cwd: directory })
    const [root = "", prefix = "", gitDir = ""] = found.split("\n")
    // Git for Windows writes forward slashes, and Node does not.
    return { root: normalize(root), prefix, gitDir: normalize(gitDir) }
  } catch (error) {
    if (!(error instanceof GitError)) throw error
    if (!error.message.includes("not a git repository")) throw new UserError(`In ${directory}, ${error.message}`)
    throw new UserError(
      `${directory} is not a git repository, and contracts and worktrees need one. Run "git init" there; no commit is needed.`,
    )
  }
}

/** The commit that a name stands for. `HEAD` has none before the first commit. */
export function commitOf(root: string, name: string): Promise<string | undefined> {
  return git(["rev-parse", "--verify", "--quiet", `${name}^{commit}`], { cwd: root }).catch(ifRefused)
}

/** The files that differ between two commits, by their paths from the root. */
export function filesBetween(cwd: string, from: string, to: string): Promise<string[]> {
  return gitList(["diff", "--name-only", "-z", "--no-renames", "--no-relative", from, to, "--"], { cwd })
}

/** As `refs/heads/main`. */
export function currentBranch(root: string): Promise<string | undefined> {
  return git(["symbolic-ref", "--quiet", "HEAD"], { cwd: root }).catch(ifRefused)
}

/** Paths start from the root. A folder that is listed whole ends in a slash. */
export interface Status {
  commit?: string
  /** As `main`. */
  branch?: string
  uncommitted: string[]
  ignored: string[]
  /** Files that count though a rule ignores them, as tracked ones do. */
  included: string[]
}

export async function statusOf(root: string): Promise<Status> {
  const args = ["status", "--porcelain", "-z", "--untracked-files=all", "--ignored=matching", "--no-renames"]
  const [lines, included, commit, ref] = await Promise.all([
    gitList([...args, "--ignore-submodules=none"], { cwd: root }),
    gitList(["ls-files", "-z", "--cached", "--ignored", "--exclude-standard"], { cwd: root }),
    commitOf(root, "HEAD"),
    currentBranch(root),
  ])
  const paths = (ignored: boolean) => lines.filter((line) => line.startsWith("!!") === ignored).map((l) => l.slice(3))
  // A Python environment names its own folder, so it is no file of the project, with or without a rule.
  const venvs = paths(false).flatMap((path) => (path.endsWith("/pyvenv.cfg") ? `${posix.dirname(path)}/` : []))
  return {
    commit,
    branch: ref?.replace("refs/heads/", ""),
    uncommitted: paths(false),
    ignored: [...paths(true), ...venvs],
    included,
  }
}

/** The tracked and the untracked files below a folder, but not the ignored. */
export function visibleFiles(directory: string, ...patterns: string[]): Promise<string[]> {
  const args = ["ls-files", "-z", "--cached", "--others", "--exclude-standard", "--", ...patterns]
  return gitList(args, { cwd: directory })
}

/** The files below `directory`, ignored ones aside, that were written or deleted after `time`. None outside git. */
export async function filesChangedSince(directory: string, time: number): Promise<string[]> {
  const paths = new Set(await visibleFiles(directory).catch(ifRefused))
  return [...paths].filter((path) => Math.floor(changedAt(join(directory, path))) > time).sort()
}

/** The paths of those files that git ignores, and does not track. */
export async function ignoredAmong(root: string, files: { path: string }[]): Promise<string[]> {
  if (files.length === 0) return []
  const options = { cwd: root, input: nulSeparated(files.map(({ path }) => `./${path}`)), accept: [1] }
  const ignored = await gitList(["check-ignore", "-z", "--stdin"], options).catch(ifRefused)
  return ignored?.map((path) => path.slice(2)) ?? []
}
