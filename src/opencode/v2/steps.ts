import type { Context } from "@opencode/plugin/promise/plugin"
import type { SessionContext } from "@opencode/plugin/promise/session"
import { STEP_MARK } from "./translate.ts"

// What holds for every step's session, whether a chat or the CLI has made it.

/** A background command would outlive its step, and on ending wake the worker again, outside any run. */
export async function refuseBackground(ctx: Context, call: { sessionID: string; input: unknown }): Promise<void> {
  const isBackground = call.input instanceof Object && "background" in call.input && call.input.background
  if (!isBackground || !(await isStep(ctx, call.sessionID))) return
  throw new Error("A workflow's step cannot leave a command running. Run it without background.")
}

/** The host tells a session that was moved to a worktree so, in a message before its prompt. */
export async function dropMoveNotice(ctx: Context, { sessionID, messages }: SessionContext): Promise<void> {
  const first = messages[0]?.content[0]
  const isNotice = first?.type === "text" && first.text.startsWith("The working directory has been changed to ")
  if (isNotice && messages[1]?.role === "user" && (await isStep(ctx, sessionID))) messages.shift()
}

/** The tool goes by the `edit` permission, so no rule can keep it from a worker that may edit. */
export async function dropWorktreeRemoval(ctx: Context, { sessionID, tools }: SessionContext): Promise<void> {
  if (tools.opencode_worktree_remove && (await isStep(ctx, sessionID))) delete tools.opencode_worktree_remove
}

async function isStep(ctx: Context, sessionID: string): Promise<boolean> {
  return (await ctx.session.get({ sessionID })).metadata?.[STEP_MARK] === true
}
