import { homedir } from "node:os"
import { basename, isAbsolute, resolve } from "node:path"
import {
  type AndOr,
  type Command,
  type CommandArgument,
  forEachChild,
  parse,
  type Redirection,
  type SyntaxNode,
} from "unbash"
import { changedBy, isFolder, isReading, operandsOf, scriptIn, withoutRunners } from "./programs.ts"
import { redirectedFile, writesFile } from "./redirects.ts"

/** A file that a command changes. */
export interface Target {
  /** Where it may be: more than one place after a `cd` that may or may not have run. */
  paths: string[]
  /** False if a variable or a substitution has a part in it. `paths` then hold that as it is written. */
  isKnown: boolean
  by: "redirect" | "program"
}

/** What a shell command would do, as far as permission rules care. */
export interface CommandParts {
  /** Each simple command as it is written, and again with its quotes and variable settings taken off. */
  commands: { text: string; bare: string; always: string; onlyReads: boolean }[]
  /** The files and folders that it names to the commands that OpenCode watches, or in a redirect. */
  paths: string[]
  written: Target[]
  /** False if some of it could not be parsed. */
  understood: boolean
}

/** The folders that the shell may be in at some point of a command. */
interface Place {
  folders: string[]
  isKnown: boolean
}

const MOVES = new Set(["cd", "pushd", "popd"])
const TAKES_PATHS = new Set(["rm", "cp", "mv", "mkdir", "touch", "chmod", "chown", "cat"])
/** A `cd` inside one of these does not last beyond it. */
const OWN_SHELL = new Set(["Subshell", "CommandExpansion", "ProcessSubstitution", "Coproc"])
const RUNS_IN_ORDER = new Set(["Script", "Statement", "CompoundList", "BraceGroup", "Redirected"])
const EXPANSION = /^(Simple|Parameter|Command|Arithmetic|Brace)Expansion$/
const HOME = /^(~|\$HOME|\$\{HOME\})(?=\/|$)/
/** Each `cd` that may not run doubles them. */
const MAX_FOLDERS = 16

export function commandParts(source: string, cwd: string): CommandParts {
  const parts: CommandParts = { commands: [], paths: [], written: [], understood: true }
  read(source, { folders: [cwd], isKnown: true }, parts)
  if (parts.commands.length === 0) parts.commands.push({ text: source, bare: source, always: source, onlyReads: false })
  return parts
}

