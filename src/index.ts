import type { Context } from "@opencode/plugin/promise/plugin"
import type { PluginModule } from "@opencode-ai/plugin"

const version1 = () => import("./opencode/v1/hooks.ts")
const version2 = () => import("./opencode/v2/setup.ts")

export default {
  id: "opencode-workflow-plugin",
  /** OpenCode 1: the workflow agent through `Hooks.config`, and its tools through `Hooks.tool`. */
  server: async (input, options) => (await version1()).createHooks(input, options),
  /** OpenCode 2. Version 1 calls it too, with a context that has no tools. */
  setup: async (context) => ("tool" in context ? (await version2()).setup(context) : undefined),
} satisfies PluginModule & { setup(context: Context): unknown }
