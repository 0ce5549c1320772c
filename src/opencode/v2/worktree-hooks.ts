import type { Context } from "@opencode/plugin/promise/plugin"
import { importLater } from "../../package-root.ts"

/** Version 2's side of `worktree-shell.ts`, which is loaded with the first command. */
export async function addWorktreeHooks(ctx: Context): Promise<void> {
  const load = () => importLater<typeof import("../worktree-shell.ts")>("opencode/worktree-shell.ts")
  await ctx.shell.hook("create.before", async ({ cwd, env }) => (await load()).setEnvironment(cwd, env))
  await ctx.tool.hook("execute.before", async ({ tool, sessionID, id, input }) => {
    if (tool === "shell") await (await load()).beforeCommand(ctx.location.directory, `${sessionID} ${id}`, input)
  })
  await ctx.tool.hook("execute.after", async ({ tool, sessionID, id }) => {
    if (tool === "shell") (await load()).afterCommand(`${sessionID} ${id}`)
  })
}
