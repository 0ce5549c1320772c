import type { Usage } from "./events.ts"

export const NO_USAGE: Usage = { input: 0, output: 0, cacheRead: 0, cacheWrite: 0, cost: 0 }

export function addUsage(a: Usage, b: Usage): Usage {
  return {
    input: a.input + b.input,
    output: a.output + b.output,
    cacheRead: a.cacheRead + b.cacheRead,
    cacheWrite: a.cacheWrite + b.cacheWrite,
    cost: a.cost + b.cost,
  }
}

/** The tokens that limits count. Cache reads cost about a tenth and recur on every turn, so they are left out. */
export function tokensOf(usage: Usage): number {
  return usage.input + usage.output + usage.cacheWrite
}
