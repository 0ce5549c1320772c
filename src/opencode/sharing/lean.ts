/** How OpenCode 1's base prompts name a tool. A plain word such as "read" counts only where it is called a tool. */
const MENTIONS: Record<string, string> = {
  todowrite: "TodoWrite|todowrite|todos as|whole todo list",
  task: "[Tt]ask`? tool|`task`|spawn subagents",
  question: "question`? tool|`question`",
  webfetch: "WebFetch|webfetch",
  websearch: "WebSearch|websearch",
  bash: "[Bb]ash",
  edit: "(?:[Ee]dit|[Ww]rite)[`']? tool|[`'](?:edit|write)[`']|apply_patch",
  read: "[Rr]ead[`']? tool|[`']read[`']|read'",
  glob: "Glob|glob[`']? tool|[`']glob[`']",
  grep: "Grep|grep[`']? tool|[`']grep[`']",
}
/** Where the base prompt ends. The environment, and the user's instructions, follow. */
const ENVIRONMENT = "\nYou are powered by the model"
const TODO_SECTION = /^# Task Management\n.*?(?=^# )/ms
/** About the TUI's keys and OpenCode's own docs, for a person who chats. */
const FOR_CHATS =
  /^(?:If the user asks for help or wants to give feedback|When the user directly asks about opencode).*?\n\n/gims
/** The host lists them by the agent's rules, even for a session that is denied the tool. */
const SKILLS = /\nSkills provide specialized instructions[^<]*<available_skills>\n.*?\n<\/available_skills>/s
const EXAMPLE = /^<example>\n.*?\n<\/example>\n/gms
const SENTENCE_END = /(?<=[^.\d][.!?]) (?=[A-Z])/

function mentionOf(tools: string[]): RegExp {
  return new RegExp(`(?<!\\w)(?:${tools.flatMap((tool) => MENTIONS[tool] ?? []).join("|") || "(?!)"})(?!\\w)`)
}

/** Version 1's system prompt, without what its base prompt says only of the tools that a worker `lacks`, or with another `basePrompt`. */
export function withoutLackedTools(system: string, lacks: string[], basePrompt?: string): string {
  const end = system.indexOf(ENVIRONMENT)
  if (end < 0 || lacks.length === 0) return system
  const rest = system.slice(end).replace(SKILLS, (list) => (lacks.includes("skill") ? "" : list))
  if (basePrompt) return basePrompt + rest
  const lacked = mentionOf(lacks)
  const usable = mentionOf(Object.keys(MENTIONS).filter((tool) => !lacks.includes(tool)))
  const lines = system
    .slice(0, end)
    .replace(TODO_SECTION, (section) => (lacks.includes("todowrite") ? "" : section))
    .replace(FOR_CHATS, "")
    .replace(EXAMPLE, (example) => (lacked.test(example) ? "" : example))
    .split("\n")
    .flatMap((line) => {
      // What follows in the line goes on from the sentence that names the tool.
      const sentences = line.split(SENTENCE_END)
      const first = sentences.findIndex((sentence) => lacked.test(sentence))
      if (first < 0 || usable.test(sentences.slice(first).join(" "))) return line
      return first === 0 ? [] : sentences.slice(0, first).join(" ")
    })
  return lines.join("\n") + rest
}

const CODE_MODE = /^# Code Mode\n\nThe tools listed below.*?\n## Code Mode tools [^\n]*\n\n(.*?)(?:\n\n|$(?!\n))/ms
const WORKTREE_ADVICE = "When you create a worktree outside the current working directory"

/** Version 2 gives this advice to every session, even one with no `execute` tool. */
export const isWorktreeAdvice = (text: string) => text.startsWith(WORKTREE_ADVICE)

/**
 * A part of version 2's system prompt, without the Code Mode tools of the `opencode` namespace that are `withheld`.
 * `isEmptied`: no tool is left for `execute` to call.
 */
export function withoutOwnTools(text: string, withheld: string[]): { text: string; isEmptied: boolean } {
  const [section, catalog] = CODE_MODE.exec(text) ?? []
  if (!section || !catalog) return { text, isEmptied: false }
  const isWithheld = (entry: string) => withheld.some((name) => entry.startsWith(`  - tools.opencode.${name}(`))
  const namespaces = catalog.split(/\n(?=- )/).flatMap((namespace) => {
    if (!namespace.startsWith("- opencode (")) return namespace
    const left = namespace.split(/\n(?= {2}- tools\.)/).filter((entry, index) => index > 0 && !isWithheld(entry))
    // A catalog that is too long lists only some of its tools.
    return left.length > 0 || !section.includes("The catalog is complete") ? ["- opencode", ...left].join("\n") : []
  })
  const isEmptied = namespaces.length === 0
  const shorter = isEmptied ? "" : section.replace(catalog, () => namespaces.join("\n"))
  return { text: text.replace(section, () => shorter), isEmptied }
}
