import type { RunState } from "../../engine/state.ts"
import { oneLine, plain } from "../../util/text.ts"
import { cacheLines } from "../cache.ts"
import { hasResult, joined } from "../format.ts"
import { type Finding, findingLine, findingsOf, type Level } from "../result/findings.ts"
import { bodyOf } from "../result/layout.ts"
import { AS_WRITTEN, blocksText } from "../result/markdown.ts"
import { isAbsolutePath } from "../result/paths.ts"
import { problemLines } from "../text.ts"
import { shortfall } from "./shortfall.ts"

/** GitHub refuses a file with more. */
const MAX_RESULTS = 25_000
const KINDS: Record<Level, string> = { error: "A serious finding", warning: "A finding", note: "A minor finding" }

/** A run as a SARIF 2.1.0 log, with the properties that GitHub's code scanning requires. */
export function sarifLog(state: RunState, version: string) {
  const { name, runId, at, directory } = state.start
  const found = findingsOf(state.result, directory)
  const findings = found?.findings.filter(({ isUnconfirmed }) => !isUnconfirmed) ?? []
  const unconfirmed = found?.findings.filter(({ isUnconfirmed }) => isUnconfirmed) ?? []
  const workflow = oneLine(name, 80)
  const rules = new Map<string, ReturnType<typeof ruleOf>>()
  const taken = new Map<string, number>()
  const results = findings.slice(0, MAX_RESULTS).map((finding) => {
    // GitHub knows an alert by its rule and line. A model's title changes from run to run, so it is no part of the rule.
    const place = JSON.stringify([finding.level, finding.file, finding.line ?? 1])
    const count = (taken.get(place) ?? 0) + 1
    taken.set(place, count)
    const id = joined([workflow, finding.level, count > 1 && String(count)], "/")
    rules.set(id, ruleOf(id, finding.level, state))
    return resultOf(finding, id)
  })
  const leftOut = findings.length - results.length
  // GitHub takes no result from an unsuccessful execution, and in SARIF an error notification makes it one.
  const executionSuccessful = state.status === "completed" || (state.status === "partial" && found !== undefined)
  const notifications = [
    ...notify(executionSuccessful ? "warning" : "error", [shortfall(state), ...problemLines(state.problems)]),
    ...notify("warning", [
      hasResult(state) && !found && "The result has no list of findings. It is in this run's properties.",
      leftOut > 0 && `The ${leftOut} least severe findings are left out, as GitHub takes at most ${MAX_RESULTS}.`,
    ]),
    ...notify("note", [found?.summary, ...unconfirmed.map(findingLine), ...cacheLines(state), ...state.notes]),
  ]
  const invocation = {
    executionSuccessful,
    startTimeUtc: new Date(at).toISOString(),
    toolExecutionNotifications: notifications,
  }
  const run = {
    tool: { driver: { name: "opencode-workflow", version, rules: [...rules.values()] } },
    automationDetails: { id: `${workflow}/${runId}` },
    invocations: [invocation],
    results,
    properties: { status: state.status, result: found ? Object.fromEntries(found.rest) : state.result },
  }
  return { $schema: "https://json.schemastore.org/sarif-2.1.0.json", version: "2.1.0", runs: [run] }
}

/** In a SARIF message, `{0}` is a placeholder and `[text](target)` is a link. */
const message = (text: string) => ({ text: plain(text).replace(/[{}]/g, "$&$&").replaceAll("](", "] (") })

const notify = (level: Level, texts: (string | false | undefined)[]) =>
  texts.flatMap((text) => (text ? { level, message: message(text) } : []))

function ruleOf(id: string, level: Level, { start: { name, description } }: RunState) {
  const short = `${KINDS[level]} of ${oneLine(name, 80)}`
  return {
    id,
    shortDescription: message(short),
    fullDescription: message(oneLine(description, 400) || short),
    help: message("A model reported this. The message says what it found, and how that was checked."),
    defaultConfiguration: { level },
  }
}

function resultOf(finding: Finding, ruleId: string) {
  // GitHub shows no result that lacks a file or a line.
  const { file = ".", line = 1, endLine = line, level, severity, title, proof, others } = finding
  const text = joined([joined([title, proof && `(${proof})`], " "), blocksText(bodyOf(finding), AS_WRITTEN)], "\n\n")
  const physicalLocation = { artifactLocation: { uri: uriOf(file) }, region: { startLine: line, endLine } }
  return {
    ruleId,
    level,
    message: message(text),
    locations: [{ physicalLocation }],
    // A property named `tags` must be a list of texts, so a finding's own fields go one level down.
    properties: { severity, proof, ...(others.length > 0 && { fields: Object.fromEntries(others) }) },
  }
}

function uriOf(file: string): string {
  const path = file.toWellFormed().split("/").map(encodeURIComponent).join("/")
  return isAbsolutePath(file)
    ? `file:///${path.replace(/^\/|(?<=^[A-Z])%3A/, (mark) => (mark === "/" ? "" : ":"))}`
    : path
}
