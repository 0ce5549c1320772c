import { posix } from "node:path"
import type { AgentStep } from "../host.ts"
import { sum } from "./estimate.ts"

/** A worker reads no more than a part of a larger file. */
const MAX_FILE_SIZE = 200_000
/** Files are looked for at each end of a prompt, and only so many. */
const SEARCHED_CHARS = 1000
const MAX_NAMED = 20
/** Twice, since Chinese puts no spaces around a path. */
const WORDS = [/[\p{L}\p{N}_./@-]+/gu, /[\w./@-]+/g]
/** A fan-out is left in its order unless it has this many waves, and this many steps. */
const SPREAD_FROM = { waves: 4, steps: 32 }
/** Sizes within about 10% count as one. Below a few hundred characters, the size tells nothing. */
const classOf = (size: number) => Math.round(10 * Math.log(size + 500))
/** Its multiples fall evenly in any range, and in step with no pattern that a list may have. */
const GOLDEN_RATIO = 0.618034

export type Task = Pick<AgentStep, "text" | "attached" | "options">

/** What a worker is given, and the files that its prompt names, which it is likely to read. */
export function sizeOf({ text, attached = [], options }: Task, sizeOfFile: (path: string) => number): number {
  const ends = `${text.slice(0, SEARCHED_CHARS)} ${text.slice(SEARCHED_CHARS).slice(-SEARCHED_CHARS)}`
  const words = WORDS.flatMap((word) => ends.match(word) ?? []).map((word) => word.replace(/^@|\.$/g, ""))
  const named = [...new Set(words.filter((word) => /\.\w/.test(word)))].slice(0, MAX_NAMED)
  const paths = [...(options.files ?? []), ...named].map((path) =>
    posix.isAbsolute(path) ? path : posix.join(options.cwd ?? "", path),
  )
  const files = [...new Set(paths)].map((path) => Math.min(sizeOfFile(path), MAX_FILE_SIZE))
  return sum([text.length, ...attached.map((block) => block.length), ...files])
}

/** The steps in the order in which to start them: first a wave of all sizes and from all over the list, which may be sorted by cost. */
export function spreadFirstWave<T extends { size: number }>(steps: T[], width: number): T[] {
  if (width < 2 || steps.length < Math.max(SPREAD_FROM.waves * width, SPREAD_FROM.steps)) return steps
  const sorted = steps.toSorted((a, b) => classOf(a.size) - classOf(b.size))
  const placeOf = (n: number) => Math.floor(((n + ((0.5 + n * GOLDEN_RATIO) % 1)) * steps.length) / width)
  const wave = new Set(Array.from({ length: width }, (_, n) => sorted[placeOf(n)]))
  return [...steps.filter((step) => wave.has(step)), ...steps.filter((step) => !wave.has(step))]
}
