import { constants, mkdirSync, readFileSync, readlinkSync, symlinkSync, writeFileSync } from "node:fs"
import { copyFile } from "node:fs/promises"
import { dirname, isAbsolute, join, relative, resolve } from "node:path"
import { hasCode } from "../errors.ts"
import { fileAt } from "./apply.ts"
import { type Found, filesBelow, isDependency } from "./files.ts"
import { statusOf, visibleFiles } from "./repository.ts"
import { isReadable } from "./snapshots.ts"

/** An ignored file or folder that is larger stays out of a worktree, unless it holds dependencies. */
const MAX_COPIED_IGNORED_BYTES = 64 * 2 ** 20

/** A Python environment names the project's folder in these, and through them would run or change the original. */
const NAMES_ITS_FOLDER = /(^|\/)\.?venv\/(bin\/[^/]+|.*\/site-packages\/([^/]+\.(pth|egg-link)|__editable__[^/]+\.py))$/

/** Copies a working tree. Dependencies are copied too, never linked, so that nothing done to the copy reaches back. */
export async function copyTree(from: string, to: string): Promise<void> {
  const [visible, { ignored }] = await Promise.all([visibleFiles(from), statusOf(from)])
  const files = new Map<string, Found>()
  for (const path of visible) for (const file of filesBelow(from, path)) files.set(file.path, file)
  for (const path of ignored) for (const file of unlessTooLarge(from, path)) files.set(file.path, file)
  // A tracked file's folder may have become a link since, and the link is copied in its place.
  const links = [...files.values()].filter(({ stats }) => stats.isSymbolicLink()).map(({ path }) => path)
  for (const path of visible) if (links.length > 0 && !fileAt(from, path)) files.delete(path)
  for (const folder of new Set([...files.keys()].map(dirname))) mkdirSync(join(to, folder), { recursive: true })
  const queue = files.values()
  const copyNext = async () => {
    for (const file of queue) if (isReadable(from, file)) await copyOne(from, to, file).catch(unlessGone)
  }
  await Promise.all(Array.from({ length: 16 }, copyNext))
}

/** Editors and other steps make and delete files as we copy. */
function unlessGone(error: unknown): void {
  if (!hasCode(error, "ENOENT")) throw error
}

function unlessTooLarge(root: string, path: string): Found[] {
  const files: Found[] = []
  let room = isDependency(path) ? Number.POSITIVE_INFINITY : MAX_COPIED_IGNORED_BYTES
  for (const file of filesBelow(root, path)) {
    room -= file.stats.size
    if (room < 0) return []
    files.push(file)
  }
  return files
}

async function copyOne(from: string, to: string, { path, stats }: Found): Promise<void> {
  const [source, copy] = [join(from, path), join(to, path)]
  if (stats.isSymbolicLink()) {
    const link = readlinkSync(source)
    const target = resolve(dirname(source), link)
    const inside = relative(from, target)
    return symlinkSync(inside.startsWith("..") ? target : isAbsolute(link) ? join(to, inside) : link, copy)
  }
  const content = NAMES_ITS_FOLDER.test(path) ? readFileSync(source) : undefined
  if (!content || content.includes(0)) return copyFile(source, copy, constants.COPYFILE_FICLONE)
  const text = content.toString().split(from)
  const moved = text.reduce((done, rest) => done + (/^[\w.-]/.test(rest) ? from : to) + rest)
  writeFileSync(copy, moved, { mode: stats.mode })
}
