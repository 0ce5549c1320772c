import { createHash } from "node:crypto"

export interface Shape {
  type?: string
  enum?: unknown[]
  properties?: Record<string, Shape>
  items?: Shape
  minItems?: number
  maxItems?: number
  minimum?: number
  maximum?: number
}

const WORDS = ["cache", "router", "parser", "会话", "queue"]

const hash = (text: string) => createHash("sha1").update(text).digest().readUInt32LE()

/** A worker whose answer depends on its prompt alone. A prompt with `[down]` in it fails, which gives `null`. */
export function answer(prompt: string, options: { schema?: unknown } = {}): unknown {
  if (prompt.includes("[down]")) return null
  return options.schema ? valueFor(options.schema as Shape, prompt) : `answer ${hash(prompt).toString(36)}`
}

/** A judge whose verdict depends on the condition alone. */
export const judge = (condition: string) => !/\bnever\b/.test(condition)

export const tokensOf = (value: unknown) =>
  Math.ceil((typeof value === "string" ? value : JSON.stringify(value)).length / 4)

/** Text comes from a few words, so that scripts find duplicates. */
function valueFor(shape: Shape, seed: string): unknown {
  const pick = (low: number, high: number) => low + (hash(seed) % (high - low + 1))
  if (shape.enum) return shape.enum[pick(0, shape.enum.length - 1)]
  switch (shape.type) {
    case "object": {
      const fields = Object.entries(shape.properties ?? {})
      return Object.fromEntries(fields.map(([name, field]) => [name, valueFor(field, `${seed}.${name}`)]))
    }
    case "array": {
      const length = pick(shape.minItems ?? 1, shape.maxItems ?? 2)
      return Array.from({ length }, (_, index) => valueFor(shape.items ?? {}, `${seed}[${index}]`))
    }
    case "integer":
    case "number":
      return pick(shape.minimum ?? 1, shape.maximum ?? 9)
    case "boolean":
      return pick(0, 2) > 0
    default:
      return WORDS[pick(0, WORDS.length - 1)]
  }
}
