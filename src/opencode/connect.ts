import { setMaxListeners } from "node:events"
import { messageOf, UserError } from "../util/errors.ts"
import type { Driver } from "./driver.ts"
import { tieWorkers } from "./server/attached.ts"
import { requireVersionOnPath, startServer } from "./server/start.ts"
import { requireVersion, VERSIONS_NEEDED } from "./versions.ts"
import { type Endpoint, patientFetch } from "./wire/http.ts"

const ANSWER_MS = 15_000

export interface Connection {
  driver: Driver
  /** Ends a host that was started for this connection. One that was attached to runs on. */
  close(): Promise<void>
}

export interface Target {
  directory: string
  /** A running server's URL. */
  attach?: string
  /** Calls the start-up off. It has no effect afterwards. */
  signal?: AbortSignal
}

/** Starts the `opencode` on PATH, or attaches to a server. Either may be of either version. */
export async function connect({
  directory,
  attach,
  signal = new AbortController().signal,
}: Target): Promise<Connection> {
  // The drivers load while the host starts.
  const [server, { V1Driver }, { httpDriver }] = await Promise.all([
    attach === undefined ? startServer(directory, signal) : undefined,
    import("./v1/driver.ts"),
    import("./v2/http.ts"),
  ])
  const closed = new AbortController()
  setMaxListeners(0, closed.signal)
  const close = async () => {
    closed.abort()
    await server?.close()
  }
  try {
    const address = server ? login(server.url, "opencode", server.password) : attachedAddress(attach ?? "")
    const endpoint = { ...address, directory, fetch: patientFetch(closed.signal) }
    const version = await majorVersion(address, signal)
    const driver =
      version === 1 ? new V1Driver({ ...endpoint, fed: false }) : httpDriver(endpoint, server && process.env)
    if (!server) tieWorkers(driver, version, endpoint, closed.signal)
    return { driver, close }
  } catch (error) {
    await close()
    if (server && !signal.aborted) await requireVersionOnPath()
    throw error
  }
}

type Address = Pick<Endpoint, "baseUrl" | "headers">

function login(baseUrl: string, user: string, password: string | undefined): Address {
  const authorization = `Basic ${Buffer.from(`${user}:${password}`).toString("base64")}`
  return { baseUrl, headers: password ? { authorization } : {} }
}

function attachedAddress(given: string): Address {
  const full = given.includes("://") ? given : `http://${given}`
  const url = URL.canParse(full) ? new URL(full) : undefined
  if (!url || !/^https?:$/.test(url.protocol)) {
    throw new UserError(`--attach needs a server's URL, such as http://127.0.0.1:4096, and got "${given}".`)
  }
  const { OPENCODE_PASSWORD, OPENCODE_SERVER_PASSWORD, OPENCODE_SERVER_USERNAME } = process.env
  return login(
    url.origin + url.pathname.replace(/\/$/, ""),
    decodeURIComponent(url.username) || OPENCODE_SERVER_USERNAME || "opencode",
    decodeURIComponent(url.password) || OPENCODE_PASSWORD || OPENCODE_SERVER_PASSWORD,
  )
}

async function majorVersion(address: Address, signal: AbortSignal): Promise<1 | 2> {
  const first = await versionAt(address, "/global/health", signal)
  const version = first ?? (await versionAt(address, "/api/info", signal))
  if (version === undefined) {
    throw new UserError(`${address.baseUrl} is not an OpenCode server, or is too old for workflows. ${VERSIONS_NEEDED}`)
  }
  requireVersion(version)
  return first === undefined ? 2 : 1
}

/** Each version answers the other's route with its web page. */
async function versionAt(
  { baseUrl, headers }: Address,
  route: string,
  signal: AbortSignal,
): Promise<string | undefined> {
  const fetch = patientFetch(AbortSignal.any([signal, AbortSignal.timeout(ANSWER_MS)]))
  const response = await fetch(new Request(baseUrl + route, { headers })).catch((error: unknown) => {
    throw new UserError(
      `Cannot reach OpenCode at ${baseUrl} (${messageOf(error)}). ` +
        "Check the URL, or start a server with `opencode serve`. Without --attach, one is started for the run.",
    )
  })
  const body: unknown = await response.json().catch(() => undefined)
  if (response.status === 401) {
    throw new UserError(`The server at ${baseUrl} wants its password. Put the right one in OPENCODE_SERVER_PASSWORD.`)
  }
  return body instanceof Object && "version" in body ? String(body.version) : undefined
}
