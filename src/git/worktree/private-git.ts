import { cpSync, existsSync, mkdirSync, rmSync, writeFileSync } from "node:fs"
import { dirname, join, resolve } from "node:path"
import { namesIn, statOf } from "../files.ts"
import { git, gitList, nulSeparated } from "../git.ts"
import { commitOf, currentBranch } from "../repository.ts"
import { type Move, movedPath } from "./moves.ts"

/** Settings about where and how the original keeps its files. Included files are read, so need no including. */
const NOT_COPIED =
  /^(core\.(worktree|bare|sparsecheckout\w*|fsmonitor|splitindex)|index\.sparse|include(if\..*)?\.path|extensions\.(worktreeconfig|refstorage|relativeworktrees))$/

/** `opencode` holds the id by which OpenCode knows the project, and `git-crypt` the keys of its filter. */
const COPIED_FILES = ["hooks", "info/exclude", "info/attributes", "shallow", "opencode", "git-crypt"]

/**
 * Makes `gitDir` a repository with the HEAD, refs, settings and hooks that the working tree `source` has now.
 * It borrows the objects and shares nothing else. Its own objects and index, if it has any, stay.
 * Gives its refs, and what is `unchecked` in the source.
 */
export async function copyGitDirectory(source: string, gitDir: string, moves: Move[]) {
  const cwd = source
  const [common, branch, commit, refs, settings, unchecked] = await Promise.all([
    commonDirOf(source),
    currentBranch(source),
    commitOf(source, "HEAD"),
    git(["for-each-ref", "--format=%(refname) %(objectname) %(symref)"], { cwd }),
    gitList(["config", "--list", "--includes", "--show-scope", "-z"], { cwd }),
    uncheckedIn(source),
  ])
  for (const name of namesIn(gitDir)) {
    if (name !== "objects" && name !== "index") rmSync(join(gitDir, name), { recursive: true, force: true })
  }
  const write = (path: string, text: string) => {
    mkdirSync(dirname(join(gitDir, path)), { recursive: true })
    writeFileSync(join(gitDir, path), text)
  }
  mkdirSync(join(gitDir, "refs", "heads"), { recursive: true })
  for (const path of COPIED_FILES.filter((each) => existsSync(join(common, each)))) {
    const filter = (file: string) => existsSync(file) && !file.endsWith(".sample")
    cpSync(join(common, path), join(gitDir, path), { recursive: true, dereference: true, filter })
  }
  const tips: Record<string, string> = {}
  for (const line of refs.split("\n").filter(Boolean)) {
    const [ref = "", id = "", target] = line.split(" ")
    if (target) write(ref, `ref: ${target}\n`)
    else if (!/^refs\/(stash$|bisect\/|worktree\/)/.test(ref)) tips[ref] = id
  }
  write(
    "packed-refs",
    Object.entries(tips)
      .map(([ref, id]) => `${id} ${ref}\n`)
      .join(""),
  )
  write("objects/info/alternates", `${join(common, "objects")}\n`)
  write("config", configText([["lfs.storage", join(common, "lfs")], ...ownSettings(settings, moves)]))
  write("HEAD", branch ? `ref: ${branch}\n` : `${commit}\n`)
  return { refs: tips, unchecked }
}

/** The files that a sparse checkout has left out. */
export async function uncheckedIn(root: string): Promise<string[]> {
  const skipped = (await gitList(["ls-files", "-z", "-t"], { cwd: root })).filter((entry) => entry.startsWith("S"))
  return skipped.map((entry) => entry.slice(2)).filter((path) => !statOf(join(root, path)))
}

/** The repository's own settings, and who the user is, which may depend on the folder that the repository is in. */
function ownSettings(listed: string[], moves: Move[]): [string, string][] {
  return listed.flatMap((entry, at): [string, string][] => {
    const [key = "", ...lines] = entry.split("\n")
    const isOwn = ["local", "worktree"].includes(listed[at - 1] ?? "") || key.startsWith("user.")
    if (at % 2 === 0 || !isOwn || NOT_COPIED.test(key)) return []
    const value = lines.length > 0 ? lines.join("\n") : "true"
    return [[key, key === "core.hookspath" ? movedPath(moves, value) : value]]
  })
}

function configText(settings: [string, string][]): string {
  const quoted = (text: string) => `"${text.replace(/["\\]/g, "\\$&").replaceAll("\n", "\\n")}"`
  const lines = settings.map(([key, value]) => {
    const [section, ...rest] = key.split(".")
    const name = rest.pop()
    return `[${section}${rest.length > 0 ? ` ${quoted(rest.join("."))}` : ""}]\n\t${name} = ${quoted(value)}\n`
  })
  return lines.join("")
}

/** Makes the index say what HEAD does, so that all which is not committed shows as a change, but for the files `unchecked`. */
export async function resetIndex(root: string, unchecked: string[] = []): Promise<void> {
  if (!(await commitOf(root, "HEAD"))) return rmSync(join(root, ".git", "index"), { force: true })
  await git(["read-tree", "--reset", "HEAD"], { cwd: root })
  if (unchecked.length > 0)
    await git(["update-index", "-z", "--skip-worktree", "--stdin"], { cwd: root, input: nulSeparated(unchecked) })
  await git(["update-index", "-q", "--refresh"], { cwd: root, accept: [1] })
}

/** An ordinary worktree has a file there, which links to the repository's. */
export function hasOwnGitDirectory(root: string): boolean {
  return !!statOf(join(root, ".git"))?.isDirectory()
}

/** The git directory that all working trees of a repository share. */
export async function commonDirOf(root: string): Promise<string> {
  if (hasOwnGitDirectory(root)) return join(root, ".git")
  return resolve(root, await git(["rev-parse", "--git-common-dir"], { cwd: root }))
}
