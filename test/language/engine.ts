import { simulate } from "../../src/testing.ts"
import { answer, judge } from "./answer.ts"
import type { Trace } from "./plain.ts"

/** Runs a script on the real engine, with the workers and the judge that `runPlain` has. */
export async function runEngine(source: string, args?: unknown): Promise<Trace> {
  const prompts: string[] = []
  const report = await simulate(source, {
    args,
    judge,
    agent(prompt, options) {
      prompts.push(prompt)
      return answer(prompt, options)
    },
  })
  if (report.status !== "completed" && report.status !== "partial") {
    throw new Error(`The run ${report.status}: ${report.problems.map(({ message }) => message).join("\n")}`)
  }
  return { prompts: prompts.sort(), result: report.result }
}
