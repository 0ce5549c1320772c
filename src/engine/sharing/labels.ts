import { UserError } from "../../util/errors.ts"
import { append } from "../../util/lists.ts"
import { closest, oneLine } from "../../util/text.ts"
import type { RunState } from "../state.ts"
import type { Source, SourceStep } from "./source.ts"

/** Finds the step that `from` names. A step counts as finished once the script has its result, as it does on a resume. */
export class Labels {
  readonly #state: RunState
  readonly #byLabel = new Map<string, { id: string; step: SourceStep }[]>()
  readonly #ends = new Map<string, number>()

  constructor(state: RunState) {
    this.#state = state
  }

  add(id: string, step: SourceStep): void {
    if (step.options.label) append(this.#byLabel, step.options.label, { id, step })
  }

  ended(id: string, order: number): void {
    this.#ends.set(id, order)
  }

  find(label: string): Source {
    const fault = (why: string) => new UserError(`A step cannot start from "${oneLine(label, 200)}": ${why}`)
    const named = this.#byLabel.get(label) ?? []
    if (named.length === 0) {
      const meant = closest(label, this.#byLabel.keys())
      throw fault(`no agent() step so far has that label. ${meant ? `Did you mean "${meant}"?` : GIVE_LABEL}`)
    }
    const isLost = (id: string) => this.#ends.has(id) && this.#state.steps.get(id)?.outcome?.status !== "done"
    const [found, ...others] = named.filter(({ id }) => !isLost(id))
    if (!found) throw fault("that step gave no answer. Check its result for null first.")
    if (others.length > 0) throw fault(`${others.length + 1} steps have that label. Give each a label of its own.`)
    const { id, step } = found
    const order = this.#ends.get(id)
    const { outcome, sessionId, reused, endedAt } = this.#state.steps.get(id) ?? {}
    if (order === undefined || outcome?.status !== "done") throw fault("that step has not finished. Await it first.")
    const value: unknown = step.options.withCalls ? Object(outcome.value).answer : outcome.value
    const answer = typeof value === "string" ? value : JSON.stringify(value ?? null)
    return { ...step, id, order, answer, sessionId, endedAt: reused ? undefined : endedAt }
  }
}

const GIVE_LABEL = "Give the earlier step that label, and await it first."
