import type { NewEvent, Outcome, RunEvent } from "../../src/engine/events.ts"
import { RunState } from "../../src/engine/state.ts"
import { NO_USAGE } from "../../src/engine/usage.ts"

export interface Step {
  label: string
  phase?: string
  prompt?: string
  /** Labels, which serve as ids. */
  after?: string
  parent?: string
  model?: string
  /** By default it is done, with an answer that no report may show. */
  end?: Outcome | "queued" | "running" | "waiting"
}

export const SOURCE = `export const meta = { name: "demo", description: "A demo" }\nreturn await agent("go", { label: "planned" })`

export function stepEvents({
  end = { status: "done", value: "INTERMEDIATE" },
  model = "p/m",
  ...step
}: Step): NewEvent[] {
  const id = step.label
  const queued: NewEvent = { type: "step.queued", id, kind: "agent", ...step }
  if (end === "queued") return [queued]
  const usage = { ...NO_USAGE, input: 1000, output: 200, cost: 0.25 }
  return [
    queued,
    { type: "step.started", id, sessionId: `ses_${id}`, model },
    { type: "step.used", id, usage },
    typeof end === "string"
      ? { type: "step.activity", id, activity: end }
      : { type: "step.finished", id, outcome: end, changedFiles: false },
  ]
}

export function started(phases: string[] = [], name = "demo"): NewEvent {
  const place = { sources: [{ path: "/project/demo.js", text: SOURCE }], directory: "/project" }
  return { type: "run.started", runId: "r1", name, description: "A demo", phases, seed: 1, limits: {}, ...place }
}

/** Each event comes a second after the one before. */
export function stateOf(...events: (NewEvent | NewEvent[])[]): RunState {
  return RunState.from(events.flat().map((event, index): RunEvent => ({ ...event, at: index * 1000 })))
}

export function ended(status: Exclude<RunState["status"], "running">, result: unknown = null): NewEvent {
  return { type: "run.ended", status, result }
}
