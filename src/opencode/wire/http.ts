import { once } from "node:events"
import type { IncomingMessage } from "node:http"
import { Readable } from "node:stream"

/** A server of either version, and the project's folder on it. */
export interface Endpoint {
  baseUrl: string
  headers: Record<string, string>
  fetch(request: Request): Promise<Response>
  directory: string
}

/** Node's own `fetch` gives up on a response after 300 s, and a turn can take hours. */
export function patientFetch(closed: AbortSignal): Endpoint["fetch"] {
  return async (request) => {
    const http = await (request.url.startsWith("https:") ? import("node:https") : import("node:http"))
    const body = Buffer.from(await request.arrayBuffer())
    const headers = Object.fromEntries(request.headers)
    const sent = http.request(request.url, { method: request.method, headers, signal: closed })
    // An error after the response has begun also ends the response's stream, and is met there.
    sent.on("error", () => {})
    const [response] = (await once(sent.end(body), "response")) as [IncomingMessage]
    const status = response.statusCode
    const stream = status === 204 ? void response.resume() : (Readable.toWeb(response) as ReadableStream)
    return new Response(stream, { status, headers: { "content-type": response.headers["content-type"] ?? "" } })
  }
}
