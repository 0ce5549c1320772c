import type { Prompt } from "../billing/prompt.ts"
import type { HttpError, Response } from "../reply.ts"

/** A message in no protocol's form. Each tool reply is a message of its own. */
export interface Said {
  role: "user" | "assistant" | "tool"
  text: string
  calls?: { id: string; name: string; args: Record<string, unknown> }[]
  /** The id of the call that a tool reply answers. */
  answers?: string
}

export interface Conversation {
  model: string
  effort?: string
  /** The most tokens that the reply may have. */
  maxOutput?: number
  system: string
  tools: string[]
  messages: Said[]
}

/**
 * A part of a reply, in the pieces that it is streamed in. A call's pieces are its arguments.
 * An `open` block is the text in the middle of which the stream stops.
 */
export type Block = { id: string; pieces: string[]; open?: boolean } & (
  | { kind: "reasoning" | "commentary" | "text" }
  | { kind: "call"; name: string }
)

export interface Answer {
  model: string
  blocks: Block[]
  /** `cut` gives no closing events at all. */
  ending: NonNullable<Response["finish"]> | "calls" | "unfinished" | "overloaded" | "cut"
  usage: Usage
}

/** In tokens. `input` leaves out what was read from the cache or written to it. */
export interface Usage {
  input: number
  output: number
  cacheRead: number
  cacheWrite: number
}

export const allInput = ({ input, cacheRead, cacheWrite }: Usage) => input + cacheRead + cacheWrite

/** A server-sent event. `typed` is the piece of a block that must be written first. With no `data`, nothing is sent. */
export interface Event<Data = object | string> {
  name?: string
  data?: Data
  typed?: string
}

export const event = (type: string, fields: object): Event<object> => ({ name: type, data: { type, ...fields } })

/** One provider's API. */
export interface Protocol<Body = unknown> {
  /** OpenCode's package for it. */
  npm: string
  /** Begins each model's id on the wire, since OpenCode fits its prompt and the tools' schemas to the family. */
  family: string
  /** The model options that ask for this effort. */
  variant(effort: string): object
  read(body: Body, path: string): Conversation
  /** The request as a prompt cache sees it. */
  prompt(body: Body): Prompt
  /** Why the API would answer this request with a 400. */
  faults(body: Body): Iterable<string>
  errorBody(error: HttpError): object
  stream(answer: Answer): Iterable<Event>
}

export function textOf(content: string | { text?: string }[] | null | undefined): string {
  return typeof content === "string" ? content : (content ?? []).flatMap((part) => part.text ?? []).join("\n")
}

/** `undefined` if a call's arguments are malformed. */
export function objectIn(json: string): Record<string, unknown> | undefined {
  try {
    return JSON.parse(json)
  } catch {
    return undefined
  }
}
