import type { Question } from "../../engine/host.ts"
import type { Options } from "../../options.ts"
import type { Clock } from "../../util/clock.ts"
import type { Driver, Rule } from "../driver.ts"
import type { User } from "../permissions/user.ts"
import type { ReportMessage } from "./messages.ts"
import type { OutputLimits } from "./output.ts"

/** A tool call that the workflow agent is to make. */
export interface ListedCall {
  tool: string
  args: Record<string, unknown>
}

/** The call that puts a question to the user. */
export function questionCall({ text, choices = [] }: Question): ListedCall {
  const options = choices.map((label) => ({ label, description: "" }))
  return { tool: "question", args: { questions: [{ question: text, header: "Workflow", options }] } }
}

/** On both versions, unless the config says otherwise. */
export const USUAL_OUTPUT_LIMITS = { maxBytes: 51_200, maxLines: 2000 }

/** What the chat layer needs of one OpenCode version, beyond its driver. */
export interface ChatAdapter {
  driver: Driver
  clock: Clock
  directory: string
  options: Options
  /** Whether the workflow agent may start subagents, with a tool that is the host's own. */
  canNest: boolean
  /** What the plugin has put at the end of the rules of the workflow agent's session. */
  addedRules: Rule[]
  outputLimits: OutputLimits
  /** The call that starts a subagent. */
  taskCall(task: { agent: string; description: string; prompt: string }): ListedCall
  toast(message: string, variant: "info" | "success" | "warning" | "error"): void
  /** Whether the user sees the permission requests of a chat's subagents. */
  showsRequests: boolean
  /** Whether the host itself tells a chat that its background subagent has ended, unless that was cancelled. */
  announcesEnd: boolean
  /** Adds a message to a chat. With `wake`, the chat's model answers it, on a host that can have it do so. */
  post(chatId: string, message: ReportMessage, wake: boolean): Promise<void>
  /** Asks for approvals in the workflow agent's session, on a host that needs no call of the agent for that. */
  approveIn?(sessionId: string): User["approve"]
  /** Takes the workflow agent's question off the screen, once its run is over. */
  withdrawQuestion(sessionId: string): Promise<unknown>
}
