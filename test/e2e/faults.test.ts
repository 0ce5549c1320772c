import { describe, expect } from "vitest"
import { byRoute, failure, type Player, PROTOCOLS, type Reply, ROUTES, read, run, unmarked } from "../bed/index.ts"
import { oneHost, useBed } from "../bed/use.ts"
import {
  cases,
  expectTruthful,
  type Fault,
  lasts,
  refereeOf,
  type Step,
  scriptOf,
  stepOf,
  wordsFor,
} from "../faults/cases.ts"
import { IS_FULL, slow } from "../matrix.ts"

const { SEED = "1", RUNS = IS_FULL ? "8" : "1" } = process.env

/** Like a real model, it does not say again what it has said, unless it is asked to. */
function player(lanes: Step[][], count: () => void): Player {
  const met = new Map<Step, number>()
  return ({ role, prompt, messages }): Reply => {
    const step = stepOf(lanes, prompt)
    if (!step) return "OK"
    if (role === "referee") return refereeOf(step, prompt)
    const half = step.message.slice(0, 40)
    const asked = messages.findLastIndex(({ role, text }) => role === "user" && /whole (answer|JSON)/.test(text))
    const since = messages.slice(asked + 1)
    const said = since.filter(({ role }) => role === "assistant").map(({ text }) => text)
    const index = met.get(step) ?? 0
    const fault = step.faults[index]
    if (said.includes(step.message)) return unmarked("Done.")
    const isRepeating = fault === "repeats" && said.length < 3
    if (!lasts(fault) && !isRepeating) met.set(step, index + 1)
    if (!fault) {
      const answer = said.includes(half) ? step.message.slice(half.length) : step.message
      return step.thinks ? { reasoning: "Hm.", text: `<think>Let me see.</think>\n${answer}` } : answer
    }
    if (!isRepeating && since.length < 3) count()
    const replies: Partial<Record<Fault, Reply>> = {
      "early end": { text: half, ends: "early" },
      overload: { text: half, ends: "overloaded" },
      stall: { text: half, silent: true },
      429: failure(429, "Rate limit reached", { "retry-after-ms": "50" }),
      400: failure(400, "Bad request"),
      done: { text: step.message, ...read("a.txt") },
    }
    const words = wordsFor(fault, step)
    return replies[fault] ?? (words === undefined ? read("a.txt") : unmarked(words))
  }
}

describe.each(oneHost(2))("random faults, on OpenCode %i", (version) => {
  const bed = useBed(version)
  const runs = cases(10 * Number(SEED) + version, Number(RUNS), 8).map((lanes, index) => ({
    lanes,
    protocol: PROTOCOLS[(index + 2 * version) % 4],
    route: ROUTES[(index + (index >> 2) + version - 1) % 2] ?? "task",
  }))

  slow.each(runs)(
    "run %#, over $protocol by $route: each step gives its whole answer, or null and a cause",
    async ({ lanes, protocol, route }) => {
      const spec = { protocol, files: { "a.txt": "a" }, options: { silenceMs: 3000 } }
      const project = await bed.project(byRoute(route, version, spec))
      let faults = 0
      const play = player(lanes, () => faults++)
      const { runId = "" } = await run(project, scriptOf(lanes), { worker: play, judge: play, referee: play })
      expectTruthful(lanes, JSON.parse((await project.cli(["show", runId, "--json"])).stdout))
      if (process.env.RUNS) console.log(`${faults} faults`)
      expect(faults).toBeGreaterThan(0)
    },
    240_000,
  )
})
