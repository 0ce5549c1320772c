import { cutMiddle, fence, oneLine, plain } from "../../util/text.ts"

export const INTERRUPTED = "Interrupted by the user."
export const DISMISSED = "The user dismissed the question."
export const NOT_LISTED = "That call is not listed, or has been made already. Call workflow-next."
export const REPORT_INTRO =
  "A workflow has ended. This report is from the plugin, not the user, who should get its status, problems and result."

/** A command that is typed during a run is read after that run's report, and must not take its place. */
export const COMMAND_ASIDE =
  "The text above is the output of /workflow, which the user has seen. Acknowledge it in a few words. " +
  "But if a workflow's report came before it that you have not passed on, pass that on instead."

/** All that the chat's model is told beside the report of a goal that the user typed. */
export const SUM_UP =
  "The user has seen how this run ended. In a sentence or two, in the language of its goal, say what was done or what stands in the way."

export const OUTCOME_SHOWN = "The workflow plugin has shown the user how the run ended."

const USERS_TO_ANSWER = "This is from the plugin, and only the user can answer it."

/** Whether the plugin has written this part of a chat's message. */
export const isPlugins = (text: string) =>
  [REPORT_INTRO, COMMAND_ASIDE, OUTCOME_SHOWN, USERS_TO_ANSWER].some((words) => text.includes(words))

export interface ReportMessage {
  text: string
  /** What the user sees in its place. */
  shown: string
}

/** A report that no call can carry as its result. */
export function reportMessage(report: string, shown = shownOf(report)): ReportMessage {
  return { text: `${REPORT_INTRO}\n${fence("workflow-report", report)}`, shown }
}

/** For an answer that is no run's report, such as an error or a plan. */
export const shownOf = (answer: string) => plain(cutMiddle(answer, 3000))

/** The question of a run in the background. */
export function heldMessage(question: string, runId: string): ReportMessage {
  const text = `${question}\nTo go on, type \`/workflow resume ${runId}\`. To stop it, type \`/workflow stop ${runId}\`.`
  return { text: `${text}\n${USERS_TO_ANSWER}`, shown: shownOf(text) }
}

const FREE_TIER =
  "OpenCode Zen's free models serve only requests that offer the shell and read tools, and this agent has neither"

/** Completes "The workflow agent". Zen's own words blame the client, which would mislead. */
export function failed(error: string): string {
  const cause = `failed: ${oneLine(error, 400).replace(/\.$/, "")}`
  return /FreeTierError|OpenCode's free tier/i.test(error) ? `${cause}. ${FREE_TIER}` : cause
}

/** `isOneOff`: the chat's model wrote the script, so it is the one to mend it. */
export const notRun = (error: string, isOneOff: boolean) =>
  `Nothing was run.\n${error}${isOneOff ? "\nNothing was spent. Mend the script, and hand all of it over again." : ""}`

export const wentOn = (cause: string) => `The workflow agent ${cause}. The run went on without it.`

export const neverOpened = (cause: string) =>
  `Nothing was run. The workflow agent ${cause}.\n` +
  "Asking it again is unlikely to help. The user can type `/workflow NAME [args]`, which works without that agent's " +
  "model, or set agent.workflow.model in opencode.json to another model."

export const notAsked = (question: string) =>
  `"${oneLine(question, 200)}" was not put to the user: only the workflow agent can put a question, and it did not. ` +
  "`opencode-workflow run` and `resume` ask in the terminal."

export const notApproved = (permission: string, what: string) =>
  `The user's approval is needed for ${permission} "${oneLine(what, 200)}", but OpenCode 1 can only ask once the ` +
  `workflow agent has made a call, and it made none. Allow it under permission.${permission} in opencode.json, or resume with \`opencode-workflow resume\`, which ` +
  "asks in the terminal."

export const notShown = (permission: string, what: string) =>
  `The user's approval is needed for ${permission} "${oneLine(what, 200)}", but OpenCode 1 does not pass a subagent's ` +
  `requests to an editor over ACP, so it was refused. Allow it under permission.${permission} in opencode.json, or resume with ` +
  "`opencode-workflow resume`, which asks in the terminal."

/** A reply that the workflow agent has acted on, without what it no longer needs. */
export function spentReply(output: string): string {
  try {
    return JSON.stringify({ ...JSON.parse(output), next: undefined, plan: undefined })
  } catch {
    return output
  }
}
