import { once } from "node:events"
import { createServer, type IncomingMessage, type ServerResponse } from "node:http"
import type { AddressInfo } from "node:net"
import { text as readText } from "node:stream/consumers"
import { setTimeout as sleep } from "node:timers/promises"
import { DONE } from "../../../src/engine/answer/tags.ts"
import type { Version } from "../host/api.ts"
import { until } from "../wait.ts"
import { answerOf } from "./answer.ts"
import { type Charge, PromptCache } from "./billing/cache.ts"
import { BYTES_PER_TOKEN } from "./billing/prompt.ts"
import { PROVIDERS, type Provider, type ProviderName } from "./billing/providers.ts"
import { DEFAULT_PROTOCOL, PROTOCOL_BY_NAME } from "./protocols/index.ts"
import type { Protocol } from "./protocols/protocol.ts"
import { failure, type Player, type Response } from "./reply.ts"
import { type ModelRequest, type Role, readRequest } from "./request.ts"
import { DEFAULT_PLAYERS } from "./roles.ts"

export interface ModelScript extends Partial<Record<Role, Player>> {
  /** Before the first byte of each reply. */
  latencyMs?: number
  tokensPerSecond?: number
  /** A request beyond this many at once gets 429, with no retry-after. */
  maxConcurrent?: number
  /** A request beyond this many at once waits its turn in silence, with no headers, as on llama.cpp or Ollama. */
  slots?: number
}

