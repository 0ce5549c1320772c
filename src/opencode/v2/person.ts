import type { Context } from "@opencode/plugin/promise/plugin"
import type { ToolContext } from "@opencode/plugin/promise/tool"
import { unlessAborted } from "../../abort.ts"
import { WORKFLOW_AGENT } from "../agents.ts"
import { askInSession } from "../chat/asking.ts"
import type { Call } from "../chat/surface.ts"
import type { Driver, Reply } from "../driver.ts"
import type { Person } from "../person.ts"
import { fromHostWord, toHostWord } from "./words.ts"

/** Puts the plugin's own requests in the workflow agent's session, whose rules say to ask. */
export function approveIn(ctx: Context, driver: Driver, agentId: string): Person["approve"] {
  return ({ sessionId, permission, patterns, always }, signal) => {
    // The TUI shows a worker's request itself, however deep the worker is. The answer aborts the signal.
    if (sessionId) return unlessAborted(new Promise<Reply>(() => {}), signal)
    // The session is allowed `subagent`, for its tickets.
    const action = permission === "task" ? "start subagent" : toHostWord(permission)
    const ask = () => ctx.permission.assert({ sessionID: agentId, action, resources: patterns, save: always })
    return askInSession({ driver, sessionId: agentId, permission: fromHostWord(action), ask }, signal)
  }
}

/** Runs the host's `question` tool with no model, and gives its metadata. The signal takes the question off the screen. */
export async function askIn(ctx: Context, sessionID: string, call: Call, signal: AbortSignal): Promise<unknown> {
  const tool = (await ctx.tool.list()).find(({ id }) => id === call.tool)
  const id = crypto.randomUUID()
  const context = { sessionID, agent: WORKFLOW_AGENT, messageID: `msg_${id}`, id, signal } as ToolContext
  try {
    return (await tool?.execute(call.args, context))?.metadata
  } catch (error) {
    if (isDismissal(error)) throw error
    return undefined
  }
}

/** `opencode run` too turns a question down, in words of its own. That means only that nobody is there. */
export const isDismissal = (error: unknown) => /^The user dismissed/.test(Object(error).message)
