import { createHash } from "node:crypto"
import { readFileSync, readlinkSync } from "node:fs"
import type { FileEdit } from "../engine/events.ts"
import { append } from "../util/lists.ts"
import { statOf } from "./files.ts"
import { gitBytes, gitList } from "./git.ts"

/** A larger file goes by its size alone. */
const MAX_HASHED_BYTES = 2 ** 21
const MAX_TEXT_BYTES = 2 ** 18
const MAX_MARKS = 8
const MAX_PLACES = 200
const MARKS_OF_PLACE = 3
/** Words and operators. What is left out is what formatters add and remove. */
const TOKEN = /[\p{L}\p{N}_]+|[^\s\p{L}\p{N}_'"`,;(){}]/gu

/** What a file holds. Line ends do not count, since git may convert them. */
export interface Version {
  /** `null` if there is no file. */
  id: string | null
  /** Left out if it is large or binary. */
  text?: string
  isExecutable?: boolean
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
  const isExecutable = stats.isFile() && (stats.mode & 0o100) !== 0
  if (stats.size > MAX_HASHED_BYTES) return { ...bySize(stats.size), isExecutable }
  try {
    return { ...versionOf(stats.isFile() ? readFileSync(path) : readlinkSync(path, "buffer")), isExecutable }
  } catch {
    return { ...bySize(stats.size), isExecutable }
  }
}

/** What these files held in a commit. Paths start from the root. */
export async function versionsIn(root: string, commit: string | undefined, paths: string[]) {
  const versions = new Map(paths.map((path) => [path, NO_FILE]))
  if (!commit || paths.length === 0) return versions
  const entries = await gitList(["--literal-pathspecs", "ls-tree", "-lz", commit, "--", ...paths], { cwd: root })
  const blobs = entries.flatMap((entry) => {
    const [, mode, blob, size, path = ""] = /^(\d+) blob (\w+) +(\d+)\t(.*)/s.exec(entry) ?? []
    if (blob) versions.set(path, { ...bySize(Number(size)), isExecutable: mode === "100755" })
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
    versions.set(path, { ...versions.get(path), ...versionOf(output.subarray(start, start + size)) })
    at = start + size + 1
  }
  return versions
}

/** The hashes of a text's tokens, and of each run of three of them, in order. */
function hashesOf(text: string): { words: number[]; phrases: number[] } {
  const [words, phrases]: [number[], number[]] = [[], []]
  let [first, second] = [0, 0]
  for (const token of text.match(TOKEN) ?? []) {
    let third = 0x811c9dc5
    for (let at = 0; at < token.length; at++) third = Math.imul(third ^ token.charCodeAt(at), 0x01000193)
    words.push(third >>> 2)
    if (first)
      phrases.push(Math.imul((Math.imul(first, 0x9e3779b1) + second) ^ Math.imul(third, 0x85ebca6b), 0xc2b2ae35) >>> 2)
    first = second
    second = third
  }
  return { words, phrases }
}

const setOf = ({ words, phrases }: ReturnType<typeof hashesOf>) => new Set(words.concat(phrases))

/** What a text is known by. Its marks outlast reformatting, and edits nearby. */
export const marksOf = (text: string): Set<number> => setOf(hashesOf(text))

/** The first few of each run of phrases that `others` lacks, by the shared phrase that comes before the run. */
function runsOf(phrases: number[], others: Set<number>): Map<string, number[]> {
  const runs = new Map<string, number[]>()
  const counts = new Map<number, number>()
  let key = ""
  for (const phrase of phrases) {
    if (others.has(phrase)) {
      counts.set(phrase, (counts.get(phrase) ?? 0) + 1)
      key = `${phrase} ${counts.get(phrase)}`
    } else if ((runs.get(key)?.length ?? 0) < MARKS_OF_PLACE) append(runs, key, phrase)
  }
  return runs
}

/** A fair sample of the marks that an edit brought in, and of those that it took out. */
export function marksChanged(
  before: Version,
  after: Version,
  earlier: FileEdit[],
): Pick<FileEdit, "added" | "removed" | "places" | "overrides"> {
  if (before.text === undefined || after.text === undefined) return { added: [], removed: [] }
  const [from, to] = [hashesOf(before.text), hashesOf(after.text)]
  const [old, now] = [setOf(from), setOf(to)]
  const brought = runsOf(to.phrases, old)
  const places = [...runsOf(from.phrases, now)]
    .slice(0, MAX_PLACES)
    .map(([key, removed]) => ({ added: brought.get(key) ?? [], removed }))
  const only = (marks: Set<number>, others: Set<number>) => [
    ...Uint32Array.from([...marks].filter((mark) => !others.has(mark)))
      .sort()
      .subarray(0, MAX_MARKS),
  ]
  const samples = earlier.flatMap((edit) => [edit, ...(edit.places ?? [])])
  const watched = new Set(samples.flatMap(({ added, removed }) => [...added, ...removed]))
  const overrides = [...watched].filter((mark) => old.has(mark) !== now.has(mark))
  return { added: only(now, old), removed: only(old, now), places: places.length > 1 ? places : undefined, overrides }
}
