import { type Call, call, picks, type Reply, type Response, task, verdict } from "./reply.ts"
import type { ModelRequest, Role } from "./request.ts"

const ABOUT_A_WORKFLOW = /^(run|运行|resume|stop|status)\s.*workflow/is

/** Hands a request about a workflow to the workflow agent, and repeats whatever it is told. */
export function mainAgent({ results, history, latest }: ModelRequest): Reply {
  if (results.length > 0) return results.map((result) => result.output).join("\n")
  if (ABOUT_A_WORKFLOW.test(latest)) return task("workflow", latest, "Run a workflow")
  // OpenCode 1 sends this after a command's subtask.
  return latest.startsWith("Summarize the task tool output") ? (history.at(-1)?.output ?? latest) : latest
}

/** Follows the protocol to the letter, knowing nothing but its request. */
export function workflowAgent({ results, latest, turn }: ModelRequest): Response {
  const told = results.length > 0 ? results.map((result) => result.output) : [latest.slice(latest.indexOf("{"))]
  const next = told.map(nextIn).findLast((calls) => calls !== undefined)
  if (next) return next.length > 0 ? { calls: next } : { text: "Done." }
  return turn === 0 ? call("workflow-parse", parseArguments(latest)) : call("workflow-next")
}

function nextIn(reply: string): Call[] | undefined {
  try {
    return JSON.parse(reply).next
  } catch {
    return undefined
  }
}

/** Understands "run NAME workflow", a script's path and "resume the last workflow", with "with args JSON" at the end. */
function parseArguments(text: string): Call["args"] {
  const [request = "", json] = text.split(/ with args (.*)/s)
  const args = json === undefined ? {} : { args: JSON.parse(json) }
  if (/^resume /im.test(request)) return { resume: "last", ...args }
  const script = request.match(/\S+\.(m?js|ya?ml|md)\b/)?.[0] ?? request.match(/(\S+) workflow/)?.[1]
  return { script, ...args }
}

export const DEFAULT_PLAYERS: Record<Role, (request: ModelRequest) => Reply> = {
  main: mainAgent,
  workflow: workflowAgent,
  worker: ({ prompt }) => `did: ${prompt.split("\n", 1)[0]}`,
  judge: () => verdict("yes"),
  referee: () => picks("first"),
  probe: () => "OK",
  title: () => "A chat",
}
