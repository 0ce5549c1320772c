import {
  type Check,
  type ContractEvent,
  type ContractEventOf,
  type Flag,
  type PutBack,
  type SavedChanges,
  wishesIn,
} from "../engine/contract-events.ts"

type Type = ContractEvent["type"]

/** A reviewer's "no", with the command that showed it. */
export type Objection = ContractEventOf<"reviewed"> & { command: string }

/** Journals keep no more of any list. */
export const MAX_LISTED = 200

/** A contract's events, from all executions, and what follows from them. */
export class History {
  readonly events: ContractEvent[]
  readonly #save: (event: ContractEvent) => Promise<void>

  constructor(past: readonly ContractEvent[], save: (event: ContractEvent) => Promise<void>) {
    this.events = [...past]
    this.#save = save
  }

  record(event: ContractEvent): Promise<void> {
    for (const [key, list] of Object.entries(event))
      if (key !== "checks" && key !== "runs" && Array.isArray(list)) list.splice(MAX_LISTED)
    this.events.push(event)
    return this.#save(event)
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

  /** Whether its last round was in the user's own tree. */
  get hasWorkedInPlace(): boolean {
    const at = this.events.findLastIndex(({ type }) => type === "round.started")
    return at >= 0 && !this.all("started", this.events.slice(0, at)).at(-1)?.worktree
  }

  /** The snapshot of its copy before any work. A stored run may have it only with the first round there. */
  get copiedFiles(): string | undefined {
    const at = this.events.findLastIndex((event) => event.type === "started" && event.isNew)
    const since = this.events.slice(Math.max(0, at))
    return this.all("started", since)[0]?.files ?? this.all("round.started", since)[0]?.files
  }

  /** What its earlier copies had brought into the user's tree, if anything. Work that was carried over is not among it. */
  get workBeforeCopy(): SavedChanges | undefined {
    let [work, before]: (SavedChanges | undefined)[] = []
    let isCarried = false
    for (const event of this.events) {
      if (event.type === "carried" || event.type === "rebased") isCarried = event.type === "carried"
      if (event.type === "started" && event.isNew && !isCarried) before = work
      work = latestWork([event]) ?? work
    }
    return before
  }

  /** Work that has left its old copy, and is not yet in the new one. */
  get carried(): SavedChanges | undefined {
    return this.all("carried", this.since("rebased")).at(-1)?.changes
  }

  /** The files that conflict with the user's changes, until a worker has finished with them. */
  get conflicts(): string[] {
    const isMended = this.all("round.finished", this.since("rebased")).some(({ worker }) => worker === "finished")
    return isMended ? [] : (this.last("rebased")?.conflicts ?? [])
  }

  /** The ignored files and folders that its rounds changed in a copy. */
  get stayedBehind(): string[] {
    return [...new Set(this.all("round.finished").flatMap(({ ignored = [] }) => ignored))]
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
    const last = this.events.findLast(({ type }) => ["merging", "unmerged", "applied", "ended"].includes(type))
    return last?.type === "merging" ? last : undefined
  }

  get passed(): ContractEventOf<"ended"> | undefined {
    // An attempt that is chosen has yet to pass once merged.
    const from = this.events.findLastIndex(
      (event) => event.type === "chosen" || (event.type === "started" && event.isReopened),
    )
    return this.all("ended", this.events.slice(from + 1)).find(({ status }) => status === "passed")
  }

  /** Whether it is one of several attempts at its mission. */
  get isAttempt(): boolean {
    return !!this.last("started")?.isAttempt
  }

  /** The events since the user last sent work that had passed back, if they have. */
  get sinceReopened(): ContractEvent[] | undefined {
    const at = this.events.findLastIndex((event) => event.type === "started" && event.isReopened)
    return at < 0 ? undefined : this.events.slice(at)
  }

  /** What the user has asked for beyond the mission: with `also`, or in sending work back. */
  wishes(events = this.events): string[] {
    return wishesIn(events)
  }

  get baseline(): Check[] {
    return this.all("checked").findLast(({ stage }) => stage === "baseline")?.checks ?? []
  }

  /** The commands that failed at the baseline by a test that was there. */
  get failedTests(): string[] {
    const { checks = [], unwritten = [] } = this.all("checked").findLast(({ stage }) => stage === "baseline") ?? {}
    return checks.flatMap(({ command, result }) => (result === "failed" && !unwritten.includes(command) ? command : []))
  }

  get checks(): Check[] {
    return this.last("checked")?.checks ?? []
  }

  /** Of the last round, if its checks were green. */
  get verified(): ContractEventOf<"verified"> | undefined {
    return this.all("verified", this.since("round.started")).at(-1)
  }

  /** Those that bind the work. The user's answer to a contest lifts the contested ones. */
  get objections(): Objection[] {
    const binding = new Map<string, Objection>()
    let contested: string[] = []
    for (const event of this.events) {
      if (event.type === "reviewed" && event.failure)
        binding.set(event.failure.command, { ...event, command: event.failure.command })
      if (event.type === "contested") contested = event.commands
      if (event.type === "started" && event.hint) for (const command of contested) binding.delete(command)
      if (event.type === "round.started" || event.type === "reviewed") contested = []
    }
    return [...binding.values()]
  }

  /** The reviewers' commands that bound the work once, and no longer do. */
  get lifted(): string[] {
    const binding = this.objections.map(({ command }) => command)
    const contested = this.all("contested").flatMap(({ commands }) => commands)
    return [...new Set(contested)].filter((command) => !binding.includes(command))
  }

  get flags(): Flag[] {
    const checked = this.all("checked").findLast(({ stage }) => stage !== "merge")
    return [...(this.verified?.flags ?? []), ...(checked?.flags ?? [])]
  }

  get putBack(): PutBack[] {
    return putBackIn(this.events)
  }
}

export function latestWork(events: ContractEvent[]): SavedChanges | undefined {
  return events.flatMap((event) => ("work" in event && event.work) || []).at(-1)
}

export function putBackIn(events: ContractEvent[]): PutBack[] {
  return events.flatMap((event) => ("putBack" in event ? event.putBack : []))
}

export function spentIn(events: ContractEvent[]): { tokens: number; cost: number } {
  const paid = events.filter((event) => "tokens" in event)
  const sum = (key: "tokens" | "cost") => paid.reduce((total, event) => total + event[key], 0)
  return { tokens: sum("tokens"), cost: sum("cost") }
}
