import type { Context } from "@opencode/plugin/promise/plugin"
import type { PluginModule } from "@opencode-ai/plugin"
import { LEAN_AGENT, SHAPES_REQUESTS } from "../agents/names.ts"
import { shellHook } from "../v1/shell.ts"
import { usersRegistry } from "./user-environment.ts"

/**
 * The part of the plugin that the CLI loads into a host that it starts: the hooks that shape steps' requests.
 * It offers no agent, tool or command, and so gets along with whatever copy of the whole plugin the user has.
 */
export default {
  id: "opencode-workflow-requests",
  server: async () => ({
    ...(await import("../v1/requests.ts")).requestHooks,
    "shell.env": shellHook,
    async config({ agent, mcp }) {
      // One that npx starts may need OpenCode's packages.
      for (const server of Object.values(mcp ?? {})) {
        if (server.type === "local") server.environment = { ...usersRegistry(), ...server.environment }
      }
      Object.assign(agent?.[LEAN_AGENT.name] ?? {}, SHAPES_REQUESTS)
    },
  }),
  async setup(context) {
    if (!("tool" in context)) return
    Object.assign(process.env, usersRegistry())
    await (await import("../v2/requests.ts")).addRequestHooks(context)
    await context.agent.transform((agents) => {
      agents.update(LEAN_AGENT.name, (agent) => void Object.assign(agent, SHAPES_REQUESTS))
    })
  },
} satisfies PluginModule & { setup(context: Context): unknown }
