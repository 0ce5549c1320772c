import type { PluginModule } from "@opencode-ai/plugin"
import { createHooks } from "./opencode/v1/hooks.ts"

export default {
  id: "opencode-workflow-plugin",
  server: async (input, options) => createHooks(input, options),
} satisfies PluginModule
