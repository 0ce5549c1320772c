import { mkdtempSync, rmSync } from "node:fs"
import { tmpdir } from "node:os"
import { join } from "node:path"
import { pathToFileURL } from "node:url"
import { build } from "esbuild"
import { afterAll, expect, test } from "vitest"
import { runPage } from "../../src/report/page/page.ts"
import { findingsOf } from "../../src/report/result/findings.ts"
import { pipedReport, reportText } from "../../src/report/text.ts"
import { writeFiles } from "../bed/host/home.ts"
import { ended, started, stateOf, stepEvents } from "./fixtures.ts"

const root = mkdtempSync(join(tmpdir(), "结果 "))
writeFiles(root, { ".git/HEAD": "", "top.js": "", "both.js": "", "web/both.js": "", "web/src/a.js": "" })
afterAll(() => rmSync(root, { recursive: true }))

const parsed = (finding: unknown, directory = root) => findingsOf({ findings: [finding] }, directory)?.findings[0]
const stateWith = (result: unknown) => stateOf(started(), ended("completed", result))
const shown = (result: unknown) => reportText(stateWith(result)).split("\nResult:\n")[1]

const REVIEW = {
  findings: [
    { file: "b.js", line: 0, severity: "nit", title: "A typo" },
    { file: "a.js", line: 3, severity: "high", title: "Off by one", detail: "Why.", proof: "proved", test: "a\n  b" },
  ],
  summary: "Two stand.",
  notLookedAt: ["c.bin"],
}

test.each([
  ["src/a.js", "web/src/a.js"],
  [".\\src\\a.js", "web/src/a.js"],
  ["`./src/a.js`", "web/src/a.js"],
  ["web/src/a.js", "web/src/a.js"],
  ["b/web/src/a.js", "web/src/a.js"],
  ["/web/src/a.js", "web/src/a.js"],
  [join(root, "web/src/a.js"), "web/src/a.js"],
  [pathToFileURL(join(root, "top.js")).href, "top.js"],
  ["top.js", "top.js"],
  ["../top.js", "top.js"],
  ["both.js", "web/both.js"],
  ["deleted.js", "web/deleted.js"],
  ["web/deleted.js", "web/deleted.js"],
  [`${root}-other/a.js`, `${root}-other/a.js`],
  ["c:\\elsewhere\\a.js", "C:/elsewhere/a.js"],
  ["N/A", undefined],
])("in a subfolder, the file %s is %s", (file, expected) => {
  expect(parsed({ file }, join(root, "web"))?.file).toBe(expected)
})

test.each([
  [{ line: "12" }, 12, undefined, []],
  [{ line: "L12–L14" }, 12, 14, []],
  [{ lines: [14, 12] }, 12, 14, []],
  [{ start_line: 12, end_line: 14 }, 12, 14, []],
  [{ file: "a.js:12:5" }, 12, undefined, []],
  [{ file: "a.js#L12-L14", line: null }, 12, 14, []],
  [{ line: 0 }, undefined, undefined, []],
  [{ line: -1 }, undefined, undefined, ["line"]],
  [{ line: 1e30 }, undefined, undefined, ["line"]],
  [{ line: "12, 40 and 52" }, 12, undefined, ["line"]],
  [{ line: "the imports" }, undefined, undefined, ["line"]],
])("%j is from line %s to %s, and keeps %j as written", (finding, line, endLine, kept) => {
  const found = parsed(finding)
  expect([found?.line, found?.endLine, found?.others.map(([name]) => name)]).toEqual([line, endLine, kept])
})

test("any severity is kept and ranked, and anything in the list is a finding", () => {
  const rated = ["nit", "odd", "Major", "低", "🔴 CRITICAL", "warning"].map((severity) => ({ severity }))
  const { findings = [] } = findingsOf({ Findings: [rated, "Just words", null] }, root) ?? {}
  expect(findings.map(({ severity, level, title }) => `${severity ?? title} ${level}`)).toEqual([
    "🔴 CRITICAL error",
    "Major error",
    "odd warning",
    "warning warning",
    "Just words warning",
    "(no title) warning",
    "低 note",
    "nit note",
  ])
})

