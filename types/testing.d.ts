export interface Usage {
  input: number
  output: number
  cacheRead: number
  cacheWrite: number
  /** In US dollars. */
  cost: number
}

export interface Problem {
  kind: "step" | "condition" | "loop" | "contract" | "script" | "stop"
  message: string
  /** The label of the step that it is about. */
  step?: string
}

export interface StepReport {
  label: string
  phase: string | null
  kind: "agent" | "judge" | "sh" | "ask" | "contract"
  status: "queued" | "running" | "waiting" | "retrying" | "done" | "failed" | "skipped" | "stopped"
  reused: boolean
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
  /** What this sitting spent: reused steps count for nothing. */
  usage: Usage & { byPhase: Record<string, Usage>; byModel: Record<string, Usage> }
}

export interface AgentOptions {
  label?: string
  phase?: string
  schema?: Record<string, unknown> | boolean
  agentType?: string
  model?: string
  effort?: string
  isolation?: "worktree"
  merge?: boolean
  tools?: string[]
  timeoutMs?: number
  maxTurns?: number
  retries?: number
}

type Verdict = boolean | "yes" | "no" | "unknown"

export interface SimulateOptions {
  args?: unknown
  /**
   * Answers a step: text or, with a schema, the value. To fail the step, throw or give `null`.
   * Without it, each step is answered from its schema.
   */
  agent?(prompt: string, options: AgentOptions): unknown
  /** Decides a plain-language condition. Without it, `agent` gets the judge's prompt and the verdict's schema. */
  judge?(condition: string, evidence: string): Verdict | Promise<Verdict>
  /** Answers `sh()`. No command is ever run; without this, each succeeds with no output. */
  sh?(command: string): ShellAnswer | Promise<ShellAnswer>
  /** Answers `ask()`. Without it, nobody is there. */
  ask?(question: string, choices: string[] | undefined): string | undefined | Promise<string | undefined>
  /** Gives what `contract()` returns. No contract is ever run; without this, each passes. */
  contract?(spec: unknown): unknown
  limits?: { steps?: number; tokens?: number; outputTokens?: number; cost?: number; minutes?: number }
  /** The script's file, which relative imports and `workflow()` start from. */
  path?: string
}

type ShellAnswer = string | { exitCode?: number; stdout?: string; stderr?: string }

/** Runs a script's source on the real engine with no OpenCode and no model. Rejects if the script has errors. */
export function simulate(source: string, options?: SimulateOptions): Promise<Report>
