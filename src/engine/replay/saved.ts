import { hashOf } from "../../util/fingerprint.ts"
import { append } from "../../util/lists.ts"
import type { ContractEvent } from "../contract-events.ts"
import type { RunEvent } from "../events.ts"
import { commandsToRetry } from "./failed-commands.ts"
import { Sessions } from "./sessions.ts"

/** How a call ended. The script is given these one at a time, in `order`. */
export interface Ending {
  /** The place of its event in the journal. */
  order: number
  at: number
  outputTokens: number
  changedFiles: boolean
}

export type SavedResult = Ending & { value: unknown }

export const digest = (value: unknown) => hashOf(value).slice(0, 16)

/** Its paths start from the contract's own folder. */
function workThatPassed(past: ContractEvent[] = []): string[] {
  const passed = past.filter((event) => event.type === "ended").findLast(({ status }) => status === "passed")
  return passed?.files.map(({ path }) => path) ?? []
}

const feedbackIn = (past: ContractEvent[] = []) => past.filter((event) => event.type === "started" && event.isReopened)

const takesNoHint = ({ type }: ContractEvent) => type === "passed-over" || type === "crossed"

/** What earlier executions of a run left that this one can use, and the ids by which it is found. */
export class Saved {
  readonly sessions: Sessions
  /** The user's hint is about the `agent()` steps that they named, and so not for contracts. */
  readonly isHintFeedback: boolean
  readonly contracts = new Map<string, ContractEvent[]>()
  /** The steps that the user has named, by themselves or by a step of theirs; with only a hint, a run's only contract. */
  readonly redone: Set<string>
  /** The steps that were still in flight when their execution ended. */
  readonly unfinished = new Set<string>()
  readonly #results = new Map<string, SavedResult>()
  /** The ids that identical steps had, latest first, by their digest and the step that they came after. */
  readonly #twins = new Map<string, string[]>()
  readonly #occurrences = new Map<string, number>()
  readonly #taken = new Set<string>()

  /** `events`: up to the start of this execution. `from`: the labels of the steps that the user wants run again. */
  constructor(events: readonly RunEvent[], from: string[] = [], hint?: string) {
    this.sessions = new Sessions(events)
    const named = events.filter((event) => event.type === "step.queued").filter(({ label }) => from.includes(label))
    this.isHintFeedback = named.length > 0 && named.every(({ kind, parent }) => kind === "agent" && !parent)
    const outputTokens = new Map<string, number>()
    const afters = new Map<string, string | undefined>()
    for (const [order, event] of events.entries()) {
      if (!("id" in event)) continue
      const { id, at } = event
      switch (event.type) {
        case "step.queued":
          outputTokens.delete(id)
          afters.set(id, event.after)
          break
        case "step.started":
          this.#results.delete(id)
          this.unfinished.add(id)
          break
        case "step.undone":
          this.#results.delete(id)
          // One that has passed would only run its checks. Any other goes on with rounds, whatever the files hold.
          if (
            workThatPassed(this.contracts.get(id)).some((path) =>
              event.files.some((file) => `/${file}`.endsWith(`/${path}`)),
            )
          )
            this.contracts.set(id, feedbackIn(this.contracts.get(id)))
          break
        case "step.used":
          outputTokens.set(id, (outputTokens.get(id) ?? 0) + event.usage.output)
          break
        case "step.finished": {
          const { changedFiles, outcome } = event
          this.unfinished.delete(id)
          if (outcome.status !== "done") break
          this.#results.set(id, {
            order,
            at,
            outputTokens: outputTokens.get(id) ?? 0,
            changedFiles,
            value: outcome.value,
          })
          break
        }
        case "timer.fired":
          this.#results.set(id, { order, at, outputTokens: 0, changedFiles: false, value: null })
          break
        case "contract":
          append(this.contracts, id, event.event)
      }
    }
    const open = [...this.contracts].flatMap(([id, past]) => (past.some(takesNoHint) ? [] : id))
    const isOnlyContract = hint && from.length === 0 && open.length === 1
    this.redone = new Set(isOnlyContract ? open : named.map(({ id, parent }) => parent ?? id))
    for (const id of commandsToRetry(events)) this.#results.delete(id)
    for (const [id, after] of [...afters].reverse()) append(this.#twins, `${id.split("-")[0]} ${after}`, id)
  }

  get size(): number {
    return this.#results.size
  }

  /** Identical calls are numbered. Each gets back the number that it had in its lane, even if the lanes change order. */
  idFor(identity: unknown, after: string | undefined): string {
    const key = digest(identity)
    const twins = this.#twins.get(`${key} ${after}`) ?? []
    let id: string | undefined
    while (!id || this.#taken.has(id)) id = twins.pop() ?? this.#nextId(key)
    this.#taken.add(id)
    return id
  }

  /** A result is stale if it is older than `changedAt`, when a step that led to the call last changed files. */
  find(id: string, changedAt = -1): SavedResult | undefined {
    const result = this.#results.get(id)
    return result && result.order > changedAt ? result : undefined
  }

  #nextId(key: string): string {
    const occurrence = this.#occurrences.get(key) ?? 0
    this.#occurrences.set(key, occurrence + 1)
    return `${key}-${occurrence}`
  }
}
