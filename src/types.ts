// The types that users see. The code is checked against them, and types/ only points here, so this file imports nothing.

export type Schema = Record<string, unknown> | boolean

export interface Usage {
  input: number
  output: number
  cacheRead: number
  cacheWrite: number
  /** In US dollars. */
  cost: number
}

export interface Problem {
  kind: "step" | "condition" | "loop" | "contract" | "reported" | "script" | "stop"
  message: string
  /** The label of the step that it is about. */
  step?: string
}

export interface StepReport {
  label: string
  phase: string | null
  kind: "agent" | "judge" | "sh" | "files" | "chat" | "ask" | "contract"
  status: "queued" | "running" | "waiting" | "retrying" | "done" | "failed" | "skipped" | "stopped"
  reused: boolean
  /** The earlier run whose answer it reused. */
  cachedFrom?: string
  /** Why its answer was not kept, though it has `cache`. */
  notCached?: string
  sessionId?: string
  model?: string
  durationMs?: number
  error?: string
  /** How often its answer was turned down and the worker asked again. */
  repairs: number
  /** For a reused step, what it cost when it ran. */
  usage: Usage
}

export interface Report {
  runId: string
  name: string
  status: "completed" | "partial" | "failed" | "stopped" | "running"
  result: unknown
  problems: Problem[]
  /** Worth knowing, but no fault. */
  notes: string[]
  steps: StepReport[]
  /** What this execution spent: reused steps count for nothing. */
  usage: Usage & { workflowAgent: Usage; byPhase: Record<string, Usage>; byModel: Record<string, Usage> }
}

export interface AgentOptions {
  /** Shown in the session tree and in progress. */
  label?: string
  phase?: string
  /** With it, the step gives the validated value in place of text. Any root type will do, as will OpenAPI's `nullable`. */
  schema?: Schema
  /** An OpenCode agent, or a file in `.claude/agents/`. The default is `general`. */
  agentType?: string
  /** `provider/model`, `haiku`, `sonnet`, `opus`, `fable` or `inherit`. */
  model?: string
  /** The model's highest variant that is not above it is used. With none that low, the provider's default is. */
  effort?: "none" | "minimal" | "low" | "medium" | "high" | "xhigh" | "max" | (string & {})
  /** Runs the step in a git worktree of its own. */
  isolation?: "worktree"
  /** Merges the worktree's changes back, but no ignored file. On a conflict nothing is merged, and the worktree is kept. */
  merge?: boolean
  /** The only tools that the step may use. `[]` makes a step that only thinks. */
  tools?: string[]
  timeoutMs?: number
  /** The most model requests that the step may make: 200 by default. */
  maxTurns?: number
  retries?: number
  /** Put before the prompt, marked as data. Steps with the same context pay for it once. A value is given as JSON. */
  context?: string | object
  /**
   * Attached before the prompt, with line numbers, under the worker's rules for reading and whatever its `tools`.
   * They are paths, not globs, of UTF-8 or UTF-16 text, and are read when the step starts.
   */
  files?: string[]
  /** As `files`, but one that is missing or cannot be attached is left out. */
  optionalFiles?: string[]
  /** Of those that `chat()` gave. */
  pictures?: string[]
  /**
   * The label of a finished step, whose conversation this one starts from. The call throws unless exactly one step
   * with that label has an answer. If the source saw what this step's rules forbid, that and all it wrote afterwards
   * are left out. The provider's cache serves it only if both have the same `model`, `agentType`, `tools` and `cwd`.
   */
  from?: string
  /** Reuses the answer of an earlier run if the step and all that it read are unchanged. The default is `meta.cache`. */
  cache?: boolean
  /**
   * The folder of the project that the worker starts in. OpenCode sets each one up afresh, with its own MCP servers.
   * The step is lost if other settings would load there, as in a submodule or under another `.opencode` with plugins.
   */
  cwd?: string
  /**
   * A commit's full id. The worker reads that commit's files in place of yours, so its `tools` may only read. The step
   * takes no `cwd`, `isolation` or `files`, and is not cached. Submodules and files over 16 MB are not there.
   */
  commit?: string
  /**
   * Tools, such as `webfetch`. The step then gives `{ answer, calls }`, with what these really did. It needs a `schema`,
   * and is never cached. An output is cut to 100,000 characters, and is empty once the step's come to 2 million.
   */
  withCalls?: string[]
}

/** A worker's use of a tool, as OpenCode saw it. */
export interface Call {
  tool: string
  input: Record<string, unknown>
  ok: boolean
  /** Its result, or its error. */
  output: string
}

/** Puts `text` in the place of `find`, which must be in the file once. With no `find`, it makes a new file. */
export interface Edit {
  file: string
  find?: string
  text: string
}

/** What `chat()` gives: all that the user's words may refer to. It is data. */
export interface Chat {
  /** The latest that the user and the chat's model have written, oldest first. */
  messages: { from: "user" | "assistant"; text: string }[]
  /** Attached to the command: paths, for `files`. */
  files: string[]
  /** Attached to the command: texts that are in no file. */
  pasted: { name: string; text: string }[]
  /** Attached to the command: pictures and PDFs, for `pictures`. */
  pictures: string[]
  /** Of the chat's last review, or else the project's, numbered as they were shown. */
  findings: {
    number: number
    file?: string
    line?: number
    severity?: string
    title: string
    detail?: string
    fixedBy?: string
  }[]
}

