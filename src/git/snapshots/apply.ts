import { chmodSync, copyFileSync, mkdirSync, readlinkSync, rmdirSync, rmSync } from "node:fs"
import { dirname, join, posix } from "node:path"
import { fileAt, foldersOf, linkLike, namesIn, statOf } from "../files.ts"
import { git } from "../git.ts"
import { type Change, entriesOf, type Store, setEntries } from "./store.ts"

/** Makes each path what the change's `after` says. The caller has saved whatever is there. */
export async function applyChanges(store: Store, root: string, changes: Change[]): Promise<void> {
  const permissions = new Map<string, number>()
  for (const { path, after } of changes) {
    const stats = fileAt(root, path)
    if (stats && !after) removeFile(root, path)
    else if (stats?.isFile()) permissions.set(path, stats.mode & 0o666)
  }
  if (changes.some(({ after }) => after)) {
    await store.scratch(async (index) => {
      await setEntries(store.on(root, index), entriesOf(changes, "after"))
      await git(["checkout-index", "--all", "--force"], store.on(root, index))
    })
  }
  // Git knows only the executable bit, and would open a private file to everyone.
  for (const [path, readAndWrite] of permissions) {
    const stats = fileAt(root, path)
    if (stats?.isFile()) chmodSync(join(root, path), readAndWrite | (stats.mode & 0o111 & (readAndWrite >> 2)))
  }
  dropBytecode(root, changes)
}

/** Copies the file, as it is now, to the same path below `folder`. Gives nothing if there is no file. */
export function saveCopy(root: string, path: string, folder: string): string | undefined {
  const stats = fileAt(root, path)
  if (!stats) return undefined
  let copy = join(folder, path)
  for (let number = 2; statOf(copy); number++) copy = join(folder, `${path}.${number}`)
  mkdirSync(dirname(copy), { recursive: true, mode: 0o700 })
  if (stats.isSymbolicLink()) linkLike(join(root, path), readlinkSync(join(root, path)), copy)
  else copyFileSync(join(root, path), copy)
  return copy
}

/** Python trusts its bytecode if the source has the same size and was written in the same second. */
export function dropBytecode(root: string, changes: Change[]): void {
  for (const { path } of changes.filter((change) => change.path.endsWith(".py"))) {
    const cache = posix.join(posix.dirname(path), "__pycache__")
    const stem = `${posix.basename(path, ".py")}.`
    for (const name of namesIn(join(root, cache))) {
      if (name.startsWith(stem) && fileAt(root, `${cache}/${name}`)) rmSync(join(root, cache, name))
    }
  }
}

/** With the folders that this leaves empty. */
function removeFile(root: string, path: string): void {
  rmSync(join(root, path))
  for (const folder of foldersOf(path).reverse()) {
    if (namesIn(join(root, folder)).length > 0) return
    rmdirSync(join(root, folder))
  }
}
