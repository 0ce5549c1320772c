import type { Chat, Edit, PastReview, ShellResult } from "../types.ts"
import type { ContractEvent } from "./contract-events.ts"
import type { FileEdit, Outcome, Problem, Usage } from "./events.ts"
import type { AgentStep, Picture, StepOptions } from "./host.ts"

export type { ShellResult }

export interface ShellOptions {
  cwd: string
  timeoutMs?: number
  /** Laid over the variables of this process. */
  env?: Record<string, string>
  /** Runs it in a private copy of the project, with these edits. */
  inCopyWith?: Edit[]
  /** That copy has the files of this commit. */
  commit?: string
  /** Runs it as a contract's baseline would. */
  isCheck?: boolean
}

/** A worktree that one step has to itself. */
export interface Isolation {
  /** The counterpart of the run's folder. */
  directory: string
  /** It holds nothing that an earlier execution did. */
  isNew?: boolean
  /** Removes, keeps or merges it, and never throws. `note` is for the report; `problem` says why a merge failed. */
  finish(options: { merge: boolean }): Promise<{ merged: boolean; note?: string; problem?: string }>
}

/** What a contract may do. Each promise rejects once `signal` aborts, and that rejection must be let through. */
export interface ContractContext {
  /** The same in every execution of the run. */
  id: string
  signal: AbortSignal
  /** What this contract recorded in earlier executions. */
  past: readonly ContractEvent[]
  /** Given by the user with this resume. */
  hint: string | undefined
  /** Whether the hint is meant for this contract, even if it has passed. */
  isRedone?: boolean
  /** What the user has added to its mission with `also`, so far. */
  wishes(): { text: string; number: number }[]
  /** Whether the script could have another step or contract in flight while this one runs. */
  concurrent: boolean
  /** Its place among the run's contracts, from 1, as `apply` counts them. */
  number(): number
  /** This context, with the id and the record of another contract of the run, which has ended. */
  actingFor(id: string): ContractContext
  /** Resolves once the event is on disk. */
  record(event: ContractEvent): Promise<void>
  /**
   * A worker, with the validation, pacing and limits of any step, and never a saved result. It is fresh, unless
   * `goesOnFrom` has the label of one that an earlier execution left interrupted.
   * Its outcome is `failed` once it has used more than `maxTokens`.
   */
  step(
    prompt: string,
    options: StepOptions & Pick<AgentStep, "directory" | "maxTokens" | "news"> & { goesOnFrom?: string[] },
  ): Promise<{ outcome: Outcome; usage: Usage }>
  /** Throws a `UserError` if the user's permission rules refuse the check in their own folder. Else runs `script`, its command in our wrapping. */
  shell(check: { command: string; cwd: string }, options: ShellOptions, script: string): Promise<ShellResult>
  /** Throws a `UserError` unless the user's rules let it work in the folder, and edit this file or, with none, any at all. */
  permitEdit(folder: string, file?: string, patch?: string): Promise<void>
  /** Throws a `UserError` unless the user has asked for the commit themselves, or their rules allow `git commit`. */
  permitCommit(folder: string): Promise<void>
  /** Whether the user's rules let a model be shown the text of this file, for a contract that works in `folder`. */
  mayShow(file: string, folder: string): boolean
  /** Whether the user's rules let a worker run commands that they do not name, if need be after asking. */
  hasShell(): boolean
  /** For those who watch the run. */
  log(text: string): void
  note(text: string): void
  /** Makes the run `partial`. */
  problem(message: Problem["message"]): void
}

export interface FileChanges {
  edits: FileEdit[]
  /** More may have changed: files beyond those listed, or anything at all outside git. */
  hasOthers: boolean
}

/** The project's files. Paths are absolute, and nothing here rejects. */
export interface Files {
  /** Resolves once changes are noticed. */
  start(): Promise<void>
  /** What has changed since it was last asked. `files`: those that editing tools have named, which count even if ignored. */
  changes(files: string[]): Promise<FileChanges>
  /** The version of a file that a worker has just read. Nothing for a folder, or a file outside the project. */
  read(file: string): string | undefined
}

/** Everything that touches the user's files or processes. */
export interface Machine {
  /** Those of the last review whose file passes the test. */
  lastFindings?(mayShow: (file: string) => boolean): Promise<Chat["findings"]>
  /** With no id, the latest. */
  pastReview?(run: string | undefined, mayShow: (file: string) => boolean): Promise<PastReview | undefined>
  /** Kept with the run. `keep` gives the name by which a script hands one on, and `get` throws for any other. */
  pictures?: { keep(picture: Picture): string; get(name: string): Picture }
  /** On a time-out or an abort it ends the whole process tree; an abort then rejects. */
  shell(command: string, options: ShellOptions, signal: AbortSignal): Promise<ShellResult>
  files: Files
  /** A folder with a commit's files, as far as a kind of worker may be shown them. It lasts as long as the execution. */
  filesAt?(commit: string, agentType: string, mayShow: (file: string) => boolean): Promise<string>
  /** Throws a `UserError` if it cannot. The same id gives the same worktree back after a resume. */
  isolate(id: string, label: string, signal: AbortSignal): Promise<Isolation>
  /** A `UserError` becomes an exception in the script. `value` is what `contract()` returns. */
  contract(spec: unknown, context: ContractContext): Promise<{ value: unknown; changedFiles: boolean }>
}
