/** How a provider's prompt cache treats a step's requests. Sizes are in characters. */
export interface CacheRules {
  /** Steps of different groups differ before their prompts begin, and so share nothing. */
  group: string
  /**
   * What a request leaves for others to read. `prefix`: any beginning of it. `marks`: a beginning that ends at a mark.
   * `whole`: only all of it, so a shared part has to be sent alone first.
   */
  stores: "prefix" | "marks" | "whole"
  /** Roughly, the tools and the system prompt. 0 if they are not worth waiting for. */
  fixedSize: number
  /** Nothing shorter is cached. */
  minSize: number
  /** How many beginnings, besides itself, one request can have stored. 0 if none of the prompt can be read. */
  marks: number
  /** Each session has a cache of its own unless it is given a key. */
  needsKey: boolean
  /** Requests under a busy key spill over to machines that have nothing cached. */
  spills?: boolean
}

/** How a step's first prompt is put to the provider. The text stays as it is. */
export interface Layout {
  /** Where the parts that other steps share end, in order. */
  cuts: number[]
  /** Requests with one key meet one cache. */
  key?: string
  /** The key holds even with a `copy`, which otherwise goes under its source's. */
  isFurtherKey?: boolean
  /** The request is only there to have its text cached. */
  isWarming?: boolean
  /** A later step may start from this one's conversation. */
  isSource?: boolean
  /** The prompt's first `length` characters are a copy of that session, whose own messages may take their place. */
  copy?: { sessionId: string; length: number; answer: string }
}
