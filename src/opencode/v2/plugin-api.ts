import type { Context } from "@opencode/plugin/promise/plugin"
import { logError } from "../../util/log.ts"
import type { Api } from "./api.ts"
import { EVENT_TYPES, type HostEvent } from "./events.ts"

/** Hands on the events of every folder, worktrees too, until `unloaded` aborts. */
export async function subscribe(
  ctx: Context,
  unloaded: AbortSignal,
  receive: (event: HostEvent) => void,
): Promise<void> {
  for await (const event of ctx.event.subscribe({ types: EVENT_TYPES, signal: unloaded })) receive(event)
}

export function pluginApi(ctx: Context, unloaded: AbortSignal): Api {
  return {
    directory: ctx.location.directory,
    session: ctx.session,
    instruct: ctx.session.instructions.entry.put,
    async reply(input) {
      // A request in another folder is not listed. It stays on the screen for the user to answer.
      const pending = await ctx.permission.list({ sessionID: input.sessionID })
      if (pending.some((request) => request.id === input.requestID)) await ctx.permission.reply(input)
    },
    agents: () => ctx.agent.list(),
    models: () => ctx.model.list(),
    integrations: () => ctx.integration.list(),
    skills: () => ctx.skill.list(),
    servers: () => ctx.mcp.list(),
    defaultModel: () => ctx.model.default(),
    searchProviders: () => ctx.websearch.providers(),
    pluginOptions: async () => ctx.options,
    listen: async (receive, lost) =>
      void subscribe(ctx, unloaded, receive)
        .catch((error) => unloaded.aborted || logError("OpenCode's events have stopped", error))
        .then(lost),
  }
}
