import type { RunState } from "../../engine/state.ts"
import { withoutCommands } from "../../util/actions-log.ts"
import { oneLine, plain } from "../../util/text.ts"
import { counted, hasResult, joined } from "../format.ts"
import { type Finding, findingLine, findingsOf, findingsTally } from "../result/findings.ts"
import { bodyOf } from "../result/layout.ts"
import { AS_WRITTEN, blocksText } from "../result/markdown.ts"
import { isAbsolutePath } from "../result/paths.ts"
import { problemLines } from "../text.ts"
import { markdownReport } from "./markdown.ts"
import { shortfall } from "./shortfall.ts"

type Command = "error" | "warning" | "notice"

/** GitHub's limits for one step of a job. It drops further annotations, and all of a summary that is too large. */
const ANNOTATIONS_OF_A_KIND = 10
const MESSAGE_CHARACTERS = 4096
const SUMMARY_BYTES = 1024 * 1024
const TITLE_CHARACTERS = 250

/** The workflow commands: one annotation for the run, then one for each confirmed finding that GitHub has room for. */
export function annotations(state: RunState): string {
  const { findings, summary } = findingsOf(state.result, state.start.directory) ?? {}
  const ofRun: Command = state.status === "completed" ? "notice" : "error"
  const used = { error: 0, warning: 0, notice: 0, [ofRun]: 1 }
  const shown: string[] = []
  const leftOut: string[] = []
  const unconfirmed: string[] = []
  const logLine = (finding: Finding) => withoutCommands(plain(`Not annotated: ${findingLine(finding)}`))
  for (const finding of findings ?? []) {
    const kind = finding.level === "note" ? "notice" : finding.level
    if (finding.isUnconfirmed) unconfirmed.push(logLine(finding))
    else if (used[kind]++ < ANNOTATIONS_OF_A_KIND) shown.push(annotationOf(finding, kind))
    else leftOut.push(logLine(finding))
  }
  const lines = [
    shortfall(state),
    findings ? `${findingsTally(findings)}.` : hasResult(state) && "The result is in the job summary.",
    leftOut.length > 0 &&
      `GitHub shows ${ANNOTATIONS_OF_A_KIND} annotations of a kind, which leaves ${counted(leftOut.length, "finding")} to the log and the job summary.`,
    summary,
    ...problemLines(state.problems),
  ]
  const title = `${oneLine(state.start.name, 80)}: ${state.status}`
  return [command(ofRun, { title }, joined(lines, "\n")), ...shown, ...leftOut, ...unconfirmed].join("\n")
}

function annotationOf(finding: Finding, kind: Command): string {
  const { file, line, endLine, severity, title, proof } = finding
  const isPlaced = file !== undefined && !isAbsolutePath(file)
  const heading = joined([severity && `[${severity}]`, proof && `(${proof})`, title], " ")
  const body = blocksText(bodyOf(finding), AS_WRITTEN)
  const text = isPlaced && body ? body : joined([findingLine(finding), body], "\n")
  return command(kind, { ...(isPlaced && { file, line, endLine }), title: oneLine(heading, TITLE_CHARACTERS) }, text)
}

function command(kind: Command, properties: Record<string, string | number | undefined>, text: string): string {
  const encoded = (value: string, marks: RegExp) => value.replace(marks, encodeURIComponent)
  const safe = (value: string) => withoutCommands(plain(value))
  const pairs = Object.entries(properties).flatMap(([name, value]) =>
    value === undefined ? [] : `${name}=${encoded(safe(String(value)), /[%\n:,]/g)}`,
  )
  const [whole, mark] = [safe(text), "\n… The rest is in the job summary."]
  const message = whole.length > MESSAGE_CHARACTERS ? whole.slice(0, MESSAGE_CHARACTERS - mark.length) + mark : whole
  return `::${kind} ${pairs.join(",")}::${encoded(message.toWellFormed(), /[%\n]/g)}`
}

/** What to add to a job summary that has `usedBytes` already. */
export function jobSummary(state: RunState, usedBytes = 0): string {
  const whole = Buffer.from(`${usedBytes > 0 ? "\n\n" : ""}${markdownReport(state)}\n`)
  if (usedBytes + whole.length <= SUMMARY_BYTES) return whole.toString()
  // The notice comes first, since the cut may fall inside a block of code.
  const notice =
    `\n\n> [!WARNING]\n> The end of this report is left out: it has ${whole.length} bytes, and GitHub takes 1 MiB. ` +
    `\`opencode-workflow show ${state.start.runId} --format markdown\` prints all of it.\n\n`
  const kept = whole.subarray(0, Math.max(0, SUMMARY_BYTES - usedBytes - Buffer.byteLength(notice)))
  return notice + kept.subarray(0, kept.lastIndexOf("\n") + 1).toString()
}
