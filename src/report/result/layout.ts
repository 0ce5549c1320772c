import type { RunState } from "../../engine/state.ts"
import { isRecord } from "../../script/schema/dialect.ts"
import { valueText } from "../format.ts"
import { withUndoWords } from "../undo.ts"
import { type Field, type Finding, findingsOf, findingsTally } from "./findings.ts"

/** How a value is best shown. `text` is one line, `prose` is Markdown, and `code` is shown as it is. */
export type Block =
  | { type: "text" | "prose" | "code"; text: string }
  | { type: "list"; items: Block[] }
  | { type: "table"; head: string[]; rows: string[][] }
  | { type: "fields"; fields: Named[] }

export type Named = [name: string, block: Block]

/** A result in the order of reading. Each view draws this. */
export interface Layout {
  /** The summary, or all of a result that is no record. */
  lead?: Block
  findings?: { title: string; list: Finding[] }
  fields: Named[]
}

/** Text of more characters is taken for Markdown. */
const LONG = 120
const MAX_DEPTH = 6
const MAX_COLUMNS = 6
const PROSE_NAME = /^(summary|report|detail)$/i
const CODE_NAME = /(test|diff|patch|code|snippet|output|stdout|stderr|log|trace|command|undo)$/i

const isLong = (value: unknown) => typeof value === "string" && (value.length > LONG || value.includes("\n"))
const isShort = (value: unknown) => !isLong(value) && (typeof value !== "object" || value === null)
const isWrittenUp = (value: unknown) =>
  isRecord(value) && Object.entries(value).some(([name, each]) => PROSE_NAME.test(name) && typeof each === "string")

/** Whether a value is written for people. Other values are data, which JSON shows exactly. */
export function isForReading(value: unknown): boolean {
  const hasLongText = (each: unknown, depth: number): boolean =>
    each instanceof Object && depth < MAX_DEPTH
      ? Object.values(each).some((inner) => hasLongText(inner, depth + 1))
      : isLong(each)
  return isWrittenUp(value) || hasLongText(value, 0)
}

export function layoutOf(result: unknown, state: RunState): Layout {
  const { start, status } = state
  const value = withUndoWords(result, state)
  const found = findingsOf(value, start.directory)
  if (typeof value === "string") return { lead: { type: "prose", text: value }, fields: [] }
  if (!isRecord(value)) return { lead: blockOf(value), fields: [] }
  const fields = found?.rest ?? Object.entries(value)
  // The keys of any other object may be names from the user's code.
  if (!found && !isWrittenUp(value)) return { lead: blockOf(value), fields: [] }
  const summary = fields.find(([name, each]) => name === "summary" && typeof each === "string")
  const caveat = status === "completed" ? "" : " (the run is incomplete)"
  return {
    lead: summary && blockOf(summary[1], "summary"),
    findings: found && { title: findingsTally(found.findings) + caveat, list: found.findings },
    fields: inWords(worthReading(fields.filter((field) => field !== summary))),
  }
}

/** Empty lists say nothing. In a contract's report, `status` says what `passed` does, and the run gives its own usage. */
function worthReading(fields: Field[]): Field[] {
  const isOfContract = ["passed", "status", "evidence"].every((key) => fields.some(([name]) => name === key))
  const isRepeat = (name: string) => isOfContract && (name === "passed" || name === "usage")
  return fields.filter(([name, value]) => !isRepeat(name) && !(Array.isArray(value) && value.length === 0))
}

/** All that a finding has beyond its line. */
export function bodyOf({ detail, others }: Finding): Block[] {
  const prose: Block[] = detail === undefined ? [] : [{ type: "prose", text: detail }]
  return others.length > 0 ? [...prose, { type: "fields", fields: inWords(others) }] : prose
}

/** `notLookedAt` becomes "Not looked at". */
function inWords(fields: Field[]): Named[] {
  return fields.map(([name, value]) => {
    // Beside a contract that has passed, "already failing" reads as if the checks still did.
    const words = name === "alreadyFailing" ? "failed before the work" : name.replace(/_|(?=[A-Z])/g, " ").toLowerCase()
    const isName = /^[a-z]+([A-Z_][a-z]+)*$/.test(name)
    return [isName ? words.charAt(0).toUpperCase() + words.slice(1) : name, blockOf(value, name)]
  })
}

function blockOf(value: unknown, name = "", depth = 0): Block {
  if (typeof value === "string") return value.trim() ? { type: typeOfText(value, name), text: value } : text('""')
  if (!(value instanceof Object)) return text(valueText(value))
  if (Object.keys(value).length === 0) return text("none")
  if (depth === MAX_DEPTH) return { type: "code", text: valueText(value) }
  if (Array.isArray(value)) {
    return tableOf(value) ?? { type: "list", items: value.map((item) => blockOf(item, name, depth + 1)) }
  }
  return { type: "fields", fields: Object.entries(value).map(([key, each]) => [key, blockOf(each, key, depth + 1)]) }
}

const text = (line: string): Block => ({ type: "text", text: line })

function typeOfText(value: string, name: string): "text" | "prose" | "code" {
  if (CODE_NAME.test(name) && !value.startsWith("```")) return "code"
  return isLong(value) || PROSE_NAME.test(name) ? "prose" : "text"
}

/** Records with the same few fields, all of them short. */
function tableOf(items: unknown[]): Block | undefined {
  const head = isRecord(items[0]) ? Object.keys(items[0]) : []
  if (items.length < 2 || head.length < 2 || head.length > MAX_COLUMNS) return undefined
  const fits = (item: unknown): item is Record<string, unknown> =>
    isRecord(item) &&
    Object.keys(item).length === head.length &&
    head.every((name) => Object.hasOwn(item, name) && isShort(item[name]))
  if (!items.every(fits)) return undefined
  return { type: "table", head, rows: items.map((item) => head.map((name) => valueText(item[name]))) }
}
