import type { RunState } from "../../engine/state.ts"
import { plain } from "../../util/text.ts"
import { cacheLines } from "../cache.ts"
import { hasResult, joined } from "../format.ts"
import { type Finding, placeText, standingOf } from "../result/findings.ts"
import { bodyOf, layoutOf } from "../result/layout.ts"
import { blocksText, codeBlock, item, sectionsText, table } from "../result/markdown.ts"
import { contractLines, factsText, fallbackLines, problemLines } from "../text.ts"
import { CONTAINED } from "./quoting.ts"
import { shortfall } from "./shortfall.ts"

const { text } = CONTAINED

/** The report as a document. What a reader must not miss comes first, as a job summary may lose its end. */
export function markdownReport(state: RunState): string {
  const warning = shortfall(state)
  const parts = [
    `# ${text(state.start.name)}: ${state.status}`,
    text(factsText(state)),
    warning && `> [!WARNING]\n> ${warning}`,
    list("Problems", problemLines(state.problems)),
    ...(hasResult(state) ? resultParts(state) : []),
    list("Fallbacks", fallbackLines(state)),
    list("Contracts", contractLines(state)),
    list("Notes", [...cacheLines(state), ...state.notes]),
  ]
  return plain(joined(parts, "\n\n"))
}

/** An error's later lines are a code frame or a command's output. */
function list(title: string, entries: string[]): string | false {
  const items = entries.map((entry) => {
    const [first = "", ...rest] = plain(entry).split("\n")
    return item("- ", joined([text(first), rest.length > 0 && codeBlock(rest.join("\n"))], "\n"))
  })
  return items.length > 0 && `## ${title}\n\n${items.join("\n")}`
}

function resultParts(state: RunState): (string | false | undefined)[] {
  const { lead, findings, fields } = layoutOf(state.result, state)
  const list = findings?.list ?? []
  const details = list.flatMap((finding) => {
    const body = blocksText(bodyOf(finding), CONTAINED)
    return body ? [`### ${finding.number}. ${text(finding.title)}`, text(placeText(finding)), body] : []
  })
  return [
    (lead || !findings) && "## Result",
    lead && blocksText([lead], CONTAINED),
    findings && `## ${text(findings.title)}`,
    list.length > 0 && findingsTable(list),
    sectionsText(fields, CONTAINED, findings !== undefined),
    details.length > 0 && "## Details",
    ...details,
  ]
}

function findingsTable(findings: Finding[]): string {
  const hasProof = findings.some(standingOf)
  const rows = findings.map((finding) => {
    const { number, severity = "", title } = finding
    return [String(number), severity, placeText(finding), title, standingOf(finding)].map(text)
  })
  const all = [["#", "Severity", "Where", "Finding", "Proof"], ...rows]
  return table(hasProof ? all : all.map((cells) => cells.slice(0, -1)))
}
