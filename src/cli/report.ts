import type { RunState } from "../engine/state.ts"
import { toReport } from "../report/report.ts"
import { pipedReport, reportText } from "../report/text.ts"
import { plain } from "../util/text.ts"
import type { ReportFlags } from "./flags.ts"
import { print, printJson } from "./output.ts"
import { paintMarkdown } from "./paint.ts"

/** Prints a run's report in the form that the flags ask for, or else the one that suits stdout. */
export async function printReport(state: RunState, { json, format }: ReportFlags): Promise<void> {
  const { stdout } = process
  if (json) printJson(toReport(state))
  else if (format) (await import("./formats.ts")).PRINTERS[format](state)
  else if (stdout.isTTY) stdout.write(`${paintMarkdown(plain(reportText(state)), stdout)}\n`)
  else print(pipedReport(state))
}
