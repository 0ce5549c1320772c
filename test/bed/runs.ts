import type { ProjectSpec } from "./bed.ts"
import type { Chat } from "./chat.ts"
import type { Version } from "./host/api.ts"
import type { ModelScript } from "./model/model.ts"
import { neutralWord } from "./model/reply.ts"
import type { Project } from "./project.ts"

export const ROUTES = ["task", "direct"] as const

/** A project whose steps go by this route. On version 2, only the user can allow the nesting that `task` needs. */
export function byRoute(route: (typeof ROUTES)[number], version: Version, spec: ProjectSpec = {}): ProjectSpec {
  const nesting = route === "task" && version === 2 && { experimental: { subagent_depth: 2 } }
  return { ...spec, options: { dispatch: route, ...spec.options }, config: { ...nesting, ...spec.config } }
}

export interface Outcome {
  /** All that the main agent said. */
  text: string
  status?: string
  runId?: string
  result?: string
}

/** Reads the report that the main agent repeated. */
export function outcomeOf(told: string): Outcome {
  // A report that comes as a message of its own is fenced.
  const text = /<(workflow-report[-\d]*)>\n(.*)\n<\/\1>/s.exec(told)?.[2] ?? told
  const [, status, runId] = /^Workflow .*: (\w+) \(run ([\w-]+)/m.exec(text) ?? []
  return { text, status, runId, result: /\nResult:\n(.*)/s.exec(text)?.[1] }
}

/** Saves the source as the workflow `sample`, and asks for it in a chat. */
export function runIn(chat: Chat, project: Project, source: string, model?: ModelScript): Promise<Outcome> {
  project.workflow("sample", source)
  project.model.play(model)
  const outcome = chat.send("run sample workflow").then(outcomeOf)
  outcome.catch(() => {})
  return outcome
}

/** The same, in a new chat. */
export async function run(project: Project, source: string, model?: ModelScript): Promise<Outcome> {
  // At once, or a caller that waits for a request would find the last run's.
  project.model.play(model)
  return runIn(await project.chat(), project, source, model)
}

/** The first line of each step's prompt, once for each worker session that was opened. */
export function stepsOf({ model }: Project): string[] {
  return model.of("worker").flatMap(({ prompt, turn }) => (turn === 0 ? prompt.split("\n", 1) : []))
}

/** The names of the tools that the workflow agent called, response by response. */
export function batchesOf({ model }: Project): string[][] {
  return model.of("workflow").map(({ response }) => (response?.calls ?? []).map(({ tool }) => neutralWord(tool)))
}