/** A streaming model on loopback that says what a test tells it to, and refuses what its API would refuse. */
export class Model {
  requests: ModelRequest[] = []
  /** The most requests that it has served at once. */
  peak = 0
  /** What the script threw. */
  readonly faults: unknown[] = []
  /** Why the API refused each request that it did, since the last `play`. */
  refused: string[] = []
  #script: ModelScript = {}
  #cache?: PromptCache
  #serving = 0
  /** Each lets a waiting request in. */
  readonly #queue = new Set<() => void>()
  readonly #server = createServer((incoming, outgoing) => {
    this.#serve(incoming, outgoing).catch(() => outgoing.destroy())
  })

  private constructor(
    private readonly version: Version,
    readonly protocol: Protocol,
    readonly provider?: Provider,
  ) {
    this.play()
  }

  static async start(version: Version, protocol = DEFAULT_PROTOCOL, provider?: Provider): Promise<Model> {
    const model = new Model(version, PROTOCOL_BY_NAME[protocol], provider)
    await once(model.#server.listen(0, "127.0.0.1"), "listening")
    return model
  }

  /** A model with that provider's API, model id, prices and prompt cache. */
  static billing(version: Version, name: ProviderName): Promise<Model> {
    return Model.start(version, PROVIDERS[name].protocol, PROVIDERS[name])
  }

  get url(): string {
    return `http://127.0.0.1:${(this.#server.address() as AddressInfo).port}/v1`
  }

  /** Replaces the script, and forgets the requests so far and what they cached. */
  play(script: ModelScript = {}): void {
    this.#script = script
    this.requests = []
    this.refused = []
    this.peak = 0
    this.#cache = this.provider && new PromptCache(this.provider)
  }

  of(role: Role): ModelRequest[] {
    return this.requests.filter((request) => request.role === role)
  }

  /** The requests that are still waiting for their reply. */
  get open(): ModelRequest[] {
    return this.requests.filter((request) => request.endedAt === undefined)
  }

  waitFor(role: Role, count = 1): Promise<ModelRequest[]> {
    return until(`${count} ${role} request(s)`, () => this.of(role).length >= count && this.of(role))
  }

  close(): void {
    this.#server.close().closeAllConnections()
  }

  async #serve(incoming: IncomingMessage, outgoing: ServerResponse): Promise<void> {
    const raw = await readText(incoming)
    const sent: unknown = JSON.parse(raw)
    const conversation = this.protocol.read(sent, incoming.url ?? "")
    const model = conversation.model.slice(this.protocol.family.length)
    const request = readRequest({ ...conversation, model }, raw, incoming.headers)
    this.requests.push(request)
    outgoing.once("close", () => {
      request.endedAt = performance.now()
      request.aborted = !outgoing.writableEnded
    })
    const [fault] = this.protocol.faults(sent)
    if (fault) this.refused.push(`${request.role}: ${fault}`)
    const charge = this.#cache?.charge(this.protocol.prompt(sent), model)
    const response = fault ? failure(400, fault) : await this.#admit(request, outgoing)
    request.response = response
    if (!response.error) return this.#stream(request, response, outgoing, charge)
    const { status, headers, body = this.protocol.errorBody(response.error) } = response.error
    outgoing.writeHead(status, { "content-type": "application/json", ...headers }).end(JSON.stringify(body))
  }

  async #admit(request: ModelRequest, outgoing: ServerResponse): Promise<Response> {
    const { maxConcurrent = Infinity, latencyMs, [request.role]: player } = this.#script
    if (request.role !== "title") {
      if (this.#serving >= maxConcurrent) return failure(429, "Rate limit reached: too many requests at once.")
      await this.#slot(outgoing)
    }
    if (latencyMs) await sleep(latencyMs)
    try {
      const reply = (await player?.(request)) ?? DEFAULT_PLAYERS[request.role](request)
      return typeof reply === "string" ? { text: reply } : reply
    } catch (error) {
      this.faults.push(error)
      return failure(400, `The model's script threw: ${error}`)
    }
  }

  /** Resolves when the request's turn comes, and never if the host hangs up first. */
  #slot(outgoing: ServerResponse): Promise<void> {
    const advance = () => {
      for (const enter of this.#queue) if (this.#serving < (this.#script.slots ?? Infinity)) enter()
    }
    return new Promise((resolve) => {
      const enter = () => {
        this.#queue.delete(enter)
        this.peak = Math.max(this.peak, ++this.#serving)
        resolve()
      }
      outgoing.once("close", () => {
        if (!this.#queue.delete(enter)) this.#serving--
        advance()
      })
      this.#queue.add(enter)
      advance()
    })
  }

  async #stream(request: ModelRequest, response: Response, outgoing: ServerResponse, charge?: Charge): Promise<void> {
    const { tokensPerSecond } = this.#script
    charge?.store()
    const answer = answerOf(
      request,
      withMark(request, response),
      this.version,
      tokensPerSecond !== undefined,
      charge?.tokens,
    )
    const events = [...this.protocol.stream(answer)]
    if (response.lastEvent) events.push({ data: response.lastEvent })
    const pieceMs = (response.typingMs ?? 0) / events.filter(({ typed }) => typed).length
    outgoing.writeHead(200, { "content-type": "text/event-stream" }).flushHeaders()
    for (const { name, data, typed } of events) {
      if (typed && pieceMs) await sleep(pieceMs)
      if (typed && tokensPerSecond) await sleep((1000 * Buffer.byteLength(typed)) / BYTES_PER_TOKEN / tokensPerSecond)
      if (outgoing.destroyed) return
      if (data === undefined) continue
      outgoing.write(
        `${name ? `event: ${name}\n` : ""}data: ${typeof data === "string" ? data : JSON.stringify(data)}\n\n`,
      )
    }
    if (response.breaksOff) await response.breaksOff.finally(() => outgoing.destroy())
    else if (!response.silent) outgoing.end()
  }
}

function withMark({ role, messages }: ModelRequest, response: Response): Response {
  const { text = "", unmarked, calls, finish = "stop", ends, silent, breaksOff, lastEvent } = response
  const isAsked = role === "worker" && messages.some(({ role, text }) => role === "user" && text.includes(DONE))
  const isLast = finish === "stop" && !(calls?.length || ends || silent || breaksOff || lastEvent)
  const isAnswer = text.trim() && !unmarked && !text.includes("<cannot>") && !text.endsWith(DONE)
  return isAsked && isLast && isAnswer ? { ...response, text: `${text}\n${DONE}` } : response
}
