import { join } from "node:path"
import type { AgentConfig, Config, PermissionConfig } from "@opencode-ai/sdk/v2/types"
import { packageRoot } from "../../package-root.ts"
import { WORKFLOW_AGENT_DESCRIPTION, WORKFLOW_AGENT_PROMPT } from "../../workflow-agent-prompt.ts"
import { WORKFLOW_TOOLS } from "../../workflow-parse-tool.ts"
import { LEAN_AGENT, SHAPES_REQUESTS, WORKFLOW_AGENT } from "../agents/names.ts"
import { USUAL_OUTPUT_LIMITS } from "../chat/adapter.ts"
import { type SlashCommand, slashCommands } from "../chat/commands.ts"

/** Relayed requests are asked under permission names, or for edits under patterns, that start like this. */
export const RELAY_PREFIX = "workflow step"
/** The rule for relayed edits would have the host offer these to the workflow agent. */
export const EDITING_TOOLS = ["edit", "write", "apply_patch"]
/** What the host makes of each of the plugin's commands. */
export const COMMAND_TEXT = "run"
const toolRules = (action: "allow" | "deny") =>
  Object.fromEntries(Object.keys(WORKFLOW_TOOLS).map((name) => [name, action]))

/** What the plugin needs to remember of the config. */
export interface Configured {
  canNest: boolean
  /** The plugin raised the depth for its own agent, so it must hold other subagents to the default. */
  raisedDepth: boolean
  outputLimits: { maxBytes: number; maxLines: number }
  commands: SlashCommand[]
}

export const UNCONFIGURED: Configured = {
  canNest: false,
  raisedDepth: false,
  outputLimits: USUAL_OUTPUT_LIMITS,
  commands: [],
}

/** Adds the agents, the commands and the skill. What the user has set for them is kept. */
export async function configure(config: Config, directory: string): Promise<Configured> {
  const raisedDepth = config.subagent_depth === undefined
  config.subagent_depth ??= 2

  // A plugin's tools are sent to every agent that is not denied them, and an agent's own `*` rule would lift that.
  config.permission = { ...rulesOf(config.permission), ...toolRules("deny") }
  const agents = config.agent ?? {}
  for (const [name, agent] of Object.entries(agents)) {
    if (agent?.permission && name !== WORKFLOW_AGENT)
      agent.permission = { ...rulesOf(agent.permission), ...toolRules("deny") }
  }
  const own = agents[WORKFLOW_AGENT]
  const workflow: AgentConfig = {
    description: WORKFLOW_AGENT_DESCRIPTION,
    prompt: WORKFLOW_AGENT_PROMPT,
    ...own,
    mode: "subagent",
    // Each step is checked against the caller's rules instead. Repeated calls are capped by the conversation.
    permission: {
      "*": "deny",
      task: "allow",
      question: "allow",
      doom_loop: "allow",
      ...toolRules("allow"),
      [`${RELAY_PREFIX} *`]: "ask",
      ...Object.fromEntries(Object.entries(rulesOf(own?.permission)).filter(([name]) => name !== "*")),
      // The key matches `edit`, and stays last whatever the user has set for that.
      "edit *": { [`${RELAY_PREFIX} *`]: "ask" },
    },
  }
  const { prompt, ...fixed } = LEAN_AGENT.config
  const lean: AgentConfig = { prompt, ...agents[LEAN_AGENT.name], ...fixed, ...SHAPES_REQUESTS }
  config.agent = { ...agents, [WORKFLOW_AGENT]: workflow, [LEAN_AGENT.name]: lean }

  const taken = Object.keys(config.command ?? {})
  const commands = own?.disable
    ? []
    : (await slashCommands(directory, taken)).filter(({ name }) => !taken.includes(name))
  for (const { name, description } of commands) {
    // The host expands `!` and `@` in a command's arguments, unless a placeholder that matches none drops them.
    // It would drop the attachments of a subtask's command, so the plugin's hook makes the subtask.
    const command = { description, template: `${COMMAND_TEXT} $9999`, subtask: false }
    config.command = { ...config.command, [name]: command }
  }
  config.skills = { ...config.skills, paths: [...(config.skills?.paths ?? []), join(packageRoot, "skill")] }

  const usual = USUAL_OUTPUT_LIMITS
  const { max_bytes: maxBytes = usual.maxBytes, max_lines: maxLines = usual.maxLines } = config.tool_output ?? {}
  return { canNest: config.subagent_depth >= 2, raisedDepth, outputLimits: { maxBytes, maxLines }, commands }
}

function rulesOf(permission: PermissionConfig | undefined): Exclude<PermissionConfig, string> {
  return typeof permission === "string" ? { "*": permission } : (permission ?? {})
}
