import type { Check, ContractEvent, ContractEventOf, Flag, PutBack, SavedChanges } from "../engine/contract-events.ts"
import type { ContractContext } from "../engine/machine.ts"

type Type = ContractEvent["type"]

/** A contract's events, from all sittings, and what follows from them. */
export class History {
  readonly events: ContractEvent[]
  readonly #context: ContractContext

  constructor(context: ContractContext) {
    this.events = [...context.past]
    this.#context = context
  }

  record(event: ContractEvent): Promise<void> {
    this.events.push(event)
    return this.#context.record(event)
  }

  all<T extends Type>(type: T, events = this.events): ContractEventOf<T>[] {
    return events.filter((event): event is ContractEventOf<T> => event.type === type)
  }

  last<T extends Type>(type: T): ContractEventOf<T> | undefined {
    return this.all(type).at(-1)
  }

  /** The events after the last of a type; all of them if there is none. */
  since(type: Type): ContractEvent[] {
    return this.events.slice(this.events.findLastIndex((event) => event.type === type) + 1)
  }

  /** What the limits count. A crash or a stop does not renew them; resuming a contract that had given up does. */
  get attempt(): ContractEvent[] {
    return this.since("ended")
  }

  get round(): number {
    return this.last("round.started")?.round ?? 0
  }

  /** The round that a crash cut short before the guards had run. */
  get unguardedRound(): ContractEventOf<"round.started"> | undefined {
    return this.all("round.started", this.since("round.finished"))[0]
  }

  /** A merge that was begun, and neither confirmed nor taken back. */
  get openMerge(): ContractEventOf<"merging"> | undefined {
    const last = this.events.findLast(({ type }) => type === "merging" || type === "unmerged" || type === "ended")
    return last?.type === "merging" ? last : undefined
  }

  get passed(): ContractEventOf<"ended"> | undefined {
    return this.all("ended").find(({ status }) => status === "passed")
  }

  get baseline(): Check[] {
    return this.all("checked").findLast(({ stage }) => stage === "baseline")?.checks ?? []
  }

  get checks(): Check[] {
    return this.last("checked")?.checks ?? []
  }

  /** The work of all rounds so far. */
  get work(): SavedChanges | undefined {
    return workIn(this.events)
  }

  /** Of the checks as they last ran, if they were green. */
  get verified(): ContractEventOf<"verified"> | undefined {
    return this.all("verified", this.since("round.started")).at(-1)
  }

  get flags(): Flag[] {
    const rebuilt = rebuiltIn(this.events)
    const events = [...this.all("round.finished"), this.last("checked"), this.verified]
    const flags = events.flatMap((event) => event?.flags ?? []).filter(({ path }) => !rebuilt.has(path))
    return [...new Map(flags.map((flag) => [`${flag.kind} ${flag.path}`, flag])).values()]
  }

  /** What may have been the user's comes first. */
  get putBack(): PutBack[] {
    return putBackIn(this.events).sort((a, b) => Number(!a.mayBeYours) - Number(!b.mayBeYours))
  }
}

const rebuiltIn = (events: ContractEvent[]) =>
  new Set(events.flatMap((event) => ("rebuilt" in event && event.rebuilt) || []))

export const workIn = (events: ContractEvent[]) =>
  events.flatMap((event) => ("work" in event && event.work) || []).at(-1)

/** A worker that runs the tests writes what they write. Putting that back is not worth a word. */
export function putBackIn(events: ContractEvent[]): PutBack[] {
  const rebuilt = rebuiltIn(events)
  return events.flatMap((event) => ("putBack" in event ? event.putBack : [])).filter(({ path }) => !rebuilt.has(path))
}

export function spentIn(events: ContractEvent[]): { tokens: number; cost: number } {
  const paid = events.filter((event) => "tokens" in event)
  return {
    tokens: paid.reduce((sum, { tokens }) => sum + tokens, 0),
    cost: paid.reduce((sum, { cost }) => sum + cost, 0),
  }
}
