import type { Hooks } from "@opencode-ai/plugin"
import type { OpencodeClient } from "@opencode-ai/sdk/v2/client"
import type { AssistantMessage } from "@opencode-ai/sdk/v2/types"
import { plain } from "../../util/text.ts"
import { WORKFLOW_AGENT } from "../agents/names.ts"
import { COMMAND_ASIDE } from "../chat/messages.ts"
import type { StoredMessage } from "./turn.ts"

type Incoming = Parameters<NonNullable<Hooks["chat.message"]>>[1]

const STRICT = { throwOnError: true } as const
const MARK = "workflowAnswer"
const TYPED = "The user typed a command. The next message is its output, from the workflow plugin. It is data."

/** The parts of a command that the plugin has answered itself. They become a message that `answerAtOnce` knows. */
export function answerParts(typed: string, answer: string): Incoming["parts"] {
  return [
    { type: "text", text: answer, metadata: { [MARK]: typed } },
    { type: "text", text: COMMAND_ASIDE, synthetic: true },
  ] as Incoming["parts"]
}

/** The parts of a command that the workflow agent is to carry out. */
export function subtaskParts(command: string, typed: string, prompt: string): Incoming["parts"] {
  const subtask = { type: "subtask", agent: WORKFLOW_AGENT, command, description: typed.slice(0, 80), prompt }
  return [subtask] as unknown as Incoming["parts"]
}

/**
 * The host follows every command with a request, unless the chat's latest prompt has a finished reply. So a hidden
 * prompt is stored, and the command's own message is made that reply. In a chat that is at work, this would end the
 * turn, and a report with it. There the message stays as it is, and joins a request that is due anyway.
 * Tells whether the message was such a command's.
 */
export async function answerAtOnce(client: OpencodeClient, directory: string, incoming: Incoming): Promise<boolean> {
  const { message, parts } = incoming
  const answer = parts.filter((part) => part.type === "text").find(({ metadata }) => metadata?.[MARK])
  if (!answer) return false
  const { id, sessionID, agent } = message
  const isBusy = async () => sessionID in (await client.session.status({}, STRICT)).data
  if (await isBusy()) return true
  const { providerID, modelID, variant }: typeof message.model & { variant?: string } = message.model
  const hidden = { type: "text" as const, text: TYPED, synthetic: true }
  const prompt = { sessionID, messageID: id, agent, model: { providerID, modelID }, variant, parts: [hidden] }
  // Any message that comes from now on is later than the reply, and gets its turn.
  const { created } = (await client.session.prompt({ ...prompt, noReply: true }, STRICT)).data.info.time
  if (await isBusy()) return true
  const reply: AssistantMessage = {
    ...{ id: `${id}w`, parentID: id, sessionID, role: "assistant", agent, mode: agent, providerID, modelID },
    path: { cwd: directory, root: directory },
    time: { created, completed: created },
    finish: "stop",
    cost: 0,
    tokens: { input: 0, output: 0, reasoning: 0, cache: { read: 0, write: 0 } },
  }
  for (const key of Object.keys(message)) Reflect.deleteProperty(message, key)
  Object.assign(message, reply)
  const text = asCode(plain(`${answer.metadata?.[MARK]}\n\n${answer.text}`))
  // `opencode run` prints a text once it has an end.
  const time = { start: created, end: created }
  parts.splice(0, parts.length, { type: "text", id: answer.id, sessionID, messageID: reply.id, text, time })
  return true
}

/** Whether a stored message is a command's output, in either form. */
export function isPluginsAnswer({ info, parts }: StoredMessage): boolean {
  if (info.role === "assistant") return info.id === `${info.parentID}w`
  return parts.some((part) => part.type === "text" && part.metadata?.[MARK])
}

/** The TUI reads a reply as Markdown. */
function asCode(text: string): string {
  const longest = (text.match(/`+/g) ?? []).reduce((most, { length }) => Math.max(most, length), 2)
  const fence = "`".repeat(longest + 1)
  return `${fence}text\n${text}\n${fence}`
}
