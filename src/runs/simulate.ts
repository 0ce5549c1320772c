import type { RunSetup } from "../engine/execution.ts"
import { Pacer } from "../engine/limits/pacer.ts"
import { Run } from "../engine/run.ts"
import type { RunState } from "../engine/state.ts"
import type { Script } from "../script/script.ts"
import { hurriedClock } from "../util/clock.ts"
import { type Place, type Prepared, prepareResume, prepareRun, type Resume } from "./prepare.ts"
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

const DRY: Answers = { ask: (_question, choices) => choices?.[0] ?? "(the answer)" }

export async function dryRun(script: Script, args: unknown, place: Place): Promise<RunState> {
  return new Run(simulation(await prepareRun(script, args, place), "dry-run", DRY)).done
}

/** In the state, the steps that are not `reused` are those that a resume would run. */
export async function dryResume(request: Resume, place: Place): Promise<{ state: RunState; changedFiles: string[] }> {
  const [{ RunStore }, { filesChangedSince }] = await Promise.all([import("./store.ts"), import("../git/watch.ts")])
  const { events, state } = new RunStore(place.directory).read(request.runId)
  const run = new Run(simulation(await prepareResume(events, request, place), state.start.runId, DRY))
  return { state: await run.done, changedFiles: await filesChangedSince(state.start.directory, state.updatedAt) }
}
