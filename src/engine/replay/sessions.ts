import { append } from "../../util/lists.ts"
import type { RunEvent } from "../events.ts"
import type { EarlierWork } from "../host.ts"

interface Session {
  id: string | undefined
  /** The place in the journal where it was opened. */
  order: number
  /** The run's folder at that time. */
  directory: string
  isOver: boolean
  feedback: string[]
  /** How much of the feedback its model has responded to. */
  seen: number
  answer?: unknown
}

/** The latest session of each step, in the earlier executions of a run. */
export class Sessions {
  readonly #latest = new Map<string, Session>()
  /** The steps that each contract has made. */
  readonly #workers = new Map<string, { id: string; label: string }[]>()
  #directory = ""

  constructor(events: readonly RunEvent[]) {
    for (const [order, event] of events.entries()) {
      if (event.type === "run.started") this.#directory = event.directory
      if (!("id" in event)) continue
      if (event.type === "step.queued" && event.parent) append(this.#workers, event.parent, event)
      if (event.type === "step.undone") this.#workers.delete(event.id)
      const known = this.#latest.get(event.id)
      if (event.type === "step.started") {
        const { sessionId: id, feedback = [] } = event
        const opened =
          id && known?.id === id ? known : { id, order, directory: this.#directory, seen: 0, answer: known?.answer }
        this.#latest.set(event.id, { ...opened, feedback, isOver: false })
      } else if (known && event.type === "step.used") known.seen = known.feedback.length
      else if (known && event.type === "step.undone") known.id = undefined
      else if (known && event.type === "step.finished") {
        known.isOver = true
        if (event.outcome.status === "done") known.answer = event.outcome.value
      }
    }
  }

  /** Those whose worker may still be at work, as nothing has seen it end. */
  get unfinished(): string[] {
    return [...this.#latest.values()].flatMap(({ id, isOver }) => (id && !isOver ? id : []))
  }

  /** The session of the latest of a contract's workers with one of these labels, if it was interrupted. */
  findWorker(contractId: string, labels: string[]): EarlierWork | undefined {
    const worker = this.#workers
      .get(contractId)
      ?.findLast(({ id, label }) => labels.includes(label) && this.#latest.has(id))
    const earlier = worker && this.find(worker.id, -1)
    return earlier && { ...earlier, isNewTask: true }
  }

  /**
   * What a step that is about to run again can go on from. `hint`: new feedback on it.
   * A session is of no use if it is older than `changedAt`, when a step that led to this one last changed files,
   * or if the project has moved since.
   */
  find(stepId: string, changedAt: number, hint?: string): EarlierWork | undefined {
    const session = this.#latest.get(stepId)
    const feedback = [...(session?.feedback ?? []), ...(hint ? [hint] : [])]
    const goesOn =
      session?.id && session.directory === this.#directory && session.order > changedAt && (hint || !session.isOver)
    if (!goesOn && feedback.length === 0) return undefined
    const unseen = feedback.slice(session?.seen)
    return { sessionId: goesOn ? session.id : undefined, feedback, unseen, answer: session?.answer }
  }
}
