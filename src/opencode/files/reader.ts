import { existsSync } from "node:fs"
import { basename, dirname, join, parse, relative } from "node:path"
import { type Move, realPathOf } from "../../git/worktree/moves.ts"
import { ancestorsOf, foldName, isInside } from "../../script/find/files.ts"
import type { Driver, Rule } from "../driver.ts"
import { evaluate, ruleFor, stricter } from "../permissions/rules.ts"

/** A worker, as far as files go. */
export interface Reader {
  version: Driver["version"]
  /** The run's folder, or its counterpart in the step's worktree. */
  home: string
  /** All that bind it, as they are written for `home`. */
  rules: Rule[]
  /** In a copy, the folders that were copied. A rule may name a file by its original's full path. */
  moves?: Move[]
  /** These must allow a folder outside the project too. */
  outside?: Rule[]
}

const gitRoot = (directory: string) => ancestorsOf(directory).find((folder) => existsSync(join(folder, ".git")))

/** The host asks about `external_directory` for what is not in this folder. */
export const projectOf = (directory: string) => gitRoot(directory) ?? directory

/** The folders in which the host looks for a session's configs. */
export function foldersUpFrom(directory: string): string[] {
  const top = gitRoot(directory)
  return ancestorsOf(directory).filter((folder) => !top || isInside(top, folder))
}

/** The folder that the paths in a session's `read` and `edit` rules start from. */
export function ruleBase(version: Reader["version"], directory: string): string {
  return version === 1 ? (gitRoot(directory) ?? parse(directory).root) : directory
}

/** The names of the files that the host adds to a read from their folder. It takes the first that is there. */
export const instructionNames = (version: Reader["version"]) =>
  version === 1 ? ["AGENTS.md", "CLAUDE.md", "CONTEXT.md"] : ["AGENTS.md"]

/** The folders whose instructions a read in `folder` adds to those of a session in `directory`, outermost first. */
export function foldersBelow(directory: string, folder: string): string[] {
  const project = projectOf(directory)
  return ancestorsOf(folder)
    .filter((above) => isInside(project, above) && !isInside(above, directory))
    .reverse()
}

/** Where a path leads, with the letter case that it has on disk. It need not exist. */
export function targetOf(path: string, home: string): string {
  const real = (of: string): string =>
    realPathOf(of) ?? (dirname(of) === of ? of : join(real(dirname(of)), basename(of)))
  const project = projectOf(home)
  const [realProject, target] = [real(project), real(path)]
  return isInside(realProject, target) ? join(project, relative(realProject, target)) : target
}

/** The host's first rule allows everything. Only OpenCode 1 goes on to ask about other folders, before the user's rules. */
export const askingOutside = (rules: Rule[]) => rules.toSpliced(1, 0, ruleFor("external_directory", "ask"))

/** Why the worker could not read this without asking, if so. Stricter than the host, which goes by the name alone. */
export function whyUnreadable(path: string, reader: Reader): string | undefined {
  const target = targetOf(path, reader.home)
  const linked = target !== path && refusal(target, reader)
  return refusal(path, reader) ?? (linked ? `it leads to ${relative(reader.home, target)}, and ${linked}` : undefined)
}

function refusal(path: string, { version, home, rules, moves = [], outside = rules }: Reader): string | undefined {
  const project = projectOf(home)
  const isOutside = !isInside(project, path)
  const letsOut = (each: Rule[]) => evaluate(each, "external_directory", join(dirname(path), "*")) === "allow"
  if (isOutside && !(letsOut(rules) && letsOut(outside))) {
    return "that is outside the project, where permission.external_directory does not allow the worker"
  }
  const name = isOutside && version === 2 ? path : relative(ruleBase(version, home), path)
  // A rule that names the file in another way is meant for it too. A catch-all has been judged by the host's own name.
  const folded = rules.map((rule) => ({ ...rule, pattern: foldName(rule.pattern) }))
  const named = folded.map((rule): Rule => (/^\*+$/.test(rule.pattern) ? { ...rule, action: "allow" } : rule))
  const originals = moves.flatMap(([from, to]) => (isInside(to, path) ? join(from, relative(to, path)) : []))
  const action = [name, relative(project, path), relative(home, path), path, ...originals]
    .map((other) => evaluate(named, "read", foldName(other)))
    .reduce(stricter, evaluate(rules, "read", name))
  if (action === "allow") return undefined
  return action === "ask"
    ? "permission.read says to ask before that is read"
    : "the worker may not read that, by permission.read or its agent's tools"
}
