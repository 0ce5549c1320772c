import type { Context } from "@opencode/plugin/promise/plugin"
import { unlessAborted } from "../../util/abort.ts"
import { askInSession } from "../chat/asking.ts"
import type { Driver, Reply } from "../driver.ts"
import type { User } from "../permissions/user.ts"
import { fromHostWord, toHostWord } from "./translate.ts"

/** Puts the plugin's own requests in the workflow agent's session, whose rules say to ask. */
export function approveIn(ctx: Context, driver: Driver, agentId: string): User["approve"] {
  const chatOf = async (id: string): Promise<string> => {
    const { parentId } = await driver.session(id)
    return parentId ? chatOf(parentId) : id
  }
  return async ({ sessionId, isReopened, permission, patterns, always, edits, lasts }, signal) => {
    // The TUI shows the request of a chat's worker itself, however deep the worker is. The answer aborts the signal.
    const isShown = sessionId && (!isReopened || (await chatOf(sessionId)) === (await chatOf(agentId)))
    if (isShown) return unlessAborted(new Promise<Reply>(() => {}), signal)
    // The session is allowed `subagent`, for its tickets.
    const action = permission === "task" ? "start subagent" : toHostWord(permission)
    // The TUI shows only these. As a comment, the remark still matches what "always" has saved.
    const resources = lasts ? patterns.with(-1, `${patterns.at(-1)} # ${lasts}`) : patterns
    const diff = edits && { metadata: { files: edits } }
    const ask = () => ctx.permission.assert({ sessionID: agentId, action, resources, save: always, ...diff })
    return askInSession({ driver, sessionId: agentId, permission: fromHostWord(action), ask }, signal)
  }
}
