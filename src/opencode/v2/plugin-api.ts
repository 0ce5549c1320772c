import type { Context } from "@opencode/plugin/promise/plugin"
import type { Api } from "./api.ts"
import { EVENT_TYPES, type HostEvent } from "./events.ts"

/**
 * The host sets the plugin up once for each folder, and keeps a folder's events and permission requests to that
 * instance. A worker in a worktree is reached through the instance there, which may be another copy of this module.
 */
interface Instances {
  contexts: Map<string, Context>
  listeners: Set<(event: HostEvent) => void>
}

const SHARED = Symbol.for("opencode-workflow-plugin.instances")
const shared = globalThis as { [SHARED]?: Instances }
shared[SHARED] ??= { contexts: new Map(), listeners: new Set() }
const { contexts, listeners } = shared[SHARED]

/** Shares this folder's events with every instance, until `signal` aborts. */
export async function shareEvents(ctx: Context, signal: AbortSignal): Promise<void> {
  const { directory } = ctx.location
  contexts.set(directory, ctx)
  try {
    for await (const event of ctx.event.subscribe({ types: EVENT_TYPES, signal })) {
      for (const listener of listeners) listener(event)
    }
  } finally {
    if (contexts.get(directory) === ctx) contexts.delete(directory)
  }
}

export function onEvent(listener: (event: HostEvent) => void, signal: AbortSignal): void {
  listeners.add(listener)
  signal.addEventListener("abort", () => listeners.delete(listener))
}

/** `signal` aborts when the host unloads the plugin. */
export function pluginApi(ctx: Context, signal: AbortSignal): Api {
  return {
    directory: ctx.location.directory,
    session: ctx.session,
    instruct: ctx.session.instructions.entry.put,
    async reply(input, directory) {
      const { permission } = contexts.get(directory) ?? ctx
      const pending = await permission.list({ sessionID: input.sessionID })
      if (pending.some((request) => request.id === input.requestID)) await permission.reply(input)
    },
    agents: () => ctx.agent.list(),
    models: () => ctx.model.list(),
    defaultModel: () => ctx.model.default(),
    searchProviders: () => ctx.websearch.providers(),
    pluginOptions: async () => ctx.options,
    listen: async (receive) => onEvent(receive, signal),
    hears: (directory) => contexts.has(directory),
  }
}
