import type { AgentOptions } from "../../types.ts"

/** What is kept of an `agent()` step, in case another starts from it. */
export interface SourceStep {
  label: string
  text: string
  attached: string[]
  options: AgentOptions
  source?: Source
}

/** A finished step that another starts from. */
export interface Source extends SourceStep {
  id: string
  /** The place of its end in the journal. */
  order: number
  answer: string
  sessionId?: string
  /** Set if it ran in this execution. */
  endedAt?: number
}

/** What a worker is given of a source's conversation. */
export interface Inherited {
  /** Marked as data. */
  block: string
  /** The source's own messages say the same, and its requests began as this worker's will. */
  isCopy: boolean
  notes: string[]
}
