import { mkdtempSync } from "node:fs"
import { tmpdir } from "node:os"
import { join } from "node:path"
import MarkdownIt from "markdown-it"
import { expect, test, vi } from "vitest"
import type { ContractEvent } from "../../src/engine/contract-events.ts"
import type { NewEvent } from "../../src/engine/events.ts"
import type { RunState } from "../../src/engine/state.ts"
import { labelFor } from "../../src/engine/steps/step.ts"
import { NO_USAGE } from "../../src/engine/usage.ts"
import { criticalPath } from "../../src/report/critical-path.ts"
import { markdownReport } from "../../src/report/formats/markdown.ts"
import { runPage } from "../../src/report/page/page.ts"
import { reportText } from "../../src/report/text.ts"
import { deferred } from "../../src/util/abort.ts"
import { carryOut } from "../contract/harness.ts"
import { finish, start } from "../engine/harness.ts"
import { useRepo } from "../git/use.ts"
import { ended, type Step, started, stateOf, stepEvents } from "./fixtures.ts"

const contractEvents = (id: string, events: ContractEvent[]) =>
  events.map((event) => ({ type: "contract", id, event }) as const)

const STARTED = {
  type: "started",
  mission: "Fix it",
  repo: "/project",
  isNew: true,
  maxRounds: 8,
  tokenBudget: 9,
} as const
const ROUND = { type: "round.started", round: 1, files: "" } as const

/** What a reader sees of some HTML. */
const textOf = (source: string) =>
  new MarkdownIt().utils.unescapeAll(source.replace(/<style>.*?<\/style>|<[^>]*>/gs, "").replaceAll("\\", "\\\\"))
