import type { Limits } from "../../options.ts"
import type { Usage } from "../events.ts"
import { tokensOf } from "../usage.ts"

const DEFAULT_STEPS = 1000

const FLAGS: Record<keyof Limits, string> = {
  steps: "--max-steps",
  tokens: "--max-tokens",
  outputTokens: "--budget",
  cost: "--max-cost",
  minutes: "--max-minutes",
}

/** The user's limits, flags over options, which a script can lower but not raise. */
export function combineLimits(options: Limits, flags: Limits = {}, script: Limits = {}): Limits {
  const limits: Limits = {}
  for (const name of Object.keys(FLAGS) as (keyof Limits)[]) {
    const users = flags[name] ?? options[name] ?? (name === "steps" ? DEFAULT_STEPS : undefined)
    const set = [users, script[name]].filter((limit) => limit !== undefined)
    if (set.length > 0) limits[name] = Math.min(...set)
  }
  return limits
}

export function limitMessage(name: keyof Limits, what: string): string {
  return `${what}. To allow more, raise limits.${name} in the plugin's options (and in meta, if set there), or pass ${FLAGS[name]}. In a chat, a limit that was given in words holds until a higher one is.`
}

/** What a run has spent, and the workflow agent's part of that. */
export interface Spent {
  usage: Usage
  agentUsage?: Usage
}

/** Why nothing more may be spent, if so. */
export function spentLimit({ tokens, outputTokens, cost }: Limits, { usage, agentUsage }: Spent): string | undefined {
  if (tokens && tokensOf(usage) >= tokens) return limitMessage("tokens", `The limit of ${tokens} tokens is reached`)
  // The script's `budget` sees only its steps, and a loop on it must end before this limit ends the run.
  if (outputTokens && usage.output - (agentUsage?.output ?? 0) >= outputTokens) {
    return limitMessage("outputTokens", `The budget of ${outputTokens} output tokens is spent`)
  }
  return cost && usage.cost >= cost ? limitMessage("cost", `The cost limit of $${cost} is reached`) : undefined
}
