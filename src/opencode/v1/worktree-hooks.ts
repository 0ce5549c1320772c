import type { Event } from "@opencode-ai/sdk/v2/types"

type Tools = typeof import("../permissions/worktree-tools.ts")
type HookCall = { tool: string; sessionID: string; callID: string }

/** Version 1's side of `worktree-tools.ts`, which is loaded with the first tool call. */
export function worktreeHooks(directory: string) {
  let tools: Tools | undefined
  const load = async () => (tools ??= await import("../permissions/worktree-tools.ts"))
  const idOf = ({ sessionID, callID }: HookCall) => `${sessionID} ${callID}`
  return {
    setEnvironment: async (cwd: string, env: Record<string, string>) => (await load()).setEnvironment(cwd, env),
    async beforeTool(call: HookCall, input: unknown) {
      await (await load()).beforeTool(directory, { id: idOf(call), tool: call.tool, input })
    },
    /** `tool.execute.after` is not called for a call that fails. */
    event(event: Event) {
      if (event.type !== "message.part.updated") return
      const { part } = event.properties
      if (part.type === "tool" && ["completed", "error"].includes(part.state.status)) tools?.afterTool(idOf(part))
    },
  }
}
