import type { Event } from "@opencode-ai/sdk/v2/types"
import { importLater } from "../../package-root.ts"

type Shell = typeof import("../worktree-shell.ts")
type Call = { tool: string; sessionID: string; callID: string }

/** Version 1's side of `worktree-shell.ts`, which is loaded with the first command. */
export function worktreeHooks(directory: string) {
  let shell: Shell | undefined
  const load = async () => (shell ??= await importLater<Shell>("opencode/worktree-shell.ts"))
  const idOf = ({ sessionID, callID }: Call) => `${sessionID} ${callID}`
  return {
    setEnvironment: async (cwd: string, env: Record<string, string>) => (await load()).setEnvironment(cwd, env),
    async beforeTool(call: Call, args: unknown) {
      if (call.tool === "bash") await (await load()).beforeCommand(directory, idOf(call), args)
    },
    /** `tool.execute.after` is not called for a call that fails. */
    event(event: Event) {
      if (event.type !== "message.part.updated") return
      const { part } = event.properties
      if (part.type === "tool" && ["completed", "error"].includes(part.state.status)) shell?.afterCommand(idOf(part))
    },
  }
}
