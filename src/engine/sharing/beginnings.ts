/** A beginning that one or more prompts have. It ends `end` characters into their piece number `piece`. */
export interface Beginning {
  piece: number
  end: number
  /** That piece, of one of the prompts. */
  text: string
  /** How many prompts begin so. */
  count: number
  /** How many of those have been sent. */
  sent: number
  /** By the character that follows. */
  longer: Map<string, Beginning>
}

/** Follows the last character of a piece, so that a piece differs from the start of a longer one. */
const END = ""

const fresh = (piece: number, end: number, text: string): Beginning => {
  return { piece, end, text, count: 0, sent: 0, longer: new Map() }
}

export const isWholePiece = ({ end, text }: Beginning) => end > text.length

/** Finds what prompts have in common at their start. Each is a list of pieces, none empty, which are never copied. */
export class Beginnings {
  readonly empty = fresh(-1, 0, "")

  /** Takes time in proportion to the prompt's length. */
  add(pieces: string[]): void {
    let last = this.empty
    const goOn = (character: string, next: Beginning) => {
      last.longer.set(character, next)
      next.count++
      last = next
    }
    last.count++
    for (const [piece, text] of pieces.entries()) {
      for (let at = 0; at < text.length; at = last.end) {
        const known = last.longer.get(text.charAt(at))
        goOn(text.charAt(at), known ? startOf(known, commonEnd(known, text, at)) : fresh(piece, text.length, text))
      }
      goOn(END, last.longer.get(END) ?? fresh(piece, text.length + 1, text))
    }
  }

  /** Those of a prompt that was added, shortest first: where it parts from another prompt, and where a piece ends. */
  of(pieces: string[]): Beginning[] {
    const path: Beginning[] = []
    let last: Beginning | undefined = this.empty
    for (const text of pieces) {
      for (let at = 0; last && at <= text.length; at = last?.end ?? 0) {
        last = last.longer.get(text.charAt(at))
        if (last) path.push(last)
      }
    }
    return path
  }

  /** The beginning of a prompt that ends `end` characters into a piece. It is the same for all prompts that have it. */
  upTo(pieces: string[], piece: number, end: number): Beginning {
    const path = [this.empty, ...this.of(pieces)]
    const index = path.findIndex((each) => each.piece === piece && each.end >= end)
    const [before = this.empty, known] = [path[index - 1], path[index]]
    if (end === 0 || !known) return before
    const beginning = startOf(known, end)
    before.longer.set(known.text.charAt(before.piece === piece ? before.end : 0), beginning)
    return beginning
  }
}

/** Up to where `text` is the same as `known`. They agree up to and at `from`. */
function commonEnd(known: Beginning, text: string, from: number): number {
  if (known.text === text) return known.end
  let end = from + 1
  while (end < known.end && known.text.charCodeAt(end) === text.charCodeAt(end)) end++
  return end
}

/** To be put in the place of `known`. */
function startOf(known: Beginning, end: number): Beginning {
  return end === known.end ? known : { ...known, end, longer: new Map([[known.text.charAt(end), known]]) }
}
