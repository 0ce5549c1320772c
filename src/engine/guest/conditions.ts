import type { Briefing } from "../sandbox/protocol.ts"
import type { Core } from "./core.ts"
import type { Lineage } from "./lineage.ts"

/** `when` and `loop`. */
export function conditionGlobals(core: Core, lineage: Lineage) {
  interface Decision {
    verdict: string
    /** Only a judge gives one. */
    briefing?: Briefing
  }
  let loops = 0

  /** The result of `sh()` is an object even when the command failed. */
  function truthOf(value: unknown): boolean {
    const isShell = typeof value === "object" && value !== null && "exitCode" in value && "ok" in value
    return Boolean(isShell ? value.ok : value)
  }

  /** The briefing names only the results that arrived after `since`. */
  async function decide(condition: unknown, label: string, given: unknown[], since: number): Promise<Decision> {
    if (typeof condition !== "string" || !condition.trim()) {
      const value = typeof condition === "function" ? condition(...given) : condition
      return { verdict: truthOf(lineage.resume(lineage.pause(value), await value)) ? "yes" : "no" }
    }
    const judged = lineage.sources()
    const briefed = since > 0 ? lineage.sources(since) : judged
    const asked = core.call<Pick<Briefing, "verdict" | "reason"> | null>({ kind: "judge", condition, label, ...judged })
    const { verdict, reason } = (await asked) ?? { verdict: "unknown", reason: "The judge failed." }
    return { verdict, briefing: { condition, verdict, reason, ...briefed } }
  }

  function enter(briefing: Briefing | undefined, body: () => unknown) {
    const { briefings } = lineage.current().scope
    return lineage.within({ briefings: briefing ? [briefing, ...briefings] : briefings }, body)
  }

  function assertFunction(body: unknown, what: string): asserts body is (...args: unknown[]) => unknown {
    if (typeof body === "function") return
    throw new TypeError(`${what} must be a function, so that it runs only when it should. Write () => agent(…)`)
  }

  async function when(condition: unknown, then: unknown, otherwise?: unknown) {
    const branches = { yes: then ?? (() => {}), no: otherwise ?? (() => {}) }
    assertFunction(branches.yes, "A branch of when()")
    assertFunction(branches.no, "A branch of when()")
    const deciding = decide(condition, `when: ${typeof condition === "string" ? condition : ""}`, [], 0)
    const { verdict, briefing } = lineage.resume(lineage.pause(deciding), await deciding)
    if (verdict !== "unknown") return enter(briefing, verdict === "yes" ? branches.yes : branches.no)
    const message = `"${condition}" could not be decided, so neither branch ran. ${briefing?.reason}`
    core.send({ type: "problem", kind: "condition", message })
    return null
  }

  async function loop(condition: unknown, body: unknown, options?: { maxIterations?: unknown; label?: unknown }) {
    assertFunction(body, "The body of loop()")
    const max = Number(typeof options === "number" ? options : (options?.maxIterations ?? 10))
    if (!(max >= 1)) throw new TypeError(`maxIterations must be 1 or more, but is ${options?.maxIterations}`)
    const label = String(options?.label ?? (typeof condition === "string" ? condition : "loop"))
    const id = ++loops
    let previous: unknown
    let decision: Decision = { verdict: "no" }
    for (let iteration = 1; iteration <= max; iteration++) {
      core.send({ type: "round", loop: id, label, round: iteration, max: Math.min(max, Number.MAX_SAFE_INTEGER) })
      const since = lineage.order()
      const round = enter(decision.briefing, () => body({ iteration, previous }))
      previous = lineage.resume(lineage.pause(round), await round)
      const deciding = decide(condition, `until: ${label}`, [previous, { iteration }], since)
      decision = lineage.resume(lineage.pause(deciding), await deciding)
      if (decision.verdict === "yes") return previous
    }
    const message = `The loop "${label}" ran out: its condition did not hold after ${max} round${max === 1 ? "" : "s"}.`
    core.send({ type: "problem", kind: "loop", message: [message, decision.briefing?.reason ?? []].flat().join(" ") })
    return previous
  }

  return { when, loop }
}
