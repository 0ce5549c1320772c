// The globals of a workflow script. For completion, start the script with:
//   /// <reference types="opencode-workflow-plugin/globals" />

declare namespace Workflow {
  /** A step's answer with a schema, or a script's args: JSON whose shape only the schema knows. */
  type Data = ReturnType<JSON["parse"]>
  type Schema = import("../src/types.js").Schema
  type Lane<T> = T | PromiseLike<T> | (() => T | PromiseLike<T>)
  type ResultOf<L> = Awaited<L extends () => infer T ? T : L> | null
  /** A boolean, a function, or plain language for a judge. */
  type Condition<Given extends unknown[] = []> = boolean | string | ((...given: Given) => unknown)

  interface Meta {
    name?: string
    description?: string
    whenToUse?: string
    phases?: (string | { title: string; detail?: string; model?: string })[]
    /** A JSON Schema. `args` is parsed, defaulted and checked against it before anything is spent. */
    args?: Record<string, unknown>
    /** These can lower the user's limits, never raise them. */
    limits?: { steps?: number; tokens?: number; outputTokens?: number; cost?: number; minutes?: number }
    /** The default of each step's `cache` option. */
    cache?: boolean
  }

  type AgentOptions = import("../src/types.js").AgentOptions
  type Edit = import("../src/types.js").Edit
  type FileInfo = import("../src/types.js").FileInfo
  type ShellResult = import("../src/types.js").ShellResult
  type Contract = import("../src/types.js").Contract
}

/** Runs one worker. Gives its answer, or `null` if the step fails for good. Throws if the schema is never met. */
declare function agent(
  prompt: string,
  options: Workflow.AgentOptions & { schema: Workflow.Schema },
): Promise<Workflow.Data>
declare function agent(prompt: string, options?: Workflow.AgentOptions): Promise<string | null>

/** Runs functions or promises at once, and keeps their order. One that throws becomes `null`. */
declare function parallel<const Lanes extends readonly unknown[]>(
  lanes: Lanes,
): Promise<{ -readonly [Index in keyof Lanes]: Workflow.ResultOf<Lanes[Index]> }>
declare function parallel<const Lanes extends readonly (PromiseLike<unknown> | (() => unknown))[]>(
  ...lanes: Lanes
): Promise<{ -readonly [Index in keyof Lanes]: Workflow.ResultOf<Lanes[Index]> }>

/** Runs `each` for all items at once. */
declare function mapParallel<Item, T>(
  items: Iterable<Item>,
  each: (item: Item, index: number) => Workflow.Lane<T>,
): Promise<(T | null)[]>

/** Takes each item through the stages, with no barrier between items. A throw or a `null` ends that item as `null`. */
declare function pipeline<Item>(
  items: Iterable<Item>,
  ...stages: ((previous: Workflow.Data, item: Item, index: number) => unknown)[]
): Promise<Workflow.Data[]>

/** Runs one branch and gives its value. If a judge cannot decide, neither runs and it gives `null`. */
declare function when<Then, Else = undefined>(
  condition: Workflow.Condition,
  then: () => Then,
  otherwise?: () => Else,
): Promise<Awaited<Then | Else> | null>

/** Runs the body, then tests, until the condition holds. Gives the last value. `iteration` counts from 1. */
declare function loop<T>(
  until: Workflow.Condition<[last: Workflow.Data, round: { iteration: number }]>,
  body: (round: { iteration: number; previous: Workflow.Data }) => T,
  options?: { maxIterations?: number; label?: string },
): Promise<Awaited<T>>

/** Runs a command with no model, under the user's `bash` rules. As a tagged template, it quotes what is put in. */
declare function sh(
  command: string,
  options?: { cwd?: string; timeoutMs?: number; label?: string },
): Promise<Workflow.ShellResult>
/** Runs it in a copy of the project that has `edits`, and is then removed. Gives `null` if the caller may not edit. */
declare function sh(
  command: string,
  options: {
    isolation: "copy"
    edits?: Workflow.Edit[]
    commit?: string
    cwd?: string
    timeoutMs?: number
    label?: string
  },
): Promise<Workflow.ShellResult | null>
/**
 * Runs it as a contract's baseline would, which then need not run it again. Gives `null` if the caller may not edit.
 * `stdout` holds both streams: up to 8,000 characters of a failure, and only the last lines of a pass.
 */
declare function sh(
  command: string,
  options: { check: true; cwd?: string; timeoutMs?: number; label?: string },
): Promise<Workflow.ShellResult | null>
/** Gives `null`, and asks nobody, unless the rules allow the command as they stand. */
declare function sh(
  command: string,
  options: { ifAllowed: true; cwd?: string; timeoutMs?: number; label?: string },
): Promise<Workflow.ShellResult | null>
declare function sh(command: TemplateStringsArray, ...values: unknown[]): Promise<Workflow.ShellResult>

/** Tells, for each path, whether a worker may be given its text, and what kind of file it is. It never gives the text. */
declare function fileInfo(
  paths: string[],
  options?: { agentType?: string; label?: string },
): Promise<Workflow.FileInfo[]>

/** What the user's words may refer to: the end of the chat, what they attached, and the last review's findings. */
declare function chat(): Promise<import("../src/types.ts").Chat>

/** The findings of the run with that id, or else of the last review. Gives `null` if there is none. */
declare function pastReview(runId?: string): Promise<import("../src/types.ts").PastReview | null>

/** Asks a person. With nobody there it gives the default; with no default the run stops, and can be resumed. */
declare function ask(
  question: string,
  options?: { choices?: string[]; default?: string; label?: string },
): Promise<string>

/** Runs another script within this run's limits, and gives what it returns. */
declare function workflow(script: string | { scriptPath: string }, args?: unknown): Promise<Workflow.Data>

/** Has workers edit until the commands pass and a reviewer agrees, or a limit is reached. */
declare function contract(
  spec: Workflow.Contract,
): Promise<{ passed: boolean; evidence: "failed-before" | "none"; said?: string; [field: string]: Workflow.Data }>

/** Starts a phase. Later steps belong to it, unless they name another. */
declare function phase(title: string): void
/** Runs the body with its steps in that phase, and gives its value. */
declare function phase<T>(title: string, body: () => T): T

declare function log(...values: unknown[]): void

/** Reports work that was not done. The script goes on, and the run ends as `partial`. */
declare function problem(message: string): void

/**
 * What the run was given, or `undefined`. Text that is a JSON object or array becomes that value, unless `meta.args`
 * is `{ type: "string" }`. Plain words fill an object's only required field or, if none is required, its only text field.
 */
declare const args: Workflow.Data

/** In output tokens. With no budget, `total` is `null` and `remaining()` is `Infinity`. */
declare const budget: { readonly total: number | null; spent(): number; remaining(): number }
