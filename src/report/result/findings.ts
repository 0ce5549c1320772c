import { isRecord } from "../../script/schema/dialect.ts"
import { oneLine } from "../../util/text.ts"
import { counted, joined } from "../format.ts"
import { pathsFrom } from "./paths.ts"

export type Level = "error" | "warning" | "note"
export type Field = [name: string, value: unknown]

export interface Finding {
  /** From 1. Every view shows this one, and `fix` takes it. */
  number: number
  /** From the top of the repository, with forward slashes; absolute if it is outside. */
  file?: string
  line?: number
  endLine?: number
  /** As it was written. */
  severity?: string
  level: Level
  title: string
  detail?: string
  proof?: string
  /** Its `confirmed` is false. CI formats list it, and raise no alert for it. */
  isUnconfirmed?: boolean
  /** Whatever the fields above do not hold in full. */
  others: Field[]
}

export interface Findings {
  /** The most severe first. */
  findings: Finding[]
  /** It may tell of what was not looked at. */
  summary?: string
  /** All of the result but its findings. */
  rest: Field[]
}

const MAX_TITLE = 200

/** The most severe first. */
const SEVERITIES: [Level, RegExp][] = [
  ["error", /^(critical|blocker|blocking|fatal|p0|严重|致命)$/],
  ["error", /^(high|major|error|severe|serious|important|p1|高危?)$/],
  ["warning", /^(medium|moderate|warning|warn|p2|中[危等]?|警告)$/],
  ["note", /^(low|minor|p3|低危?|轻微)$/],
  ["note", /^(nit|nitpick|trivial|info|informational|note|notice|suggestion|style|hint|p4|建议|提示)$/],
]
/** A severity that is missing or unknown counts as medium. */
const MEDIUM = 2

/** The names that models give each field, in lower case and with no `_` or `-`. The first that is there is taken. */
const NAMES = {
  file: ["file", "path", "filepath", "filename", "location"],
  line: ["line", "lines", "linenumber", "startline", "linestart"],
  endLine: ["endline", "lineend"],
  severity: ["severity", "level", "priority"],
  title: ["title", "summary", "message", "issue", "problem"],
  detail: ["detail", "details", "description", "explanation", "body"],
  proof: ["proof"],
}

const fold = (name: string) => name.toLowerCase().replace(/[_\s-]/g, "")

/** Gives nothing unless the result has a list of `findings`. `directory` is where the run was started. */
export function findingsOf(result: unknown, directory: string): Findings | undefined {
  const fields = isRecord(result) ? Object.entries(result) : []
  const list = fields.find(([name, value]) => fold(name) === "findings" && Array.isArray(value))
  if (!list) return undefined
  const locate = pathsFrom(directory)
  // A script may hand over one list for each reviewer.
  const findings = [list[1]].flat(3).map((item) => findingOf(item, locate))
  findings.sort((a, b) => rankOf(a.severity) - rankOf(b.severity))
  return {
    findings: findings.map((finding, at) => ({ number: at + 1, ...finding })),
    summary: textOf(fields.find(([name]) => name === "summary")?.[1]),
    rest: fields.filter((field) => field !== list),
  }
}

function findingOf(item: unknown, locate: (written: string) => string): Omit<Finding, "number"> {
  const left = new Set<Field>(isRecord(item) ? Object.entries(item) : [["detail", item]])
  /** Takes a field out of `left` only if `read` makes something of it. */
  function take<T>(names: string[], read: (value: unknown) => T | undefined): T | undefined {
    for (const field of names.flatMap((name) => [...left].filter(([key]) => fold(key) === name))) {
      const value = read(field[1])
      if (value !== undefined || [null, "", 0].includes(field[1] as null)) left.delete(field)
      if (value !== undefined) return value
    }
    return undefined
  }

  const place = take(NAMES.file, placeOf)
  const lines = take(NAMES.line, linesOf) ?? place?.lines ?? firstLineIn(left)
  const endLine = lines && (lines.endLine ?? take(NAMES.endLine, linesOf)?.line)
  const severity = take(NAMES.severity, wordOf)
  const [given, told] = [take(NAMES.title, textOf), take(NAMES.detail, textOf)]
  const title = oneLine(given ?? told ?? "(no title)", MAX_TITLE)
  return {
    file: place && locate(place.path),
    line: lines?.line,
    endLine: lines && endLine && endLine > lines.line ? endLine : undefined,
    severity,
    level: SEVERITIES[rankOf(severity)]?.[0] ?? "warning",
    title,
    detail: joined([given !== title && given, told !== title && told], "\n\n") || undefined,
    proof: take(NAMES.proof, wordOf),
    isUnconfirmed: take(["confirmed"], (value) => value === false || undefined),
    others: [...left],
  }
}

