import { oneLine } from "../../util/text.ts"
import type { NewEvent } from "../events.ts"
import type { ToolCall } from "../host.ts"

const MAX_INPUT_CHARS = 300

/** What the journal keeps of a tool call: the files that it edits, or its input. Its output stays in the session. */
export function calledEvent(id: string, { tool, input, files, status }: ToolCall): NewEvent {
  const words = typeof input.command === "string" ? [input.command] : Object.values(input)
  const shown = files.length > 0 ? files : words.map((word) => (typeof word === "string" ? word : JSON.stringify(word)))
  const failed = status === "failed" || undefined
  return { type: "step.called", id, tool, input: oneLine(shown.join(" "), MAX_INPUT_CHARS), failed }
}
