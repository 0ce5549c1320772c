import * as z from "zod/mini"
import { Limits } from "../options.ts"
import { ContractEvent } from "./contract-events.ts"

export const Usage = z.object({
  input: z.number(),
  /** Reasoning included. */
  output: z.number(),
  cacheRead: z.number(),
  cacheWrite: z.number(),
  cost: z.number(),
})
export type Usage = z.infer<typeof Usage>

const Amount = z.object({ cost: z.number(), tokens: z.number() })
export type Amount = z.infer<typeof Amount>

const Position = z.object({ file: z.string(), line: z.number(), column: z.number() })

const StepKind = z.enum(["agent", "judge", "sh", "files", "chat", "ask", "contract"])
export type StepKind = z.infer<typeof StepKind>

const Outcome = z.discriminatedUnion("status", [
  /** `isUnmarked`: the worker never said that this is its answer, and a judge took it for one. */
  z.object({ status: z.literal("done"), value: z.unknown(), isUnmarked: z.optional(z.boolean()) }),
  /** The script gets `null`, or an exception if `throws` is set. `cannot`: the worker's own words, if it declined. */
  z.object({
    status: z.literal("failed"),
    error: z.string(),
    throws: z.optional(z.boolean()),
    cannot: z.optional(z.string()),
  }),
  z.object({ status: z.literal("skipped"), error: z.string() }),
])
export type Outcome = z.infer<typeof Outcome>

const Problem = z.object({
  kind: z.enum(["step", "condition", "loop", "contract", "reported", "script", "stop"]),
  message: z.string(),
  /** The label of the step that it is about. */
  step: z.optional(z.string()),
})
export type Problem = z.infer<typeof Problem>

const EndStatus = z.enum(["completed", "partial", "failed", "stopped"])
export type EndStatus = z.infer<typeof EndStatus>

/** What a step that has a slot is doing. */
const Activity = z.enum(["running", "waiting", "retrying"])
export type Activity = z.infer<typeof Activity>

/** Why no new step starts: the user's `pause`, a wait for a `provider`, a `forecast` of the cost, or the `question` about it. */
const Hold = z.object({
  kind: z.enum(["pause", "provider", "forecast", "question"]),
  reason: z.string(),
  /** When it ends by itself, if it does. */
  until: z.optional(z.number()),
})
export type Hold = z.infer<typeof Hold>

/** The path under which a move of HEAD is recorded as an edit. Its versions are commits. */
export const HEAD_PATH = ".git/HEAD"

/** A change to a file. A version is its mode and git's id of its content, or `null` for no file. */
const FileEdit = z.object({
  /** From the run's folder. */
  path: z.string(),
  before: z.nullable(z.string()),
  after: z.nullable(z.string()),
})
export type FileEdit = z.infer<typeof FileEdit>

function event<const Type extends string, Shape extends z.core.$ZodLooseShape>(type: Type, shape: Shape) {
  return z.object({ type: z.literal(type), at: z.number(), ...shape })
}

const id = z.string()

