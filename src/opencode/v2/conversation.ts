import type { SessionMessageInfo } from "@opencode/client"
import type { Said } from "../driver.ts"
import { toolCall } from "../wire/tool-call.ts"
import { fromHostWord, MARK } from "./translate.ts"

/** What was said and done in a session, without the model's reasoning. The host gives nothing from before a summary. */
export function saidIn(messages: SessionMessageInfo[]): Said[] {
  const isCommand = (message?: SessionMessageInfo) => message?.type === "user" && message.metadata?.[MARK]
  return messages.flatMap((message, at): Said[] => {
    // The plugin has the model acknowledge each of its commands.
    if (isCommand(message) || (message.type === "assistant" && isCommand(messages[at - 1]))) return []
    if (message.type === "user") return message.text ? [{ kind: "prompt", text: message.text }] : []
    if (message.type === "compaction" && message.status === "completed")
      return [{ kind: "summary", text: message.summary }]
    if (message.type !== "assistant") return []
    return message.content.flatMap((part): Said | [] => {
      if (part.type === "text") return part.text ? { kind: "text", text: part.text } : []
      if (part.type !== "tool" || part.state.status !== "completed") return []
      const { input, content } = part.state
      const output = content.map((each) => (each.type === "text" ? each.text : "(A file.)")).join("\n")
      const call = { id: part.id, tool: fromHostWord(part.name), input, startedAt: part.time.created }
      return { kind: "call", call: toolCall({ ...call, status: "done", output }) }
    })
  })
}
