import { readFileSync } from "node:fs"
import { join } from "node:path"
import type { AgentEditor } from "@opencode/plugin/promise/agent"
import type { SessionContext } from "@opencode/plugin/promise/session"
import type { SkillEditor } from "@opencode/plugin/promise/skill"
import { packageRoot } from "../../package-root.ts"
import { entryOf, splitFrontMatter } from "../../util/front-matter.ts"
import { WORKFLOW_AGENT_DESCRIPTION, WORKFLOW_AGENT_PROMPT } from "../../workflow-agent-prompt.ts"
import { LEAN_AGENT, SHAPES_REQUESTS, WORKFLOW_AGENT } from "../agents/names.ts"

export const NOTHING = { action: "*", resource: "*", effect: "deny" } as const

/** The host applies the user's own settings for these agents afterwards. */
export function addAgents(agents: AgentEditor): void {
  agents.update(WORKFLOW_AGENT, (agent) => {
    Object.assign(agent, { mode: "subagent", description: WORKFLOW_AGENT_DESCRIPTION, system: WORKFLOW_AGENT_PROMPT })
    // Its session gets the rules that it needs.
    agent.permissions = [NOTHING]
  })
  agents.update(LEAN_AGENT.name, (agent) => {
    const { mode, hidden, prompt } = LEAN_AGENT.config
    Object.assign(agent, { mode, hidden, system: prompt, permissions: [NOTHING] }, SHAPES_REQUESTS)
  })
}

export function addSkill(skills: SkillEditor): void {
  const path = join(packageRoot, "skill/SKILL.md")
  const file = splitFrontMatter(readFileSync(path, "utf8").replaceAll("\r\n", "\n"))
  const [name, description] = ["name", "description"].map((key) => entryOf(file, key)?.trim())
  const skill = { id: name, name, description, path, content: file.body }
  skills.add(skill as Parameters<SkillEditor["add"]>[0])
}

export function keepTools({ tools }: SessionContext, isKept: (name: string) => boolean): void {
  for (const name of Object.keys(tools)) if (!isKept(name)) delete tools[name]
}

/** Cuts a request down to its last message, for a model that need only say something about that. */
export function keepLastMessage(request: SessionContext, instruction: string): void {
  request.system = [{ type: "text", text: instruction }]
  request.messages = request.messages.slice(-1)
  keepTools(request, () => false)
}

/** A step that was handed the project's files needs the project's instructions, even if it has no tools. */
export const holdsFiles = ({ messages }: SessionContext) =>
  messages.some(({ content }) => content.some((part) => part.type === "text" && /^<file[-\d]* path=/m.test(part.text)))

/** The project's instructions and environment follow the agent's own prompt. They are for workers. */
export function keepOwnPrompt({ system }: SessionContext, usualPrompt: string): void {
  // Another plugin may have put a part before it, and the user may have replaced it.
  const own = system.findIndex(({ text }) => text.includes(usualPrompt))
  system.splice(Math.max(0, own) + 1)
}
