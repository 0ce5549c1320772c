// Where the money and the time went, over all executions.

import type { Usage } from "../../engine/events.ts"
import type { RunState } from "../../engine/state.ts"
import { addUsage, NO_USAGE, tokensOf } from "../../engine/usage.ts"
import { cachedShare, dollars, duration, shortNumber } from "../format.ts"
import { type Content, html, table } from "./markup.ts"
import { type Entries, type Entry, endTimeOf, executionsOf, linkTo } from "./steps.ts"

const RANKED = 5

/** OpenCode reports a cost of 0 for a model whose price it does not know. */
export const costText = (usage: Usage) => (usage.cost > 0 ? dollars(usage.cost) : tokensOf(usage) > 0 ? "no price" : "")

function totals(usages: [name: string, usage: Usage][]): Map<string, Usage> {
  const sums = new Map<string, Usage>()
  for (const [name, usage] of usages) sums.set(name, addUsage(sums.get(name) ?? NO_USAGE, usage))
  return new Map([...sums].filter(([, usage]) => tokensOf(usage) > 0 || usage.cost > 0))
}

const byModel = (state: RunState) => totals(executionsOf(state).flatMap(({ usageByModel }) => [...usageByModel]))

export const unpricedModels = (state: RunState) =>
  [...byModel(state)].flatMap(([model, { cost }]) => (cost > 0 ? [] : model))

export function usage(state: RunState, entries: Entries, now: number): Content {
  const steps = [...entries.values()]
  const agent = executionsOf(state).map(({ agentUsage }): [string, Usage] => ["(the workflow agent)", agentUsage])
  const byPhase = totals([
    ...steps.map(({ step, usage }): [string, Usage] => [step.phase ?? "(no phase)", usage]),
    ...agent,
  ])
  const dearest = steps
    .filter(({ usage }) => tokensOf(usage) > 0)
    .sort((a, b) => b.usage.cost - a.usage.cost || tokensOf(b.usage) - tokensOf(a.usage))
  const slowest = steps.filter(({ ms }) => ms > 0).sort((a, b) => b.ms - a.ms)
  const tables = [
    ranking("Dearest steps", dearest),
    ranking("Slowest steps", slowest),
    usageTable("Phase", byPhase),
    usageTable("Model", totals([...byModel(state), ...agent])),
    state.executions > 1 && executionsTable(state, now),
  ]
  return tables.some(Boolean) && html`<div class="columns">${tables}</div>`
}

function ranking(title: string, entries: Entry[]): Content {
  const rows = entries.slice(0, RANKED).map((entry) => {
    const { ms, usage } = entry
    return [linkTo(entry), duration(ms), tokensOf(usage) > 0 && shortNumber(tokensOf(usage)), costText(usage)]
  })
  return rows.length > 1 && table([title, "Time", "Tokens", "Cost"], rows, "usage")
}

function usageTable(title: string, usages: Map<string, Usage>): Content {
  const rows = [...usages].map(([name, usage]) => {
    const { input, output, cacheWrite } = usage
    return [name, shortNumber(input + cacheWrite), shortNumber(output), cachedShare(usage), costText(usage)]
  })
  return rows.length > 0 && table([title, "In", "Out", "Cached", "Cost"], rows, "usage")
}

function executionsTable(state: RunState, now: number): Content {
  const rows = executionsOf(state).map((execution, at) => {
    const { start, status, usage } = execution
    const name = `${at === 0 ? "First start" : `Resume ${at}`}: ${status}`
    return [name, duration(endTimeOf(execution, now) - start.at), shortNumber(tokensOf(usage)), costText(usage)]
  })
  return table(["Starts", "Time", "Tokens", "Cost"], rows, "usage")
}
