import { existsSync, realpathSync } from "node:fs"
import { basename, dirname, join, relative } from "node:path"
import type { Command } from "../../engine/host.ts"
import { projectFolder } from "../../runs/folders.ts"
import { isInside, projectRoot } from "../../script/find/files.ts"
import { UserError } from "../../util/errors.ts"
import { oneLine } from "../../util/text.ts"
import type { PermissionRequest, Rule } from "../driver.ts"
import { type CommandParts, commandParts, type Target } from "./command-parts.ts"
import { isFolder } from "./programs.ts"
import { isReadingGit } from "./reading-git.ts"
import { evaluate, matches } from "./rules.ts"
import type { ApprovalRequest } from "./user.ts"

const NO_PARTS: CommandParts = { commands: [], paths: [], written: [], understood: true }
const REPEATED = "each time that this run or its workers need it"
/** It stands for them all, so that an "always" for one git command cannot answer it. */
const READING_GIT = {
  permission: "bash",
  patterns: ["git commands that only read this repository"],
  always: [],
  lasts: "until this run ends",
}

/**
 * Holds a command against the caller's rules, part by part, as OpenCode's own bash tool does.
 * Throws if they deny a part; otherwise gives what the user must be asked first.
 * `isPlanning`: the caller is to change nothing, so whatever might is asked about.
 */
export function requestsFor(given: Command, rules: Rule[], directory: string, isPlanning = false): ApprovalRequest[] {
  const { label, command, cwd, edits } = given
  const { commands, paths, written, understood } = edits ? NO_PARTS : commandParts(command, cwd)
  const root = projectRoot(directory)
  if (edits) refuseIfDenied(edits === true ? undefined : relative(root, edits), rules)
  if (typeof edits === "string" && given.patch && evaluate(rules, "edit", relative(root, edits)) === "ask") {
    const shown = [{ file: edits, patch: given.patch }]
    return [{ permission: "edit", patterns: [relative(root, edits)], always: ["*"], edits: shown, step: label }]
  }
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

  /** Throws if the file is surely one that may not be edited. Tells whether it might be. */
  function mightBeDenied({ paths, isKnown }: Target): boolean {
    const denied = paths.map((path) => namesOf(path, root).find((name) => evaluate(rules, "edit", name) === "deny"))
    if (denied.every(Boolean)) needsAsking("edit", denied[0] ?? "")
    return denied.some(Boolean) || (!isKnown && deniesSomeEdit(rules))
  }

  const judged = written.filter(({ by }) => by === "redirect" || !isPlanning)
  const isInDoubt = judged.filter(mightBeDenied).length > 0 || !understood
  for (const { text, bare } of commands)
    if (evaluate(rules, "bash", text) !== "deny" && isDeniedByName(rules, bare)) needsAsking("bash", bare)
  const folders = [...new Set(outside)].filter((folder) => needsAsking("external_directory", folder))
  const asked = commands.filter(({ text, onlyReads }) => needsAsking("bash", text) || (isPlanning && !onlyReads))
  if (isInDoubt) asked.push({ text: command, bare: command, always: command, onlyReads: false })
  // Another folder may hold another repository, whose config can name a program to run.
  const isHere = relative(directory, cwd) === ""
  if (asked.length > 0 && isHere && isReadingGit(command, cwd, root)) return [{ ...READING_GIT, step: label }]
  const requests = [
    { permission: "external_directory", patterns: folders, always: folders },
    {
      permission: "bash",
      patterns: asked.map(({ text }) => text),
      always: asked.map(({ always }) => always),
      ...(given.isRepeated && { lasts: REPEATED }),
    },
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

/** Whether a worker's request is for a command that only reads, and that `rules` allow. */
export function isHarmless({ permission, patterns, command }: Omit<PermissionRequest, "id">, rules?: Rule[]): boolean {
  if (!rules || permission !== "bash" || command === undefined) return false
  const { commands, understood } = commandParts(command, ".")
  const isAllowed = patterns.every((pattern) => evaluate(rules, "bash", pattern) === "allow")
  return isAllowed && understood && commands.every(({ onlyReads }) => onlyReads)
}

/** What a rule for `edit` may call a path: through links too, and a folder by what is in it. */
function namesOf(path: string, root: string): string[] {
  const names = [relative(root, path), relative(realPath(root), realPath(path))]
  return isFolder(path) ? [...names, ...names.map((name) => join(name, "*"))] : names
}

/** Of a file that need not exist. */
function realPath(path: string): string {
  if (existsSync(path)) return realpathSync(path)
  return dirname(path) === path ? path : join(realPath(dirname(path)), basename(path))
}

function deniesSomeEdit(rules: Rule[]): boolean {
  const patterns = rules.filter(({ permission }) => matches("edit", permission)).map(({ pattern }) => pattern)
  return patterns.some((pattern) => evaluate(rules, "edit", pattern) === "deny")
}
