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
/** Enough tokens to tell apart the places at which the same change was made. */
const PASSAGE_TOKENS = 12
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

/** The hashes of a text's tokens, of each run of three, and of the longer passage that ends at each, in order. */
function hashesOf(text: string): { words: number[]; phrases: number[]; passages: number[] } {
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
  // The text's start and end count as tokens, so that what is added there changes a passage too.
  const passages = Array.from({ length: words.length + 2 }, (_, end) => {
    let hash = 0
    for (let at = end - PASSAGE_TOKENS + 1; at <= end; at++) hash = Math.imul(hash ^ (words[at] ?? 1), 0x9e3779b1)
    return hash >>> 2
  })
  return { words, phrases, passages }
}

type Hashes = ReturnType<typeof hashesOf>
type Place = NonNullable<FileEdit["places"]>[number]

const setOf = ({ words, phrases, passages }: Hashes) => new Set(words.concat(phrases, passages))

/** What a text is known by. Its marks outlast reformatting, and the short ones outlast edits nearby. */
export const marksOf = (text: string): Set<number> => setOf(hashesOf(text))

/** The positions of each run of marks that `others` lacks, by the shared mark that comes before the run. */
function runsOf(marks: number[], others: Set<number>): Map<string, number[]> {
  const runs = new Map<string, number[]>()
  const counts = new Map<number, number>()
  let key = ""
  for (const [at, mark] of marks.entries()) {
    if (others.has(mark)) {
      counts.set(mark, (counts.get(mark) ?? 0) + 1)
      key = `${mark} ${counts.get(mark)}`
    } else append(runs, key, at)
  }
  return runs
}

/** The first, the middle and the last. */
const spreadOf = (marks: number[]) => [
  ...new Set([0, marks.length >> 1, marks.length - 1].flatMap((at) => marks[at] ?? [])),
]

/** Each place that changed, by phrases, which part changes that are close, and by passages, which part those that are alike. */
function placesOf(from: Hashes, to: Hashes, old: Set<number>, now: Set<number>): Place[] {
  const counts = new Map<number, number>()
  for (const mark of to.phrases.concat(to.passages)) counts.set(mark, (counts.get(mark) ?? 0) + 1)
  const isOwn = (mark: number) => counts.get(mark) === 1 && !old.has(mark)
  const pick = (marks: number[], run: number[]) => run.flatMap((at) => marks[at] ?? [])
  const runsIn = (kind: keyof Hashes) => {
    const brought = runsOf(to[kind], old)
    return [...runsOf(from[kind], now)].map(([key, run]) => ({
      lost: pick(from[kind], run),
      run: brought.get(key) ?? [],
    }))
  }
  const wide = runsIn("passages").map(({ lost, run }) => {
    // New text that is only moved loses its passages, but keeps its phrases.
    const phrases = pick(
      to.phrases,
      run.map((at) => at - 2),
    )
    const added = [phrases, pick(to.passages, run)].flatMap((marks) => spreadOf(marks.filter(isOwn)))
    return { added, removed: spreadOf(lost) }
  })
  const narrow = runsIn("phrases")
    .map(({ lost, run }) => ({
      added: pick(to.phrases, run.slice(0, MARKS_OF_PLACE)),
      removed: lost.slice(0, MARKS_OF_PLACE),
    }))
    .filter(({ added }) => added.every(isOwn))
  return [...wide, ...narrow].slice(0, MAX_PLACES)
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
  const only = ({ words, phrases }: Hashes, others: Set<number>) => [
    ...Uint32Array.from(new Set(words.concat(phrases).filter((mark) => !others.has(mark))))
      .sort()
      .subarray(0, MAX_MARKS),
  ]
  const samples = earlier.flatMap((edit) => [edit, ...(edit.places ?? [])])
  const watched = new Set(samples.flatMap(({ added, removed }) => [...added, ...removed]))
  const overrides = [...watched].filter((mark) => old.has(mark) !== now.has(mark))
  const places = before.id === null ? undefined : placesOf(from, to, old, now)
  return { added: only(to, old), removed: only(from, now), places, overrides }
}
