import { runsText, statusText } from "../../report/text.ts"
import { RunStore } from "../../runs/store.ts"
import { listScripts } from "../../script/find.ts"
import { oneLine } from "../../text.ts"
import { type Request, runIdOf } from "./request.ts"

/** Answers a request that starts nothing: for a run's status, to stop one, or for what there is. */
export async function manage({ status, stop }: Request, directory: string): Promise<string> {
  const store = new RunStore(directory)
  if (stop) return statusText(store.read(await store.stop(runIdOf(stop))).state)
  if (status) return statusText(store.read(runIdOf(status)).state)
  const scripts = (await listScripts(directory)).map(
    ({ name, description }) => `- ${name}: ${oneLine(description, 160)}`,
  )
  const runs = store.list(5)
  return [
    `Workflows:\n${scripts.join("\n")}`,
    ...(runs.length > 0 ? [`Recent runs:\n${runsText(runs)}`] : []),
    "/workflow <name> [args] [--background | --check] starts one. Also: /workflow resume | status | stop [run id]",
  ].join("\n\n")
}
