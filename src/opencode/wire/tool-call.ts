import type { ToolCall } from "../../engine/host.ts"
import { nodesIn } from "../../util/shell.ts"
import { redirectedFile } from "../permissions/redirects.ts"
import { writes } from "../permissions/tool-names.ts"

type Access = NonNullable<ToolCall["access"]>

const PATCHED_FILE = /^\*\*\* (?:(Add|Update|Delete) File|Move to): *(.*\S)/gm

/** Stands for every call that the host could not make sense of. */
export const MALFORMED = { tool: "invalid", status: "failed", output: "" } as const

/** Adds what follows from a call's tool and input. */
export function toolCall(call: Omit<ToolCall, "writes" | "files" | "access">): ToolCall {
  const changes = writes(call.tool)
  const access = accessOf(call)
  return { ...call, writes: changes, access, files: changes === "yes" ? access.map(({ path }) => path) : [] }
}

function accessOf({ tool, input }: Pick<ToolCall, "tool" | "input">): Access {
  const { filePath, path = filePath, patchText, command, workdir } = input
  if (tool === "bash") return typeof command === "string" && !workdir ? shellAccess(command) : []
  if (typeof patchText === "string") {
    const named = [...patchText.matchAll(PATCHED_FILE)]
    return named.map(([, verb, path = ""]) => ({ path, how: verb === "Update" ? "change" : "replace" }))
  }
  if (typeof path !== "string" || (tool !== "read" && writes(tool) !== "yes")) return []
  return [{ path, how: tool === "read" ? "read" : tool === "write" ? "replace" : "change" }]
}

/** The plain names in a command's redirects and after `cat`, up to its first `cd`. */
function shellAccess(command: string): Access {
  const access: Access = []
  for (const node of nodesIn(command)) {
    const name = node.type === "Command" ? node.name?.value : undefined
    if (name === "cd" || name === "pushd") break
    if (node.type === "Command" && name === "cat")
      for (const arg of node.args) if (arg.type === "Word") access.push({ path: arg.value, how: "read" })
    const redirected = redirectedFile(node)
    if (redirected) access.push({ path: redirected.file.value, how: redirected.how })
  }
  return access.filter(({ path }) => !/^(\/dev\/|\/tmp\/[^/]*$|~|-)|[$`*]/.test(path))
}
