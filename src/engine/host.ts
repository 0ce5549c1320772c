import type { AgentOptions, Chat, FileInfo } from "../types.ts"
import type { Outcome, Usage } from "./events.ts"
import type { CacheRules, Layout } from "./sharing/layout.ts"
import type { Inherited, Source } from "./sharing/source.ts"

export const READ_ONLY_TOOLS = ["read", "grep", "glob", "list"]

export type StepOptions = AgentOptions & {
  /** Its shell may run no git command that moves HEAD, a branch, the index or the stash, or resets files. */
  onlyReadsGit?: boolean
  /** It is denied every folder but its own, and so nobody is asked about one. */
  staysInFolder?: boolean
  /** Takes the place of OpenCode 1's base prompt, which is about changing code in a chat. */
  basePrompt?: string
  /** Where the files of its `commit` are. */
  commitFolder?: string
  /** What its editing tools may and may not change: OpenCode's wildcards, from the root of the repository. */
  editable?: { only?: string[]; never: string[] }
}

/** What an earlier execution of the run left of a step. */
export interface EarlierWork {
  /** The session that the worker goes on in, if the host still has it. */
  sessionId?: string
  /** All that the user has said about the step's answers, and the part that this session has yet to get. */
  feedback: string[]
  unseen: string[]
  /** The latest answer. */
  answer?: unknown
  /** The session was another step's, so it is given this step's task. */
  isNewTask?: boolean
}

/** A picture, or a PDF. `data` is in base64. */
export interface Picture {
  name: string
  mime: string
  data: string
}

/** The host's part of `chat()`. `notes` name what was attached, and is left out. */
export type FromChat = Pick<Chat, "messages" | "files" | "pasted"> & { pictures: Picture[]; notes: string[] }

/** A step that a worker does: for `agent()`, for a condition or for a contract. */
export interface AgentStep {
  /** The step's id. */
  id: string
  kind: "agent" | "judge"
  label: string
  /** As the script gave them, with none of the engine's additions. */
  prompt: string
  /** The prompt with what the script's conditions add to it. */
  text: string
  /** Blocks of text, already marked as data, that go before the prompt. The most widely shared come first. */
  attached?: string[]
  /** Those that its options name. They go with its task. */
  pictures?: Picture[]
  /** The step that `from` names. */
  source?: Source
  options: StepOptions
  /** Whether the script itself made the step, rather than a condition or a contract. */
  fromScript: boolean
  /** Where the worker works, if not in the run's folder. */
  directory?: string
  earlier?: EarlierWork
  maxTokens?: number
  /** The value of the schema that a message stands for, as "No." does for a verdict. */
  shorthand?(message: string): unknown
  /** What the user has said since the worker got its task. It is told before its next request, or after its answer. */
  news?: { isWaiting(): boolean; take(): Promise<string> }
  onCall?(call: ToolCall): void
  /** Gets the `digest` of its `files`, as they are sent. */
  onAttach?(digest: string): void
}

/** Who will do a step. */
export interface Assignment {
  agent: string
  /** `provider/model`. */
  model: string
  /** The models to go on with if that one is unavailable, in order. */
  fallbacks?: string[]
  /** What the agent's own file sets, for a step that does not. */
  defaults?: Pick<StepOptions, "isolation" | "maxTurns">
  cacheRules?: CacheRules
  /** Its model and its fallbacks, as far as they have no price. */
  unpriced?: string[]
  /** Whether the rules let it run commands that they do not name, if need be after asking. */
  hasShell?: boolean
  /** None of its tools can change a file. */
  onlyReads?: boolean
  /** Where the script did not get what it asked for. */
  notes: string[]
}

/** What a step's `cwd` and `files` come to. */
export interface Inputs {
  /** Where its worker starts. */
  directory: string
  /** Blocks for `AgentStep.attached`. */
  attached: string[]
  /** The files that they hold. */
  read: string[]
  /** The same for the same texts, in whatever order. Empty if there are none. */
  digest: string
  notes: string[]
}

/** An answer that later runs may reuse, and where it was given. */
export interface KeptAnswer {
  value: unknown
  runId: string
  sessionId?: string
}

/** What a step's workers were shown, from the time `since`. */
export interface Work {
  calls: ToolCall[]
  /** The digest of its files. */
  attached: string
  since: number
}

/** One step's place in the cache. */
export interface CacheEntry {
  /** The answer, if all that it rests on is unchanged and, where that is needed, its session is still there. */
  find(needsSession: boolean): Promise<(KeptAnswer & { read: string[] }) | undefined>
  /** Resolves once a new worker would surely get the instructions that the entry stands for. */
  settled(): Promise<void>
  /** Throws why the answer cannot be kept. */
  keep(answer: KeptAnswer, work: Work): Promise<void>
  drop(): Promise<void>
}

/** A turn that the model ended by itself. Whether it holds an answer is for `AnswerReader` to say. */
export interface Answer {
  kind: "answer"
  /** Its last message. */
  text: string
  /** From a simulation: it needs no mark. */
  isMeant?: boolean
}

/** The provider is busy (429, overload). The worker makes no further request until it is sent something. */
export interface Busy {
  kind: "busy"
  message: string
  retryAt?: number
}

/** The model cannot be used for now. `busy`: it has served nobody for minutes. `denied`: as for a bad key. `rejected`: it turns down even a probe. */
export interface Unavailable {
  kind: "unavailable"
  cause: "quota" | "credit" | "outage" | "busy" | "denied" | "rejected"
  message: string
  /** The reset, if the provider has named it. */
  retryAt?: number
}

