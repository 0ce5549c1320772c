import * as z from "zod/mini"

/** A result that led to a call: the call that gave it, and the script's variable for it. */
const Source = z.object({ call: z.number(), name: z.optional(z.string()) })
export type Source = z.infer<typeof Source>

/** Newest first. `more`: there were older ones than these. */
const Sources = z.object({ sources: z.array(Source), more: z.boolean() })
export type Sources = z.infer<typeof Sources>

/** Why the script is in a `when` branch, or in another round of a `loop`. */
const Briefing = z.extend(Sources, { condition: z.string(), verdict: z.string(), reason: z.string() })
export type Briefing = z.infer<typeof Briefing>

const Request = z.discriminatedUnion("kind", [
  z.object({ kind: z.literal("agent"), prompt: z.string(), options: z.unknown(), briefings: z.array(Briefing) }),
  z.extend(Sources, { kind: z.literal("judge"), condition: z.string(), label: z.string() }),
  /** A tagged template's pieces; a plain command is one piece. Each value is a list of words. */
  z.object({
    kind: z.literal("sh"),
    pieces: z.array(z.string()),
    values: z.array(z.array(z.string())),
    options: z.unknown(),
  }),
  z.object({ kind: z.literal("files"), paths: z.array(z.string()), options: z.unknown() }),
  z.object({ kind: z.literal("chat"), review: z.optional(z.string()) }),
  z.object({ kind: z.literal("ask"), question: z.string(), options: z.unknown() }),
  z.object({ kind: z.literal("contract"), spec: z.unknown() }),
  z.object({ kind: z.literal("timer"), ms: z.number() }),
  /** `chain`: the scripts that are running, outermost first. */
  z.object({ kind: z.literal("load"), target: z.string(), args: z.optional(z.unknown()), chain: z.array(z.string()) }),
])
export type Request = z.infer<typeof Request>

const Thrown = z.object({ name: z.string(), message: z.string(), stack: z.string() })
export type Thrown = z.infer<typeof Thrown>

/** What the script says to the engine. A script can forge these, so they grant nothing by themselves. */
export const Command = z.discriminatedUnion("type", [
  z.object({
    type: z.literal("call"),
    call: z.number(),
    request: Request,
    phase: z.optional(z.string()),
    stack: z.string(),
    changedAt: z.number(),
    /** The calls whose results led to this one, and to no step before it. */
    firstToUse: z.array(z.number()),
  }),
  z.object({ type: z.literal("cancel"), call: z.number() }),
  z.object({ type: z.literal("phase"), title: z.string() }),
  z.object({ type: z.literal("log"), text: z.string() }),
  z.object({ type: z.literal("round"), loop: z.number(), label: z.string(), round: z.number(), max: z.number() }),
  z.object({ type: z.literal("problem"), kind: z.enum(["condition", "loop", "reported"]), message: z.string() }),
  /** An exception that ended one lane of the script. */
  z.object({ type: z.literal("lost"), what: z.string(), error: Thrown }),
  z.object({ type: z.literal("return"), value: z.unknown() }),
  /** The open calls that only the losers of a race wait for. */
  z.object({ type: z.literal("losers"), calls: z.array(z.number()) }),
  z.object({ type: z.literal("throw"), error: Thrown }),
])
export type Command = z.infer<typeof Command>
export type Call = Extract<Command, { type: "call" }>

/** What the script sees of the world until the next input. A resume gives it the same again. */
export interface Moment {
  now: number
  /** Output tokens of the steps whose results it has had. */
  spent: number
}

/** What a result passes on to the code that it leads to. */
export interface Mark {
  /** For random numbers, which therefore do not depend on what other lanes have drawn. */
  seed: number
  /** The place in the journal of the latest step that led here and changed files, or -1. */
  changedAt: number
}

/** A call's result, or the message of the exception that it throws. After a `mistake` in the call, no step was made. */
export type Answer = { value: unknown } | { error: string; mistake?: boolean }

export interface Loaded {
  module: string
  path: string
  args: unknown
}

export type Input = Moment &
  (
    | ({ type: "start"; budget: number | null; seed: number } & Loaded)
    | { type: "settle"; call: number; answer: Answer; mark: Mark }
    | { type: "losers" }
  )

export interface Module {
  code: string
  /** From specifier to module name. */
  imports: Record<string, string>
}

/** What the sandbox's thread starts with. */
export interface ThreadData {
  /** The guest's bundle, which leaves its exports in `guest`. */
  guest: string
  limits: { cpuMs: number; memoryBytes: number; stackBytes: number; outputChars: number }
  /** Set to 1 to interrupt the script. */
  stopped: Int32Array
}

/** To the sandbox's thread. Without an input, the run is over. */
export interface ThreadRequest {
  input?: string
  modules: [name: string, module: Module][]
  /** The script is interrupted once it has made more calls than this. */
  maxCalls: number
}

export type Fault = "time" | "memory" | "stack" | "output" | "calls"

export interface ThreadReply {
  commands: string[]
  fault?: Fault
  /** Whether the thread can serve another run. */
  reusable?: boolean
}
