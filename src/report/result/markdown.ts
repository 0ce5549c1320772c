import type { RunState } from "../../engine/state.ts"
import { joined, valueText } from "../format.ts"
import { findingLine } from "./findings.ts"
import { type Block, bodyOf, isForReading, layoutOf, type Named } from "./layout.ts"

/** How text from a script or a model goes into a document. */
export interface Quoting {
  /** One line of it. */
  text(line: string): string
  prose(markdown: string): string
}

/** For a reader who sees the source, in a chat or a terminal. */
export const AS_WRITTEN: Quoting = { text: (line) => line.replace(/[\r\n]+/g, " "), prose: (text) => text.trimEnd() }

/** A result as a chat or a terminal shows it: text as it is, data as JSON, and the rest as Markdown. */
export function readableResult(state: RunState): { text: string; fileName: string } {
  const { result } = state
  if (typeof result === "string") return { text: result, fileName: "result.txt" }
  const { lead, findings, fields } = layoutOf(result, state)
  if (!findings && !isForReading(result)) return { text: valueText(result), fileName: "result.json" }
  const items = findings?.list.map((finding) =>
    item(`${finding.number}. `, joined([findingLine(finding), blocksText(bodyOf(finding), AS_WRITTEN)], "\n\n")),
  )
  const parts = [
    lead && blocksText([lead], AS_WRITTEN),
    findings && `## ${findings.title}`,
    ...(items ?? []),
    sectionsText(fields, AS_WRITTEN, findings !== undefined),
  ]
  return { text: joined(parts, "\n\n"), fileName: "result.md" }
}

const isSection = ([, block]: Named) => block.type === "table" || (block.type === "prose" && block.text.includes("\n"))

/** A document or a table gets a heading. The other fields follow in one list, which needs one only after another. */
export function sectionsText(fields: Named[], quoting: Quoting, isAfterHeading: boolean): string {
  const sections = fields.filter(isSection)
  const texts = sections.map(([name, block]) => `## ${quoting.text(name)}\n\n${blockText(block, quoting)}`)
  const list = blockText({ type: "fields", fields: fields.filter((field) => !isSection(field)) }, quoting)
  return joined([...texts, list && (isAfterHeading || sections.length > 0) && "## Also", list], "\n\n")
}

export const blocksText = (blocks: Block[], quoting: Quoting) =>
  blocks.map((block) => blockText(block, quoting)).join("\n\n")

function blockText(block: Block, quoting: Quoting): string {
  switch (block.type) {
    case "text":
      return quoting.text(block.text)
    case "prose":
      return quoting.prose(block.text)
    case "code":
      return /[\r\n]/.test(block.text) ? codeBlock(block.text) : codeSpan(block.text)
    case "list":
      return listText(block.items, quoting)
    case "fields":
      return block.fields.map((field) => fieldText(field, quoting)).join("\n")
    case "table":
      return table([block.head, ...block.rows].map((cells) => cells.map(quoting.text)))
  }
}

/** Items of several lines are numbered, which sets them apart from the lists inside them. */
function listText(items: Block[], quoting: Quoting): string {
  const texts = items.map((each) => blockText(each, quoting))
  const isNumbered = items.some((each, index) => !("text" in each) || texts[index]?.includes("\n"))
  return texts.map((text, index) => item(isNumbered ? `${index + 1}. ` : "- ", text)).join("\n")
}

function fieldText([name, block]: Named, quoting: Quoting): string {
  const text = blockText(block, quoting)
  const isOneLine = "text" in block && !text.includes("\n")
  const between = isOneLine ? " " : block.type === "list" || block.type === "fields" ? "\n" : "\n\n"
  return item("- ", `${quoting.text(name)}:${between}${text}`)
}

export const item = (marker: string, text: string) =>
  marker + text.replace(/(\r\n|\r|\n)(?=[^\r\n])/g, `\n${" ".repeat(marker.length)}`)

/** The first row is the head. */
export function table([head = [], ...rows]: string[][]): string {
  const line = (cells: string[]) => `| ${cells.map((cell) => cell.replaceAll("|", "\\|")).join(" | ")} |`
  return [head, head.map(() => "---"), ...rows].map(line).join("\n")
}

/** More backticks than the text has in a row, so that it cannot close them. */
function backticks(text: string, least: number): string {
  return "`".repeat((text.match(/`+/g) ?? []).reduce((most, run) => Math.max(most, run.length + 1), least))
}

export function codeBlock(text: string, language = ""): string {
  const fence = backticks(text, 3)
  return `${fence}${language}\n${text.replace(/\n$/, "")}\n${fence}`
}

function codeSpan(text: string): string {
  const [mark, pad] = [backticks(text, 1), text.includes("`") ? " " : ""]
  return mark + pad + text + pad + mark
}
