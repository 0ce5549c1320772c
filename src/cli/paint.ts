import { styleText } from "node:util"
import type { Tone } from "../report/format.ts"
import type { Row } from "../report/row.ts"

export type Output = Pick<NodeJS.WriteStream, "isTTY" | "columns" | "rows" | "hasColors"> & {
  write(text: string): unknown
}

const MAX_COLUMNS = 100
const STYLES = { strong: "bold", muted: "dim", good: "green", busy: "cyan", warning: "yellow", bad: "red" } as const

/** A terminal that does not know its size says 0. The last column is left free, since some wrap on reaching it. */
export const columnsOf = (stream: Output) =>
  stream.isTTY ? Math.min((stream.columns || 80) - 1, MAX_COLUMNS) : MAX_COLUMNS

/** The rows as lines, in colour where the stream shows it. */
export function paint(rows: Row[], stream: Output): string {
  const hasColours = stream.isTTY && stream.hasColors()
  const toned = (text: string, tone: Tone) =>
    hasColours && tone !== "text" ? styleText(STYLES[tone], text, { validateStream: false }) : text
  return rows.map(({ spans }) => `${spans.map(({ text, tone }) => toned(text, tone)).join("")}\n`).join("")
}

/** Markdown with its headings, strong text and code in style, where the stream shows that. No character is removed. */
export function paintMarkdown(text: string, stream: Output): string {
  if (!stream.hasColors()) return text
  const marked = /^ *(`{3,})[^`\n]*\n[\s\S]*?(?:^ *\1|(?![\s\S]))|`[^`\n]+`|^#{1,6} .*|(?<!\S)\*\*[^*\n]+\*\*/gm
  return text.replace(marked, (part) => styleText(/^ *`/.test(part) ? "cyan" : "bold", part, { validateStream: false }))
}
