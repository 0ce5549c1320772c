import type { ListedScript } from "../script/find/find.ts"
import { oneLine } from "../util/text.ts"
import { joined } from "./format.ts"

/** The list of workflows, in a chat or a terminal. */
export function workflowsText(scripts: ListedScript[]): string {
  const entries = scripts.map(({ name, origin, description, error }) => {
    const about = oneLine(error === undefined ? description : `Has errors: ${error}`, 200)
    return `- ${joined([oneLine(name, 80), about], ": ")} (${origin})`
  })
  return entries.join("\n") || "There are no workflows. Save a script in .opencode/workflows/."
}
