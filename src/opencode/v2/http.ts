import { dirname } from "node:path"
import type { ConfigEntry, SessionInfo } from "@opencode/client"
import { messageOf } from "../../util/errors.ts"
import { readEvents } from "../wire/events.ts"
import type { Endpoint } from "../wire/http.ts"
import { isThisPlugin } from "../wire/plugin-entry.ts"
import { HOST_GONE } from "../wire/turn.ts"
import type { Api } from "./api.ts"
import { V2Driver } from "./driver.ts"
import { EVENT_TYPES, type HostEvent } from "./events.ts"

/** The host waits 5 s for a folder's plugins to load, and then answers 503 with nothing done. */
const MAX_TRIES = 12

/** `environment`: what workers' shells get in place of the host's own. */
export function httpDriver(endpoint: Endpoint, environment?: NodeJS.ProcessEnv): V2Driver {
  const get =
    <Result>(route: string) =>
    () =>
      call<Result>(endpoint, "GET", `/api/${route}`)
  /** Most routes take the session's id in the path and the other fields in the body, and wrap a result in `data`. */
  const ofSession =
    (method: string, route: string) =>
    async <Result>({ sessionID, ...body }: { sessionID: string }) =>
      (await call<{ data: Result } | undefined>(endpoint, method, route.replace(":id", sessionID), body))
        ?.data as Result
  const setEnvironment = async (id: string) =>
    environment && call(endpoint, "PUT", `/api/session/${id}/environment`, { variables: environment })
  const create: Api["session"]["create"] = async (input) => {
    const { data } = await call<{ data: SessionInfo }>(endpoint, "POST", "/api/session", input)
    await setEnvironment(data.id)
    return data
  }
  const update: Api["session"]["update"] = async (input) => {
    await ofSession("PATCH", "/api/session/:id")(input)
    // The host that had it may have ended since.
    await setEnvironment(input.sessionID)
  }
  return new V2Driver({
    directory: endpoint.directory,
    session: {
      create,
      update,
      get: ofSession("GET", "/api/session/:id"),
      context: ofSession("GET", "/api/session/:id/context"),
      move: ofSession("POST", "/api/session/:id/move"),
      switchAgent: ofSession("POST", "/api/session/:id/agent"),
      switchModel: ofSession("POST", "/api/session/:id/model"),
      prompt: ofSession("POST", "/api/session/:id/prompt"),
      interrupt: ofSession("POST", "/api/session/:id/interrupt"),
      wait: ofSession("POST", "/api/experimental/session/:id/wait"),
    },
    instruct: ({ sessionID, key, value }) =>
      call(endpoint, "PUT", `/api/experimental/session/${sessionID}/instructions/entries/${key}`, { value }),
    async reply({ sessionID, requestID, decision }) {
      const response = await send(endpoint, "POST", `/api/session/${sessionID}/permission/${requestID}/reply`, {
        decision,
      })
      await (response.status === 404 ? response.text() : resultOf(response))
    },
    agents: get("agent"),
    models: get("model"),
    integrations: get("integration"),
    skills: get("skill"),
    servers: get("mcp"),
    defaultModel: get("model/default"),
    searchProviders: get("websearch/provider"),
    pluginOptions: async () => pluginOptions(await get<ConfigEntry[]>("config")(), endpoint.directory),
    async listen(receive, lost) {
      const response = await send(endpoint, "GET", `/api/event?${EVENT_TYPES.map((type) => `types=${type}`).join("&")}`)
      if (!response.ok) await resultOf(response)
      await new Promise<void>((connected) => {
        const take = (event: HostEvent | { type: "server.connected" }) =>
          event.type === "server.connected" ? connected() : receive(event)
        readEvents(response, take).finally(connected).then(lost, lost)
      })
    },
  })
}

function pluginOptions(config: ConfigEntry[], directory: string): unknown {
  const entries = config.flatMap((source) => {
    if (source.type !== "document") return []
    const entries = (source.info.plugins ?? []).map((entry) => (typeof entry === "string" ? { package: entry } : entry))
    return entries.filter((entry) => isThisPlugin(entry.package, source.path ? dirname(source.path) : directory))
  })
  return entries.at(-1)?.options
}

async function call<Result>(endpoint: Endpoint, method: string, route: string, body?: object): Promise<Result> {
  for (let tries = 1; ; tries++) {
    const response = await send(endpoint, method, route, body)
    if (response.status !== 503 || tries === MAX_TRIES) return resultOf(response)
    await response.text()
  }
}

async function send(
  { baseUrl, fetch, directory, ...endpoint }: Endpoint,
  method: string,
  route: string,
  body?: object,
): Promise<Response> {
  const headers = {
    ...endpoint.headers,
    "content-type": "application/json",
    "x-opencode-directory": encodeURIComponent(directory),
  }
  const request = new Request(baseUrl + route, {
    method,
    headers,
    body: method === "GET" ? undefined : JSON.stringify(body),
  })
  return fetch(request).catch((error: unknown) => {
    throw new Error(`${HOST_GONE} (${messageOf(error)})`)
  })
}

async function resultOf<Result>(response: Response): Promise<Result> {
  const text = await response.text()
  if (!response.ok) throw new Error(`OpenCode answered ${response.status}: ${text}`)
  return text ? JSON.parse(text) : (undefined as Result)
}
