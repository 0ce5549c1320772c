import { runsText, statusText } from "../../report/text.ts"
import { RunStore } from "../../runs/store.ts"
import { foldName, stemOf } from "../../script/files.ts"
import { listScripts } from "../../script/find.ts"
import { oneLine } from "../../text.ts"
import { parseCommand, type Request, runOf } from "./request.ts"

/** Reads a slash command, knowing the project's workflows and those of its recent runs. */
export function readCommand(line: string, script: string | undefined, directory: string): Request {
  return parseCommand(line, script, (word) => {
    const saved = listScripts(directory).flatMap(({ name, path }) => [name, stemOf(path)])
    const run = new RunStore(directory).list().map(({ start }) => start.name)
    return [...saved, ...run].map(foldName).includes(foldName(word))
  })
}

/** Answers a request that starts nothing: for a run's status, to stop one, or for what there is. */
export async function manage({ script, status, stop }: Request, directory: string): Promise<string> {
  const store = new RunStore(directory)
  if (stop) return statusText(store.read(await store.stop(runOf(stop, script))).state)
  if (status) return statusText(store.read(runOf(status, script)).state)
  const scripts = listScripts(directory).map(
    ({ name, description, error }) =>
      `- ${name}: ${oneLine(error === undefined ? description : `Has errors: ${error}`, 160)}`,
  )
  const runs = store.list(5)
  return [
    `Workflows:\n${scripts.join("\n")}`,
    ...(runs.length > 0 ? [`Recent runs:\n${runsText(runs)}`] : []),
    "/workflow <name> [args] [--background | --check] starts one. Also: /workflow resume | status | stop [run id or name]",
  ].join("\n\n")
}
