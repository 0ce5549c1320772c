import { UserError } from "../../util/errors.ts"
import type { Execution } from "../execution.ts"
import type { Assignment } from "../host.ts"

/** A cost limit cannot see what a model with no price spends. */
export function warnIfUnpriced({ record }: Execution, { unpriced = [] }: Assignment): void {
  const { cost } = record.state.start.limits
  for (const model of cost ? unpriced : []) {
    record.warn(
      `OpenCode has no price for ${model}, so the cost limit of $${cost} does not count it. ` +
        'Set limits.tokens (--max-tokens), or give the model a "cost" in opencode.json.',
    )
  }
}

/** At the start, for the models that the script's plan shows. */
export function warnOfPlannedModels(execution: Execution): void {
  const { script, host, start } = execution.setup
  for (const { agentType, model } of start.limits.cost ? script.plan.steps : []) {
    try {
      warnIfUnpriced(execution, host.assign({ agentType, model }))
    } catch (error) {
      // The step itself reports it, if it is reached.
      if (!(error instanceof UserError)) throw error
    }
  }
}
