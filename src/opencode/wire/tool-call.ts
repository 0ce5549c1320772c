import type { ToolCall } from "../../engine/host.ts"
import { writes } from "../tool-names.ts"

const PATCHED_FILE = /^\*\*\* (?:(?:Add|Update|Delete) File|Move to): *(.*\S)/gm

/** Adds what follows from a call's tool and input. */
export function toolCall(call: Omit<ToolCall, "writes" | "files">): ToolCall {
  const changes = writes(call.tool)
  const { filePath, path = filePath, patchText } = call.input
  const patched = typeof patchText === "string" ? [...patchText.matchAll(PATCHED_FILE)].map(([, file]) => file) : []
  const files = changes === "yes" ? [path, ...patched].filter((file) => typeof file === "string") : []
  return { ...call, writes: changes, files }
}

/** Stands for every call that the host could not make sense of. */
export const MALFORMED = { tool: "invalid", status: "failed", output: "" } as const
