import type { Context } from "@opencode/plugin/promise/plugin"
import type { PluginModule } from "@opencode-ai/plugin"

export default {
  id: "opencode-workflow-plugin",
  /** OpenCode 1. */
  server: async (input, options) => (await import("./opencode/v1/hooks.ts")).createHooks(input, options),
  /** OpenCode 2. Version 1 calls it too, with a context that has no tools. */
  setup: async (context) => ("tool" in context ? (await import("./opencode/v2/setup.ts")).setup(context) : undefined),
} satisfies PluginModule & { setup(context: Context): unknown }