test("the chat gets the summary, the findings as a list, and every other field", () => {
  expect(shown(REVIEW)).toBe(`Two stand.

## 2 findings: 1 high, 1 nit

1. [high] a.js:3: Off by one (proved)

   Why.

   - Test:

     \`\`\`
     a
       b
     \`\`\`

2. [nit] b.js: A typo

## Also

- Not looked at:
  - c.bin`)
})

test("a report stays Markdown, a contract's report is a list, and plain data stays JSON", () => {
  expect(shown({ report: "# Title\n\nText", sources: 2 })).toBe(
    "## Report\n\n# Title\n\nText\n\n## Also\n\n- Sources: 2",
  )
  expect(
    shown({
      passed: true,
      status: "passed",
      evidence: "none",
      summary: "It passed.",
      putBack: [],
      undo: "git x",
      usage: { cost: 1 },
    }),
  ).toBe("It passed.\n\n- Status: passed\n- Evidence: none\n- Undo: `git x`")
  expect(shown({ parseArgs: ["one\ntwo", null] })).toBe("- parseArgs:\n  1. one\n     two\n  2. null")
  expect(shown({ got: ["a", 1] })).toBe(JSON.stringify({ got: ["a", 1] }, null, 2))
})

test("a pipe gets the result once, as JSON or as the text that it is", () => {
  const [head, result = ""] = pipedReport(stateWith(REVIEW)).split("\n\nResult:\n")
  expect(head).not.toContain("Off by one")
  expect(JSON.parse(result)).toEqual(REVIEW)
  expect(pipedReport(stateWith("::a::\r\n##[b]\x1b"))).toMatch("Result:\n::a::\r\n##[b]\x1b")
})

test("findings that do not fit in the chat are listed, and go whole into a file", () => {
  const saved: string[] = []
  const text = reportText(stateWith(REVIEW), { maxLines: 10, save: (all, name) => `${saved.push(all)}/${name}` })
  expect(text).toMatch(/Findings:\n- 1\. \[high\] a\.js:3[\s\S]*\n1\/result\.md$/)
  expect(saved).toEqual([shown(REVIEW)])
})

test("the page draws findings, Markdown and tool calls", async () => {
  const call = { type: "step.called", id: "a", tool: "grep", input: "<b>", failed: true } as const
  const result = { ...REVIEW, report: "# Title\n\n| a |\n| - |\n| **b** |\n\n[1]: https://example.com/a" }
  const page = await runPage(stateOf(started(), stepEvents({ label: "a" }), call, ended("completed", result)))
  expect(page).toMatch(/"badge bad">high<.*<b>Off by one<\/b>\n.*proved.*\n.*a\.js:3/)
  expect(page).toMatch(/<h1>Title<\/h1>\n.*<table>[\s\S]*<strong>b<\/strong>[\s\S]*\[1\]: <a href="https:/)
  expect(page).toContain('<b>grep</b> <code>&#60;b&#62;</code> <span class="bad">failed')
})

test("on the page, Markdown adds no HTML of its own, no image and no link that runs code", async () => {
  const links = ["javascript:alert(1)", "JaVa&#115;cript:x", "data:image/png;base64,AA", "file:///a", "//a.example"]
  const text = `<script>x</script> <iframe> &#x202e; ![i](https://example.com/i.png) <vbscript:x>
${links.map((link) => `[a](${link})`).join(" ")}`
  const page = await runPage(stateWith({ summary: text, findings: [{ title: text, detail: text, [text]: text }] }))
  expect(page).not.toMatch(/<(script|iframe|img)|\u202e/)
  expect(new Set(page.match(/(?<=href=")[^"#][^"]*/g))).toEqual(new Set(["https://example.com/i.png"]))
})

test("the plugin, the panel, check and list never load the Markdown parser", async () => {
  const loadsIt = async (entry: string) => {
    const options = { bundle: true, packages: "external", format: "esm", write: false, metafile: true } as const
    return "src/report/result/parser.ts" in (await build({ ...options, entryPoints: [entry] })).metafile.inputs
  }
  const entries = ["src/index.ts", "src/tui/index.ts", "src/cli/scripts.ts", "src/cli/formats.ts"]
  expect(await Promise.all(entries.map(loadsIt))).toEqual([false, false, false, true])
})

test("empty lists are left out", () => {
  const text = reportText(stateWith({ summary: "Done.", putBack: [], flagged: [], rounds: [], checks: ["a"] }))
  expect(text).toMatch(/Done\.\n\n- Checks:\n {2}- a$/)
})
