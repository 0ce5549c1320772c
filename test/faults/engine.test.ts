import { expect, it } from "vitest"
import type { Turn } from "../../src/engine/host.ts"
import { Pacer } from "../../src/engine/limits/pacer.ts"
import { toReport } from "../../src/report/report.ts"
import { realClock } from "../../src/util/clock.ts"
import { called, finish, hang, type Sent, spend } from "../engine/harness.ts"
import { cases, expectTruthful, lasts, refereeOf, type Step, scriptOf, stepOf, wordsFor } from "./cases.ts"

const { SEED = "1", RUNS = "60" } = process.env

function player(lanes: Step[][], count: () => void) {
  const met = new Map<Step, number>()
  return ({ step: { prompt, label }, watch, signal }: Sent): string | Turn | Promise<never> => {
    const step = stepOf(lanes, prompt)
    if (!step) return "OK"
    if (label === "judge an answer") return refereeOf(step, prompt)
    const index = met.get(step) ?? 0
    const fault = step.faults[index]
    met.set(step, index + Number(!lasts(fault)))
    if (!fault || wordsFor(fault, step) !== undefined) watch.used(spend(1), false)
    if (!fault) return (step.thinks ? "<think>Let me see.</think>\n" : "") + step.message
    count()
    const partial = step.message.slice(0, 40)
    if (fault === "early end") return { kind: "broken", message: "It ended early.", partial }
    if (fault === "overload") return { kind: "busy", message: "Overloaded", partial }
    if (fault === "429") return { kind: "busy", message: "Later" }
    if (fault === "400") return { kind: "failed", message: "Bad request" }
    const words = fault === "done" ? "Done." : wordsFor(fault, step)
    if (words !== undefined) return { kind: "answer", text: words }
    const cut = hang(signal)
    while (fault !== "stall" && !signal.aborted) {
      watch.called(called("read", { filePath: "a" }))
      watch.used(spend(1), true)
    }
    return cut
  }
}

it(`in ${RUNS} random runs, each step gives its whole answer, or null and a cause`, async () => {
  let faults = 0
  for (const lanes of cases(Number(SEED), Number(RUNS), 6)) {
    const pacer = new Pacer(realClock, 0.01)
    const trial = { turn: player(lanes, () => faults++), options: { silenceMs: 10 }, setup: { pacerFor: () => pacer } }
    expectTruthful(lanes, toReport((await finish(scriptOf(lanes), trial)).state))
  }
  if (process.env.RUNS) console.log(`${faults} faults`)
  expect(faults).toBeGreaterThan(5 * Number(RUNS))
}, 600_000)
