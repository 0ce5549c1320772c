import stringWidth from "string-width"
import { oneLine } from "../util/text.ts"
import type { Tone } from "./format.ts"

export interface Span {
  text: string
  tone: Tone
}

/** One line of a terminal or of the panel. Its text holds no control character. */
export interface Row {
  spans: Span[]
  /** The worker's session, if the row is about a step that has one. */
  sessionId?: string
}

const graphemes = new Intl.Segmenter()
const words = new Intl.Segmenter(undefined, { granularity: "word" })

export const widthOf = (spans: Span[]) => spans.reduce((sum, { text }) => sum + stringWidth(text), 0)

/** Text from a script or a worker. */
export const span = (text: string, tone: Tone = "text"): Span => ({ text: oneLine(text, 200), tone })

export const gap = (columns: number): Span => ({ text: " ".repeat(Math.max(0, columns)), tone: "text" })

/** The columns that `layOut` gives to its left side. */
export function roomBeside(right: string, columns: number): number {
  const room = columns - stringWidth(right) - 1
  return !right || room < columns / 3 ? columns : room
}

/** Lays spans out in at most `columns` cells: `left` is cut to fit, and `right` ends at the edge. */
export function layOut(left: Span[], right: string, columns: number): Span[] {
  const end: Span = { text: right, tone: "muted" }
  const room = roomBeside(right, columns)
  if (room === columns) return cut(left, columns)
  const start = cut(left, room)
  return [...start, gap(room + 1 - widthOf(start)), end]
}

/** Breaks a line of text at spaces or, as for Chinese, wherever it is full. */
export function inLines(text: string, columns: number): string[] {
  const lines = [""]
  for (const { segment } of words.segment(oneLine(text, 1000))) {
    const line = lines.at(-1) ?? ""
    if (line && stringWidth(line + segment.trim()) > columns) lines.push(segment.trimStart())
    else lines[lines.length - 1] = line + segment
  }
  return lines.map((line) => line.trimEnd())
}

function cut(spans: Span[], columns: number): Span[] {
  if (widthOf(spans) <= columns) return spans
  const kept: Span[] = []
  let room = columns - 1
  for (const { text, tone } of spans) {
    const part = { text: "", tone }
    kept.push(part)
    for (const { segment } of graphemes.segment(text)) {
      room -= stringWidth(segment)
      part.text += room < 0 ? "…" : segment
      if (room < 0) return kept
    }
  }
  return kept
}
