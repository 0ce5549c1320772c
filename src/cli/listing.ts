import type { ShellOptions, ShellResult } from "../engine/machine.ts"
import { commandParts } from "../opencode/permissions/command-parts.ts"
import { runShell } from "../runs/shell.ts"
import { isInside, projectRoot } from "../script/find/files.ts"

const TIMEOUT_MS = 10_000

/** They print names and counts, and nothing that a file holds. */
const LISTS = [
  /^(ls|find|pwd|echo|basename|dirname|test|true)( |$)/,
  /^git (ls-files|ls-tree|rev-parse|merge-base)( |$)/,
  /^git status( (-s|-u\w*|--short|--porcelain\S*))*$/,
  /^git diff (?!(.* )?(-[a-zA-Z]*[puU]|--patch|--unified|--binary|--check))(.* )?--(name-only|name-status|raw)( |$)/,
  /^(git grep|grep|rg) (-[a-zA-Z]+ )*(-[rRiEFwI]*[lL][rRiEFwI]*|--files(-with-matches)?)( |$)/,
]
/** As these are written, they read only what is piped to them. */
const FILTERS = [
  /^(head|tail)( -n ?\+?\d+| -\d+)?$/,
  /^sort( -[urnfV]+)*$/,
  /^grep( -[viEFxw]+)* [^-\s]\S*$/,
  /^tr /,
  /^wc( -[lcw])?$/,
]
/** The one setting that is harmless. Others can make git run a program. */
const PLAIN_NAMES = /\bgit -c core\.quotePath=(false|off) /gi
const OUTSIDE = /(^| )[/~]|(^|[ /])\.\.($|[ /])/

/**
 * Whether a command only lists the project's files. A dry run has no OpenCode to give it the user's permission rules,
 * so it runs nothing that any sensible rule could deny.
 */
export function onlyLists(command: string, cwd: string, directory: string): boolean {
  const { commands, paths, understood } = commandParts(command.replace(PLAIN_NAMES, "git "), cwd)
  const isListing = (bare: string) =>
    FILTERS.some((filter) => filter.test(bare)) || (LISTS.some((list) => list.test(bare)) && !OUTSIDE.test(bare))
  return (
    understood &&
    !command.includes("<") &&
    [cwd, ...paths].every((path) => isInside(projectRoot(directory), path)) &&
    commands.every(({ onlyReads, bare }) => onlyReads && isListing(bare))
  )
}

/** Runs a command if it only lists files. Gives nothing for any other. */
export const listIn =
  (directory: string) =>
  async (command: string, { cwd }: ShellOptions, signal: AbortSignal): Promise<ShellResult | undefined> =>
    onlyLists(command, cwd, directory) ? runShell(command, { cwd, timeoutMs: TIMEOUT_MS }, signal) : undefined
