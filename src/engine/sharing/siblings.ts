import { randomUUID } from "node:crypto"
import { deferred, unlessAborted } from "../../util/abort.ts"
import type { Clock } from "../../util/clock.ts"
import type { Gate, Visitor } from "../../util/gate.ts"
import { type Beginning, Beginnings } from "./beginnings.ts"
import { type Cut, chooseCuts } from "./cuts.ts"
import type { CacheRules, Layout } from "./layout.ts"

/** A request with no response by then is taken to have stalled. */
export const MAX_HOLD_MS = 10_000
/** A little less than the shortest time for which providers keep an entry. */
const CACHED_MS = 280_000
/** Less than this is not worth a wait, or a request of its own. */
const MIN_SAVING = 2000
/** Held steps give their slots to others, up to this many for each slot. With more, their entries could expire first. */
const HELD_PER_SLOT = 4
/** A busy key spills over to cold machines, which costs a few long conversations more than they save by sharing it. */
const KEYED_FROM = { steps: 8, size: 4000 }
/** OpenAI spills above about 15 requests a minute under one key, and a step makes two or more. */
const STEPS_A_KEY = { count: 8, withinMs: 60_000 }

/** What is known of a beginning in the provider's cache. */
interface Entry {
  /** The cuts with which it was sent. */
  cuts?: Beginning[]
  usedAt?: number
  /** A request for it alone has failed, and is not made again. */
  isGivenUp?: boolean
  /** A request that will store it. Resolves to whether it has. */
  storing?: Promise<boolean>
  /** The step that makes that request. */
  storedBy?: Visitor
}

/** What the provider keeps under one key. */
interface Cache {
  key: string
  isFurther: boolean
  entries: WeakMap<Beginning, Entry>
  /** When the latest steps were given it. */
  givenAt: number[]
}

/** A step that is about to send its first prompt. */
export interface Start {
  visitor: Visitor
  blocks: string[]
  /** The block that later steps are likely to have too. */
  expected?: number
  /** The session that the first block is a copy of. */
  copiedFrom?: string
  /** When the first block was last in a request, as the messages of another session. */
  copiedAt?: number
  /** Sends the text up to the layout's end alone. Calls `settle` as a step would. */
  warm(length: number, layout: Layout, settle: Settle): void
}

/** To be called with `true` when a request's response begins, and with `false` once it is clear that it will not soon. */
export type Settle = (hasBegun: boolean) => void

/** Resolves when the step, which has a slot, may send its prompt. */
export type TakeTurn = (start: Start, signal: AbortSignal) => Promise<{ layout: Layout; settle: Settle }>

interface Group {
  /** If keys spill, by the session that their steps start from. */
  caches: Map<string | undefined, Cache[]>
  beginnings: Beginnings
  /** Added when the next step starts: by then, all that the script made in one go are known. */
  joining: (() => unknown)[]
}

/** Has the steps of a run that begin alike pay once for what they share: one goes first, and the rest read its entry. */
export class Siblings {
  readonly #clock: Clock
  readonly #slots: Gate
  readonly #groups = new Map<string, Group>()
  #held = 0

  constructor(clock: Clock, slots: Gate) {
    this.#clock = clock
    this.#slots = slots
  }

