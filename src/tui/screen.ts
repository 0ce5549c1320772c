import type { Tone } from "../report/format.ts"
import type { Room } from "../report/tree.ts"

export interface Choice<Value> {
  title: string
  value: Value
  category?: string
  footer?: string
}

/** What the panel needs of either version's TUI. */
export interface Screen {
  /** The project's folder, once it is known. */
  directory(): string | undefined
  /** The session that is on view. */
  session(): string | undefined
  parentOf(sessionId: string): string | undefined
  size(): Room
  /** In the form that the renderer takes. */
  colour(tone: Tone): unknown
  open(sessionId: string): void
  choose<Value>(title: string, choices: Choice<Value>[]): Promise<Value | undefined>
  confirm(title: string, message: string): Promise<boolean | undefined>
  toast(message: string): void
}