function textOf(value: unknown): string | undefined {
  return typeof value === "string" && value.trim() ? value.replace(/^\s*\n/, "").trimEnd() : undefined
}

function wordOf(value: unknown): string | undefined {
  const word = typeof value === "number" ? String(value) : textOf(value)?.trim()
  return word && word.length <= 30 && !word.includes("\n") ? word : undefined
}

function rankOf(severity = ""): number {
  const word = /[\p{L}\d]+/u.exec(severity.toLowerCase())?.[0] ?? ""
  const rank = SEVERITIES.findIndex(([, words]) => words.test(word))
  return rank < 0 ? MEDIUM : rank
}

type Lines = { line: number; endLine?: number }

/** Such as 12, "12", "L12", "lines 12-14" and [12, 14]. */
function linesOf(value: unknown): Lines | undefined {
  const text = Array.isArray(value) && value.length <= 2 ? value.join("-") : (wordOf(value) ?? "")
  const [, from, to] = /^(?:lines?|l)?\s*(\d{1,9})(?:\s*(?:[-–—~]|\.\.|to)\s*l?(\d{1,9}))?$/i.exec(text) ?? []
  if (!Number(from)) return undefined
  const ends = [Number(from), Number(to) || Number(from)]
  return { line: Math.min(...ends), endLine: to ? Math.max(...ends) : undefined }
}

/** Such as "12, 40 and 52" or `{ start: 12 }`. The field stays among the others. */
function firstLineIn(fields: Set<Field>): Lines | undefined {
  const value = [...fields].find(([name]) => NAMES.line.includes(fold(name)))?.[1]
  return linesOf(/-?\d+/.exec(typeof value === "number" ? "" : JSON.stringify(value ?? null))?.[0])
}

/** Such as "a.js", "`a.js`", "a.js:12:5" and "a.js#L12-L14". */
function placeOf(value: unknown): { path: string; lines?: Lines } | undefined {
  const text = textOf(value)
    ?.trim()
    .replace(/^([`"'])(.*)\1$/, "$2")
  if (!text || text.length > 1000 || /\n|^https?:|^(n\/a|none|unknown|-)$/i.test(text)) return undefined
  const [, path = text, lines] = /^(.+?)(?::|#L)(\d+(?:-L?\d+)?)(?::\d+)?$/.exec(text) ?? []
  return { path, lines: linesOf(lines) }
}

/** Such as "src/a.js:12-14". */
export function placeText({ file, line, endLine }: Finding): string {
  const lines = line !== undefined && joined([String(line), endLine !== undefined && String(endLine)], "-")
  return file === undefined ? joined([lines && `line ${lines}`]) : joined([oneLine(file, 2000), lines], ":")
}

/** Such as "proved", or "argued, not confirmed". */
export const standingOf = ({ proof, isUnconfirmed }: Finding) => joined([proof, isUnconfirmed && "not confirmed"], ", ")

/** Such as "[high] src/a.js:12: The title (proved)". */
export function findingLine(finding: Finding): string {
  const { severity, title } = finding
  const proof = standingOf(finding)
  return joined([severity && `[${severity}]`, joined([placeText(finding), title], ": "), proof && `(${proof})`], " ")
}

export const numberedLine = (finding: Finding) => `${finding.number}. ${findingLine(finding)}`

/** Such as "3 findings: 2 high, 1 low". */
export function findingsTally(findings: Finding[]): string {
  const counts = new Map<string, number>()
  for (const { severity = "unrated" } of findings) {
    counts.set(severity.toLowerCase(), (counts.get(severity.toLowerCase()) ?? 0) + 1)
  }
  const each = oneLine([...counts].map(([severity, count]) => `${count} ${severity}`).join(", "), 200)
  const all = joined([counted(findings.length, "finding"), findings.some(({ severity }) => severity) && each], ": ")
  const unconfirmed = findings.filter(({ isUnconfirmed }) => isUnconfirmed).length
  return joined([all, unconfirmed > 0 && `${unconfirmed} not confirmed`], "; ")
}
