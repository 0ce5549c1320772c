// What a command printed is quoted and compared, and never read for its meaning.

import { stripVTControlCharacters } from "node:util"
import type { Check } from "../engine/contract-events.ts"
import type { ShellResult } from "../engine/machine.ts"
import { cutMiddle, oneLine } from "../util/text.ts"

const MAX_OUTPUT_CHARS = 8000
const MAX_QUOTED_CHARS = 400

/** The exit code of a command that was ended for taking too long. */
export const TIMED_OUT = 124

/** `root` is the working tree that the command ran in. Paths in the output start from it. */
export function checkOf(command: string, { ok, exitCode, stdout, stderr }: ShellResult, root: string): Check {
  const printed = stripVTControlCharacters(stdout + stderr).replace(/\r\n?/g, "\n")
  const text = printed.replaceAll(`file://${root}/`, "").replaceAll(`${root}/`, "").trim()
  const output = ok ? lastLines(text) : cutMiddle(text, MAX_OUTPUT_CHARS)
  return { command, exitCode, result: ok ? "passed" : "failed", output }
}

/** As many whole lines from the end as make a short quotation, on one line. */
export function lastLines(output: string): string {
  const end = output.length > MAX_QUOTED_CHARS ? output.slice(-MAX_QUOTED_CHARS).replace(/^.*\n/, "… ") : output
  return oneLine(end, MAX_QUOTED_CHARS + 2) || "(no output)"
}

/** Its lines without the words that have a digit, since times, ids and line numbers differ from run to run. */
export function linesButForNumbers(output: string): string[] {
  const words = (line: string) => line.split(/\s+/).filter((word) => word && !/\d/.test(word))
  return output.split("\n").flatMap((line) => words(line).join(" ") || [])
}

/** By the exit codes that the shell itself gives. */
export function whyItCannotRun({ exitCode, output, result }: Check, seconds: number): string | undefined {
  if (result !== "failed") return undefined
  if (exitCode === TIMED_OUT)
    return `it does not end within ${seconds} s. Raise timeout_seconds, or turn its watch mode off`
  if (exitCode === 126 || exitCode === 127) return `${lastLines(output)}. Install what it needs or correct test_command`
  if (exitCode === 141)
    return "a program such as head closes its pipe early, which fails the command before it. Use tail, or no pipe"
  return undefined
}
