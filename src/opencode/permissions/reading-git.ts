import { isAbsolute, join, relative, sep } from "node:path"
import { parse, type Word } from "unbash"

/** Without both, `git diff` starts whatever program the config names for a kind of file. */
const NO_DRIVERS = ["--no-ext-diff", "--no-textconv"]

/** The options that each may have. One that ends in `=` takes any value. */
const OPTIONS = new Map(
  Object.entries({
    diff: `${NO_DRIVERS.join(" ")} --no-color --no-relative --no-abbrev --submodule=short -M -l0 -z --raw --numstat --stat
      --name-only --name-status --cached --diff-filter= --ignore-submodules= --src-prefix= --dst-prefix=`,
    grep: "--no-recurse-submodules --untracked --no-color --no-column -I -n -o -z -E -F -e -c -h -a -i -l",
    "hash-object": "",
    log: "--no-show-signature -n --format= --oneline -g --all -E --grep-reflog=",
    "ls-files": "-z --cached --others --exclude-standard",
    "merge-base": "--is-ancestor",
    "rev-list": "--count",
    "rev-parse": `--verify --quiet --short --abbrev-ref --symbolic --symbolic-full-name --branches --remotes --git-dir --show-toplevel --show-cdup
      --show-prefix --show-object-format --is-shallow-repository`,
    var: "",
  }).map(([name, options]) => [name, options.split(/\s+/)]),
)

/** These take the next word, even if that is `--`. */
const TAKE_A_WORD = ["-e", "-n"]

/** Whether it is one git command that only reads the repository at `root`, and that the shell passes on as written. */
export function isReadingGit(source: string, cwd: string, root: string): boolean {
  const [program, subcommand = "", ...args] = wordsOf(source) ?? []
  const known = OPTIONS.get(subcommand)
  if (program !== "git" || !known) return false
  const end = args.findIndex((arg, at) => arg === "--" && !TAKE_A_WORD.includes(args[at - 1] ?? ""))
  const options = args.slice(0, end < 0 ? undefined : end).filter(isOption)
  // `git diff` reads any file, ignored or not, by a path that leaves the repository, even if it comes back.
  const staysInside = (path: string) => !isAbsolute(path) && join(relative(root, cwd), path).split(sep)[0] !== ".."
  return (
    options.every((option) => known.includes(option) || known.includes(option.replace(/=.*/s, "="))) &&
    (subcommand !== "diff" || NO_DRIVERS.every((option) => options.includes(option))) &&
    args.every(staysInside)
  )
}

const isOption = (arg: string) => arg.startsWith("-")

function wordsOf(source: string): string[] | undefined {
  const { commands, errors } = parse(source)
  const [statement] = commands
  if (errors?.length || commands.length !== 1 || statement?.command.type !== "Command") return undefined
  const { name, args, prefix, redirects } = statement.command
  if (!name || statement.background || prefix.length + redirects.length > 0) return undefined
  const words = [name, ...args]
  return words.every((word) => word.type === "Word" && isAsWritten(word))
    ? words.map((word) => (word as Word).value)
    : undefined
}

/** Outside single quotes, it has nothing that the shell expands. */
const isAsWritten = ({ text }: Word) => /^([\w./@:+=,%^-]|'[^']*'|\\')+$/.test(text)
