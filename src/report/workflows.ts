import { describeArgs } from "../script/args.ts"
import type { ListedScript } from "../script/find/find.ts"
import { oneLine } from "../util/text.ts"
import { joined } from "./format.ts"

const MAX_ARGS = 20

/** The list of workflows, in a chat or a terminal. */
export function workflowsText(scripts: ListedScript[]): string {
  const entries = scripts.map(({ name, origin, description, error, args }) => {
    const about = oneLine(error === undefined ? description : `Has errors: ${error}`, 200)
    const head = `- ${joined([oneLine(name, 80), about], ": ")} (${origin})`
    return [head, ...(args ? describeArgs(args).slice(0, MAX_ARGS) : [])].join("\n    ")
  })
  return entries.join("\n") || "There are no workflows. Save a script in .opencode/workflows/."
}