/** Adds to `parts`. It and each function in it give the place that the shell is in afterwards. */
function read(source: string, start: Place, parts: CommandParts): Place {
  /** The commands that `&&` follows. */
  const chained = new Set<SyntaxNode>()

  function visit(node: SyntaxNode, place: Place): Place {
    if (node.type === "Script" && node.errors?.length) parts.understood = false
    if (node.type === "AndOr") return visitChain(node, place)
    if (node.type === "Command" || node.type === "Redirected") addRedirects(node.redirects, place)
    if (node.type === "Redirected") {
      const text = source.slice(node.pos, node.end)
      parts.commands.push({ text, bare: text, always: text, onlyReads: !node.redirects.some(writesFile) })
    }
    if (node.type === "Command") {
      const after = addCommand(node, place)
      forEachChild(node, (child) => void visit(child, place))
      return after
    }
    const isPipe = node.type === "Pipeline" && node.commands.length > 1
    const isInOrder = RUNS_IN_ORDER.has(node.type) || node.type === "Pipeline"
    let current = place
    forEachChild(node, (child) => {
      const after = visit(child, current)
      if (!isPipe) current = isInOrder ? after : either(current, after)
    })
    return OWN_SHELL.has(node.type) || (node.type === "Statement" && node.background) ? place : current
  }

  /** The chain may end after any of its commands. */
  function visitChain({ commands, operators }: AndOr, place: Place): Place {
    let current = place
    let end: Place = { folders: [], isKnown: true }
    for (const [index, command] of commands.entries()) {
      if (operators[index] === "&&") chained.add(command)
      current = visit(command, operators[index - 1] === "||" ? either(place, end) : current)
      if (index > 0 && command.type === "Command" && command.name?.value === "exit") continue
      const mayHaveFailed = !current.folders.every(isFolder)
      end = either(end, current, mayHaveFailed ? place : current)
    }
    return end
  }

  function addRedirects(redirects: readonly Redirection[], place: Place) {
    for (const { file, how } of redirects.flatMap((redirect) => redirectedFile(redirect) ?? [])) {
      parts.paths.push(...pathsOf(file.value, place))
      if (how !== "read") addWritten(file.value, isLiteral(file), place, "redirect")
    }
  }

  function addWritten(word: string, isLiteral: boolean, place: Place, by: Target["by"]) {
    const isKnown = isLiteral && (place.isKnown || isAbsolute(word))
    parts.written.push({ paths: pathsOf(word, place), isKnown, by })
  }

  function addCommand(command: Command, place: Place): Place {
    const name = command.name?.value ?? ""
    const args = command.args.map(textOf)
    const computed = command.args.filter((arg) => !isLiteral(arg)).map(textOf)
    const isKnown = (word: string) => !computed.some((each) => each.includes(word) || word.includes(basename(each)))
    const [program = "", ...given] = withoutRunners([name, ...args])
    if (TAKES_PATHS.has(program)) parts.paths.push(...operandsOf(given).flatMap((word) => pathsOf(word, place)))
    for (const word of changedBy(program, given, (path) => pathsOf(path, place)))
      addWritten(word, isKnown(word), place, "program")
    if (command.redirects.length > 0 || (name && !MOVES.has(name))) {
      const bare = [name.replace(/^.*\//, ""), ...args].join(" ")
      const always = [name, ...args.slice(0, 1).filter((arg) => /^[a-z][\w-]*$/.test(arg)), "*"].join(" ")
      const text = source.slice(command.pos, command.end)
      // A variable can make a reading program run another, or hold an option that makes it write.
      const isPlain = computed.length === 0 && !command.prefix.some(({ type }) => type === "Assignment")
      const onlyReads = isPlain && isReading(name, args) && !command.redirects.some(writesFile)
      parts.commands.push({ text, bare, always: name && !/[*?]/.test(name) ? always : text, onlyReads })
    }
    const script = scriptIn(program, given)
    if (script !== undefined) {
      // Rules for `bash` judge the command as it is written, as OpenCode does, so only its files are taken from it.
      const after = read(script, place, { ...parts, commands: [] })
      return program === "eval" ? after : place
    }
    if (!MOVES.has(program)) return place
    const [folder = "~"] = operandsOf(given)
    if (program === "popd" || given.includes("-")) return either(start, { ...place, isKnown: false })
    const folders = pathsOf(folder, place)
    parts.paths.push(...folders)
    const moved = { folders, isKnown: isKnown(folder) && (place.isKnown || isAbsolute(folder)) }
    // If the folder is not there yet, the `cd` may fail, and what follows it runs where the shell was.
    return folders.every(isFolder) || chained.has(command) ? moved : either(moved, place)
  }

  return visit(parse(source), start)
}

function either(...places: Place[]): Place {
  const folders = [...new Set(places.flatMap(({ folders }) => folders))]
  const isKnown = places.every(({ isKnown }) => isKnown) && folders.length <= MAX_FOLDERS
  return { folders: folders.slice(0, MAX_FOLDERS), isKnown }
}

function pathsOf(word: string, { folders }: Place): string[] {
  return [
    ...new Set(
      folders.map((folder) =>
        resolve(
          folder,
          word.replace(HOME, () => homedir()),
        ),
      ),
    ),
  ]
}

const textOf = (arg: CommandArgument) => (arg.type === "Word" ? arg.value : arg.text)

function isLiteral(node: SyntaxNode): boolean {
  if (EXPANSION.test(node.type)) return "text" in node && HOME.test(String(node.text))
  let isSo = true
  forEachChild(node, (child) => {
    isSo &&= isLiteral(child)
  })
  return isSo
}
