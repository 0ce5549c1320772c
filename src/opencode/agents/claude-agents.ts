import { existsSync, readdirSync, readFileSync, statSync } from "node:fs"
import { homedir } from "node:os"
import { basename, dirname, join } from "node:path"
import { parse } from "yaml"
import type { StepOptions } from "../../engine/host.ts"
import { foldersUpToRoot } from "../../script/find/files.ts"
import { cleanText } from "../../script/parse/read.ts"
import { UserError } from "../../util/errors.ts"
import { entryOf, splitFrontMatter } from "../../util/front-matter.ts"
import { fence, oneLine } from "../../util/text.ts"

/** An agent as Claude Code keeps it: a Markdown prompt under front matter. */
export interface ClaudeAgent {
  /** Its file's name and its own, in lower case. */
  names: string[]
  prompt: string
  tools?: string[]
  disallowedTools?: string[]
  model?: string
  effort?: string
  /** For a step that does not set them itself. */
  options: Pick<StepOptions, "isolation" | "maxTurns">
  /** In lower case. Only `plan` and `dontask` take rights away, and no mode adds any. */
  permissionMode?: string
  skills: string[]
  /** The keys that it has and that have no effect here. */
  ignored: string[]
  /** A value that cannot be read. It matters only once the agent is used. */
  fault?: string
}

const CHOICES = {
  isolation: ["worktree", "none"],
  permissionMode: ["default", "manual", "acceptEdits", "auto", "dontAsk", "bypassPermissions", "plan"],
}
const SKILL_FOLDERS = [".claude/skills", ".opencode/skills", ".opencode/skill", ".agents/skills"]

const homesOf = (directory: string) => [...foldersUpToRoot(directory), homedir()]
const isFile = (path: string) => existsSync(path) && statSync(path).isFile()

/** Nearest first: `.claude/agents` from the folder up to the project's root, then the user's. */
export function readClaudeAgents(directory: string): ClaudeAgent[] {
  return homesOf(directory)
    .map((home) => join(home, ".claude", "agents"))
    .filter(existsSync)
    .flatMap((folder) => readdirSync(folder, { recursive: true, encoding: "utf8" }).map((name) => join(folder, name)))
    .filter((path) => /\.md$/i.test(path) && isFile(path))
    .map((path) => parseClaudeAgent(readFileSync(path, "utf8"), basename(path).slice(0, -3)))
}

export function parseClaudeAgent(source: string, fileName: string): ClaudeAgent {
  const text = cleanText(source)
  const file = splitFrontMatter(text)
  const faults: string[] = []
  // Each field is read alone: descriptions in these files are often not valid YAML, and must not cost the tool limits.
  const field = (key: string) => textOf(entryOf(file, key))
  const list = (key: string) => {
    const value = field(key)
    return value === undefined ? undefined : (value.match(/[^\s,;、()[\]"']+(\([^)]*\))?/g) ?? [])
  }
  const choice = (key: keyof typeof CHOICES) => {
    const value = field(key)
    const found = CHOICES[key].find((each) => each.toLowerCase() === value?.toLowerCase())
    if (value && !found)
      faults.push(`${key} is "${oneLine(value, 60)}", and must be one of: ${CHOICES[key].join(", ")}`)
    return found?.toLowerCase()
  }
  const [name, turns] = [field("name"), field("maxTurns")]
  if (turns && !/^0*[1-9]\d*$/.test(turns))
    faults.push(`maxTurns is "${oneLine(turns, 60)}", and must be a whole number above 0`)
  // Read as a prompt alone, it would run with none of its limits.
  if (text.includes("\0")) faults.push("it is not UTF-8 text")
  else if (file.matter === undefined && /^\s*name\s*[:：]/im.test(text.slice(0, 500)))
    faults.push('its front matter must be at the very top, between two lines of "---"')
  return {
    names: [fileName, ...(name ? [name] : [])].map((each) => each.toLowerCase()),
    prompt: file.body.trim(),
    tools: list("tools"),
    disallowedTools: list("disallowedTools"),
    model: field("model"),
    effort: field("effort")?.toLowerCase(),
    options: {
      ...(choice("isolation") === "worktree" && { isolation: "worktree" }),
      ...(turns && { maxTurns: Number(turns) }),
    },
    permissionMode: choice("permissionMode"),
    skills: list("skills") ?? [],
    ignored: ["hooks", "mcpServers", "memory"].filter(field),
    fault: faults[0],
  }
}

/** As text, with commas between a list's items. Nothing if it is left empty. */
function textOf(entry = ""): string | undefined {
  const tidy = entry
    .normalize("NFKC")
    .replace(/[“”]/g, '"')
    .replace(/^[ \t]*(?:[-*+–—][ \t]+|[•·●○◦▪‣・][ \t]*)/gm, " - ")
  try {
    const { value } = parse(`value: ${tidy}`, { logLevel: "error" })
    return value === null || value === "" ? undefined : String(value).trim()
  } catch {
    return tidy.trim()
  }
}

/**
 * What the worker's system prompt gets: the agent's own prompt, and the whole text of its skills.
 * Throws a `UserError` of two lines if the file has a fault.
 */
export function instructionsOf(agent: ClaudeAgent, directory: string, mayLoad: (skill: string) => boolean) {
  const [name] = agent.names
  if (agent.fault)
    throw new UserError(`The agent "${name}" cannot be used: ${agent.fault}.\nMend its file in .claude/agents.`)
  const notes = agent.ignored.map((key) => `The agent "${name}" has "${key}", which has no effect in OpenCode.`)
  const skills = agent.skills.flatMap((skill) => {
    const path = findSkill(skill, directory)
    if (path && mayLoad(skill)) {
      const { body } = splitFrontMatter(cleanText(readFileSync(path, "utf8")))
      return fence("skill", body.trim(), { name: skill, folder: dirname(path) })
    }
    const why = path ? "the permission rules do not allow it" : `there is no .claude/skills/${skill}/SKILL.md`
    notes.push(`The agent "${name}" ran without its skill "${skill}": ${why}.`)
    return []
  })
  return { system: [agent.prompt, ...skills].join("\n\n"), notes }
}

/** A Claude Code plugin's skill is called `plugin:skill`. */
function findSkill(name: string, directory: string): string | undefined {
  const wanted = name.replace(/^.*:/, "").toLowerCase()
  return homesOf(directory)
    .flatMap((home) => SKILL_FOLDERS.map((folder) => join(home, folder)))
    .filter(existsSync)
    .flatMap((folder) => readdirSync(folder).map((each) => join(folder, each)))
    .filter((folder) => basename(folder).toLowerCase() === wanted)
    .map((folder) => join(folder, "SKILL.md"))
    .find(isFile)
}
