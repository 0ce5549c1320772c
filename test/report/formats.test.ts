import { readFileSync } from "node:fs"
import { Ajv2020 } from "ajv/dist/2020.js"
import formats from "ajv-formats"
import fc from "fast-check"
import MarkdownIt from "markdown-it"
import { expect, test } from "vitest"
import { Progress } from "../../src/cli/progress.ts"
import type { NewEvent } from "../../src/engine/events.ts"
import type { RunState } from "../../src/engine/state.ts"
import { annotations, jobSummary } from "../../src/report/formats/github.ts"
import { markdownReport } from "../../src/report/formats/markdown.ts"
import { sarifLog } from "../../src/report/formats/sarif.ts"
import { outcomeText } from "../../src/report/outcome.ts"
import { runPage } from "../../src/report/page/page.ts"
import { pipedReport, reportText } from "../../src/report/text.ts"
import { ended, started, stateOf, stepEvents } from "./fixtures.ts"

const SCHEMA = "node_modules/@microsoft/sarif-multitool-ts/assets/sarif-2.1.0.schema.json"
const ajv = formats.default(new Ajv2020({ strict: false, unicodeRegExp: false, code: { optimize: false } }))
const validate = ajv.compile(JSON.parse(readFileSync(SCHEMA, "utf8")))

function validSarif(state: RunState) {
  const log = sarifLog(state, "1.0.0")
  validate(JSON.parse(JSON.stringify(log)))
  expect(validate.errors).toBeNull()
  return log.runs[0]
}

/** The lines that the runner would take for commands. */
const commandsIn = (output: string) =>
  output.split(/[\r\n]/).filter((line) => /^::.*::/s.test(line.trimStart()) || line.includes("##["))

/** Like GitHub, it lets HTML through. */
const reader = new MarkdownIt({ html: true })
const lost = (label: string, error: string) => stepEvents({ label, end: { status: "failed", error } })
const review = (findings: unknown[]) => stateOf(started(), ended("completed", { findings }))

const PIECES = [
  ...["\n", "\n\n", "\r", "\r\n", "\u2028", "\u0085", " ", "    ", "\t", "\x1b[2J", "\ud800", "字", "x", "%0A", ","],
  ...["::error::x", "::stop-commands::x", "##[error]x", "|", "\\", "`", "```", "~~~", "> ", "- ", "# ", "---", "{0}"],
  ...["<!--", "<details>", "<img src=x>", "</table>", "![x](https://example.com/x)", "[x](javascript:x)", "[x]: y"],
]
const awkward = fc.array(fc.constantFrom(...PIECES), { maxLength: 8 }).map((pieces) => pieces.join(""))
const awkwardRun = fc.array(awkward, { minLength: 8, maxLength: 8 }).map(([name = "", a = "", b = "", ...texts]) => {
  const [file, severity, title, detail, proof] = texts
  const finding = { file, line: 1, severity, title, detail, proof, test: a, tags: [b, { [`k${a}`]: b }] }
  const rows = [1, 2].map(() => ({ a, b }))
  const result = { summary: b, findings: [finding, { title: "LAST", detail: "END" }], rows, report: a }
  const events: NewEvent[] = [{ type: "log", text: a }, { type: "note", text: b }, ended("partial", result)]
  return [started([], name), ...lost(a, b), ...events]
})
const RUNS = { seed: 3, numRuns: 150 }

test("a finding becomes an annotation on its lines, a row of the table and a SARIF result", () => {
  const finding = { file: "./a, b#.js", line: "3-4", severity: "major", title: "x: `y`", detail: "100%\nsure {0}" }
  const state = review([{ ...finding, proof: "proved" }, "Somewhere", "Elsewhere"])
  expect(annotations(state).split("\n").slice(0, 3)).toEqual([
    "::notice title=demo%3A completed::3 findings: 1 major, 2 unrated.",
    "::error file=a%2C b#.js,line=3,endLine=4,title=[major] (proved) x%3A `y`::100%25%0Asure {0}",
    "::warning title=Somewhere::Somewhere",
  ])
  expect(markdownReport(state)).toContain("\n| 1 | major | a, b#.js:3-4 | x: `y` | proved |\n")
  const run = validSarif(state)
  const at = (uri: string, region: object) => [{ physicalLocation: { artifactLocation: { uri }, region } }]
  expect(run?.results).toMatchObject([
    {
      level: "error",
      message: { text: "x: `y` (proved)\n\n100%\nsure {{0}}" },
      locations: at("a%2C%20b%23.js", { startLine: 3, endLine: 4 }),
    },
    { ruleId: "demo/warning", locations: at(".", { startLine: 1 }) },
    { ruleId: "demo/warning/2" },
  ])
  expect(run?.tool.driver.rules.map(({ id }) => id)).toEqual(run?.results.map(({ ruleId }) => ruleId))
  expect(run?.invocations).toMatchObject([{ executionSuccessful: true, toolExecutionNotifications: [] }])
})

