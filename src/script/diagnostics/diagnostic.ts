import { UserError } from "../../util/errors.ts"
import { cutMiddle, plain } from "../../util/text.ts"

/** Lines and columns count from 1. */
export interface Position {
  file: string
  line: number
  column: number
}

export interface Diagnostic {
  severity: "error" | "warning"
  code: string
  message: string
  fix: string
  position?: Position
}

export interface Source {
  path: string
  text: string
}

const MAX_MESSAGE = 4000
const FRAME_WIDTH = 100
const WIDE = /[\p{sc=Han}\p{sc=Hangul}\p{Emoji_Presentation}\u3000-\u30ff\uff01-\uff60]/gu

/** A script that cannot run. The message shows each diagnostic in full. */
export class ScriptError extends UserError {
  readonly diagnostics: Diagnostic[]

  constructor(diagnostics: Diagnostic[], sources: Source[]) {
    super(diagnostics.map((diagnostic) => formatDiagnostic(diagnostic, sources)).join("\n\n"))
    this.diagnostics = diagnostics
  }
}

/** The place, the message, a code frame and the fix, safe to print on a terminal. */
export function formatDiagnostic({ severity, code, message, fix, position }: Diagnostic, sources: Source[]): string {
  const place = position ? `${position.file}:${position.line}:${position.column}: ` : ""
  const source = sources.find(({ path }) => path === position?.file)
  const lines = [
    `${place}${severity}: ${cutMiddle(message, MAX_MESSAGE)} [${code}]`,
    ...(source && position ? frame(source.text, position) : []),
    ...(fix ? [`Fix: ${cutMiddle(fix, MAX_MESSAGE)}`] : []),
  ]
  return plain(lines.join("\n"))
}

/** The line and the one before it. A long line is cut to the part around the column. */
function frame(text: string, { line, column }: Position): string[] {
  const lines = text.split("\n", line)
  const [previous, current = ""] = [lines[line - 2], lines[line - 1]]
  const from = column > FRAME_WIDTH - 20 ? column - FRAME_WIDTH / 2 : 0
  const show = (part: string) => plain(part.toWellFormed()).replaceAll("\t", "  ")
  const lead = from > 0 ? "…" : ""
  const cut = (whole: string) =>
    lead + show(whole.slice(from, from + FRAME_WIDTH)) + (whole.length > from + FRAME_WIDTH ? "…" : "")
  const row = (mark: string, number: number | "", content: string) =>
    `${mark} ${String(number).padStart(String(line).length)} | ${content}`.trimEnd()
  const indent = (lead + show(current.slice(from, column - 1))).replace(WIDE, "  ").replace(/./gu, " ")
  return [
    ...(previous?.trim() && from === 0 ? [row(" ", line - 1, cut(previous))] : []),
    row(">", line, cut(current)),
    row(" ", "", `${indent}^`),
  ]
}
