import type { Context } from "@opencode/plugin/promise/plugin"
import { fromHostWord } from "./translate.ts"

/** Version 2's side of `worktree-tools.ts`, which is loaded with the first tool call. */
export async function addWorktreeHooks(ctx: Context): Promise<void> {
  const load = () => import("../permissions/worktree-tools.ts")
  await ctx.shell.hook("create.before", async ({ cwd, env }) => (await load()).setEnvironment(cwd, env))
  await ctx.tool.hook("execute.before", async ({ tool, sessionID, id, input }) => {
    const { beforeTool, holdsTurn, afterTool } = await load()
    const call = { id: `${sessionID} ${id}`, tool: fromHostWord(tool), input }
    await beforeTool(ctx.location.directory, call)
    // No hook follows a call that the user refuses or interrupts, but its session goes idle.
    const end = () => afterTool(call.id)
    if (holdsTurn(call.id)) void ctx.session.wait({ sessionID }).then(end, () => {})
  })
  await ctx.tool.hook("execute.after", async ({ tool, sessionID, id }) => {
    if (tool === "shell") (await load()).afterTool(`${sessionID} ${id}`)
  })
}
