import { createHash } from "node:crypto"
import { tmpdir } from "node:os"
import { stripVTControlCharacters } from "node:util"
import type { ShellResult } from "../engine/machine.ts"
import { cutMiddle, oneLine } from "../util/text.ts"

export const MAX_OUTPUT_CHARS = 6000

const TROUBLE =
  /\b(fail(ed|ure|ing|s)?|not ok|panic(ked)?|traceback|expected|actual)\b|(error|exception)\b|^E {2,}|[✖✗×●]/i
const PASSING = /^\s*(ok \d|[✔✓√] |PASS\b|--- PASS|=== RUN|# Subtest:)|(\.\.\. ok|PASSED( +\[.*\])?)$/
/** Frames of the runner itself, and the bookkeeping of TAP. */
const NOISE =
  /\(node:[^)]*\)( \{)?$|^\s*(at )?(async )?node:|^\s*(---|\.\.\.|type: '\w+'|duration_ms: [\d.]+|TAP version \d+)$/

/** What a command printed, as text, with paths from the folder that it ran in. */
export function outputOf({ stdout, stderr }: ShellResult, folder: string): string {
  const text = stripVTControlCharacters([stdout, stderr].filter(Boolean).join("\n"))
  return text.replaceAll(`file://${folder}/`, "").replaceAll(`${folder}/`, "").replace(/\r\n?/g, "\n")
}

function telling(output: string): string[] {
  const lines = output.split("\n").map((line) => line.trimEnd().slice(0, 500))
  return lines.filter((line) => line && !PASSING.test(line) && !NOISE.test(line))
}

/** Drops passing tests and the runner's frames. If that is not enough, keeps the first failures and the end. */
export function trimOutput(output: string): string {
  const lines = telling(output)
  if (lines.join("\n").length <= MAX_OUTPUT_CHARS) return lines.join("\n")
  const wanted = new Set<number>()
  let room = MAX_OUTPUT_CHARS * 0.7
  for (const [at, line] of lines.entries()) {
    if (!TROUBLE.test(line)) continue
    for (let near = Math.max(0, at - 3); near <= at + 8 && near < lines.length && room > 0; near++) {
      if (!wanted.has(near)) room -= (lines[near] as string).length + 1
      wanted.add(near)
    }
  }
  room += MAX_OUTPUT_CHARS * 0.25
  for (let at = lines.length - 1; at >= 0 && room > 0; at--) {
    if (!wanted.has(at)) room -= (lines[at] as string).length + 1
    wanted.add(at)
  }
  const shown = lines.flatMap((line, at) => (wanted.has(at) ? line : wanted.has(at + 1) ? "[…]" : []))
  return cutMiddle(shown.join("\n"), MAX_OUTPUT_CHARS * 1.2)
}

/** What differs from one run of a failure to the next. Line numbers move with every edit above them. */
const INCIDENTAL = [
  /\d{4}-\d\d-\d\d([T ][\d:.,]+Z?)?|\b\d\d?:\d\d:\d\d([.,]\d+)?|\b1\d{9}(\d{3})?(\.\d+)?\b/g,
  /\b\d+(\.\d+)? ?([mµnu]?s|secs?|seconds?|min)\b|\b(duration|time|elapsed|took)\w*\W{1,3}[\d.]+/gi,
  /(\/private)?(\/tmp|\/var\/tmp|\/var\/folders)\/[^\s"'):]*|\btmp[\w-]{6,}/g,
  /\b0x[\da-f]{6,}|\b[\da-f]{8}(-[\da-f]{4}){3}-[\da-f]{12}|\b(pid|seed|node)\W{1,2}\d+|(?<=localhost|127\.0\.0\.1):\d+/gi,
  /(?<=\.\w{1,4}):\d+(:\d+)?|\bline \d+/g,
]

/** The lines are sorted, since tests that run side by side finish in any order. */
export function signatureOf(exitCode: number, output: string): string {
  const lines = telling(output.replaceAll(`${tmpdir()}/`, "/tmp/"))
  const steady = lines.map((line) => INCIDENTAL.reduce((text, pattern) => text.replace(pattern, ""), line))
  return createHash("sha256")
    .update([exitCode, ...steady.sort()].join("\n"))
    .digest("hex")
    .slice(0, 16)
}

/** The failing test, and what it says, on one line. */
export function clueOf(output: string): string {
  const lines = output.split("\n").map((line) => line.trim())
  const test = lines.find((line) => /^(not ok|FAIL|ERROR:|--- FAIL|[✖✗×●])/.test(line))
  const at = lines.findIndex((line) => line !== test && /^(\w*(Error|Exception|error)\b.*:|E {2,}|panic)/.test(line))
  const isBlock = /(\|-|:)$/.test(lines[at] ?? "")
  const error = at < 0 ? [] : lines.slice(at, at + (isBlock ? 3 : 1))
  const found = [test ?? [], error].flat().join(" ").replace("error: |- ", "- ")
  return oneLine(found || (lines.find((line) => TROUBLE.test(line)) ?? lines.at(-1)) || "no output", 240)
}

/** The runner found none, or the file that it was to run is not there. */
const NO_TESTS =
  /^(=+ )?(no tests ran|\d+ deselected)(, \d+ warnings?)? in |^No tests? (files )?found|^Could not find '|^ {2}requireStack: \[\]$|^\S*python[\d.]*: can't open file /m
/** unittest makes up a test that fails for a name that it cannot find. */
const NO_SUCH_UNITTEST =
  /^ERROR: (\w+) \(unittest\.loader\._FailedTest.*\n-+\n(AttributeError: .* no attribute '\1'|[\s\S]{0,2000}?^ModuleNotFoundError: No module named '([\w.]+\.)?\1')/m

/** A runner's closing line: of node, unittest, pytest, Jest, Vitest, cargo, go or Mocha. */
const SUMMARY =
  /^([#ℹ] fail \d+|(OK|FAILED)( \(.*\))?|(=+ )?\d+ \w+(, \d+ \w+)* in [\d.]+s.*| *Tests:? .*\d+ (passed|failed).*|test result: .*|FAIL|ok\s+\S+\s+(\(cached\)|[\d.]+s).*| +\d+ (passing \(.*\)|failing))$/gm

export const HIDDEN_FAILURE =
  "It exits with 0, but its last summary has failed tests. If those are expected, end test_command with `|| exit 1`."

/** Earlier summaries may be of a first try, or printed by a test. Nothing shows which of two streams has the last. */
export function endsInFailedTests(...streams: string[]): boolean {
  const last = streams.flatMap((text) => stripVTControlCharacters(text).match(SUMMARY)?.at(-1) ?? [])
  return last.length > 0 && last.every((line) => /^FAIL|fail [1-9]|\b[1-9]\d* (failed|failing|errors?)\b/.test(line))
}

/** How many tests ran and were not skipped, by the summary of node, unittest, pytest, Jest, Vitest or cargo. */
export function testsRun(output: string): number | undefined {
  const sum = (pattern: RegExp, text = output) =>
    [...text.matchAll(pattern)].reduce<number | undefined>((total, match) => (total ?? 0) + Number(match[1]), undefined)
  const ran = sum(/^Ran (\d+) tests? in /gm)
  // Tests whose set-up fails are not counted.
  if (ran === 0 && /^FAILED /m.test(output)) return undefined
  if (ran === 1 && NO_SUCH_UNITTEST.test(output)) return 0
  if (ran !== undefined) return ran - (sum(/^(?:OK|FAILED) \(.*skipped=(\d+)/gm) ?? 0)
  const summaries = output.match(/^(\s*Tests:? |test result: |(=+ )?\d+ (passed|failed)).*/gm)?.join("\n") ?? ""
  const none = NO_TESTS.test(output) ? 0 : undefined
  return sum(/^[#ℹ] (?:pass|fail) (\d+)$/gm) ?? sum(/(\d+) (?:passed|failed)/g, summaries) ?? none
}

export const NEVER_ENDS = "it never ends, as it waits for files to change"
const MISSING_RUNNER =
  /^\S*python[\d.]*: No module named \S+$|^npm (error|ERR!) (Missing script|enoent Could not read package\.json).*|^make: \*\*\* No (rule to make target '[^']*'\.|targets specified).*|^bash: -c: line \d+: (syntax error|unexpected EOF).*/im

/** Why the command never got as far as checking anything, if it did not. */
export function whyItCannotRun(exitCode: number, output: string): string | undefined {
  if (exitCode === 126 || exitCode === 127) return oneLine(output.trim().split("\n").at(-1) || `exit ${exitCode}`, 240)
  return exitCode === 0 ? undefined : MISSING_RUNNER.exec(output)?.[0]
}

const WATCHING =
  /^(npx )?((node|tsx|bun test|deno test)( --\S+)*|(jest|mocha|tsc|ava)( \S+)*) --watch(All)?( (?!false)|$)/

/** The first of these commands that is sure to wait for changes, unless another may end it. */
export function watcherAmong(commands: string[]): string | undefined {
  const mayEnd = commands.some((command) => /(?<![&>])&(?!&)|\|(?!\|)|timeout |concurrently|start-server/.test(command))
  return mayEnd ? undefined : commands.find((command) => WATCHING.test(command))
}

/** Any other is known by its time-out. That may be the very fault to mend, unless the command waits for changes. */
export function whyItNeverEnds(exitCode: number, output: string, words: string[]): string | undefined {
  const end = output.split("\n").slice(-12).join("\n")
  const watches =
    words.some((word) => /^(--watch(All)?|watch|nodemon|ptw|pytest-watch(er)?|--looponfail)$|:watch$/.test(word)) ||
    /\b(waiting|watching) for (file )?changes|\bwatch (mode|usage)\b/i.test(end)
  return exitCode === 124 && watches ? NEVER_ENDS : undefined
}