test.each(["partial", "failed", "stopped", "running"] as const)("a run that is %s looks clean nowhere", (status) => {
  const end = status === "running" ? [] : ended(status, status === "partial" ? { findings: [] } : null)
  const state = stateOf(started(), lost("security", "no quota"), end)
  expect(annotations(state)).toMatch(new RegExp(`^::error title=demo%3A ${status}::The run .*security: no quota$`))
  expect(jobSummary(state)).toMatch(new RegExp(`^# demo: ${status}\n.*WARNING.*security: no quota`, "s"))
  // Only a run with a result may close the alerts of earlier ones.
  const executionSuccessful = status === "partial"
  const toolExecutionNotifications = [/^The run/, /^security: no quota/].map((text) => ({
    level: executionSuccessful ? "warning" : "error",
    message: { text: expect.stringMatching(text) },
  }))
  expect(validSarif(state)?.invocations).toMatchObject([{ executionSuccessful, toolExecutionNotifications }])
})

test("a partial run's findings are in a log that GitHub takes, unless it has no list of them", () => {
  const logOf = (result: Parameters<typeof ended>[1]) =>
    validSarif(stateOf(started(), lost("security", "no quota"), ended("partial", result)))
  expect(logOf({ findings: [{ file: "a.js", line: 2, title: "Wrong" }] })).toMatchObject({
    invocations: [{ executionSuccessful: true }],
    results: [{ message: { text: "Wrong" } }],
    properties: { status: "partial" },
  })
  expect(logOf(null)?.invocations).toMatchObject([{ executionSuccessful: false }])
})

test("the summary, which tells of what was not looked at, is in the run's annotation and notifications", () => {
  const state = stateOf(started(), ended("completed", { findings: [], summary: "Half was too large." }))
  expect(annotations(state)).toMatch(/::0 findings\.%0AHalf was too large\.$/)
  const notes = validSarif(state)?.invocations[0]?.toolExecutionNotifications
  expect(notes).toEqual([{ level: "note", message: { text: "Half was too large." } }])
})

test("a result without findings is not passed off as a clean scan", () => {
  const run = validSarif(stateOf(started(), ended("completed", "Three bugs.")))
  expect(run?.invocations[0]?.toolExecutionNotifications).toMatchObject([{ level: "warning" }])
  expect(run?.properties.result).toBe("Three bugs.")
})

test("no view drops a field, whatever its name or type", async () => {
  const finding = { title: `${"long ".repeat(60)}W1`, message: "W2", severity: { W3: "W4" }, file: ["W5"], line: "W6" }
  const result = { findings: [{ ...finding, detail: ["W7"] }], summary: { W8: [[[[[[[["W9"]]]]]]]] } }
  const state = stateOf(started(), ended("completed", result))
  const page = (await runPage(state)).split("As the script returned it")[0] ?? ""
  for (const view of [reportText(state), markdownReport(state), JSON.stringify(validSarif(state)), page]) {
    expect(new Set(view.match(/W\d/g)).size).toBe(9)
  }
})

