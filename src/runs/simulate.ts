import type { RunSetup } from "../engine/execution.ts"
import { Pacer } from "../engine/limits/pacer.ts"
import { hurriedClock } from "../util/clock.ts"
import type { Prepared } from "./prepare.ts"
import { type Answers, simulatedHost, simulatedMachine } from "./simulated.ts"

/** The real engine with nothing behind it: no model, no command, no journal. */
export function simulation(prepared: Prepared, runId: string, answers: Answers): RunSetup {
  const clock = hurriedClock()
  const pacer = new Pacer(clock)
  return {
    ...prepared,
    start: { ...prepared.start, runId },
    host: simulatedHost(answers),
    machine: simulatedMachine(answers, prepared.start.directory),
    journal: { append() {}, async flush() {}, close() {} },
    clock,
    pacerFor: () => pacer,
  }
}
