import { stemOf } from "../script/find/files.ts"
import { loadOneOff, type OneOff, placeFor, saveOneOff, storedOneOff } from "../script/one-off.ts"
import { UserError } from "../util/errors.ts"
import { RunStore } from "./store.ts"

const RUNS_SEARCHED = 20

export interface Saving {
  /** The latest one-off run, if left out. */
  runId?: string
  /** The one that the script gives itself, if left out. */
  name?: string
  /** In place of a run's. */
  oneOff?: OneOff
}

/** Keeps a one-off script as a workflow of the project, and says so. `permit` throws if the file may not be written. */
export async function saveRun(saving: Saving, directory: string, permit?: (path: string) => Promise<void>) {
  const { oneOff, name } = saving.oneOff
    ? { oneOff: saving.oneOff, name: (await loadOneOff(saving.oneOff, directory)).meta.name }
    : oneOffOfRun(new RunStore(directory), saving.runId)
  const path = placeFor(oneOff, saving.name ?? name, directory)
  await permit?.(path)
  saveOneOff(oneOff, path)
  const typed = /\s/.test(stemOf(path)) ? `"${stemOf(path)}"` : stemOf(path)
  return {
    path,
    text: `Saved as ${path}. To run it: \`/workflow ${typed}\` in chat, or \`opencode-workflow run ${typed}\`.`,
  }
}

function oneOffOfRun(store: RunStore, runId: string | undefined) {
  const runs = runId ? [store.read(runId).state] : store.list(RUNS_SEARCHED)
  const start = (runs.find(({ start }) => start.oneOff !== undefined) ?? runs[0])?.start
  const path = start?.sources[0]?.path ?? ""
  if (start?.oneOff !== undefined) return { oneOff: storedOneOff(start.oneOff, path), name: start.name }
  const why = start
    ? `Run ${start.runId} is of a workflow that has a file already: ${path}`
    : "This project has no runs yet."
  throw new UserError(`There is no one-off script to save. ${why}`)
}
