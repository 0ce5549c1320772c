import { createHash } from "node:crypto"
import { readFileSync, readlinkSync } from "node:fs"
import type { FileEdit } from "../engine/events.ts"
import { statOf } from "./files.ts"
import { gitBytes, gitList } from "./git.ts"

/** A larger file goes by its size alone. */
const MAX_HASHED_BYTES = 2 ** 21
const MAX_TEXT_BYTES = 2 ** 18
const MAX_MARKS = 8
/** Words and operators. What is left out is what formatters add and remove. */
const TOKEN = /[\p{L}\p{N}_]+|[^\s\p{L}\p{N}_'"`,;(){}]/gu

/** What a file holds. Line ends do not count, since git may convert them. */
export interface Version {
  /** `null` if there is no file. */
  id: string | null
  /** Left out if it is large or binary. */
  text?: string
}

const NO_FILE: Version = { id: null, text: "" }
const bySize = (size: number): Version => ({ id: `${size} bytes` })

function versionOf(bytes: Buffer): Version {
  const id = createHash("sha256").update(bytes.toString("latin1").replaceAll("\r\n", "\n"), "latin1").digest("hex")
  return { id: id.slice(0, 16), text: bytes.length > MAX_TEXT_BYTES || bytes.includes(0) ? undefined : String(bytes) }
}

export function versionAt(path: string): Version {
  const stats = statOf(path)
  if (!stats?.isFile() && !stats?.isSymbolicLink()) return NO_FILE
  if (stats.size > MAX_HASHED_BYTES) return bySize(stats.size)
  try {
    return versionOf(stats.isFile() ? readFileSync(path) : readlinkSync(path, "buffer"))
  } catch {
    return bySize(stats.size)
  }
}

/** What these files held in a commit. Paths start from the root. */
export async function versionsIn(root: string, commit: string | undefined, paths: string[]) {
  const versions = new Map(paths.map((path) => [path, NO_FILE]))
  if (!commit || paths.length === 0) return versions
  const entries = await gitList(["--literal-pathspecs", "ls-tree", "-lz", commit, "--", ...paths], { cwd: root })
  const blobs = entries.flatMap((entry) => {
    const [, blob, size, path = ""] = /^\d+ blob (\w+) +(\d+)\t(.*)/s.exec(entry) ?? []
    if (blob) versions.set(path, bySize(Number(size)))
    return blob && Number(size) <= MAX_HASHED_BYTES ? { blob, size: Number(size), path } : []
  })
  if (blobs.length === 0) return versions
  const output = await gitBytes(["cat-file", "--batch"], {
    cwd: root,
    input: blobs.map(({ blob }) => `${blob}\n`).join(""),
  })
  let at = 0
  for (const { size, path } of blobs) {
    const start = output.indexOf("\n", at) + 1
    versions.set(path, versionOf(output.subarray(start, start + size)))
    at = start + size + 1
  }
  return versions
}

/** Hashes of a text's tokens, alone and in runs of three. They outlast reformatting, and edits nearby. */
export function marksOf(text: string): Set<number> {
  const marks = new Set<number>()
  let [first, second] = [0, 0]
  for (const token of text.match(TOKEN) ?? []) {
    let third = 0x811c9dc5
    for (let at = 0; at < token.length; at++) third = Math.imul(third ^ token.charCodeAt(at), 0x01000193)
    marks.add(third >>> 2)
    if (first)
      marks.add(Math.imul((Math.imul(first, 0x9e3779b1) + second) ^ Math.imul(third, 0x85ebca6b), 0xc2b2ae35) >>> 2)
    first = second
    second = third
  }
  return marks
}

/** A fair sample of the marks that an edit brought in, and of those that it took out. */
export function marksChanged(
  before: Version,
  after: Version,
  earlier: FileEdit[],
): Pick<FileEdit, "added" | "removed" | "overrides"> {
  if (before.text === undefined || after.text === undefined) return { added: [], removed: [] }
  const [old, now] = [marksOf(before.text), marksOf(after.text)]
  const only = (marks: Set<number>, others: Set<number>) => [
    ...Uint32Array.from([...marks].filter((mark) => !others.has(mark)))
      .sort()
      .subarray(0, MAX_MARKS),
  ]
  const watched = new Set(earlier.flatMap(({ added, removed }) => [...added, ...removed]))
  const overrides = [...watched].filter((mark) => old.has(mark) !== now.has(mark))
  return { added: only(now, old), removed: only(old, now), overrides }
}
