import type { Hooks, PluginInput, ToolDefinition } from "@opencode-ai/plugin"
import type { Config, Event } from "@opencode-ai/sdk/v2/types"
import * as z from "zod/mini"
import { logError } from "../../util/log.ts"
import { WORKFLOW_TOOLS } from "../../workflow-parse-tool.ts"
import { namesWorkflowAgent, WORKFLOW_AGENT } from "../agents/names.ts"
import type { Chats } from "./chats.ts"
import { configure, UNCONFIGURED } from "./config.ts"
import { requestHooks } from "./requests.ts"
import { shellHook } from "./shell.ts"
import { worktreeHooks } from "./worktree-hooks.ts"

/** The plugin on OpenCode 1. Until a workflow is asked for, it loads no more than it takes to say what it offers. */
export function createHooks(input: PluginInput, options: unknown): Hooks {
  let configured = UNCONFIGURED
  let chats: Chats | undefined
  const worktree = worktreeHooks(input.directory)

  async function loadChats(): Promise<Chats> {
    const { Chats } = await import("./chats.ts")
    chats ??= new Chats(input, options, configured)
    return chats
  }

  async function refuseNesting(sessionId: string) {
    const { data } = await input.client.session.get({ path: { id: sessionId } })
    if (!data?.parentID) return
    throw new Error('Subagent depth limit reached (1). Set "subagent_depth" to allow nested subagents.')
  }

  const tools = Object.entries(WORKFLOW_TOOLS).map(([name, { description, args }]): [string, ToolDefinition] => [
    name,
    {
      description,
      args: Object.fromEntries(
        Object.entries(args).map(([field, schema]) => [field, zodOf(schema)]),
      ) as unknown as ToolDefinition["args"],
      execute: async (given, context) => (await loadChats()).callTool(name, given, context),
    },
  ])

  return replaceEarlierCopy(input, {
    tool: Object.fromEntries(tools),
    async config(config) {
      configured = await configure(config as Config, input.directory)
    },
    async "command.execute.before"(call, output) {
      const command = configured.commands.find(({ name }) => name === call.command)
      if (command) await (await loadChats()).command(command.script, call, output)
    },
    async "chat.message"(call, output) {
      if (output.message.agent === WORKFLOW_AGENT) await loadChats()
      await chats?.message(call, output)
    },
    async "tool.execute.before"(call, output) {
      await requestHooks["tool.execute.before"](call, output)
      if (call.tool === "task" && configured.raisedDepth && !chats?.has(call.sessionID))
        await refuseNesting(call.sessionID)
      if (namesWorkflowAgent(output.args)) await loadChats()
      await chats?.beforeTool(call, output)
      await worktree.beforeTool(call, output.args)
    },
    "tool.execute.after": async (...args) => chats?.afterTool(...args),
    async "chat.params"(...args) {
      await chats?.beforeRequest(...args)
      await requestHooks["chat.params"](...args)
    },
    async "experimental.chat.system.transform"(...args) {
      chats?.trimSystem(...args)
      await requestHooks["experimental.chat.system.transform"](...args)
    },
    async "experimental.chat.messages.transform"(...args) {
      await chats?.editMessages(...args)
      await requestHooks["experimental.chat.messages.transform"](...args)
    },
    "experimental.compaction.autocontinue": async (...args) => chats?.afterCompaction(...args),
    "experimental.text.complete": async (...args) => chats?.afterText(...args),
    async "shell.env"(call, output) {
      await shellHook(call, output)
      await worktree.setEnvironment(call.cwd, output.env)
    },
    async event({ event }) {
      // The host does not wait for this hook, so it would not see an error.
      try {
        worktree.event(event as Event)
        chats?.event(event as Event)
      } catch (error) {
        logError(`The event ${event.type} could not be handled`, error)
      }
    },
    dispose: async () => chats?.dispose(),
  })
}

/** A plugin that is listed twice, globally and in the project, would have two copies that refuse each other's tickets. */
function replaceEarlierCopy(input: PluginInput, hooks: Hooks): Hooks {
  const key = Symbol.for("opencode-workflow-plugin")
  const earlier: Hooks = Reflect.get(input, key) ?? {}
  for (const name of Object.keys(earlier)) Reflect.deleteProperty(earlier, name)
  Reflect.set(input, key, hooks)
  return hooks
}

/** The host takes an optional argument only as a zod type. It lets any value through, as the tool reads them leniently. */
function zodOf(schema: object) {
  const type = z.unknown()
  type._zod.toJSONSchema = () => structuredClone(schema)
  return z.optional(type)
}
