import { randomUUID } from "node:crypto"
import { existsSync, lstatSync, mkdirSync, readFileSync, realpathSync, writeFileSync } from "node:fs"
import { dirname, join, relative, resolve } from "node:path"
import { isInside } from "../../script/find/files.ts"
import type { Edit, ShellResult } from "../../types.ts"
import { messageOf } from "../../util/errors.ts"
import { checkLockOf, takeCheckTurn } from "../check-turns.ts"
import { git } from "../git.ts"
import { openRepository } from "../repository.ts"
import { PrivateCopy } from "./private-copy.ts"

const EDIT_FAILED = 125

/** Runs a command in a private copy of the repository that has these edits, and then removes the copy. */
export async function runInCopy(
  { cwd, runFolder, edits, commit }: { cwd: string; runFolder: string; edits: Edit[]; commit?: string },
  run: (cwd: string) => Promise<ShellResult>,
  signal: AbortSignal,
): Promise<ShellResult> {
  const { root, prefix } = await openRepository(cwd)
  const copy = new PrivateCopy(root, join(runFolder, "copies", randomUUID().slice(0, 8)))
  // The turn comes first, so that a fan-out has one copy on the disk at a time.
  const release = await takeCheckTurn(await checkLockOf(root), signal, () => {})
  try {
    await copy.sync(signal)
    if (commit) await checkOut(copy.root, commit)
    const folder = resolve(copy.root, prefix)
    mkdirSync(folder, { recursive: true })
    const why = makeEdits(edits, { root, prefix }, copy.root)
    if (why) return { exitCode: EDIT_FAILED, stdout: "", stderr: `The command was not run, as ${why}`, ok: false }
    return await run(folder)
  } finally {
    await copy.remove().finally(release)
  }
}

/** Ignored files stay, since installed packages are among them. */
async function checkOut(cwd: string, commit: string): Promise<void> {
  await git(["clean", "-fdq"], { cwd })
  await git(["checkout", "--quiet", "--force", "--detach", "--no-recurse-submodules", commit, "--"], { cwd })
}

/** Makes edits, whose paths are written for `home`, in a copy of it. Says why, if one could not be made. */
export function makeEdits(edits: Edit[], home: { root: string; prefix: string }, copy: string): string | undefined {
  for (const edit of edits) {
    try {
      apply(edit, resolve(copy, relative(home.root, resolve(home.root, home.prefix, edit.file))), copy)
    } catch (error) {
      return `${edit.file} could not be edited: ${messageOf(error)}`
    }
  }
  return undefined
}

function apply({ find, text }: Edit, path: string, root: string): void {
  let existing = path
  while (!lstatSync(existing, { throwIfNoEntry: false })) existing = dirname(existing)
  const target = join(realpathSync(existing), relative(existing, path))
  if (!isInside(root, target) || isInside(join(root, ".git"), target)) throw new Error("it is outside the project.")
  if (find === undefined) {
    if (!existsSync(target)) {
      mkdirSync(dirname(target), { recursive: true })
      writeFileSync(target, text)
    } else if (readFileSync(target, "utf8") !== text) throw new Error("it exists already.")
    return
  }
  if (!existsSync(target)) throw new Error("there is no such file.")
  // One character for each byte, so that the rest of a file in any encoding stays as it is.
  const before = readFileSync(target, "latin1")
  const ending = before.includes("\r\n") ? "\r\n" : "\n"
  const asInFile = (lines: string) => Buffer.from(lines.replace(/\r?\n/g, ending)).toString("latin1")
  const pieces = before.split(asInFile(find))
  if (pieces.length !== 2) throw new Error(`the text to replace is in it ${pieces.length - 1} times, and not once.`)
  writeFileSync(target, pieces.join(asInFile(text)), "latin1")
}
