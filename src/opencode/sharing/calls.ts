import { dirname, join, relative } from "node:path"
import type { ToolCall } from "../../engine/host.ts"
import { isInside } from "../../script/find/files.ts"
import { UserError } from "../../util/errors.ts"
import { projectOf, type Reader, ruleBase, targetOf, whyUnreadable } from "../files/reader.ts"
import { commandParts } from "../permissions/command-parts.ts"
import { requestsFor } from "../permissions/permit.ts"
import { isFolder } from "../permissions/programs.ts"
import { evaluate } from "../permissions/rules.ts"
import { toolRule } from "../permissions/tool-names.ts"

export interface Heir {
  reader: Reader
  /** Makes a path that the call names absolute. */
  place(path: string): string
  /** Its rules allow all that those of the call's maker do. */
  isAsFree: boolean
}

/** A search lists each file on a line of its own, and grep its matches below that. */
const FILE_LINE = /^(\S.*):$/gm
/** The inputs that the host holds against a rule's pattern. */
const SUBJECTS = ["pattern", "url", "query", "name", "id"]

/** Whether a worker could make another worker's call without asking, and read the files whose text it shows. */
export function mayCall({ tool, input, output = "", access = [], files }: ToolCall, heir: Heir): boolean {
  const { reader, place, isAsFree } = heir
  const { permission } = toolRule(tool, "allow")
  const allows = (name: string, pattern: string) => evaluate(reader.rules, name, pattern) === "allow"
  const mayRead = (path: string) => !whyUnreadable(place(path), reader)
  if (!access.every(({ path, how }) => how === "replace" || mayRead(path))) return false
  switch (permission) {
    case "read":
      return access.length > 0
    case "edit":
      return files.every((file) => allows("edit", relative(ruleBase(reader.version, reader.home), place(file))))
    case "bash": {
      const [command, cwd] = [String(input.command), place(String(input.workdir ?? "."))]
      const named = commandParts(command, cwd).paths.filter((path) => !isFolder(path))
      return named.every(mayRead) && mayRun(command, cwd, reader)
    }
    // Its code may have called any tool.
    case "execute":
      return isAsFree
  }
  const subject = SUBJECTS.map((name) => input[name]).find((value) => typeof value === "string")
  if (!allows(permission, subject ?? "*")) return false
  if (!["grep", "glob", "list"].includes(permission)) return true
  const searched = targetOf(place(String(input.path ?? ".")), reader.home)
  const folder = isFolder(searched) ? searched : dirname(searched)
  if (!isInside(projectOf(reader.home), searched) && !allows("external_directory", join(folder, "*"))) return false
  return permission !== "grep" || [...output.matchAll(FILE_LINE)].every(([, path = ""]) => mayRead(path))
}

function mayRun(command: string, cwd: string, { rules, home }: Reader): boolean {
  try {
    return requestsFor({ label: "", command, cwd }, rules, home).length === 0
  } catch (error) {
    if (error instanceof UserError) return false
    throw error
  }
}
