import { fence } from "../../text.ts"

export const INTERRUPTED = "Interrupted by the user."
export const NOT_LISTED = "That call is not listed, or has been made already. Call workflow-next."
export const REPORT_INTRO =
  "A workflow has ended. This report is from the plugin, not the user, who should get its status, problems and result."

/** A report that no call can carry as its result. */
export const reportMessage = (report: string) => `${REPORT_INTRO}\n${fence("workflow-report", report)}`

/** A reply that the workflow agent has acted on, without what it no longer needs. */
export function spentReply(output: string): string {
  try {
    return JSON.stringify({ ...JSON.parse(output), next: undefined, plan: undefined })
  } catch {
    return output
  }
}
