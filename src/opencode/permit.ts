import { statSync } from "node:fs"
import { dirname, join, relative } from "node:path"
import type { Command } from "../engine/host.ts"
import { UserError } from "../errors.ts"
import { projectFolder } from "../runs/folders.ts"
import { isInside, projectRoot } from "../script/files.ts"
import { oneLine } from "../text.ts"
import { type CommandParts, commandParts } from "./command-parts.ts"
import type { Rule } from "./driver.ts"
import type { ApprovalRequest } from "./person.ts"
import { evaluate } from "./rules.ts"

const NO_PARTS: CommandParts = { commands: [], paths: [], written: [], understood: true }

/**
 * Holds a command against the caller's rules, part by part, as OpenCode's own bash tool does.
 * Throws if they deny a part; otherwise gives what a person must be asked first.
 */
export function requestsFor(given: Command, rules: Rule[], directory: string): ApprovalRequest[] {
  const { label, command, cwd, edits } = given
  const { commands, paths, written, understood } = edits ? NO_PARTS : commandParts(command, cwd)
  const root = projectRoot(directory)
  if (edits) refuseIfDenied(edits === true ? undefined : relative(root, edits), rules)
  // The run's own worktrees are in the data folder.
  const inside = [root, projectFolder(directory)]
  const outside = [cwd, ...paths]
    .filter((path) => !inside.some((folder) => isInside(folder, path)))
    .map((path) => join(isFolder(path) ? path : dirname(path), "*"))

  function needsAsking(permission: string, pattern: string): boolean {
    const action = evaluate(rules, permission, pattern)
    if (action !== "deny") return action === "ask"
    throw new UserError(
      `The permission rules deny ${permission} for "${oneLine(pattern, 200)}", so the command was not run. ` +
        `Change the command, or permission.${permission} in opencode.json.`,
    )
  }

  for (const file of written) needsAsking("edit", relative(root, file))
  for (const { text, bare } of commands)
    if (evaluate(rules, "bash", text) !== "deny" && isDeniedByName(rules, bare)) needsAsking("bash", bare)
  const folders = [...new Set(outside)].filter((folder) => needsAsking("external_directory", folder))
  const asked = commands.filter(({ text }) => needsAsking("bash", text))
  if (!understood) asked.push({ text: command, bare: command, always: command })
  const requests = [
    { permission: "external_directory", patterns: folders, always: folders },
    { permission: "bash", patterns: asked.map(({ text }) => text), always: asked.map(({ always }) => always) },
  ]
  return requests.filter(({ patterns }) => patterns.length > 0).map((request) => ({ ...request, step: label, command }))
}

/** With no file, it is enough that some rule leaves something to edit. */
function refuseIfDenied(file: string | undefined, rules: Rule[]): void {
  const paths = file ? [file] : ["*", ...rules.map(({ pattern }) => pattern)]
  if (paths.some((path) => evaluate(rules, "edit", path) !== "deny")) return
  throw new UserError(
    `The permission rules deny edit${file ? ` for ${file}` : ", and a contract has to change files"}. ` +
      "Run it from an agent that may edit, such as build, or change permission.edit in opencode.json.",
  )
}

/** `X=1 /bin/rm x` is still `rm x` to a rule that names it; a catch-all has judged the command as written. */
function isDeniedByName(rules: Rule[], bare: string): boolean {
  const named = rules.filter(({ pattern }) => pattern !== "*")
  return evaluate(named, "bash", bare) === "deny"
}

function isFolder(path: string): boolean {
  try {
    return statSync(path).isDirectory()
  } catch {
    return false
  }
}
