import { randomUUID } from "node:crypto"
import { once } from "node:events"
import { createServer, type IncomingMessage, type ServerResponse } from "node:http"
import type { AddressInfo } from "node:net"
import { text as readText } from "node:stream/consumers"
import { setTimeout as sleep } from "node:timers/promises"
import type { Version } from "../host/api.ts"
import { until } from "../wait.ts"
import { failure, inHostWords, type Player, type Response } from "./reply.ts"
import { type ModelRequest, type Role, readRequest } from "./request.ts"
import { DEFAULT_PLAYERS } from "./roles.ts"

const BYTES_PER_TOKEN = 4

export interface ModelScript extends Partial<Record<Role, Player>> {
  /** Before the first byte of each reply. */
  latencyMs?: number
  tokensPerSecond?: number
  /** A request beyond this many at once gets 429, with no retry-after. */
  maxConcurrent?: number
}

/** An OpenAI-compatible streaming model on loopback that says what a test tells it to. */
export class Model {
  requests: ModelRequest[] = []
  /** The most requests that it has served at once. */
  peak = 0
  /** What the script threw. */
  readonly faults: unknown[] = []
  #script: ModelScript = {}
  #serving = 0
  readonly #server = createServer((incoming, outgoing) => {
    this.#serve(incoming, outgoing).catch(() => outgoing.destroy())
  })

  private constructor(private readonly version: Version) {}

  static async start(version: Version): Promise<Model> {
    const model = new Model(version)
    await once(model.#server.listen(0, "127.0.0.1"), "listening")
    return model
  }

  get url(): string {
    return `http://127.0.0.1:${(this.#server.address() as AddressInfo).port}/v1`
  }

  /** Replaces the script, and forgets the requests so far. */
  play(script: ModelScript = {}): void {
    this.#script = script
    this.requests = []
    this.peak = 0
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
    const request = readRequest(await readText(incoming), incoming.headers)
    this.requests.push(request)
    outgoing.once("close", () => {
      request.endedAt = performance.now()
      request.aborted = !outgoing.writableEnded
    })
    const response = await this.#admit(request, outgoing)
    request.response = response
    if (!response.error) return this.#stream(request, response, outgoing)
    const { status, headers, ...error } = response.error
    outgoing.writeHead(status, { "content-type": "application/json", ...headers }).end(JSON.stringify({ error }))
  }

  async #admit(request: ModelRequest, outgoing: ServerResponse): Promise<Response> {
    const { maxConcurrent = Infinity, latencyMs, [request.role]: player } = this.#script
    if (request.role !== "title") {
      if (this.#serving >= maxConcurrent) return failure(429, "Rate limit reached: too many requests at once.")
      this.peak = Math.max(this.peak, ++this.#serving)
      outgoing.once("close", () => this.#serving--)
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

  async #stream(request: ModelRequest, response: Response, outgoing: ServerResponse): Promise<void> {
    const { text, calls = [], finish = calls.length > 0 ? "tool_calls" : "stop" } = response
    const { tokensPerSecond } = this.#script
    const send = (delta: object, end?: { finish_reason: string }, usage?: object) => {
      const chunk = { id: "scripted", model: request.model, choices: [{ index: 0, delta, ...end }], usage }
      outgoing.write(`data: ${JSON.stringify(chunk)}\n\n`)
    }
    const type = async (typed: string, delta: object) => {
      const bytes = Buffer.byteLength(typed)
      request.bytesOut += bytes
      if (tokensPerSecond) await sleep((1000 * bytes) / BYTES_PER_TOKEN / tokensPerSecond)
      send(delta)
    }
    outgoing.writeHead(200, { "content-type": "text/event-stream" })
    send({ role: "assistant" })
    for (const content of text?.match(tokensPerSecond ? /.{1,200}/gsu : /.+/gs) ?? []) await type(content, { content })
    for (const [index, call] of calls.entries()) {
      // The plugin must give the workflow agent its calls in the host's own words.
      const { tool, args } = request.role === "workflow" ? call : inHostWords(call, this.version)
      const called = { name: tool, arguments: JSON.stringify(args) }
      const id = `call_${randomUUID().slice(-12)}`
      await type(tool + called.arguments, { tool_calls: [{ index, id, type: "function", function: called }] })
    }
    if (response.silent) return
    if (response.breaksOff) return void (await response.breaksOff.finally(() => outgoing.destroy()))
    send({}, { finish_reason: finish }, usageOf(request, response))
    outgoing.end("data: [DONE]\n\n")
  }
}

function usageOf({ bytesIn, bytesOut }: ModelRequest, { usage }: Response): object {
  const tokens = (bytes: number) => Math.ceil(bytes / BYTES_PER_TOKEN)
  const { input = tokens(bytesIn), output = tokens(bytesOut), cacheRead = 0 } = usage ?? {}
  return {
    prompt_tokens: input + cacheRead,
    completion_tokens: output,
    total_tokens: input + cacheRead + output,
    prompt_tokens_details: { cached_tokens: cacheRead },
  }
}

/** The `provider` block of a config. Every model costs $1 for a million tokens in and $2 for a million out. */
export function providerConfig({ url }: Model): object {
  const model = (released: string, more?: object) => ({
    release_date: released,
    tool_call: true,
    cost: { input: 1, output: 2 },
    limit: { context: 2_000_000, output: 100_000 },
    ...more,
  })
  const variants = { low: { reasoningEffort: "low" }, high: { reasoningEffort: "high" } }
  const models = {
    default: model("2025-01-01"),
    other: model("2025-01-01"),
    thinker: model("2025-01-01", { variants }),
    "haiku-1": model("2024-01-01"),
    "haiku-2": model("2025-01-01"),
    "opus-1": model("2025-01-01"),
  }
  return { scripted: { npm: "@ai-sdk/openai-compatible", options: { baseURL: url, apiKey: "none" }, models } }
}
