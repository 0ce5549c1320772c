import type { Context } from "@opencode/plugin/promise/plugin"
import type { HostEvent } from "./events.ts"

type Sessions = Context["session"]

/** What the driver needs of version 2. The plugin's context has most of it as it stands; http.ts gives the same over HTTP. */
export interface Api {
  directory: string
  session: Pick<
    Sessions,
    "create" | "get" | "update" | "move" | "switchAgent" | "switchModel" | "prompt" | "wait" | "interrupt" | "context"
  >
  instruct: Sessions["instructions"]["entry"]["put"]
  /** Resolves too if the request has been answered already. */
  reply(input: Parameters<Context["permission"]["reply"]>[0]): Promise<void>
  agents(): ReturnType<Context["agent"]["list"]>
  models(): ReturnType<Context["model"]["list"]>
  integrations(): ReturnType<Context["integration"]["list"]>
  skills(): ReturnType<Context["skill"]["list"]>
  servers(): ReturnType<Context["mcp"]["list"]>
  defaultModel(): ReturnType<Context["model"]["default"]>
  searchProviders(): ReturnType<Context["websearch"]["providers"]>
  pluginOptions(): Promise<unknown>
  /** Resolves once events flow. */
  listen(receive: (event: HostEvent) => void, lost: () => void): Promise<void>
}