/** Everything that is known about a run. The journal stores these, and every view is drawn from them. */
export const RunEvent = z.discriminatedUnion("type", [
  /** Opens each execution: the first, and one for every resume. */
  event("run.started", {
    runId: z.string(),
    name: z.string(),
    description: z.string(),
    phases: z.array(z.string()),
    /** The entry comes first. */
    sources: z.array(z.object({ path: z.string(), text: z.string() })),
    args: z.optional(z.unknown()),
    seed: z.number(),
    limits: Limits,
    /** Those of them that were given for this run alone. */
    givenLimits: z.optional(Limits),
    directory: z.string(),
    /** The chat that asked for the run. */
    chatId: z.optional(z.string()),
    /** For a script or a contract that has no file: its text, as it was given. */
    oneOff: z.optional(z.string()),
    /** No answer of an earlier run is reused. */
    fresh: z.optional(z.boolean()),
    /** The model that the user named for the run, in their words. */
    model: z.optional(z.string()),
  }),
  event("phase", { title: z.string() }),
  event("log", { text: z.string() }),
  event("loop.round", { loop: z.number(), label: z.string(), round: z.number(), max: z.number() }),
  event("timer.fired", { id }),
  event("step.queued", {
    /** Made from the prompt and options, so a step has the same id in every execution. */
    id,
    kind: StepKind,
    label: z.string(),
    phase: z.optional(z.string()),
    /** The prompt, condition, command, question or mission. Left out when the step is reused. */
    prompt: z.optional(z.string()),
    files: z.optional(z.array(z.string())),
    cwd: z.optional(z.string()),
    position: z.optional(Position),
    /** The step whose end let the script go on to this one. */
    after: z.optional(id),
    /** Other failed commands that it waited for. Only the first step to wait for one names it. */
    joins: z.optional(z.array(id)),
    /** The contract that this step works for. */
    parent: z.optional(id),
  }),
  /** That other step has just let it go on: by giving up a slot or room at the provider, or by storing what they share. */
  event("step.waited", { id, for: id }),
  /** Written before the session gets its first prompt; again for a retry, a resume or a change of model. */
  event("step.started", {
    id,
    sessionId: z.optional(z.string()),
    agent: z.optional(z.string()),
    model: z.optional(z.string()),
    /** The step's own model, if `model` is a fallback. */
    inPlaceOf: z.optional(z.string()),
    /** All that the user has said about its earlier answers. */
    feedback: z.optional(z.array(z.string())),
  }),
  /** `turnedDown`: an answer that was not taken, for the reason in `detail`. The worker is asked again. */
  event("step.activity", {
    id,
    activity: Activity,
    detail: z.optional(z.string()),
    turnedDown: z.optional(z.string()),
  }),
  /** A tool call of its worker has ended. `input` is a line that sums it up. */
  event("step.called", { id, tool: z.string(), input: z.string(), failed: z.optional(z.boolean()) }),
  event("step.used", { id, usage: Usage }),
  /** Comes just before the end of a step that has `cache`. For a `hit`, the rest tells of the worker that once answered. */
  event("step.cache", {
    id,
    cache: z.discriminatedUnion("is", [
      z.object({ is: z.literal("hit"), runId: z.string() }),
      z.object({ is: z.literal("kept") }),
      z.object({ is: z.literal("not-kept"), why: z.string() }),
    ]),
    sessionId: z.optional(z.string()),
    agent: z.optional(z.string()),
    model: z.optional(z.string()),
  }),
  event("step.finished", {
    id,
    outcome: Outcome,
    changedFiles: z.boolean(),
    /** The version of each file that its worker read. */
    seen: z.optional(z.record(z.string(), z.string())),
  }),
  /** Several `steps`: commands of each were running, and any could have made it. */
  event("file.changed", { steps: z.array(id), ...FileEdit.shape }),
  /** Only in stored runs. It had versions of another kind, which are not compared. */
  event("file.edited", { steps: z.array(id) }),
  /** A resume has found the step's edits to these files gone. Its result and its session no longer count. */
  event("step.undone", { id, files: z.array(z.string()) }),
  /** The script got this step's result from an earlier execution. */
  event("step.reused", { id }),
  event("contract", { id, event: ContractEvent }),
  /** Makes the run `partial` at best. A failed step is a problem without this event. */
  event("problem", { problem: Problem }),
  /** Worth telling the user, but no fault. A warning is shown at once, and not only in the report. */
  event("note", { text: z.string(), isWarning: z.optional(z.boolean()) }),
  /** The user's `also`, for the contracts with that mission. With none, it is for the first to start. */
  event("wish", { text: z.string(), mission: z.optional(z.string()) }),
  /** By the workflow agent. Its last requests are recorded after the run's end. */
  event("run.used", { usage: Usage }),
  /** Takes the place of an earlier hold of the same kind. */
  event("run.held", { hold: Hold }),
  /** The user has said to go on. There is no further question below this, in a resume either. */
  event("run.approved", { upTo: Amount }),
  event("run.released", { kind: Hold.shape.kind }),
  event("run.ended", { status: EndStatus, result: z.unknown() }),
])
export type RunEvent = z.infer<typeof RunEvent>

export type EventOf<Type extends RunEvent["type"]> = Extract<RunEvent, { type: Type }>

/** An event before the run has put the time on it. */
export type NewEvent = { [Type in RunEvent["type"]]: Omit<EventOf<Type>, "at"> }[RunEvent["type"]]
