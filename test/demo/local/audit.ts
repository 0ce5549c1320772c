import { isDeepStrictEqual } from "node:util"
import type { Report } from "../../../types/testing.d.ts"
import { type Tally, total } from "./server.ts"
import type { Exchange } from "./tap.ts"

type Seen = Pick<Exchange, "role" | "sessionId" | "reply">

export const isOfStep = ({ role }: Seen) => role === "worker" || role === "judge" || role === "referee"

/** What llama.cpp says at the end of each reply that it has finished. */
export function tallyOf(exchanges: Seen[]): Tally {
  return total(
    exchanges.flatMap(({ reply }) => {
      const timings = /"timings":(\{.*?\})/.exec(reply)?.[1]
      if (!timings) return []
      const { prompt_n, predicted_n } = JSON.parse(timings)
      return { requests: 1, input: prompt_n, output: predicted_n }
    }),
  )
}

/** Each way in which a run's report differs from what the server did. */
export function* mismatches(report: Report, exchanges: Seen[], logged: Tally): Generator<string> {
  const differ = (what: string, said: object, seen: object) =>
    isDeepStrictEqual(said, seen)
      ? []
      : [`${what}: ${JSON.stringify(said)}, but the server has ${JSON.stringify(seen)}`]
  const tokens = ({ input, output }: Pick<Tally, "input" | "output">) => ({ input, output })
  const ofSteps = exchanges.filter(isOfStep)
  const reported = new Set(report.steps.map(({ sessionId }) => sessionId))
  const unnamed = ofSteps.filter(({ sessionId }) => !reported.has(sessionId))
  // The judge of an answer, and a condition's first opinion, are on their step's bill, but in sessions of their own.
  const stray = unnamed.filter(({ role }) => role === "worker")

  if (report.status === "running") yield "The run has not ended"
  yield* differ("The replies", tallyOf(exchanges), logged)
  yield* differ("The report", tokens(report.usage), tokens(tallyOf(ofSteps)))
  for (const { label, status, sessionId, repairs, usage } of report.steps) {
    const made = ofSteps.filter((exchange) => exchange.sessionId === sessionId)
    const own = tallyOf(made)
    if (repairs > made.length) yield `"${label}" has ${repairs} repairs, but made ${made.length} request(s)`
    if (sessionId && status === "done" && own.requests === 0)
      yield `"${label}" is done, but the server never answered it`
    if (unnamed.length === stray.length) yield* differ(`"${label}"`, tokens(usage), tokens(own))
  }
  if (stray.length > 0) yield `${stray.length} request(s) came from a step that is not in the report`
}
