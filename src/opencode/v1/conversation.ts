import type { Said } from "../driver.ts"
import { toolCall } from "../wire/tool-call.ts"
import { isPluginsAnswer } from "./answers.ts"
import type { StoredMessage } from "./turn.ts"

/** What was said and done in a session, without the model's reasoning. The host keeps what it has summed up too. */
export function saidIn(messages: StoredMessage[]): Said[] {
  return messages
    .filter((message) => !isPluginsAnswer(message))
    .flatMap(({ info, parts }) =>
      parts.flatMap((part): Said | [] => {
        if (part.type === "text" && part.text && !part.ignored && !part.synthetic) {
          return { kind: info.role === "user" ? "prompt" : info.summary ? "summary" : "text", text: part.text }
        }
        if (part.type !== "tool" || part.state.status !== "completed") return []
        const { input, output, time } = part.state
        const call = { id: part.callID, tool: part.tool, input, startedAt: time.start }
        const shown = time.compacted ? "(OpenCode has dropped this output.)" : output
        return { kind: "call", call: toolCall({ ...call, status: "done", output: shown }) }
      }),
    )
}
