import type { ProtocolName } from "../protocols/index.ts"
import type { Usage } from "../protocols/protocol.ts"
import { type Prefix, type Prompt, STEP_BYTES } from "./prompt.ts"

/** One provider's prompt cache, as its documentation describes it. */
export interface Provider {
  protocol: ProtocolName
  /** OpenCode fits its prompt, tools and cache marks to the model's id. */
  model: string
  /** A shorter prefix is not cached. */
  minTokens: number
  /** How long an entry lives after its last use. */
  minutes: number
  /** Against plain input. Without it, a write is reported and billed as plain input. */
  writePrice?: number
  /** The requests a minute that one machine takes for a key. The rest go to further machines, each with its own cache. */
  perMachine?: number
  /** The prefixes that a request looks for, and those that it stores. `wasSent` tells of earlier requests. */
  places(
    prefixes: Prefix[],
    prompt: Prompt,
    wasSent: (prefix: Prefix) => boolean,
  ): { reads: Prefix[]; writes: Prefix[] }
}

const LOOK_BACK_BLOCKS = 20
const LOOK_BACK_MARKS = 50
const WRITES_A_REQUEST = 4

const marksIn = (prefixes: Prefix[], { marksEnd }: Prompt) =>
  prefixes.filter((prefix) => prefix.piece?.isMarked || (marksEnd && prefix === prefixes.at(-1)))

const anyPrefix: Provider["places"] = (prefixes) => {
  const steps = prefixes.filter(({ bytes }) => bytes % STEP_BYTES === 0)
  return { reads: steps, writes: steps }
}

const openAi: Provider = { protocol: "responses", model: "gpt-5.5", minTokens: 1024, minutes: 5, places: anyPrefix }

export const PROVIDERS = {
  anthropic: {
    protocol: "anthropic",
    model: "claude-sonnet-4-6",
    minTokens: 1024,
    minutes: 5,
    writePrice: 1.25,
    places(prefixes, prompt) {
      const blocks = prefixes.filter(({ piece }) => piece)
      // A run of tool calls counts as one block, and so does a run of their results.
      const continues = (index: number) => {
        const type = blocks[index]?.piece?.type
        return type?.startsWith("tool_") && type === blocks[index - 1]?.piece?.type
      }
      let position = 0
      const positions = new Map(blocks.map((block, index) => [block, continues(index) ? position : ++position]))
      const reaches = (mark: Prefix, block: Prefix) =>
        block.bytes <= mark.bytes && Number(positions.get(mark)) - Number(positions.get(block)) < LOOK_BACK_BLOCKS
      const marks = marksIn(prefixes, prompt)
      return { reads: blocks.filter((block) => marks.some((mark) => reaches(mark, block))), writes: marks }
    },
  },
  "gpt-5.5": openAi,
  // OpenAI says that some requests above about 15 a minute overflow, but not how many. Here all do.
  "gpt-5.5-overflow": { ...openAi, perMachine: 15 },
  "gpt-5.6": {
    ...openAi,
    model: "gpt-5.6",
    minutes: 30,
    writePrice: 1.25,
    places: (prefixes, prompt) => ({
      // The end of each earlier message may have been an earlier turn's implicit mark.
      reads: prefixes
        .filter(({ piece }) => piece?.isMarked || (prompt.marksEnd && piece?.endsMessage))
        .slice(-LOOK_BACK_MARKS),
      writes: marksIn(prefixes, prompt).slice(-WRITES_A_REQUEST),
    }),
  },
  // DeepSeek also stores a unit at the end of the reply, and at intervals that it does not publish. Those are left out.
  deepseek: {
    protocol: "chat",
    model: "deepseek-v4-pro",
    minTokens: 64,
    minutes: 60,
    places: (prefixes, _, wasSent) => ({
      reads: prefixes,
      writes: [...prefixes.filter(wasSent).slice(-1), ...prefixes.slice(-1)],
    }),
  },
  gemini: { protocol: "gemini", model: "gemini-3.6-flash", minTokens: 4096, minutes: 5, places: anyPrefix },
} satisfies Record<string, Provider>

export type ProviderName = keyof typeof PROVIDERS

/** Dollars a million tokens, in the keys of OpenCode's config. All have one list price, so that only the rules differ. */
export const pricesOf = ({ writePrice = 1 }: Provider) => ({
  input: 3,
  output: 15,
  cache_read: 0.3,
  cache_write: 3 * writePrice,
})

export function dollarsOf(provider: Provider, { input, output, cacheRead, cacheWrite }: Usage): number {
  const price = pricesOf(provider)
  return (
    (input * price.input + output * price.output + cacheRead * price.cache_read + cacheWrite * price.cache_write) / 1e6
  )
}