const sectionOf = (page: string, id: string) => page.split(`<section id="${id}">`)[1]?.split("</section>")[0] ?? ""
const all = (text: string, pattern: RegExp) => [...text.matchAll(pattern)].map(([, part = ""]) => textOf(part))
const rowsOf = (page: string) => all(page, /<span class="label[^>]*>(.*)/g)
const patchOf = (path: string) =>
  `diff --git a/${path} b/${path}\n--- a/${path}\n+++ b/${path}\n@@ -7 +7 @@\n-the old\n+the new\n`

function roundOf(summary: string, diff: string, path: string): ContractEvent {
  const guards = { putBack: [{ path, kind: "blocked" as const, reason: "is blocked" }], damaged: [], flags: [] }
  const rest = { worker: "finished" as const, tokens: 5, cost: 0, files: [], work: { before: "", after: "" } }
  return { type: "round.finished", round: 1, summary, diff, ...guards, ...rest }
}

test("the critical path runs back from the last step through those that it waited for", () => {
  const steps: Step[] = [
    { label: "first" },
    { label: "fast", after: "first" },
    { label: "slow", after: "first" },
    { label: "last", after: "slow" },
  ]
  const path = criticalPath(stateOf(started(), ...steps.map(stepEvents)))
  expect([...path].map(({ label }) => label)).toEqual(["last", "slow", "first"])
})

test("the page has the plan, each prompt, answer and cost, and a contract's rounds and diffs", async () => {
  const step = stepEvents({ label: "fix", prompt: "THE PROMPT", end: { status: "done", value: "THE ANSWER" } })
  const round = contractEvents("fix", [STARTED, ROUND, roundOf("I fixed it", patchOf("a.js"), ".env")])
  const page = await runPage(stateOf(started(), step, round, ended("completed", "THE RESULT")))
  const wanted = [
    "THE PROMPT",
    "THE ANSWER",
    "THE RESULT",
    "$0.25",
    "Round 1",
    "I fixed it",
    "the <mark>new</mark>",
    ".env",
  ]
  expect(wanted.filter((text) => !page.includes(text))).toEqual([])
  expect(page).toMatch(/<h2>Plan<\/h2><pre>\n.*planned/)
  expect(page).toContain('class="worked critical"')
  expect(page).not.toMatch(/https?:|<script|<link|url\(/)
})

test("a contract that has ended has its verdict first, and its changes beside that", async () => {
  const files = [
    { path: "THE TEST", added: 1, removed: 1, test: true },
    { path: "THE SOURCE", added: 1, removed: 1, test: false },
  ]
  const end = { status: "passed", message: "THE VERDICT", evidence: "none", why: "THE EVIDENCE" } as const
  const events = contractEvents("fix", [
    STARTED,
    ROUND,
    roundOf("THE WORDS", "", ".env"),
    { type: "ended", ...end, files, diff: "", undo: "THE UNDO" },
  ])
  const page = await runPage(stateOf(started(), stepEvents({ label: "fix" }), events))
  const order = ["VERDICT", "EVIDENCE", "TEST", "WORDS", "SOURCE"].map((word) => `THE ${word}`)
  expect([...new Set(page.match(/THE [A-Z]+/g))]).toEqual(order)
  expect(textOf(page)).toMatch(/To undo\s*\/workflow undo r1/)
})

test("a contract says what the user added, and that its work has since been committed or taken out", async () => {
  const events = contractEvents("fix", [
    STARTED,
    ROUND,
    { type: "wished", text: "handle loops", number: 0 },
    { type: "ended", status: "passed", message: "", files: [], diff: "", undo: "sh undo", worktree: "/copy" },
    { type: "committed", commit: "0123456789" },
    { type: "undone" },
  ])
  const shown = textOf(sectionOf(await runPage(stateOf(started(), stepEvents({ label: "fix" }), events)), "contracts"))
  expect(shown).toMatch(/passed fix undone.*committed as 0123456\.You took the work out.*You addedhandle loops/s)
  expect(shown).not.toMatch(/To undo|\/copy/)
})

test("markup stays text wherever it appears", async () => {
  const text = `"'></pre></title><img src=x onerror=alert(1)>\x1b[2J`
  const state = stateOf(
    started([text], text),
    stepEvents({ label: text, phase: text, prompt: text, model: text, end: { status: "done", value: text } }),
    stepEvents({ label: "lost", after: text, end: { status: "failed", error: text } }),
    contractEvents(text, [
      { ...STARTED, mission: text },
      ROUND,
      roundOf(text, patchOf(text).replace("the new", text), text),
    ]),
    [{ type: "log", text }, { type: "note", text }, ended("partial", { text })],
  )
  const page = await runPage(state)
  expect(page).toContain("&#60;img src=x")
  for (const raw of ["<img", `"'>`, "\x1b"]) expect(page).not.toContain(raw)
})

test("a step that waited for a slot follows the one that gave it up, not the one that ended last before it", async () => {
  const turns = new Map<string, (answer: string) => void>()
  const script = `await parallel(["a", "b", "c", "d"].map((label) => () => agent(label, { label })))`
  const run = await start(script, {
    options: { concurrency: 2 },
    turn({ step }) {
      const { promise, resolve } = deferred<string>()
      turns.set(step.label, resolve)
      return promise
    },
  })
  // c takes the place of b, and d that of a.
  for (const label of ["b", "a", "d", "c"]) {
    await vi.waitFor(() => expect(turns.has(label)).toBe(true), { interval: 5 })
    turns.get(label)?.("The answer.")
    const isDone = () => [...run.state.steps.values()].some((step) => step.label === label && step.outcome)
    await vi.waitFor(() => expect(isDone()).toBe(true), { interval: 5 })
    await new Promise((resolve) => setTimeout(resolve, 3))
  }
  expect([...criticalPath(await run.done)].map(({ label }) => label)).toEqual(["c", "b"])
})

test("a step that only lent out its slot is not on the critical path", () => {
  const queued = ["first", "lender", "last"].flatMap((label) => stepEvents({ label, end: "queued" }))
  const ran = (label: string) => stepEvents({ label }).slice(1)
  const waited = (id: string, other: string): NewEvent => ({ type: "step.waited", id, for: other })
  const events = [ran("first"), waited("lender", "first"), waited("last", "lender"), ran("lender"), ran("last")]
  const path = criticalPath(stateOf(started(), queued, ...events))
  expect([...path].map(({ label }) => label)).toEqual(["last", "first"])
})

test.each([
  "pkg/__init__.py and __main__",
  "src/**/*.ts and lib/**/*.js, or **/*.md and docs/**",
  "C:\\repo\\_build, \\\\host\\share\\ and /\\.\\*/",
  "2*3*4, a**b**c, f(*args,**kw) and *x*",
  "HEAD~~1..HEAD~~2, ~/a~ and a &amp; b",
  "见pkg/__init__.py和_a_",
])("every view has the same characters: %s", async (text) => {
  const finding = { file: "a.js", title: text, detail: `- ${text}\n- **Bold** ${text}\n\n| ${text} |\n| - |` }
  const state = stateOf(started(), ended("completed", { summary: text, findings: [finding] }))
  const page = sectionOf(await runPage(state), "result").split("As the script returned it")[0] ?? ""
  const drawn = new MarkdownIt({ html: true }).render(markdownReport(state))
  const counts = [textOf(page), reportText(state), textOf(drawn)].map((view) => view.split(text).length - 1)
  // The Markdown has the title in its table too.
  expect(counts).toEqual([5, 5, 6])
  for (const view of [page, drawn]) expect(all(view, /<strong>(.*?)<\/strong>/g)).toEqual(["Bold"])
})

test("Markdown with such a path stays Markdown", () => {
  const state = stateOf(started(), ended("completed", "* **见** pkg/__init__.py, `a_*` and 2 * 3"))
  expect(markdownReport(state)).toContain("\n* **见** pkg/\\_\\_init\\_\\_.py, `a_*` and 2 * 3")
})

test("a contract of 1,200 lines is whole, by file, beside its verdict and each round's reason", async () => {
  const names = ["a.js", "b 文件.js", "c.js", "d.js"]
  const lines = (name: string) =>
    Array.from({ length: 300 }, (_, at) => `export const line${at} = "${name} ${"x".repeat(60)}"`)
  const files = Object.fromEntries(names.map((name) => [name, `${lines(name).join("\n")}\n`]))
  const repo = useRepo({ "sub/gone.txt": "one\n", "sub/crlf.txt": "same\r\nwas so\r\n", "sub/secret.txt": "old\n" })
  const rounds = [
    { ...files, "secret.txt": "HUNTER2\n", "crlf.txt": "same\r\nis so\r\n", "logo.png": "\0\x01" },
    "rm gone.txt",
    "echo ok > reviewed.txt",
  ]
  const objection = { verdict: "no", reason: "It lacks a note." }
  const { events, report } = await carryOut(
    repo,
    { test_command: "test ! -e gone.txt", task_list: false },
    {
      rounds,
      verdicts: [() => objection, "yes"],
      directory: join(repo.root, "sub"),
      mayShow: (file) => !file.endsWith("secret.txt"),
    },
  )
  expect(report.status).toBe("passed")
  const state = stateOf(started(), stepEvents({ label: "fix" }), contractEvents("fix", events), ended("completed"))
  const page = await runPage(state, repo.runFolder)
  const [verdict = "", changes = ""] = sectionOf(page, "contracts").split("<h4>Changes</h4>")
  expect(all(changes, /<(?:summary|li)>(.*?)<\/(?:summary|li)>/g).map((line) => line.replace(/\s/g, " "))).toEqual([
    "sub/a.js +300 −0 new",
    "sub/b 文件.js +300 −0 new",
    "sub/c.js +300 −0 new",
    "sub/crlf.txt +1 −1",
    "sub/d.js +300 −0 new",
    "sub/gone.txt +0 −1 deleted",
    "sub/logo.png +0 −0 new binary",
    "sub/reviewed.txt +1 −0 new",
    "secret.txt +1 −1 withheld by read rules",
  ])
  const shown = new Set(all(changes, /<i>\+<\/i><span>(.*?)<\/span>/g))
  expect(names.flatMap(lines).filter((line) => !shown.has(line))).toEqual([])
  expect(all(verdict, /<summary>(<b>Round.*?)<\/summary>/gs)).toEqual([
    "Round 1 checks failed test ! -e gone.txt exits with 1.",
    "Round 2 review said no It lacks a note.",
    "Round 3 passed ",
  ])
  expect(textOf(verdict)).toMatch(/Passed in round 3.*It ran nothing/s)
  expect(page).not.toContain("HUNTER2")

  // As for a run of an earlier version.
  const cut = textOf(sectionOf(await runPage(state, mkdtempSync(join(tmpdir(), "empty-"))), "contracts"))
  expect(cut).toMatch(/a\.js \+300\s−0 cut when it was stored.*c\.js \+300\s−0 not shown/s)
})

test.each([
  [
    "prompts that part late",
    (at: number) => ({ prompt: `${"Review this with care. ".repeat(80)}File: m${at}.ts. Be brief.` }),
  ],
  ["one prompt and other files", (at: number) => ({ prompt: "Review this", files: [`m${at}.ts`] })],
])("300 steps with %s have names, addresses and links, and few are unfolded", async (_, inputsOf) => {
  const failed = [7, 77, 177, 277]
  const steps = Array.from({ length: 300 }, (_, at): NewEvent[] => {
    const [id, inputs] = [`s${at}`, inputsOf(at)]
    const outcome = failed.includes(at)
      ? ({ status: "failed", error: "No answer." } as const)
      : ({ status: "done", value: "" } as const)
    return [
      { type: "step.queued", id, kind: "agent", label: labelFor(undefined, inputs.prompt), ...inputs },
      { type: "step.started", id, model: "p/m" },
      ...Array.from(
        { length: at === 200 ? 9 : 1 },
        () => ({ type: "step.used", id, usage: { ...NO_USAGE, input: 9, cost: at === 100 ? 5 : 0.1 } }) as const,
      ),
      { type: "step.finished", id, outcome, changedFiles: false },
    ]
  })
  const page = await runPage(stateOf(started(), ...steps, ended("partial")))
  const problems = sectionOf(page, "problems")
  const links = [...problems.matchAll(/href="#step-(\d+)">.*?m(\d+)\.ts/g)].map(([, number, file]) => [
    Number(number) - 1,
    Number(file),
  ])
  expect(links).toEqual(failed.map((at) => [at, at]))
  expect(textOf(problems)).toContain("opencode-workflow resume r1")
  expect(new Set(all(page, / id="(step-\d+)"/g)).size).toBe(300)
  expect(all(page, /href="#(.*?)"/g).filter((id) => !page.includes(` id="${id}"`))).toEqual([])
  expect(new Set(rowsOf(page).map((row) => row.replace(/^. \d+\. /, ""))).size).toBe(300)
  expect(rowsOf(page.split("295 more steps")[0] ?? "")).toHaveLength(5)
  expect(all(page, /(?:Dearest|Slowest) steps.*?href="#(.*?)"/g)).toEqual(["step-101", "step-201"])
})

test("of a long critical path, the slowest steps are unfolded", async () => {
  const steps = Array.from({ length: 50 }, (_, at) => {
    const events = stepEvents({ label: `s${at}`, after: at > 0 ? `s${at - 1}` : undefined })
    return at === 45 ? events.toSpliced(2, 0, { type: "log", text: "a second passes" }) : events
  })
  const page = await runPage(stateOf(started(), ...steps, ended("completed")))
  expect(rowsOf(page.split("42 more steps")[0] ?? "").at(-1)).toBe("✓ 46. s45")
})

test("a phase of many quick commands starts closed", async () => {
  const run = await finish("for (let n = 0; n < 9; n++) await sh('git ' + n)\nphase('Review')\nawait agent('look')")
  expect(all(await runPage(run.state), /"phase"( open|)>/g)).toEqual(["", " open"])
})

const costOf = async (state: RunState) => all(await runPage(state), /<dt>Cost<\/dt>(.*?)<\/div>/g)[0]
const spent = (id: string, cost: number): NewEvent => ({
  type: "step.used",
  id,
  usage: { ...NO_USAGE, input: 1, cost },
})

test("a resumed run costs what all its starts cost, also in steps that were lost or are gone", async () => {
  const lost = { status: "failed", error: "No." } as const
  const first = [
    stepEvents({ label: "kept" }),
    stepEvents({ label: "again", end: lost }),
    stepEvents({ label: "gone", end: "running" }),
  ]
  const second = [
    stepEvents({ label: "kept", end: "queued" }),
    { type: "step.reused", id: "kept" } as const,
    stepEvents({ label: "again" }),
  ]
  const state = stateOf(started(), ...first, spent("gone", 4.61), started(), ...second, ended("completed"))
  expect(await costOf(state)).toBe("$5.61the latest resume: 1.2k tokens · $0.25")
  const page = await runPage(state)
  const costs = all(sectionOf(page, "usage"), /<tr>(<td>.*?)<\/td><\/tr>/g).map((row) => row.split("$")[1])
  // The dearest, the slowest, by phase, by model and by start.
  expect(costs.join(" ")).toBe("4.86 0.50 0.25 0.50 4.86 0.25 5.61 5.61 5.36 0.25")
  expect(rowsOf(page)).toEqual(["↺ 1. kept reused", "✓ 2. again", "■ 3. gone stopped"])
  expect(all(page, /<dt>Steps<\/dt><dd>(.*?)</g)).toEqual(["3"])
})

test("a resume that is stopped before it reuses a step still has that step's prompt and answer", async () => {
  const first = stepEvents({ label: "a", prompt: "THE PROMPT", end: { status: "done", value: "THE ANSWER" } })
  const state = stateOf(started(), first, started(), stepEvents({ label: "a", end: "queued" }), ended("stopped"))
  expect(await runPage(state)).toMatch(/THE PROMPT.*THE ANSWER/s)
})

test("a paused run says so", async () => {
  const page = await runPage(stateOf(started(), { type: "run.held", hold: { kind: "pause", reason: "By you." } }))
  expect(textOf(page)).toMatch(/demo: paused.*demo paused.*paused: By you\./s)
  expect(textOf(page)).not.toContain("running")
})

test("a command that exits with 3 has no tick", async () => {
  const run = await finish("await sh('fine'); await sh('lint')", {
    sh: (command) => ({ exitCode: command === "lint" ? 3 : 0 }),
  })
  const page = await runPage(run.state)
  expect(rowsOf(page)).toEqual(["✓ 1. fine", "! 2. lint exit 3"])
  expect(page).toContain("1 done, 1 unsuccessful")
})

test("nor has a round whose work was not taken, or the review that said no", async () => {
  const own = (role: string) => stepEvents({ label: `fix: ${role}`, parent: "fix" })
  const round = (number: number, result: "passed" | "failed") => {
    const checks = [{ command: "make", exitCode: 2, result, output: "" }]
    const checked: ContractEvent = { type: "checked", stage: "round", round: number, checks, putBack: [], flags: [] }
    return [
      ...contractEvents("fix", [{ ...ROUND, round: number }]),
      ...own(`round ${number}`),
      ...contractEvents("fix", [roundOf("", "", ""), checked]),
    ]
  }
  const review = (role: string, verdict: "yes" | "no") => [
    ...own(role),
    ...contractEvents("fix", [{ type: "reviewed", round: 2, verdict, reason: "", tokens: 0, cost: 0 }]),
  ]
  const events = [
    round(1, "failed"),
    round(2, "passed"),
    review("review", "no"),
    round(3, "passed"),
    review("last review", "yes"),
  ]
  const page = await runPage(
    stateOf(started(), stepEvents({ label: "fix", end: "running" }), contractEvents("fix", [STARTED]), ...events),
  )
  expect(rowsOf(page).slice(1)).toEqual([
    "! 2. round 1 checks failed",
    "! 3. round 2 review said no",
    "! 4. review verdict: no",
    "✓ 5. round 3",
    "✓ 6. last review",
  ])
})

test("of several attempts, the one that was taken is first and open, with what its reviewer ran", async () => {
  const failure = { command: "THE PROOF", exitCode: 1, result: "failed", output: "" } as const
  const end: ContractEvent = { type: "ended", status: "passed", message: "", files: [], diff: "", worktree: "/copy" }
  const state = stateOf(
    started(),
    ...["one", "two", "compare"].map((label) => stepEvents({ label })),
    contractEvents("one", [STARTED, end, { type: "passed-over" }]),
    contractEvents("two", [STARTED, ROUND, roundOf("", "", "")]),
    stepEvents({ label: "review", parent: "two" }),
    { type: "step.called", id: "review", tool: "bash", input: "THE TRIAL" },
    contractEvents("two", [
      { type: "reviewed", round: 1, verdict: "no", reason: "", failure, tokens: 0, cost: 0 },
      { type: "checked", stage: "round", round: 1, checks: [{ ...failure, result: "passed" }], putBack: [], flags: [] },
      { type: "chosen" },
      { ...end, worktree: undefined },
    ]),
    contractEvents("compare", [
      { type: "crossed", runs: [{ id: "one", of: "two", kind: "tests", command: "make", passed: false }] },
    ]),
  )
  const shown = sectionOf(await runPage(state), "contracts")
  expect(all(shown, /"contract"( open|)>/g)).toEqual([" open", "", ""])
  expect(textOf(shown)).toMatch(
    /two taken.*commandspassed THE PROOF.*THE TRIAL.*one another attempt was taken.*one, against the tests of twofailed make/s,
  )
  expect(shown).not.toContain("/copy")
})

test("a model with no price has no price, and a sum says that it leaves that model out", async () => {
  const free = [...stepEvents({ label: "a", model: "local/m", end: "running" }).slice(0, 2), spent("a", 0)]
  const page = await runPage(stateOf(started(), free))
  expect([page.includes("$"), await costOf(stateOf(started(), free))]).toEqual([false, "no price"])
  expect(await costOf(stateOf(started(), free, stepEvents({ label: "b" })))).toBe("$0.25no price for local/m")
})

test("a code frame keeps its columns, and a table scrolls", async () => {
  const { state } = await finish('const 名字 = "审查"; 名字.first.second')
  const [frame = ""] = /<pre>.*?<\/pre>/s.exec(sectionOf(await runPage(state), "problems")) ?? []
  const columns = textOf(frame.replace(/<span class="double">.<\/span>/g, "  ")).split("\n")
  expect(frame.match(/class="columns-kept"/g)).toHaveLength(2)
  const at = columns.findIndex((line) => line.endsWith("^"))
  expect(columns[at - 1]?.slice(columns[at]?.indexOf("^"))).toMatch(/^\.?(first\.)?second/)
  const result = { report: "| 文件 |\n| - |\n| 说明 |", rows: [1, 2].map(() => ({ 甲: "一", 乙: "二" })) }
  const page = sectionOf(await runPage(stateOf(started(), ended("completed", result))), "result")
  expect(page.match(/<div class="scroll"><table>/g)).toHaveLength(2)
})
