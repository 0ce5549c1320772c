import type { Options } from "../options.ts"
import type { Script } from "../script/script.ts"
import type { Clock } from "../util/clock.ts"
import { messageOf } from "../util/errors.ts"
import { Control } from "./control.ts"
import type { EventOf, RunEvent } from "./events.ts"
import type { Host, Turn } from "./host.ts"
import { Availability } from "./limits/availability.ts"
import { CostCheck, type CostSetup } from "./limits/cost-check.ts"
import type { Pacer } from "./limits/pacer.ts"
import type { Machine } from "./machine.ts"
import { type Journal, Recorder } from "./recorder.ts"
import { Edits } from "./replay/edits.ts"
import { Siblings } from "./sharing/siblings.ts"
import { FileOrder } from "./steps/file-order.ts"
import { Lookups } from "./steps/lookups.ts"
import { Overwrites } from "./steps/overwrites.ts"

/** How the files stand when a run is resumed. Each gives a step's paths by its id. */
export interface FileFindings {
  /** Its edits to them are gone. */
  undone: Map<string, string[]>
  /** They have changed since it read them. */
  outdated: Map<string, string[]>
}

export interface RunSetup {
  script: Script
  start: Omit<EventOf<"run.started">, "type" | "at" | "sources" | "name" | "description" | "phases">
  options: Pick<Options, "concurrency" | "silenceMs" | "waitMinutes">
  /** Left out where nothing is really spent. */
  cost?: CostSetup
  host: Host
  machine: Machine
  /** Called once no step is running. Gives a note for the report, if there is something to say. Never rejects. */
  cleanUp?(): Promise<string | undefined>
  journal: Journal
  clock: Clock
  pacerFor(provider: string): Pacer
  /** The user has typed `--commit` for this execution, so their rules for `git commit` need not be asked. */
  isCommitTyped?: boolean
  /** Finds the script that `workflow()` names in the file `from`. */
  load(target: string, from: string): Promise<Script>
  /** For a resume: the events so far, the labels of steps to run again, and the user's hint for contracts. */
  resume?: { events: readonly RunEvent[]; from?: string[]; hint?: string; files?: FileFindings }
}

/** What the steps of one execution share. A run has one execution from its start, and one more for each resume. */
export interface Execution {
  readonly setup: RunSetup
  readonly record: Recorder
  readonly control: Control
  readonly availability: Availability
  readonly cost: CostCheck
  /** The probes that are under way, by model. */
  readonly probes: Map<string, Promise<Turn | undefined>>
  readonly permittedChecks: Set<string>
  readonly overwrites: Overwrites
  readonly edits: Edits
  readonly fileOrder: FileOrder
  readonly lookups: Lookups
  readonly siblings: Siblings
}

export function startExecution(setup: RunSetup): Execution {
  const { script, clock, journal, options, resume } = setup
  const start: EventOf<"run.started"> = {
    type: "run.started",
    at: clock.now(),
    ...setup.start,
    name: script.meta.name,
    description: script.meta.description,
    phases: script.meta.phases.map((phase) => phase.title),
    sources: [script.entry, ...script.modules].map(({ path, text }) => ({ path, text })),
  }
  const record = new Recorder(resume?.events ?? [], start, journal, clock)
  const control = new Control(
    start.limits,
    options.concurrency,
    () => record.state,
    (event) => record.emit(event),
  )
  record.open((error) =>
    control.stop(`The run's journal could not be written (${messageOf(error)}). Make room on the disk, then resume.`),
  )
  for (const [id, files] of resume?.files?.undone ?? []) record.emit({ type: "step.undone", id, files })
  return {
    setup,
    record,
    control,
    availability: new Availability(control, clock, options.waitMinutes, setup.host.isWatched ?? false),
    cost: new CostCheck(setup.cost, record, control, setup.host),
    probes: new Map(),
    permittedChecks: new Set(),
    edits: new Edits(setup.machine.files, record),
    fileOrder: new FileOrder(),
    lookups: new Lookups(),
    siblings: new Siblings(clock, control.slots),
    overwrites: new Overwrites(record.state, (problem) => record.problem(problem)),
  }
}
