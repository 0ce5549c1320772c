import { isDeepStrictEqual } from "node:util"
import { cutMiddle, oneLine } from "../../util/text.ts"
import type { Outcome } from "../events.ts"
import type { Answer } from "../host.ts"
import {
  declines,
  excuses,
  isAskedFor,
  isClosingRemark,
  isDwarfedBy,
  isNoAnswer,
  isUnfinished,
  looseDoubt,
  MAX_SIGN_OFF_CHARS,
  mayBeNoAnswer,
  mayBeUnfinished,
  mayContinue,
  pointsBack,
  refuses,
  stoppedEarly,
  takesBack,
} from "./doubts.ts"
import { readJson, type Schema } from "./json.ts"
import { FOLLOW_UPS, mismatch } from "./prompts.ts"
import { cannotField, cannotIn, confirmedIn, withoutReasoning, withoutUnusedCannot } from "./tags.ts"

const MAX_REPAIRS = 3
const MAX_QUOTED_CHARS = 1500
const ADMITS = "The answer reports nothing, and says that the work was not done. If it is right as it is, repeat it."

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
  unfinished: "It stopped where a tool call should have followed.",
}

/** Decides what a worker's messages amount to: its answer, no answer, or a reason to ask again. One serves one worker. */
export class AnswerReader {
  readonly #expected: Expected
  readonly #asked = new Set<keyof typeof DOUBTS>()
  #mismatches = 0
  #hasWorked = false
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
  sawDraft(draft: string, isWhole = false): void {
    const text = withoutReasoning(draft, this.#expected.prompt)
    const longer = (known: string) => (text.length > known.length ? text : known)
    this.#longest = {
      any: longer(this.#longest.any),
      whole: isWhole ? longer(this.#longest.whole) : this.#longest.whole,
    }
  }

  /** The worker wrote these on its way, in a turn that may not have ended. */
  sawEarlier(earlier: Answer["earlier"] = []): void {
    for (const { text, isCommentary } of earlier) this.sawDraft(text, !isCommentary)
  }

  sawWork(): void {
    this.#hasWorked = true
    this.#admission = undefined
    // Some models stop short after every few calls, and go on well each time that they are told to.
    this.#asked.delete("unfinished")
  }

  read({ text, earlier, isMeant }: Answer): Outcome | Repair {
    this.sawEarlier(earlier)
    const message = withoutUnusedCannot(withoutReasoning(text, this.#expected.prompt))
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
    const mayConfirm = this.#asked.has("question") || this.#asked.has("unfinished")
    const confirmed = mayConfirm && confirmedIn(message)
    if (confirmed) return declines(confirmed, prompt) ? cannot(confirmed) : done(confirmed)
    const doubt = looseDoubt(message, prompt, this.#hasWorked)
    if (doubt || mayBeNoAnswer(message, prompt)) {
      const isNone = doubt === "strong" || isNoAnswer(message, prompt)
      const again = this.#askOnce("question")
      if (again && !isNone) this.sawDraft(message, true)
      if (again || isNone) return again ?? cannot(message)
    }
    if (mayBeUnfinished(message, prompt)) {
      const again = this.#askOnce("unfinished")
      if (again || isUnfinished(message, prompt))
        return again ?? failed("The worker stopped short of the task", message)
    }
    return isAskedFor(message, prompt) ? done(message) : this.#readLast(message)
  }

  /** The message is the answer, unless that was given before it. */
  #readLast(message: string): Outcome | Repair {
    const { any, whole } = this.#longest
    const followsDraft = any !== message && isDwarfedBy(message, any)
    const again = (followsDraft || pointsBack(message) || mayContinue(message, whole)) && this.#askOnce("remark")
    if (again || !followsDraft || !isClosingRemark(message)) return again || done(message)
    const saysMore = message.length > MAX_SIGN_OFF_CHARS
    if (isDwarfedBy(message, whole)) return done(saysMore ? `${whole.trimEnd()}\n\n${message}` : whole)
    return failed("Asked for its whole answer, the worker said only", message)
  }

  #readJson(message: string, schema: Schema, isMeant = false): Outcome | Repair {
    const reading = readJson(message, schema)
    if ("errors" in reading) {
      if (refuses(message) || (!this.#hasWorked && excuses(message))) this.#admission = message
      return this.#repair(reading.errors, message)
    }
    const { value, isText, remark } = reading
    if (isText && !isMeant) {
      const read = this.#readText(message)
      const chosen = "value" in read && read.value !== message && readJson(String(read.value), schema)
      if (!chosen) return "value" in read ? done(value) : read
      return "value" in chosen ? done(chosen.value) : this.#repair(chosen.errors, message)
    }
    const reason = JSON.stringify(schema).includes('"cannot"') ? undefined : cannotField(value)
    if (reason) return cannot(reason)
    // An empty list from a worker that has not looked would read as "all clear".
    const lead = message.trim().split(/^["]|[{[]/, 1)[0] ?? ""
    const admission = this.#admission ?? (lead && (refuses(message) || stoppedEarly(lead)) ? message : undefined)
    if (admission && findsNothing(value)) return cannot(admission)
    const isConfirmed = isDeepStrictEqual(this.#unconfirmed, { value })
    // The script may have a field for such words, so a worker that stands by them is believed.
    const admits = !isMeant && findsNothing(value) && Object.values(value ?? {}).some(isAdmission)
    if (remark ? isConfirmed && !takesBack(remark) : isConfirmed || !admits) return done(value)
    this.#unconfirmed = { value }
    return this.#repair([remark ? "There is more text after the JSON." : ADMITS], message)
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
const failed = (why: string, words: string): Outcome => ({ status: "failed", error: `${why}: ${quoted(words)}` })

function cannot(words: string): Outcome {
  return { status: "failed", error: `The worker did not do the task: ${quoted(words)}`, cannot: quoted(words) }
}

const isAdmission = (field: unknown) => typeof field === "string" && refuses(field) && isNoAnswer(field, "")

/** Its lists are all empty. With no list, it holds nothing but yes, no and zero. */
function findsNothing(value: unknown): boolean {
  const fields = value && typeof value === "object" && !Array.isArray(value) ? Object.values(value) : [value]
  const lists = fields.filter(Array.isArray)
  return lists.length > 0 ? lists.every((list) => list.length === 0) : fields.every((field) => !field || field === true)
}
