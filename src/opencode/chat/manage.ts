import { runsText, statusText } from "../../report/text.ts"
import { workflowsText } from "../../report/workflows.ts"
import { RunStore } from "../../runs/store.ts"
import { foldName, stemOf } from "../../script/find/files.ts"
import { listScripts } from "../../script/find/find.ts"
import { parseCommand, type Request, runOf } from "./request.ts"

const RECENT_RUNS = 20

/** Reads a slash command, knowing the project's workflows and those of its recent runs. */
export function readCommand(line: string, script: string | undefined, directory: string): Request {
  return parseCommand(line, script, (word) => {
    const saved = listScripts(directory).flatMap(({ name, path }) => [name, stemOf(path)])
    const store = new RunStore(directory)
    const run = store
      .recent()
      .slice(0, RECENT_RUNS)
      .flatMap(({ runId }) => store.namesOf(runId))
    return [...saved, ...run].map(foldName).includes(foldName(word))
  })
}

/** Whether a command needs the workflow agent. The plugin answers any other by itself. */
export const startsRun = ({ script, resume }: Request) => Boolean(script || resume)

/** Answers a request that starts nothing: for a run's status, to stop one, or for what there is. */
export async function manage({ script, status, stop }: Request, directory: string): Promise<string> {
  const store = new RunStore(directory)
  if (stop) return statusText(store.read(await store.stop(runOf(stop, script))).state)
  if (status) return statusText(store.read(await store.find(runOf(status, script))).state)
  const runs = store.list(5)
  return [
    `Workflows:\n${workflowsText(listScripts(directory))}`,
    ...(runs.length > 0 ? [`Recent runs:\n${runsText(runs)}`] : []),
    "/workflow <name> [args] [--background | --check] starts one. Also: /workflow resume | status | stop [run id or name]",
  ].join("\n\n")
}
