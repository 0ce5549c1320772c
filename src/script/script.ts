import type { Program } from "acorn"
import type { Limits } from "../options.ts"
import type { Diagnostic, Position } from "./diagnostics/diagnostic.ts"
import type { Plan } from "./plan/plan.ts"

export type { Position }

export interface SourceFile {
  /** Absolute, unless the source was given as text. */
  path: string
  /** JavaScript, with no byte order mark and with LF line ends. A JSON or contract file has been turned into it. */
  text: string
  ast: Program
  /** From each specifier that the file imports to the path of a file of the same script. */
  imports: Record<string, string>
}

export interface Meta {
  name: string
  description: string
  whenToUse?: string
  phases: { title: string; detail?: string }[]
  /** A JSON Schema. */
  args?: Record<string, unknown>
  limits?: Limits
  /** The default of each step's `cache`. */
  cache?: boolean
}

/** A script with no errors. */
export interface Script {
  meta: Meta
  entry: SourceFile
  /** Every file that the entry imports, directly or not. */
  modules: SourceFile[]
  plan: Plan
  warnings: Diagnostic[]
  /** For a script or a contract that has no file: its text, as it was given. */
  oneOff?: string
}