/** The provider turned a request down, and did not say whether it would take another. */
export interface Refused {
  status?: number
  /** The host found the conversation too long for the model. */
  isTooLong?: boolean
}

type Failure =
  | Busy
  | Unavailable
  /** The response broke off. */
  | { kind: "broken"; message: string }
  /** `final`: trying again would overrule a person, as after a refused permission. */
  | { kind: "failed"; message: string; final?: boolean; refusal?: Refused }
  /** Every other step would fail the same way: a bad key, or a host that is gone. */
  | { kind: "fatal"; message: string }

/** How a turn ended. `partial` is set if the session holds a response that did not end, and is its text so far. */
export type Turn = Answer | (Failure & { partial?: string })

/** A worker's use of a tool. Each is told once as `running`, and once more when it has ended. */
export interface ToolCall {
  id: string
  /** In OpenCode 1's words. */
  tool: string
  input: Record<string, unknown>
  status: "running" | "done" | "failed"
  /** Its result, or its error. */
  output?: string
  /** By the host's clock. */
  startedAt: number
  endedAt?: number
  /** Whether the tool changes files. A shell may. */
  writes: "no" | "maybe" | "yes"
  /** The files that an editing tool names: absolute, or from the worker's folder. */
  files: string[]
  /** The files that it surely reads, changes in part, or replaces whole. A shell's count as far as its command shows them. */
  access?: { path: string; how: "read" | "change" | "replace" }[]
}

export type WorkerState =
  /** Its request has had no output yet. */
  | "queued"
  /** The model has just sent something. */
  | "writing"
  /** The model is at work on something whose progress the host does not show: a compaction, or a call's input. */
  | "unseen"
  /** A tool runs. */
  | "occupied"
  /** The host is waiting to repeat a request. */
  | "retrying"
  /** For a person. */
  | "waiting"

/** What a worker tells the engine during a turn. */
export interface WorkerWatch {
  state(state: WorkerState, detail?: string): void
  /** A response has begun, so others can read what its request left in the provider's cache. */
  begun?(): void
  /** After each model request that was served. `more`: the turn goes on with another. */
  used(usage: Usage, more: boolean): void
  called(call: ToolCall): void
  /** No step of the run can go on. */
  stop?(reason: string): void
}

export interface Worker {
  /** Makes the session and gives its id. No model is called yet. */
  open(directory: string): Promise<string | undefined>
  /** In place of `open`: takes up an idle session, and tells how its latest turn stands. Gives nothing if it is gone. */
  reopen?(sessionId: string, directory: string): Promise<Turn | undefined>
  /**
   * One turn. With no text, the worker goes on from where `busy` left it. `layout` is for its first prompt.
   * When the signal aborts, the session is stopped first and then the promise rejects.
   */
  send(text: string | undefined, signal: AbortSignal, layout?: Layout): Promise<Turn>
  /** From now on it works with this one of its assignment's models. */
  useModel?(model: string): void
  /** How the latest turn stands in the session, once `send` has ended or was aborted. */
  lastTurn(): Promise<Turn>
  /** Called once, opened or not; with no outcome if the step was stopped or goes to another worker. */
  close(outcome?: Outcome): Promise<void>
}

export interface Command {
  /** The step that wants it run. */
  label: string
  command: string
  cwd: string
  /** For a contract, which writes with no command: a file, or `true` for whichever files the rules allow. */
  edits?: string | true
  /** What is done to that file, if no worker has been asked about it. Then an `ask` rule counts too. */
  patch?: string
  /** What the rules would ask about is refused. */
  neverAsks?: boolean
  /** It will be run many times, and one yes is to hold for them all. */
  isRepeated?: boolean
}

export interface Question {
  text: string
  choices?: string[]
  /** No step goes on until it is answered, and `Run.goOn` answers it too. */
  holdsRun?: boolean
}

/** What the engine needs of OpenCode, or of a simulation. */
export interface Host {
  /** Whether someone can see the run, and stop it. */
  isWatched?: boolean
  /** Throws a `UserError` for an agent or model that is unknown or not allowed. */
  assign(options: StepOptions, prompt?: string): Assignment
  /** `folder` is the run's, or the step's worktree. Throws why the worker may not start there, or get one of the files. */
  inputs(options: StepOptions, folder: string): Promise<Inputs>
  /** Whether the `read` rules let a worker in `folder`, where the user has let it work, be given this file's text. */
  mayShow(file: string, folder: string, agentType?: string): boolean
  /** The paths start from the run's folder. */
  fileInfo(paths: string[], agentType?: string): Promise<FileInfo[]>
  /** Left out where no chat has started the run. */
  chat?(): Promise<Partial<FromChat>>
  /** What a step with these options may be given of the conversation that it starts from. */
  inherit?(source: Source, options: StepOptions): Promise<Inherited>
  /** `source` stands for the conversation that the step goes on from. Throws why it has no entry. A simulation has no cache. */
  cacheEntry?(step: AgentStep, source: unknown): Promise<CacheEntry>
  /** Called as soon as a step exists. Resolves once the step could start; the engine then waits for a slot. */
  createWorker(step: AgentStep, watch: WorkerWatch, signal: AbortSignal): Promise<Worker>
  /** Stops workers that an earlier execution may have left at work. Never rejects. */
  stopWorkers?(sessionIds: string[]): Promise<void>
  /** Resolves if the user's rules or the user allow the command, else throws a `UserError`. Calls `waiting` before it asks. */
  permit(command: Command, waiting: () => void, signal: AbortSignal): Promise<void>
  /** A person's answer, or `undefined` if nobody is there. */
  ask(question: Question, signal: AbortSignal): Promise<string | undefined>
}
