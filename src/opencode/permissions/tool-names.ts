import type { Rule } from "../driver.ts"
import { ruleFor } from "./rules.ts"

/** Other names for OpenCode's permissions: its own tools that share one, and Claude Code's. */
const PERMISSIONS = new Map(
  Object.entries({
    edit: ["write", "patch", "apply_patch", "multiedit", "notebookedit"],
    bash: ["run", "shell", "bashoutput", "killshell"],
    read: ["notebookread"],
    list: ["ls"],
    task: ["agent"],
  }).flatMap(([permission, names]) => names.map((name) => [name, permission] as const)),
)

const READ_ONLY = new Set(
  "read grep glob list lsp webfetch websearch codesearch skill todowrite todoread question invalid".split(" "),
)

/** The rule that one entry of a tool list stands for: `read`, `Write`, `Bash(git diff:*)` or `mcp__server__tool`. */
export function toolRule(entry: string, action: Rule["action"]): Rule {
  const [, name = "", pattern = "*"] = /^\s*([^(\s]*)\s*(?:\((.*)\))?/s.exec(entry) ?? []
  if (name.startsWith("mcp__")) {
    const [server, tool = "*"] = name.split("__").slice(1)
    return ruleFor(`${server}_${tool}`, action)
  }
  const lower = name.toLowerCase()
  const permission = PERMISSIONS.get(lower) ?? (lower.includes("_") ? name : lower)
  return { permission, pattern: pattern.replace(/:\*$/, " *"), action }
}

/** A limit to these tools. The two checks that are not tools stay as they were. */
export function onlyTools(tools: string[]): Rule[] {
  const checks = tools.length > 0 ? ["external_directory", "doom_loop"] : []
  return [ruleFor("*", "deny"), ...[...tools, ...checks].map((tool) => toolRule(tool, "allow"))]
}

/** Whether a tool changes files. */
export function writes(tool: string): "no" | "maybe" | "yes" {
  const { permission } = toolRule(tool, "allow")
  return permission === "edit" ? "yes" : READ_ONLY.has(permission) ? "no" : "maybe"
}
