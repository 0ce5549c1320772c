import { existsSync } from "node:fs"
import { join } from "node:path"
import { listScriptFiles, stemOf, workflowFolders } from "../../script/find/files.ts"

export const WORKFLOW_COMMAND = "workflow"
export const GOAL = "goal"

/** Commands of OpenCode and its TUI, which no config lists. */
const BUILT_IN = new Set(
  `agents clear commands compact connect continue copy debug details diff editor exit export fork help init logout mcps
  mo models move new open org plugins q quit redo reload rename restart resume review sessions settings share skills status
  summarize themes thinking timeline timestamps undo unshare variants warp workspaces workflow workflows`.split(/\s+/),
)

export interface SlashCommand {
  name: string
  description: string
  /** The file that it runs; `/workflow` itself has none. */
  script?: string
}

/** `/workflow`, and one command for each saved workflow whose name is free. */
export async function slashCommands(directory: string, taken: Iterable<string>): Promise<SlashCommand[]> {
  const { descriptionOf } = await import("../../script/find/find.ts")
  const used = new Set([...BUILT_IN, ...taken])
  const commands: SlashCommand[] = [{ name: WORKFLOW_COMMAND, description: "Lists, runs, stops or resumes workflows" }]
  // A skill is a command too, and would give way to ours.
  const skillFolders = workflowFolders(directory)
    .flatMap(({ folder }) => ["../skill", "../skills", "../../.agents/skills"].map((skills) => join(folder, skills)))
    .filter(existsSync)
  for (const script of listScriptFiles(directory)) {
    const name = stemOf(script).replace(/\s+/g, "-")
    if (used.has(name) || skillFolders.some((folder) => existsSync(join(folder, name)))) continue
    used.add(name)
    commands.push({ name, description: descriptionOf(script) || "A workflow", script })
  }
  return commands
}
