import { homedir } from "node:os"
import { resolve } from "node:path"
import { type Command, forEachChild, parse, type Redirection, type SyntaxNode } from "unbash"

/** What a shell command would do, as far as permission rules care. */
export interface CommandParts {
  /** Each simple command as it is written, and again with its quotes and variable settings taken off. */
  commands: { text: string; bare: string; always: string }[]
  /** The files and folders that it names to the commands that OpenCode watches, or in a redirect. */
  paths: string[]
  /** The files that it redirects into. */
  written: string[]
  /** False if some of it could not be parsed. */
  understood: boolean
}

const MOVES = new Set(["cd", "pushd", "popd"])
const TAKES_PATHS = new Set([...MOVES, "rm", "cp", "mv", "mkdir", "touch", "chmod", "chown", "cat"])

export function commandParts(source: string, cwd: string): CommandParts {
  const parts: CommandParts = { commands: [], paths: [], written: [], understood: true }
  const pathOf = (word: string) => resolve(cwd, word.replace(/^(~|\$HOME|\$\{HOME\})(?=\/|$)/, homedir()))

  function addRedirects(redirects: readonly Redirection[]) {
    for (const redirect of redirects) {
      if (redirect.type !== "Redirect" || !redirect.target) continue
      const { value } = redirect.target
      if (value.startsWith("/dev/") || (redirect.operator.endsWith("&") && /^[\d-]+$/.test(value))) continue
      parts.paths.push(pathOf(value))
      if (redirect.operator.includes(">")) parts.written.push(pathOf(value))
    }
  }

  function addCommand(command: Command) {
    const args = command.args.map((arg) => (arg.type === "Word" ? arg.value : arg.text))
    const name = command.name?.value ?? ""
    if (TAKES_PATHS.has(name)) parts.paths.push(...args.filter((arg) => !arg.startsWith("-")).map(pathOf))
    if (command.redirects.length === 0 && (!name || MOVES.has(name))) return
    const bare = [name.replace(/^.*\//, ""), ...args].join(" ")
    const always = [name, ...args.slice(0, 1).filter((arg) => /^[a-z][\w-]*$/.test(arg)), "*"].join(" ")
    const text = source.slice(command.pos, command.end)
    parts.commands.push({ text, bare, always: name && !/[*?]/.test(name) ? always : text })
  }

  function visit(node: SyntaxNode) {
    if (node.type === "Script" && node.errors?.length) parts.understood = false
    if (node.type === "Command") addCommand(node)
    if (node.type === "Command" || node.type === "Redirected") addRedirects(node.redirects)
    if (node.type === "Redirected") {
      const text = source.slice(node.pos, node.end)
      parts.commands.push({ text, bare: text, always: text })
    }
    forEachChild(node, visit)
  }

  visit(parse(source))
  if (parts.commands.length === 0) parts.commands.push({ text: source, bare: source, always: source })
  return parts
}
