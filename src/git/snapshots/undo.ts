import { mkdirSync, writeFileSync } from "node:fs"
import { dirname, join } from "node:path"
import { packageRoot } from "../../package-root.ts"
import { UserError } from "../../util/errors.ts"
import { listed } from "../../util/lists.ts"
import { gitList, ifRefused } from "../git.ts"
import { currentVersions, mergeInto } from "./merge.ts"
import { patchOf } from "./patch.ts"
import { type Change, isSame, isSaved, reversed, Store } from "./store.ts"
import { upToDate } from "./work.ts"

/**
 * Writes the changes to the patch `file`, and gives the command that takes them out of `root` again.
 * `undo` below does that. Where Node or this package is gone, git does it, unless later edits are in the patch's way.
 * `worktreeOf`: `root` is a worktree of that repository, made for these changes. It is removed, unless it changes again.
 */
export async function writeUndo(store: Store, root: string, changes: Change[], file: string, worktreeOf?: string) {
  if (!changes.some(isSaved)) return undefined
  const { before, after } = store.save(changes.filter(isSaved))
  mkdirSync(dirname(file), { recursive: true })
  writeFileSync(file, await patchOf(store, changes), { mode: 0o600 })
  const byPatch = commandLine("git", "-C", root, "--git-dir", store.gitDir, "apply", "-R", file)
  const cli = join(packageRoot, "bin", "opencode-workflow.js")
  const byLines = commandLine("node", cli, "take-out", store.runFolder, root, before, after)
  const script = file.replace(/\.patch$/, "-undo.sh")
  const removal = worktreeOf ? removalUnlessChanged(root, worktreeOf, script) : ""
  writeFileSync(
    script,
    `${removal}${commandLine("test", "-f", cli)} && command -v node >/dev/null && exec ${byLines}\n${byPatch}\n`,
  )
  // Git brings its own sh to Windows.
  return commandLine("git", "-c", "alias.undo=!sh", "undo", script)
}

function removalUnlessChanged(worktree: string, repository: string, since: string): string {
  const find = commandLine(
    "find",
    worktree,
    "-name",
    ".git",
    "-prune",
    "-o",
    "-cnewer",
    since,
    "!",
    "-type",
    "d",
    "-print",
  )
  const remove = commandLine("git", "-C", repository, "worktree", "remove", "--force", worktree)
  const kept = commandLine("echo", "Files have changed in the worktree since, so it is kept, without the work.")
  return `changed=$(${find}) || exit\n[ -z "$changed" ] && exec ${remove}\n${kept}\n`
}

/** For the script above, as every release has written it. */
export async function undo(runFolder: string, root: string, before: string, after: string): Promise<string> {
  const store = new Store(runFolder)
  const out = await takeOut(store, root, await store.changes({ before, after }))
  return out ? `Undone${out.remarks}` : "There is nothing left to undo."
}

/** Takes changes out of `root`, but not the lines that were rewritten since. `remarks` end a sentence that says so. */
export async function takeOut(store: Store, root: string, all: Change[]) {
  const current = await currentVersions(store, root, all)
  const changes = all.filter(({ path, before }) => !isSame(current.get(path), before))
  if (changes.length === 0) return undefined
  const { conflicts } = await mergeInto(store, root, (await upToDate(store, root, changes)).map(reversed))
  if (conflicts.length > 0)
    throw new UserError(`Nothing was undone, as other files are in the way of ${listed(conflicts)}.`)
  const edited = changes.filter(({ path, after }) => !isSame(current.get(path), after)).map(({ path }) => path)
  const staged = await gitList(["diff", "--cached", "--name-only", "-z", "--no-renames"], { cwd: root }).catch(
    ifRefused,
  )
  const paths = changes.map(({ path }) => path)
  const inIndex = paths.filter((path) => staged?.includes(path))
  const but = edited.length > 0 ? `, but for the lines that you have written since in ${listed(edited, 50)}` : ""
  const stillStaged = inIndex.length > 0 ? ` What you have staged in ${listed(inIndex, 50)} is still staged.` : ""
  return { paths, remarks: `${but}.${stillStaged}` }
}

export function commandLine(...words: string[]): string {
  return words.map((word) => (/^[\w./-]+$/.test(word) ? word : `'${word.replaceAll("'", "'\\''")}'`)).join(" ")
}
