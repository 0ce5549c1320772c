import { isDeepStrictEqual } from "node:util"
import { cutMiddle, oneLine } from "../../text.ts"
import type { Outcome } from "../events.ts"
import type { Answer } from "../host.ts"
import { isClosingRemark, isDwarfedBy, isNoAnswer, mayBeNoAnswer, refuses, takesBack } from "./doubts.ts"
import { readJson, type Schema } from "./json.ts"
import { FOLLOW_UPS, mismatch } from "./prompts.ts"
import { cannotIn, confirmedIn, withoutReasoning } from "./tags.ts"

const MAX_REPAIRS = 3
const MAX_QUOTED_CHARS = 1500

/** The answer is turned down. `why` is for the user, and `ask` for the worker. */
export interface Repair {
  why: string
  ask: string
}

export interface Expected {
  /** The prompt, as the script gave it. */
  prompt: string
  schema?: Schema
  /** A message that stands for a value of the schema, as "No." does for a verdict. */
  shorthand?(message: string): unknown
}

const DOUBTS = {
  empty: "The message was empty.",
  remark: "The answer may have been in an earlier message.",
  question: "It read like a question or a refusal.",
}

/** Decides what a worker's messages amount to: its answer, no answer, or a reason to ask again. One serves one worker. */
export class AnswerReader {
  readonly #expected: Expected
  readonly #asked = new Set<keyof typeof DOUBTS>()
  #mismatches = 0
  /** The longest of the worker's earlier messages, and the longest that was whole and meant for the reader. */
  #longest = { any: "", whole: "" }
  /** JSON that came with a remark after it, and counts if it comes again. */
  #unconfirmed: { value: unknown } | undefined
  /** What the worker said of not having done the work, until it does some. */
  #admission: string | undefined

  constructor(expected: Expected) {
    this.#expected = expected
  }

  /** The worker has written this, and it is not its answer. */
  sawDraft(text: string, isWhole = false): void {
    const longer = (known: string) => (text.length > known.length ? text : known)
    this.#longest = {
      any: longer(this.#longest.any),
      whole: isWhole ? longer(this.#longest.whole) : this.#longest.whole,
    }
  }

  sawWork(): void {
    this.#admission = undefined
  }

  read({ text, earlier = [], isMeant }: Answer): Outcome | Repair {
    for (const { text, isCommentary } of earlier) this.sawDraft(withoutReasoning(text), !isCommentary)
    const message = withoutReasoning(text)
    const reason = cannotIn(message)
    if (reason !== undefined) return cannot(reason)
    if (!message.trim())
      return this.#askOnce("empty") ?? { status: "failed", error: "The worker gave an empty answer." }
    const { schema, shorthand } = this.#expected
    if (schema === undefined) return isMeant ? done(message) : this.#readText(message)
    const value = shorthand?.(message)
    return value === undefined ? this.#readJson(message, schema, isMeant) : done(value)
  }

  #readText(message: string): Outcome | Repair {
    const { prompt } = this.#expected
    const confirmed = this.#asked.has("question") && confirmedIn(message)
    if (confirmed) return done(confirmed)
    if (mayBeNoAnswer(message, prompt)) {
      const again = this.#askOnce("question")
      if (again || isNoAnswer(message, prompt)) return again ?? cannot(message)
    }
    if (!isDwarfedBy(message, this.#longest.any)) return done(message)
    const again = this.#askOnce("remark")
    if (again || !isClosingRemark(message)) return again ?? done(message)
    const { whole } = this.#longest
    if (isDwarfedBy(message, whole)) return done(whole)
    return { status: "failed", error: `Asked for its whole answer, the worker said only: ${quoted(message)}` }
  }

  #readJson(message: string, schema: Schema, isMeant = false): Outcome | Repair {
    const reading = readJson(message, schema)
    if ("errors" in reading) {
      if (refuses(message)) this.#admission = message
      return this.#repair(reading.errors, message)
    }
    const { value, isText, remark } = reading
    if (isText && !isMeant) {
      const read = this.#readText(message)
      const chosen = "value" in read && read.value !== message && readJson(String(read.value), schema)
      if (!chosen) return "value" in read ? done(value) : read
      return "value" in chosen ? done(chosen.value) : this.#repair(chosen.errors, message)
    }
    // An empty list from a worker that has not looked would read as "all clear".
    const admission = this.#admission ?? (/^[^{["]/.test(message.trim()) && refuses(message) ? message : undefined)
    if (admission && findsNothing(value)) return cannot(admission)
    const isConfirmed = isDeepStrictEqual(this.#unconfirmed, { value })
    if (!remark || (isConfirmed && !takesBack(remark))) return done(value)
    this.#unconfirmed = { value }
    return this.#repair(["There is more text after the JSON."], message)
  }

  #repair(errors: string[], message: string): Outcome | Repair {
    const why = errors.join("; ")
    if (this.#mismatches++ < MAX_REPAIRS) return { why, ask: mismatch(errors) }
    if (isNoAnswer(message, "") && !/^[{[]/.test(message.trim())) return cannot(message)
    const error = `The answer did not match the schema after ${MAX_REPAIRS} repairs: ${why}\nIt was: ${oneLine(message, 200)}`
    return { status: "failed", error, throws: true }
  }

  #askOnce(doubt: keyof typeof DOUBTS): Repair | undefined {
    if (this.#asked.has(doubt)) return undefined
    this.#asked.add(doubt)
    return { why: DOUBTS[doubt], ask: FOLLOW_UPS[doubt] }
  }
}

const done = (value: unknown): Outcome => ({ status: "done", value })
const quoted = (words: string) => cutMiddle(words.trim(), MAX_QUOTED_CHARS)

function cannot(words: string): Outcome {
  return { status: "failed", error: `The worker did not do the task: ${quoted(words)}`, cannot: quoted(words) }
}

/** An empty list, or an object whose lists are all empty. */
function findsNothing(value: unknown): boolean {
  const lists = Array.isArray(value) ? [value] : Object.values(value ?? {}).filter(Array.isArray)
  return lists.length > 0 && lists.every((list) => list.length === 0)
}
