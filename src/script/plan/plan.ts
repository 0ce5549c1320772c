import type { Position } from "../diagnostics/diagnostic.ts"

/** What the source shows of an `agent()` call. An option that is only known at run time is left out. */
export interface PlannedStep {
  position: Position
  /** Parts that are filled in at run time are shown as source. */
  label?: string
  /** How the prompt begins. */
  prompt: string
  phase?: string
  agentType?: string
  model?: string
  isolation?: string
  hasSchema: boolean
}

/** Each text is a short excerpt for people to read. */
export type PlanDetail =
  | ({ type: "agent" } & Omit<PlannedStep, "position">)
  | { type: "phase"; title: string }
  | { type: "log" | "sh" | "ask" | "workflow" | "contract" | "return"; text: string }
  /** Its children run at once. */
  | { type: "parallel"; race?: true }
  /** Its children run in order, for all items at once. Those of a pipeline are its stages. */
  | { type: "mapParallel" | "pipeline"; over: string }
  /** Its children are branches, of which one runs. `judged`: the condition is in plain language. */
  | { type: "when" | "if" | "switch"; condition: string; judged?: boolean }
  | { type: "loop"; condition: string; judged: boolean; maxIterations?: number; label?: string }
  /** One of JavaScript's own loops. */
  | { type: "repeat"; header: string }
  | { type: "try" }
  /** A lane, a stage, or an arm of a condition or a `try`. */
  | { type: "branch"; name: string }
  /** Work that is started here and awaited later, or never. */
  | { type: "background" }
  /** A call of a helper. Only the first has children: the others have `again`. */
  | { type: "call"; name: string; definedAt: Position; again?: true }
  /** A function whose callers the source does not show. */
  | { type: "helper"; name: string }

/** Children run in order, unless the type says otherwise. */
export type PlanNode = PlanDetail & { position: Position; children?: PlanNode[] }

/** What a script will do, as far as its source shows. Each call site is in it once. */
export interface Plan {
  nodes: PlanNode[]
  /** Every `agent()` call site. */
  steps: PlannedStep[]
  /** Why `task()` calls cannot carry the run, or would hold it back. */
  needsDirect: string | undefined
  /** Whether a worker's step comes before a contract, so that its copy can be made meanwhile. */
  preparesContract?: boolean
  /** Whether any steps may run at once. */
  concurrent: boolean
}
