/** A beginning that one or more prompts have. It ends `end` characters into their piece number `piece`. */
export interface Beginning {
  piece: number
  end: number
  /** That piece, of one of the prompts. */
  text: string
  /** How many prompts begin so. */
  count: number
  /** By the character that follows. */
  longer: Map<string, Beginning>
}

/** Finds what prompts have in common at their start. Each is a list of pieces, none empty, which are never copied. */
export class Beginnings {
  readonly empty: Beginning = { piece: -1, end: 0, text: "", count: 0, longer: new Map() }

  /** Takes time in proportion to the prompt's length. */
  add(pieces: string[]): void {
    let last = this.empty
    last.count++
    for (const [piece, text] of pieces.entries()) {
      for (let at = 0; at < text.length; at = last.end) {
        const known = last.longer.get(text.charAt(at))
        const next = known ? split(known, text, at) : { piece, end: text.length, text, count: 0, longer: new Map() }
        last.longer.set(text.charAt(at), next)
        next.count++
        last = next
      }
      last = closed(last)
    }
  }

  /** Those of a prompt that was added, shortest first: where it parts from another prompt, and where a piece ends. */
  of(pieces: string[]): Beginning[] {
    const path: Beginning[] = []
    let last: Beginning | undefined = this.empty
    for (const text of pieces) {
      for (let at = 0; last && at < text.length; at = last?.end ?? 0) {
        last = last.longer.get(text.charAt(at))
        if (last) path.push(last)
      }
      last = last?.longer.get(END)
      if (last) path.push(last)
    }
    return path
  }
}

/** Follows the last character of a piece, so that a piece differs from the start of a longer one. */
const END = ""

export const isWholePiece = ({ end, text }: Beginning) => end > text.length

function closed(last: Beginning): Beginning {
  const text = last.text.slice(0, last.end)
  const next = last.longer.get(END) ?? { piece: last.piece, end: last.end + 1, text, count: 0, longer: new Map() }
  last.longer.set(END, next)
  next.count++
  return next
}

/** The part of `known` that `text` has too. They agree up to and at `from`. */
function split(known: Beginning, text: string, from: number): Beginning {
  if (known.text === text) return known
  let end = from + 1
  while (end < known.end && known.text.charCodeAt(end) === text.charCodeAt(end)) end++
  return end === known.end ? known : { ...known, end, longer: new Map([[known.text.charAt(end), known]]) }
}