/** What `pastReview()` gives. */
export interface PastReview {
  runId: string
  /** Where it was run, if that is not this folder. */
  folder?: string
  /** The field of that name in its result. */
  reviewed?: unknown
  /** Numbered as they were shown, each with all its fields. Of one whose file may not be read, only the number. */
  findings: ({ number: number; isWithheld?: boolean; fixedBy?: string } & Record<string, unknown>)[]
}

/** What `fileInfo()` tells of a path. */
export interface FileInfo {
  /** As it was given. */
  path: string
  /** `withheld`: no model may get its text, from whatever commit. `other`: a device, unreadable, or over 16 MB. */
  type: "text" | "binary" | "folder" | "missing" | "withheld" | "other"
  /** Whether `files` would take it. */
  canAttach: boolean
  /** The rule that withholds it. */
  why?: string
  isLink?: boolean
  bytes?: number
  /** As `files` numbers them. */
  lines?: number
  encoding?: "utf-8" | "utf-16" | "unknown"
}

export interface ShellResult {
  /** 124 after a time-out, and 125 if one of its `edits` could not be made. */
  exitCode: number
  stdout: string
  stderr: string
  ok: boolean
}

export interface Contract {
  mission: string
  /** The contract passes only when each of these exits with 0. */
  test_command: string | string[]
  /** What judges the code. It replaces the default list, for which "..." stands. */
  test_paths?: string[]
  /** Makes ignored files again in your tree, if the merged work needs that, as `npm install` does. */
  setup_command?: string
  repo?: string
  max_rounds?: number
  token_budget?: number
  allowed_tools?: string[]
  allow_paths?: string[]
  block_paths?: string[]
  acceptance?: string | string[]
  constraints?: string | string[]
  read_first?: string[]
  /** What the mission may refer to. Workers and the reviewer get it as data. */
  context?: string
  /** Of those that `chat()` gave. */
  pictures?: string[]
  models?: string | string[] | { cheap?: string; strong?: string }
  /** For each command. */
  timeout_seconds?: number
  /** A name, or `true` to have one made up. */
  branch?: string | boolean
  label?: string
  phase?: string
  lessons?: boolean
  /** The work itself. No model is asked: these are merged if the checks pass with them, and otherwise dropped. */
  edits?: Edit[]
  /** Starts no worker if the commands pass already. */
  only_if_failing?: boolean
  /** Lets a command that fails at the start pass by edits to the existing tests, if the reviewer agrees. */
  edit_tests?: boolean
  /** `false` skips the step that turns the contract into a task list. */
  task_list?: boolean
  /** With `read`, the reviewer gets no shell. */
  review?: "run" | "read"
  /** The work is done in a copy. With `worktree` it stays there, unless `merge` is set. `none` works in place. */
  isolation?: "worktree" | "none"
  /** `later` makes it an attempt, whose result has an `id` for `among`. */
  merge?: boolean | "later"
  /** Commits the work once it has passed, as `/workflow commit` does, if the rules allow `git commit`. */
  commit?: boolean
  /** The commit's subject, if the mission's first line is too long for one. */
  subject?: string
  /** How many workers attempt it at once, or a model for each. The work that passes most of the others' tests is merged. */
  attempts?: number | string[]
  /** The ids of attempts. No worker starts: they are run against one another's tests or, with `take`, that one is merged. */
  among?: string[]
  take?: string
}

type Verdict = boolean | "yes" | "no" | "unknown"

export interface SimulateOptions {
  args?: unknown
  /**
   * Answers a step: text or, with a schema, the value. To fail the step, throw or give `null`.
   * Without it, each step is answered from its schema. `called` stands for the worker's use of a tool.
   */
  agent?(prompt: string, options: AgentOptions, called: (call: Call) => void): unknown
  /** Decides a plain-language condition. Without it, `agent` gets the judge's prompt and the verdict's schema. */
  judge?(condition: string, evidence: string): Verdict | Promise<Verdict>
  /** Answers `sh()`. No command is ever run; without this, each succeeds with no output. */
  sh?(command: string, edits?: Edit[]): ShellAnswer | Promise<ShellAnswer>
  /** Answers `fileInfo()` for one path. No file is ever read; without this, each is a text of 100 lines. */
  fileInfo?(path: string): Partial<FileInfo> | Promise<Partial<FileInfo>>
  /** What `chat()` gives. Without this, the chat is empty. */
  chat?: Partial<Omit<Chat, "pictures">>
  /** Answers `ask()`. Without it, nobody is there. */
  ask?(question: string, choices: string[] | undefined): string | undefined | Promise<string | undefined>
  /** Gives what `contract()` returns. No contract is ever run; without this, each passes. */
  contract?(spec: unknown): unknown
  limits?: { steps?: number; tokens?: number; outputTokens?: number; cost?: number; minutes?: number }
  /** The script's file, which relative imports and `workflow()` start from. */
  path?: string
}

type ShellAnswer = string | { exitCode?: number; stdout?: string; stderr?: string }
