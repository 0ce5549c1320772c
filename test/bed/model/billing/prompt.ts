import { createHash } from "node:crypto"

export const BYTES_PER_TOKEN = 4

/** A tool's definition, or one block of a message. */
export interface Piece {
  /** Its JSON, without any cache mark. */
  text: string
  type?: string
  isMarked: boolean
  endsMessage: boolean
}

/** A request in the order in which a provider reads it: tools, system prompt, messages. */
export interface Prompt {
  pieces: Piece[]
  /** OpenAI's `prompt_cache_key`. */
  key?: string
  /** Whether the provider itself is to put a mark on the last piece. */
  marksEnd?: boolean
}

const MARKS = ["cache_control", "prompt_cache_breakpoint"]

export function piecesOf(role: string, blocks: (string | object)[]): Piece[] {
  return blocks.map((block, index) => {
    let isMarked = false
    const json = JSON.stringify(block, (name, value) => {
      if (!MARKS.includes(name)) return value
      isMarked ||= Boolean(value)
      return undefined
    })
    const type = typeof block === "object" && "type" in block ? String(block.type) : undefined
    return { text: index === 0 ? role + json : json, type, isMarked, endsMessage: index === blocks.length - 1 }
  })
}

/** The first `bytes` of a prompt. Two prefixes have the same `id` only if they are the same text. */
export interface Prefix {
  id: string
  bytes: number
  /** The piece that ends here, if one does. */
  piece?: Piece
}

/** Caches that match any prefix do so in steps of 128 tokens. */
export const STEP_BYTES = 128 * BYTES_PER_TOKEN

/** The prefixes that end with a piece or at a step, shortest first. */
export function prefixesOf({ pieces }: Prompt, scope = ""): Prefix[] {
  const hash = createHash("sha1").update(`${scope}\0`)
  const prefixes: Prefix[] = []
  let bytes = 0
  for (const piece of pieces) {
    for (let rest = Buffer.from(piece.text); rest.length > 0; ) {
      const taken = rest.subarray(0, STEP_BYTES - (bytes % STEP_BYTES))
      rest = rest.subarray(taken.length)
      bytes += taken.length
      prefixes.push({ id: hash.update(taken).copy().digest("base64"), bytes, ...(rest.length === 0 && { piece }) })
    }
  }
  return prefixes
}
