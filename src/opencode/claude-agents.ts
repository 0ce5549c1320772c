import { existsSync, readdirSync, readFileSync } from "node:fs"
import { homedir } from "node:os"
import { basename, join } from "node:path"
import { parse } from "yaml"
import { foldersUpToRoot } from "../script/files.ts"
import { cleanText } from "../script/read.ts"

/** An agent as Claude Code keeps it: a Markdown prompt under front matter. */
export interface ClaudeAgent {
  /** Its file's name and its own, in lower case. */
  names: string[]
  prompt: string
  tools?: string[]
  disallowedTools?: string[]
  model?: string
}

/** Nearest first: `.claude/agents` from the folder up to the project's root, then the user's. */
export function readClaudeAgents(directory: string): ClaudeAgent[] {
  return [...foldersUpToRoot(directory), homedir()]
    .map((home) => join(home, ".claude", "agents"))
    .filter(existsSync)
    .flatMap((folder) => readdirSync(folder, { recursive: true, encoding: "utf8" }).map((name) => join(folder, name)))
    .filter((path) => /\.md$/i.test(path) && existsSync(path))
    .map((path) => parseClaudeAgent(readFileSync(path, "utf8"), basename(path).slice(0, -3)))
}

export function parseClaudeAgent(source: string, fileName: string): ClaudeAgent {
  const text = cleanText(source)
  const [head = "", matter = ""] =
    /^\s*---[ \t]*\n(.*?)^---[ \t]*$/ms.exec(text.trimStart().startsWith("---") ? text : "") ?? []
  // Each field is read alone: descriptions in these files are often not valid YAML, and must not cost the tool limits.
  const field = (name: string): unknown => {
    const entry = new RegExp(`^${name}[ \\t]*[:：](.*(?:\\n[ \\t-].*)*)`, "im").exec(matter)?.[1]
    try {
      return entry && parse(`value: ${entry}`).value
    } catch {
      return entry?.trim()
    }
  }
  const list = (value: unknown) => (value ? (String(value).match(/[^\s,，()[\]]+(\([^)]*\))?/g) ?? []) : undefined)
  const [name, model] = [field("name"), field("model")]
  return {
    names: [fileName, ...(name ? [String(name)] : [])].map((each) => each.toLowerCase()),
    prompt: text.slice(head.length).trim(),
    tools: list(field("tools")),
    disallowedTools: list(field("disallowed-?tools")),
    model: model ? String(model) : undefined,
  }
}