  /** Called as soon as a step exists. `piecesOf` gives each block of its prompt, or a name for one that is not read yet. */
  join(rules: CacheRules, piecesOf: () => string[]): TakeTurn {
    const group: Group = this.#groups.get(rules.group) ?? {
      caches: new Map(),
      beginnings: new Beginnings(),
      joining: [],
    }
    this.#groups.set(rules.group, group)
    let pieces: string[] = []
    group.joining.push(() => {
      pieces = rules.marks > 0 ? piecesOf() : []
      group.beginnings.add(pieces)
    })
    return (start, signal) => {
      for (const add of group.joining.splice(0)) add()
      return this.#takeTurn({ rules, group, pieces, start, cache: this.#cacheFor(rules, group, start) }, signal)
    }
  }

  /** A group's steps have one cache, unless its key would spill. */
  #cacheFor({ needsKey, spills }: CacheRules, group: Group, { copiedFrom }: Start): Cache {
    const isLimited = needsKey && spills
    const source = isLimited ? copiedFrom : undefined
    const caches = group.caches.get(source) ?? []
    const now = this.#clock.now()
    const hasRoom = ({ givenAt }: Cache) => now - (givenAt.at(-STEPS_A_KEY.count) ?? -Infinity) > STEPS_A_KEY.withinMs
    let cache = isLimited ? caches.find(hasRoom) : caches[0]
    if (!cache) {
      cache = { key: randomUUID(), isFurther: caches.length > 0, entries: new WeakMap(), givenAt: [] }
      group.caches.set(source, [...caches, cache])
    }
    cache.givenAt = [...cache.givenAt, now].slice(-STEPS_A_KEY.count)
    return cache
  }

  async #takeTurn(step: Sibling, signal: AbortSignal): ReturnType<TakeTurn> {
    const { rules, start, cache } = step
    let hasWaited = false
    let isPatient = true
    for (;;) {
      const { cuts, cached, cold, key } = this.#survey(step)
      const isWorthIt = ({ at }: Cut) => at - cached >= MIN_SAVING && rules.fixedSize + at >= rules.minSize
      // A second wait costs the run no time as long as others can fill the slots.
      const mayWait = isPatient && (!hasWaited || this.#slots.queued >= this.#slots.limit)
      const awaited = cold.findLast((cut) => entryOf(cache, cut).storing && isWorthIt(cut))
      const [first] = cold
      if (awaited && mayWait) isPatient = await this.#stepAside(start, entryOf(cache, awaited), signal)
      else if (mayWait && first && rules.stores === "whole" && this.#paysToWarm(step, first, cached)) {
        const settle = this.#store(step, [first], cuts)
        const before = cuts.slice(0, cuts.indexOf(first)).map(({ at }) => at)
        start.warm(first.at, { cuts: before, key, isWarming: true }, settle)
        isPatient = (await unlessAborted(Promise.resolve(entryOf(cache, first).storing), signal)) ?? false
        entryOf(cache, first).isGivenUp = !isPatient
      } else {
        for (const beginning of step.group.beginnings.of(step.pieces)) beginning.sent++
        return this.#goAhead(step, cuts, cold, key)
      }
      hasWaited = true
    }
  }

  /** Where the step's prompt is cut, up to where the provider has it, and the parts after that. The fixed part ends at 0. */
  #survey({ rules, group, pieces, start, cache }: Sibling) {
    const { empty } = group.beginnings
    const expected = rules.stores === "marks" || start.copiedAt !== undefined ? start.expected : undefined
    const cuts = chooseCuts(
      group.beginnings,
      { blocks: start.blocks, pieces, expected },
      (at) => cache.entries.get(at)?.cuts,
    )
    const isShared = (cuts.findLast(({ beginning }) => beginning.count > 1)?.at ?? 0) >= KEYED_FROM.size
    const key = rules.needsKey && (isShared || empty.count >= KEYED_FROM.steps) ? cache.key : undefined
    const fixed = rules.stores === "whole" ? [] : [{ beginning: empty, at: 0 }]
    const parts = rules.needsKey && !key ? [] : [...fixed, ...cuts]
    const isRecent = (time = Number.NEGATIVE_INFINITY) => this.#clock.now() - time < CACHED_MS
    const isCopied = ({ beginning }: Cut) => !cache.isFurther && beginning.piece <= 0 && isRecent(start.copiedAt)
    const last = parts.findLastIndex((cut) => isRecent(entryOf(cache, cut).usedAt) || isCopied(cut))
    return { cuts, key, cached: parts[last]?.at ?? -rules.fixedSize, cold: parts.slice(last + 1) }
  }

  /** It pays for the new part once more, and each step then reads that at a tenth of the price. */
  #paysToWarm({ rules, cache }: Sibling, cut: Cut, cached: number): boolean {
    const { storing, isGivenUp } = entryOf(cache, cut)
    const [steps, size] = [cut.beginning.count - cut.beginning.sent, cut.at - cached]
    const saving = size * (0.9 * steps - 1) - 0.1 * (rules.fixedSize + cached)
    return !storing && !isGivenUp && rules.fixedSize + cut.at >= rules.minSize && saving >= MIN_SAVING
  }

  #goAhead(step: Sibling, cuts: Cut[], cold: Cut[], key: string | undefined) {
    const { rules, cache } = step
    // A request that can store only one part stores the most widely shared.
    const room = { prefix: Number.POSITIVE_INFINITY, marks: rules.marks, whole: 0 }[rules.stores]
    const unstored = cold.filter(({ at }) => at > 0).slice(room)
    const made = cuts.filter((cut) => !unstored.includes(cut) || entryOf(cache, cut).storing)
    const stored = cold.filter((cut) => !unstored.includes(cut))
    const settle = this.#store(step, stored, made)
    return {
      layout: {
        cuts: rules.stores === "prefix" ? [] : made.map(({ at }) => at),
        key,
        isFurtherKey: (key && cache.isFurther) || undefined,
      },
      settle: (hasBegun: boolean) => {
        // To read an entry keeps it alive.
        const read = made.findLast((cut) => !cold.includes(cut))
        if (hasBegun && read) entryOf(cache, read).usedAt = this.#clock.now()
        settle(hasBegun)
      },
    }
  }

  /** A request that is cut at `cuts` is on its way, and will store these `parts`. */
  #store({ cache, start }: Sibling, parts: Cut[], cuts: Cut[]): Settle {
    if (parts.length === 0) return () => {}
    const { promise, resolve } = deferred<boolean>()
    const cancelTimer = this.#clock.setTimer(MAX_HOLD_MS, () => resolve(false))
    const entries = parts.map((part) => {
      const entry = entryOf(cache, part)
      if (!entry.storing) Object.assign(entry, { storing: promise, storedBy: start.visitor })
      if (part.at > 0) entry.cuts ??= cuts.slice(0, cuts.indexOf(part) + 1).map(({ beginning }) => beginning)
      return entry
    })
    return (hasBegun) => {
      cancelTimer()
      for (const entry of entries) {
        if (hasBegun) entry.usedAt = this.#clock.now()
        if (entry.storing === promise) entry.storing = undefined
      }
      resolve(hasBegun)
    }
  }

  /** Waits, and lets another step have the slot meanwhile. */
  async #stepAside({ visitor }: Start, { storing, storedBy }: Entry, signal: AbortSignal): Promise<boolean> {
    const wait = async () => {
      const isStored = await unlessAborted(Promise.resolve(storing), signal)
      if (storedBy) visitor.waitedFor(storedBy.name)
      return isStored ?? false
    }
    if (this.#held >= HELD_PER_SLOT * this.#slots.limit) return wait()
    this.#held++
    return this.#slots.outside(signal, wait, visitor).finally(() => this.#held--)
  }
}

function entryOf({ entries }: Cache, { beginning }: Cut): Entry {
  const entry = entries.get(beginning) ?? {}
  entries.set(beginning, entry)
  return entry
}

interface Sibling {
  rules: CacheRules
  group: Group
  pieces: string[]
  start: Start
  cache: Cache
}
