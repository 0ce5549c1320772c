import { isDeepStrictEqual } from "node:util"
import { cutMiddle, oneLine } from "../../util/text.ts"
import type { Outcome } from "../events.ts"
import type { Answer } from "../host.ts"
import { readJson, type Schema } from "./json.ts"
import { FOLLOW_UPS, mismatch } from "./prompts.ts"
import { cannotIn, withoutDone, withoutReasoning } from "./tags.ts"

const MAX_REPAIRS = 3
/** Some models stop short after every few calls, and go on well each time that they are told to. */
const MAX_NUDGES = 3
const MAX_QUOTED_CHARS = 1500
const VISIBLE = /[^\s\p{Default_Ignorable_Code_Point}]/u

/** The answer is turned down. `why` is for the user, and `ask` for the worker. */
export interface Repair {
  why: string
  ask: string
}

/** Code cannot tell which of these messages is the answer, if any. */
export interface Doubt {
  candidates: { message: string; outcome: Outcome }[]
  /** If a judge finds no answer in them. */
  ifNone: Outcome
  /** If no judge can say. */
  orElse: Outcome
}

export type Read = Outcome | Repair | Doubt

export interface Expected {
  /** The prompt, as the script gave it. */
  prompt: string
  schema?: Schema
  /** A message that stands for a value of the schema, as "No." does for a verdict. */
  shorthand?(message: string): unknown
}

/** Reads a worker's messages by their marks and their schema, never by their words. One serves one worker. */
export class AnswerReader {
  readonly #expected: Expected
  #nudges = 0
  #mismatches = 0
  #wasEmpty = false
  /** The message that the worker was last asked about, until it uses a tool. */
  #asked: string | undefined
  /** What it said in place of JSON, likewise. */
  #prose: string | undefined
  /** JSON that came with a remark after it. */
  #remarked: { value: unknown } | undefined

  constructor(expected: Expected) {
    this.#expected = expected
  }

  sawWork(): void {
    this.#asked = undefined
    this.#prose = undefined
  }

  read(answer: Answer): Read {
    const read = this.#read(answer)
    // The user may yet give it more to do.
    if (!("ask" in read)) this.sawWork()
    return read
  }

  #read({ text, isMeant = false }: Answer): Read {
    const { prompt, schema, shorthand } = this.#expected
    const { message, isMarked } = withoutDone(withoutReasoning(text, prompt))
    const declined = cannotIn(message)
    if (declined) {
      const hasBothMarks = isMarked && schema === undefined && VISIBLE.test(declined.rest)
      const refusal = cannot(declined.reason)
      return hasBothMarks ? doubt(message, done(declined.rest), refusal, refusal) : refusal
    }
    if (!VISIBLE.test(message)) return this.#readEmpty(isMarked)
    if (schema === undefined) return isMeant ? done(text) : this.#readText(message, isMarked)
    const value = shorthand?.(message)
    return value === undefined ? this.#readJson(message, schema, isMarked, isMeant) : done(value)
  }

  #readEmpty(isMarked: boolean): Read {
    if (this.#asked !== undefined) return isMarked ? done(this.#asked) : unmarked([this.#asked])
    if (this.#wasEmpty) return { status: "failed", error: "The worker gave an empty answer." }
    this.#wasEmpty = true
    return { why: "The message was empty.", ask: FOLLOW_UPS.empty }
  }

  #readText(message: string, isMarked: boolean): Read {
    const asked = this.#asked
    const both = [...new Set([asked ?? message, message])]
    if (isMarked) {
      if (both.length === 1) return done(message)
      // Asked to confirm with the mark alone, a worker may give its answer now, or add words that must not replace it.
      const candidates = both.map((message) => ({ message, outcome: done(message) }))
      return {
        candidates,
        ifNone: noAnswer(both),
        orElse: { status: "done", value: both.join("\n\n"), isUnmarked: true },
      }
    }
    if (asked !== undefined || this.#nudges++ === MAX_NUDGES) return unmarked(both)
    this.#asked = message
    return { why: "It did not end with <done/>.", ask: FOLLOW_UPS.unmarked }
  }

  #readJson(message: string, schema: Schema, isMarked: boolean, isMeant: boolean): Read {
    const reading = readJson(message, schema)
    if ("errors" in reading) return this.#repair(reading.errors, message, !reading.hasJson)
    const { value, form } = reading
    if (form === "text")
      return isMeant || "enum" in Object(schema) ? done(value) : this.#readText(message.trim(), isMarked)
    if (form === "remark" && !isDeepStrictEqual(this.#remarked, { value })) {
      this.#remarked = { value }
      return this.#repair(reading.faults, message, false)
    }
    // A model that has to write JSON may make a field of the tag.
    const reason = JSON.stringify(schema).includes('"cannot"') ? undefined : Object(value).cannot
    if (typeof reason === "string" && VISIBLE.test(reason))
      return doubt(message, done(value), cannot(reason), cannot(reason))
    // Words may take the JSON back, or own that the work behind an "all clear" was not done.
    const mayBeHollow = findsNothing(value) && (form === "lead" || this.#prose !== undefined)
    if (isMeant || (form !== "remark" && !mayBeHollow)) return done(value)
    const words = this.#prose === undefined ? message : `${this.#prose}\n${message}`
    return doubt(words, done(value), cannot(words), done(value))
  }

  #repair(errors: string[], message: string, isProse: boolean): Read {
    const why = errors.join("; ")
    if (isProse) this.#prose ??= message
    if (this.#mismatches++ < MAX_REPAIRS) return { why, ask: mismatch(errors) }
    const error = `The answer did not match the schema after ${MAX_REPAIRS} repairs: ${why}\nIt was: ${oneLine(message, 200)}`
    const missed: Outcome = { status: "failed", error, throws: true }
    return isProse ? doubt(message, missed, cannot(message), missed) : missed
  }
}

const done = (value: unknown): Outcome => ({ status: "done", value })
const quoted = (words: string) => cutMiddle(words.trim(), MAX_QUOTED_CHARS)
const failed = (why: string, words: string): Outcome => ({ status: "failed", error: `${why}: ${quoted(words)}` })
const noAnswer = (messages: string[]) => failed("The worker gave no answer, and said", messages.join("\n"))

function cannot(words: string): Outcome {
  return { status: "failed", error: `The worker did not do the task: ${quoted(words)}`, cannot: quoted(words) }
}

function doubt(message: string, outcome: Outcome, ifNone: Outcome, orElse: Outcome): Doubt {
  return { candidates: [{ message, outcome }], ifNone, orElse }
}

function unmarked(messages: string[]): Doubt {
  const words = messages.join("\n")
  return {
    candidates: messages.map((message) => ({ message, outcome: { status: "done", value: message, isUnmarked: true } })),
    ifNone: noAnswer(messages),
    orElse: failed("The worker never marked its answer, and no judge could say whether this is one", words),
  }
}

/** Its lists are all empty. With no list, it holds nothing but yes, no and zero. */
function findsNothing(value: unknown): boolean {
  const fields = value && typeof value === "object" && !Array.isArray(value) ? Object.values(value) : [value]
  const lists = fields.filter(Array.isArray)
  return lists.length > 0 ? lists.every((list) => list.length === 0) : fields.every((field) => !field || field === true)
}
