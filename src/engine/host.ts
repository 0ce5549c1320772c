import type { AgentOptions } from "../../types/testing.d.ts"
import type { Outcome, Usage } from "./events.ts"

export type StepOptions = AgentOptions

/** One worker's task. */
export interface Job {
  /** The step's id. */
  id: string
  kind: "agent" | "judge"
  label: string
  /** As the script gave them, with none of the engine's additions. */
  prompt: string
  options: StepOptions
  /** Whether the script itself made the step, rather than a condition or a contract. */
  fromScript: boolean
}

/** Who will do a job. */
export interface Assignment {
  agent: string
  /** `provider/model`. */
  model: string
  /** Where the script did not get what it asked for. */
  notes: string[]
}

/** How a turn ended. */
export type Turn =
  | { kind: "answer"; text: string }
  /** The provider is busy (429, overload). The worker makes no further request until it is sent something. */
  | { kind: "busy"; message: string; retryAt?: number }
  /** `final`: trying again would overrule a person, as after a refused permission. */
  | { kind: "failed"; message: string; final?: boolean }
  /** Every other step would fail the same way: a bad key, an exhausted quota, a host that is gone. */
  | { kind: "fatal"; message: string }

/** What a worker tells the engine during a turn. */
export interface WorkerWatch {
  /**
   * `model`: it awaits the model, and each call is a sign of life. In every other state, quiet is not silence.
   * `waiting` is for a person; `occupied` is a tool or compaction.
   */
  state(state: "model" | "occupied" | "retrying" | "waiting", detail?: string): void
  /** After each model request. `more`: the turn goes on with another. */
  used(usage: Usage, more: boolean): void
  /** It used a tool that changes files (`sure`), or one that can, such as a shell. */
  wrote(sure: boolean): void
}

export interface Worker {
  /** Makes the session and gives its id. No model is called yet. */
  open(directory: string): Promise<string | undefined>
  /**
   * One turn. With no text, the worker goes on from where `busy` left it.
   * When the signal aborts, the session is stopped first and then the promise rejects.
   */
  send(text: string | undefined, signal: AbortSignal): Promise<Turn>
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
}

export interface Question {
  text: string
  choices?: string[]
}

/** What the engine needs of OpenCode, or of a stand-in. */
export interface Host {
  /** Throws a `UserError` for an agent or model that is unknown or not allowed. */
  assign(options: StepOptions, prompt?: string): Assignment
  /** Called as soon as a step exists. Resolves once the step could start; the engine then waits for a slot. */
  hire(job: Job, watch: WorkerWatch, signal: AbortSignal): Promise<Worker>
  /** Resolves if the user's rules or the user allow the command, else throws a `UserError`. Calls `waiting` before it asks. */
  permit(command: Command, waiting: () => void, signal: AbortSignal): Promise<void>
  /** A person's answer, or `undefined` if nobody is there. */
  ask(question: Question, signal: AbortSignal): Promise<string | undefined>
}
