import type { Check, ContractEvent, ContractEventOf, Flag, PutBack, SavedChanges } from "../engine/contract-events.ts"
import type { ContractContext } from "../engine/machine.ts"

type Type = ContractEvent["type"]

/** Journals keep no more of any list. */
export const MAX_LISTED = 200

/** A contract's events, from all executions, and what follows from them. */
export class History {
  readonly events: ContractEvent[]
  readonly #context: ContractContext

  constructor(context: ContractContext) {
    this.events = [...context.past]
    this.#context = context
  }

  record(event: ContractEvent): Promise<void> {
    for (const [key, list] of Object.entries(event))
      if (key !== "checks" && Array.isArray(list)) list.splice(MAX_LISTED)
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

  /** The rounds that were interrupted since the last one that was not. */
  get interruptedRounds(): number[] {
    const rounds = this.all("round.finished")
    return rounds.slice(rounds.findLastIndex(({ worker }) => worker !== "interrupted") + 1).map(({ round }) => round)
  }

  /** A merge that was begun, and neither confirmed nor taken back. */
  get openMerge(): ContractEventOf<"merging"> | undefined {
    const last = this.events.findLast(({ type }) => type === "merging" || type === "unmerged" || type === "ended")
    return last?.type === "merging" ? last : undefined
  }

  get passed(): ContractEventOf<"ended"> | undefined {
    return this.all("ended", this.sinceReopened ?? this.events).find(({ status }) => status === "passed")
  }

  /** The events since the user last sent work that had passed back, if they have. */
  get sinceReopened(): ContractEvent[] | undefined {
    const at = this.events.findLastIndex((event) => event.type === "started" && event.isReopened)
    return at < 0 ? undefined : this.events.slice(at)
  }

  get baseline(): Check[] {
    return this.all("checked").findLast(({ stage }) => stage === "baseline")?.checks ?? []
  }

  get checks(): Check[] {
    return this.last("checked")?.checks ?? []
  }

  /** Of the last round, if its checks were green. */
  get verified(): ContractEventOf<"verified"> | undefined {
    return this.all("verified", this.since("round.started")).at(-1)
  }

  get flags(): Flag[] {
    const excused = excusedIn(this.events)
    const raised = this.all("round.finished").flatMap(({ round, flags }) =>
      flags.filter(({ path }) => !excused.has(`${round} ${path}`)),
    )
    const flags = [...raised, ...(this.last("checked")?.flags ?? []), ...(this.verified?.flags ?? [])]
    return [...new Map(flags.map((flag) => [`${flag.kind} ${flag.path}`, flag])).values()]
  }

  /** What may have been the user's comes first. */
  get putBack(): PutBack[] {
    return putBackIn(this.events).sort((a, b) => Number(!a.mayBeYours) - Number(!b.mayBeYours))
  }
}

function excusedIn(events: ContractEvent[]): Set<string> {
  const all = events.filter((event) => event.type === "checked" || event.type === "verified")
  return new Set(all.flatMap((event) => event.excused?.map((path) => `${event.round} ${path}`) ?? []))
}

export type ChangesField = "work" | "built" | "written"

export function latestIn(events: ({ type: Type } & { [F in ChangesField]?: SavedChanges })[], field: ChangesField) {
  return events.findLast((event) => event[field])?.[field]
}

export function putBackIn(events: ContractEvent[]): PutBack[] {
  const excused = excusedIn(events)
  const all = events.filter((event) => "putBack" in event)
  return all.flatMap(({ round, putBack }) => putBack.filter(({ path }) => !excused.has(`${round} ${path}`)))
}

export function spentIn(events: ContractEvent[]): { tokens: number; cost: number } {
  const paid = events.filter((event) => "tokens" in event)
  const sum = (key: "tokens" | "cost") => paid.reduce((total, event) => total + event[key], 0)
  return { tokens: sum("tokens"), cost: sum("cost") }
}
