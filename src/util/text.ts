import { distance } from "fastest-levenshtein"

/** Text that a terminal only shows: control characters and direction overrides are spelt out, but for tab and newline. */
export function plain(text: string): string {
  return text.replaceAll("\r\n", "\n").replace(/[^\P{Cc}\t\n]|[\u202a-\u202e\u2066-\u2069]/gu, (control) => {
    return `\\u${control.charCodeAt(0).toString(16).padStart(4, "0")}`
  })
}

/** Plain text on one line, of at most `max` characters. */
export function oneLine(text: string, max: number): string {
  const characters = [
    ...plain(
      text
        .replace(/\s+/g, " ")
        .trim()
        .slice(0, 2 * max + 2),
    ),
  ]
  return characters.length > max ? `${characters.slice(0, max - 1).join("")}…` : characters.join("")
}

/** At most about `max` characters: both ends, and a mark where the middle was. */
export function cutMiddle(text: string, max: number): string {
  if (text.length <= max) return text
  const half = Math.floor(max / 2)
  return `${text.slice(0, half)}\n[… ${text.length - 2 * half} characters cut …]\n${text.slice(-half)}`.toWellFormed()
}

/** The candidate that `word` is probably a slip for. */
export function closest(word: string, candidates: Iterable<string>): string | undefined {
  let best: string | undefined
  let least = Math.max(1, Math.floor(word.length / 3)) + 1
  for (const candidate of candidates) {
    const slips = slipsBetween(word.toLowerCase(), candidate.toLowerCase())
    if (slips < least) [best, least] = [candidate, slips]
  }
  return best
}

/** Two letters swapped are one slip, though they take two edits. */
export function slipsBetween(a: string, b: string): number {
  const edits = distance(a, b)
  return edits === 2 && [...a].sort().join() === [...b].sort().join() ? 1 : edits
}

/** Marks text as data in a prompt. The tag is one that the text does not contain, so the text cannot close it. */
export function fence(name: string, text: string, attributes: Record<string, string | undefined> = {}): string {
  const taken = new Set(text.match(/(?<=<\/)[^\s<>]+/g))
  let tag = name
  for (let number = 2; taken.has(tag); number++) tag = `${name}-${number}`
  const listed = Object.entries(attributes).flatMap(([key, value]) => (value ? ` ${key}=${JSON.stringify(value)}` : []))
  return `<${tag}${listed.join("")}>\n${text}\n</${tag}>`
}
