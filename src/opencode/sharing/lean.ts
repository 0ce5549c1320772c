/** How OpenCode 1's base prompts name a tool. A plain word such as "read" counts only where it is called a tool. */
const MENTIONS: Record<string, string> = {
  todowrite: "TodoWrite|todowrite|todos as",
  task: "[Tt]ask`? tool|`task`",
  question: "question`? tool|`question`",
  webfetch: "WebFetch|webfetch",
  websearch: "WebSearch|websearch",
  bash: "[Bb]ash",
  edit: "(?:[Ee]dit|[Ww]rite)[`']? tool|[`'](?:edit|write)[`']|apply_patch",
  read: "[Rr]ead[`']? tool|[`']read[`']",
  glob: "Glob|glob[`']? tool|[`']glob[`']",
  grep: "Grep|grep[`']? tool|[`']grep[`']",
}
/** Where the base prompt ends. The environment, and the user's instructions, follow. */
const ENVIRONMENT = "\nYou are powered by the model"
const TODO_SECTION = /^# Task Management\n.*?(?=^# )/ms
const EXAMPLE = /^<example>\n.*?\n<\/example>\n/gms
const SENTENCE_END = /(?<=[^.\d][.!?]) (?=[A-Z])/

/** Version 1's system prompt, without what its base prompt says of the tools that a worker `lacks`. */
export function withoutLackedTools(system: string, lacks: string[]): string {
  const end = system.indexOf(ENVIRONMENT)
  const names = lacks.flatMap((tool) => MENTIONS[tool] ?? [])
  if (end < 0 || names.length === 0) return system
  const mention = new RegExp(`(?<!\\w)(?:${names.join("|")})(?!\\w)`)
  const lines = system
    .slice(0, end)
    .replace(TODO_SECTION, (section) => (lacks.includes("todowrite") ? "" : section))
    .replace(EXAMPLE, (example) => (mention.test(example) ? "" : example))
    .split("\n")
    .flatMap((line) => {
      // What follows in the line goes on from the sentence that names the tool.
      const sentences = line.split(SENTENCE_END)
      const first = sentences.findIndex((sentence) => mention.test(sentence))
      return first < 0 ? line : first === 0 ? [] : sentences.slice(0, first).join(" ")
    })
  return lines.join("\n") + system.slice(end)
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
