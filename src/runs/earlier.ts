import type { RunEvent } from "../engine/events.ts"
import type { RunState } from "../engine/state.ts"
import { tokensOf } from "../engine/usage.ts"
import { foldName } from "../script/find/files.ts"
import type { Script } from "../script/script.ts"
import { logError } from "../util/log.ts"
import { RunStore } from "./store.ts"

const RUNS_SEARCHED = 100
const JOURNALS_READ = 10
const RUNS_USED = 3

/** The project's latest runs of a workflow that have spent something, newest first. */
export function earlierRuns(
  script: Script,
  directory: string,
  except?: string,
): { events: RunEvent[]; state: RunState }[] {
  const store = new RunStore(directory)
  const name = foldName(script.meta.name)
  const runs: ReturnType<RunStore["read"]>[] = []
  let read = 0
  for (const { runId } of store.recent().slice(0, RUNS_SEARCHED)) {
    if (runs.length === RUNS_USED || read === JOURNALS_READ) break
    if (runId === except || store.namesOf(runId)[0] !== name) continue
    try {
      read++
      const run = store.read(runId)
      // Scripts with no file may share a name and nothing else.
      if (run.state.start.oneOff === script.oneOff && tokensOf(run.state.totalUsage) > 0) runs.push(run)
    } catch (error) {
      logError(`Run ${runId} is left out of a forecast`, error)
    }
  }
  return runs
}
