import { statSync } from "node:fs"
import { basename, posix } from "node:path"

// What the common shell programs do with their arguments.

/** They run the command that follows their own options. */
const RUNNERS = new Set(["env", "command", "builtin", "exec", "sudo", "nice", "nohup", "timeout", "xargs"])
const SHELLS = new Set(["sh", "bash", "zsh", "dash"])
const CHANGE_ALL = new Set(["rm", "rmdir", "unlink", "shred", "touch", "mkdir", "tee", "truncate"])
const COPY = new Set(["cp", "mv", "ln", "install", "rsync"])

const READING = new Set(
  "basename cat cd cmp cut diff dirname du echo false find grep head jq ls nl pwd realpath rg sort stat tail test tr true wc which".split(
    " ",
  ),
)
const READING_GIT = new Set(
  "blame check-ignore describe diff grep log ls-files ls-tree merge-base rev-list rev-parse shortlog show status var".split(
    " ",
  ),
)
/** The options with which a reading program writes a file or runs another program. Long ones may be shortened. */
const NOT_READING = new Map([
  ["find", /^-(delete|exec|ok|fprint|fls)/],
  ["git", /^(--(ou|op|ext)|-[^-]*O)/],
  ["rg", /^--(pre|hostname-bin)/],
  ["sort", /^(--(o|co)|-[^-]*o)/],
])

export const operandsOf = (args: string[]) => args.filter((arg) => !arg.startsWith("-"))

/** `sudo env X=1 /bin/rm a` is `rm a`. */
export function withoutRunners(words: string[]): string[] {
  const isRunners = (word: string) => RUNNERS.has(basename(word)) || /^(-|\w+=|\d)/.test(word)
  const [program = "", ...args] = words.slice(
    Math.max(
      0,
      words.findIndex((word) => !isRunners(word)),
    ),
  )
  return [basename(program), ...args]
}

/** The shell code that `sh -c` or `eval` is given. */
export function scriptIn(program: string, args: string[]): string | undefined {
  if (program === "eval") return args.join(" ")
  const at = SHELLS.has(program) ? args.findIndex((arg) => /^-[a-z]*c[a-z]*$/.test(arg)) : -1
  return at < 0 ? undefined : args[at + 1]
}

/** The files that it is told to change, as they are named. `pathsOf` gives the places that a name may stand for. */
export function changedBy(program: string, args: string[], pathsOf: (name: string) => string[]): string[] {
  const operands = operandsOf(args)
  if (CHANGE_ALL.has(program)) return operands.filter((name) => !name.startsWith("/dev/"))
  if (program === "chmod" || program === "chown") return operands.slice(1)
  if (program === "dd") return args.flatMap((arg) => /^of=(?!\/dev\/)(.+)/.exec(arg)?.[1] ?? [])
  if (program === "sed" || program === "perl")
    return args.some((arg) => /^(-[a-z]*i|--in-place)/i.test(arg)) ? operands.filter(Boolean).slice(1) : []
  if (!COPY.has(program)) return []
  const target = (args.includes("-t") ? args[args.indexOf("-t") + 1] : operands.at(-1)) ?? ""
  const sources = operands.filter((name) => name !== target)
  const isInto = target.endsWith("/") || pathsOf(target).some(isFolder)
  const made = isInto ? sources.map((source) => posix.join(target, basename(source))) : [target]
  return program === "mv" ? [...made, ...sources] : made
}

/** Whether it is sure to change nothing. */
export function isReading(program: string, args: string[]): boolean {
  const [subcommand = ""] = args.filter((arg) => arg !== "--no-pager")
  const isKnown = program === "git" ? READING_GIT.has(subcommand) : READING.has(program)
  return isKnown && !args.some((arg) => NOT_READING.get(program)?.test(arg))
}

export function isFolder(path: string): boolean {
  try {
    return statSync(path).isDirectory()
  } catch {
    return false
  }
}
