import type { RunEvent } from "../engine/events.ts"
import type { RunState } from "../engine/state.ts"
import { tokensOf } from "../engine/usage.ts"
import { foldName } from "../script/find/files.ts"
import { savedText, storedOneOff } from "../script/one-off.ts"
import type { Script } from "../script/script.ts"
import { logError } from "../util/log.ts"
import { RunStore } from "./store.ts"

const RUNS_SEARCHED = 100
const JOURNALS_READ = 10
const ONE_OFFS_READ = 3
const RUNS_USED = 3

/** The project's latest runs of a workflow that have spent something, newest first. */
export function earlierRuns(
  script: Script,
  directory: string,
  except?: string,
): { events: RunEvent[]; state: RunState }[] {
  const store = new RunStore(directory)
  const runs: ReturnType<RunStore["read"]>[] = []
  const room = { alike: JOURNALS_READ, mended: ONE_OFFS_READ }
  for (const { runId } of store.recent().slice(0, RUNS_SEARCHED)) {
    if (runs.length === RUNS_USED || room.alike === 0) break
    const first = runId !== except && store.startOf(runId)
    try {
      // A one-off script may have been mended since its first start.
      const kind = first && (isRunOf(script, first) ? "alike" : first.oneOff !== undefined && "mended")
      if (!kind || room[kind]-- <= 0) continue
      const run = store.read(runId)
      if (isRunOf(script, run.state.start) && tokensOf(run.state.totalUsage) > 0) runs.push(run)
    } catch (error) {
      logError(`Run ${runId} is left out of a forecast`, error)
    }
  }
  return runs
}

/** Scripts with no file may share a name and nothing else, so they go by their text, also once they are saved. */
function isRunOf({ meta, entry, oneOff }: Script, start: RunState["start"]): boolean {
  if (oneOff !== undefined) return start.oneOff === oneOff
  if (start.oneOff === undefined) return foldName(start.name) === foldName(meta.name)
  return savedText(storedOneOff(start.oneOff, start.sources[0]?.path ?? ""), entry.path) === entry.text
}