test("no text forges a command, on stdout or in the progress on stderr", async () => {
  const forgesNothing = fc.asyncProperty(awkwardRun, async (events) => {
    const state = stateOf(events)
    const lines = annotations(state).split(/[\r\n]/)
    expect(lines).toHaveLength(3)
    for (const line of lines) expect(line).toMatch(/^::\w+ (file=[^:,]*,)?(line=1,)?title=[^:,]*::(?!.*##\[)/s)
    let stderr = ""
    const stream = { isTTY: false, columns: 0, rows: 0, hasColors: () => false, write: (s: string) => (stderr += s) }
    const all = [state.start, ...events.slice(1).map((event) => ({ ...event, at: 0 }))]
    const run = { state, events: all, subscribe: () => () => {}, done: Promise.resolve(state) }
    await new Progress(stream).show(run)
    expect(stderr).toContain("log: ")
    expect(commandsIn(`${stderr}\n${pipedReport(state)}`)).toEqual([])
    expect(JSON.parse(pipedReport(state).split("\nResult:\n")[1] ?? "")).toEqual(state.result)
  })
  await fc.assert(forgesNothing, RUNS)
})

test("no text breaks a table, hides what follows, adds HTML or spoils the SARIF", () => {
  const staysText = fc.property(awkwardRun, (events) => {
    const state = stateOf(events)
    const page = reader.render(jobSummary(state))
    const [findings = ""] = page.match(/<table>.*?<\/table>/gs) ?? []
    expect(findings).toMatch(/<td>2<\/td>\n<td><\/td>\n<td><\/td>\n<td>LAST<\/td>/)
    expect(findings.match(/<tr>/g)).toHaveLength(3)
    expect(page).toMatch(/<h3>2\. LAST<\/h3>\n<p>END<\/p>\n<h2>Notes/)
    expect(page).not.toMatch(/<!--|<details|<img|href="(?!https:)/)
    expect(validSarif(state)?.results).toHaveLength(2)
  })
  fc.assert(staysText, RUNS)
})

test.each(["\u3000\n\n<b>", "  a\n\n<b>", "a\n\n<b>"])("after the item %j, code is still code", (text) => {
  const state = stateOf(started(), ended("completed", [text, { log: "<!--" }]))
  expect(reader.render(markdownReport(state))).toContain("<code>&lt;!--</code>")
})

test("ordinary Markdown is passed on as it was written", () => {
  const report =
    "# Title\n\n- **a** [b](https://example.com)\n- `c` <https://example.com>\n\n| a |\n| - |\n| b |\n\n```js\n<a>\n```"
  expect(markdownReport(stateOf(started(), ended("completed", report)))).toContain(`## Result\n\n${report}`)
})

test("what GitHub has no room for is left out, and that is said", () => {
  const many = Array.from({ length: 12 }, (_, at) => ({ title: `t${at}`, detail: "长长长\n".repeat(9000) }))
  const findings = many.flatMap((finding) => ["high", "low"].map((severity) => ({ ...finding, severity })))
  const state = stateOf(started(), lost("a", "no quota"), ended("partial", { findings }))
  const lines = annotations(state).split("\n")
  const count = (start: string) => lines.filter((line) => line.startsWith(start)).length
  expect(["::error", "::notice", "Not annotated"].map(count)).toEqual([10, 10, 5])
  expect(lines[0]).toMatch(/partial.*leaves 5 findings/)
  const message = decodeURIComponent(lines[1]?.split("::")[2] ?? "")
  expect([message.length, message.split("\n").at(-1)]).toEqual([4096, "… The rest is in the job summary."])
  const summary = jobSummary(state, 5000)
  expect(5000 + Buffer.byteLength(summary)).toBeLessThanOrEqual(1024 * 1024)
  expect(summary.slice(0, 3000)).toMatch(/left out.*# demo: partial.*no quota.*\| 24 \| low \|/s)
})

test("a finding that is not confirmed is listed as such, raises no alert, and keeps one number in every view", async () => {
  const state = review([
    { file: "a.js", line: 1, severity: "low", title: "Real", confirmed: true },
    { file: "a.js", severity: "high", title: "Nowhere", proof: "unchecked", confirmed: false },
  ])
  const line = "[high] a.js: Nowhere (unchecked, not confirmed)"
  expect(annotations(state).split("\n")).toEqual([
    "::notice title=demo%3A completed::2 findings: 1 high, 1 low; 1 not confirmed.",
    expect.stringMatching(/^::notice file=a.js,line=1,.*Real/),
    `Not annotated: ${line}`,
  ])
  const sarif = validSarif(state)
  expect(sarif?.results.map(({ level }) => level)).toEqual(["note"])
  expect(sarif?.invocations[0]?.toolExecutionNotifications).toEqual([{ level: "note", message: { text: line } }])
  expect(markdownReport(state)).toContain("| 1 | high | a.js | Nowhere | unchecked, not confirmed |\n| 2 | low")
  for (const view of [outcomeText(state), reportText(state), (await runPage(state)).replace(/<[^>]*>/g, "")])
    expect(view).toMatch(/1\. \[?high.*Nowhere.*not confirmed.*2\. \[?low/s)
})
