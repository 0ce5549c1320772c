import { once } from "node:events"
import { createServer, request } from "node:http"
import type { AddressInfo } from "node:net"
import { pipeline } from "node:stream"
import { text } from "node:stream/consumers"
import { chat } from "../../bed/model/protocols/chat.ts"
import { type ModelRequest, readRequest } from "../../bed/model/request.ts"

export interface Exchange extends ModelRequest {
  /** The server's reply so far, as it was sent. */
  reply: string
}

/** Passes every request on to `target` unchanged, and notes whose it was, which the server's log cannot tell. */
export async function startTap(target: string, onEnd: (exchange: Exchange) => void) {
  const exchanges: Exchange[] = []
  const server = createServer(async (incoming, outgoing) => {
    const { url = "", method, headers } = incoming
    const raw = await text(incoming)
    const exchange = { ...readRequest(chat.read(JSON.parse(raw), url), raw, headers), reply: "" }
    exchanges.push(exchange)
    const passed = request(target + url, { method, headers, agent: false }, (reply) => {
      outgoing.writeHead(reply.statusCode ?? 502, reply.headers).flushHeaders()
      reply.setEncoding("utf8").on("data", (piece: string) => {
        exchange.reply += piece
      })
      pipeline(reply, outgoing, () => {})
    })
    passed.on("error", () => outgoing.destroy()).end(raw)
    outgoing.once("close", () => {
      exchange.endedAt = performance.now()
      exchange.aborted = !outgoing.writableEnded
      passed.destroy()
      onEnd(exchange)
    })
  })
  await once(server.listen(0, "127.0.0.1"), "listening")
  const url = `http://127.0.0.1:${(server.address() as AddressInfo).port}`
  return { url, exchanges, close: () => server.close().closeAllConnections() }
}
