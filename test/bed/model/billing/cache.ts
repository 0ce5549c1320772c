import type { Usage } from "../protocols/protocol.ts"
import { BYTES_PER_TOKEN, type Prefix, type Prompt, prefixesOf } from "./prompt.ts"
import type { Provider } from "./providers.ts"

const MINUTE = 60_000

export interface Charge {
  tokens: Omit<Usage, "output">
  /** Call it when the response begins. Until then, no other request can read what this one writes. */
  store(): void
}

const tokensIn = (prefix?: Prefix) => Math.ceil((prefix?.bytes ?? 0) / BYTES_PER_TOKEN)

export class PromptCache {
  readonly #usedAt = new Map<string, number>()
  readonly #sent = new Set<string>()
  /** When each request came, by key and machine. */
  readonly #arrivals = new Map<string, number[]>()

  constructor(
    private readonly provider: Provider,
    private readonly now = () => performance.now(),
  ) {}

  /** Call it when the request arrives. */
  charge(prompt: Prompt, model: string): Charge {
    const { minTokens, minutes, writePrice, places } = this.provider
    const prefixes = prefixesOf(prompt, this.#machineFor(`${model} ${prompt.key}`))
    const { reads, writes } = places(prefixes, prompt, ({ id }) => this.#sent.has(id))
    const hits = reads.filter(({ id }) => this.now() - (this.#usedAt.get(id) ?? -Infinity) < minutes * MINUTE)
    const stored = writes.filter((prefix) => tokensIn(prefix) >= minTokens)
    const cacheRead = tokensIn(hits.at(-1))
    const cacheWrite = writePrice ? Math.max(0, tokensIn(stored.at(-1)) - cacheRead) : 0
    return {
      tokens: { input: tokensIn(prefixes.at(-1)) - cacheRead - cacheWrite, cacheRead, cacheWrite },
      store: () => {
        for (const { id } of [...hits, ...stored]) this.#usedAt.set(id, this.now())
        for (const { id } of prefixes) this.#sent.add(id)
      },
    }
  }

  #machineFor(key: string): string {
    for (let number = 0; ; number++) {
      const machine = `${key} ${number}`
      const recent = this.#arrivals.get(machine)?.filter((time) => this.now() - time < MINUTE) ?? []
      if (recent.length >= (this.provider.perMachine ?? Infinity)) continue
      this.#arrivals.set(machine, [...recent, this.now()])
      return machine
    }
  }
}

/** What a perfect cache would charge: text that recurs is written once and then read, and the rest is plain input. */
export function floorOf(prompts: Prompt[]): Omit<Usage, "output"> {
  const parts = new Map<string, { tokens: number; uses: number }>()
  for (const prefixes of prompts.map((prompt) => prefixesOf(prompt))) {
    for (const [index, { id, bytes }] of prefixes.entries()) {
      const tokens = (bytes - (prefixes[index - 1]?.bytes ?? 0)) / BYTES_PER_TOKEN
      parts.set(id, { tokens, uses: (parts.get(id)?.uses ?? 0) + 1 })
    }
  }
  const total = { input: 0, cacheRead: 0, cacheWrite: 0 }
  for (const { tokens, uses } of parts.values()) {
    total[uses === 1 ? "input" : "cacheWrite"] += tokens
    total.cacheRead += tokens * (uses - 1)
  }
  return total
}
