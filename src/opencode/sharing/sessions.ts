import { keepLatest } from "../../util/lists.ts"
import type { Shape } from "./shape.ts"

const MAX_SESSIONS = 2000
const MAX_KEPT = 256
/** After that, providers have dropped the conversation, and its copy in the prompt costs no more. */
const KEPT_MS = 10 * 60_000

export interface StepSession<Message> {
  shape: Shape
  key?: string
  /** The last request of the session that it starts from. */
  before?: Message[]
}

/** A step's first message, in the parts that it is sent in. */
export interface Parts<Message> {
  /** These, and then the source's answer, take the place of the conversation's copy. */
  before?: { messages: Message[]; answer: string }
  texts: string[]
}

/** What the hooks remember of steps' sessions. If it is lost, requests are dearer and say the same. */
export class StepSessions<Message> {
  readonly #sessions = new Map<string, StepSession<Message>>()
  readonly #kept = new Map<string, { messages: Message[]; key: string; model: string; timer: NodeJS.Timeout }>()

  get(sessionId: string): StepSession<Message> | undefined {
    return this.#sessions.get(sessionId)
  }

  /** For each request that holds the first message. The parts stay the same from turn to turn. */
  partsOf(sessionId: string, shape: Shape, text: string, model: string): Parts<Message> {
    const session = this.#sessions.get(sessionId) ?? this.#start(shape)
    this.#sessions.delete(sessionId)
    this.#sessions.set(sessionId, session)
    if (this.#sessions.size > MAX_SESSIONS) keepLatest(this.#sessions, MAX_SESSIONS / 2)
    const offset = text.indexOf(shape.opening)
    if (model !== shape.model || offset < 0) return { texts: [text] }
    const { copy } = shape
    const copyEnd = offset + (copy?.length ?? 0)
    const isReplaced = copy && session.before && /<\/conversation[-\d]*>\n\n$/.test(text.slice(copyEnd - 40, copyEnd))
    const start = isReplaced ? copyEnd : 0
    const texts = [isReplaced ? text.slice(0, offset) : ""]
    let from = start
    for (const cut of shape.cuts.map((at) => offset + at)) {
      // Providers refuse a part that is blank.
      if (!text.slice(from, cut).trim() || !text.slice(cut).trim()) continue
      texts.push(`${texts.pop()}${text.slice(from, cut)}`, "")
      from = cut
    }
    texts.push(`${texts.pop()}${text.slice(from)}`)
    return { texts, before: isReplaced ? { messages: session.before ?? [], answer: copy.answer } : undefined }
  }

  /** Remembers a request's messages, if a step may start from them. */
  keep(sessionId: string, messages: Message[], model: string): void {
    const session = this.#sessions.get(sessionId)
    if (!session?.shape.isSource) return
    this.#forget(sessionId)
    const timer = setTimeout(() => this.#kept.delete(sessionId), KEPT_MS).unref()
    this.#kept.set(sessionId, { messages: [...messages], key: session.key ?? sessionId, model, timer })
    for (const id of [...this.#kept.keys()].slice(0, -MAX_KEPT)) this.#forget(id)
  }

  #start(shape: Shape): StepSession<Message> {
    const source = this.#kept.get(shape.copy?.sessionId ?? "")
    if (source?.model !== shape.model) return { shape, key: shape.key }
    return { shape, key: shape.isFurtherKey ? shape.key : source.key, before: source.messages }
  }

  #forget(sessionId: string) {
    clearTimeout(this.#kept.get(sessionId)?.timer)
    this.#kept.delete(sessionId)
  }
}
