import { appendFileSync, statSync } from "node:fs"
import type { RunState } from "../engine/state.ts"
import { packageVersion } from "../package-root.ts"
import { annotations, jobSummary } from "../report/formats/github.ts"
import { markdownReport } from "../report/formats/markdown.ts"
import { sarifLog } from "../report/formats/sarif.ts"
import { withoutCommands } from "../util/actions-log.ts"
import { messageOf } from "../util/errors.ts"
import type { Format } from "./flags.ts"
import { EXIT, print, printJson, say } from "./output.ts"

export const PRINTERS: Record<Format, (state: RunState) => void> = {
  markdown: (state) => print(withoutCommands(markdownReport(state))),
  sarif: (state) => printJson(sarifLog(state, packageVersion())),
  github(state) {
    process.stdout.write(`${annotations(state)}\n`)
    writeSummary(state, process.env.GITHUB_STEP_SUMMARY)
  },
}

function writeSummary(state: RunState, path: string | undefined): void {
  const instead = `\`opencode-workflow show ${state.start.runId} --format markdown\` prints it.`
  try {
    if (path) appendFileSync(path, jobSummary(state, statSync(path, { throwIfNoEntry: false })?.size))
    else say(`No job summary was written, as GITHUB_STEP_SUMMARY is not set. ${instead}`)
  } catch (error) {
    say(`The job summary could not be written (${messageOf(error)}). ${instead}`)
    process.exitCode ||= EXIT.failed
  }
}
