import type { Call } from "../../types.ts"
import { UserError } from "../../util/errors.ts"
import { cutMiddle } from "../../util/text.ts"
import type { AgentStep, StepOptions, ToolCall } from "../host.ts"
import type { Performed } from "./running.ts"

/** All of it goes into the journal. */
const MAX_OUTPUT_CHARS = 100_000
const MAX_STEP_CHARS = 2_000_000

export function checkWithCalls({ withCalls, schema }: StepOptions): void {
  if (withCalls && schema === undefined) throw new UserError("agent() needs a schema to go with withCalls.")
}

/** For the option `withCalls`. Such a step is not cached, since an entry holds no calls. */
export async function withCalls(step: AgentStep, run: (step: AgentStep) => Promise<Performed>): Promise<Performed> {
  const calls: Call[] = []
  let room = MAX_STEP_CHARS
  function onCall({ tool, input, status, output = "" }: ToolCall) {
    if (status === "running" || !step.options.withCalls?.includes(tool)) return
    const kept = room > 0 ? cutMiddle(output, MAX_OUTPUT_CHARS) : ""
    room -= kept.length
    calls.push({ tool, input, ok: status === "done", output: kept })
  }
  const { outcome, ...rest } = await run({ ...step, onCall })
  if (outcome.status !== "done") return { outcome, ...rest }
  return { outcome: { ...outcome, value: { answer: outcome.value, calls } }, ...rest }
}
