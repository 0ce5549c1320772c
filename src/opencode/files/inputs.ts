import { join, resolve } from "node:path"
import type { Inputs, StepOptions } from "../../engine/host.ts"
import { pathFrom } from "../../git/files.ts"
import { environmentOf } from "../../git/worktree/environment.ts"
import { movedPath } from "../../git/worktree/moves.ts"
import type { Role } from "../agents/roles.ts"
import type { Catalog, Driver, Rule } from "../driver.ts"
import { narrow, ruleFor } from "../permissions/rules.ts"
import { worktreeRules } from "../permissions/worktree-rules.ts"
import { rulesForCommit } from "./at-commit.ts"
import { attach } from "./attach.ts"
import { rulesIn, startingFolder } from "./cwd.ts"
import { projectOf, type Reader, ruleBase } from "./reader.ts"

export interface Project {
  driver: Pick<Driver, "version">
  catalog: Pick<Catalog, "agents">
  /** The run's folder. */
  directory: string
}

/** In a worktree, a path into the user's project stands for its copy. */
const within = (folder: string, path: string) => movedPath(environmentOf(folder)?.moves ?? [], resolve(folder, path))

const ESCAPES: Record<string, string> = { a: "\x07", b: "\b", f: "\f", n: "\n", r: "\r", t: "\t", v: "\v" }

/** The path on a line of a list, which may have a BOM or CRLF. Git puts some names in quotes, with their bytes in octal. */
export function listedPath(line: string): string {
  const name = line.replace(/^\ufeff|\r$/g, "")
  if (!/^".+"$/.test(name)) return name
  const bytes = Buffer.from(name.slice(1, -1))
    .toString("latin1")
    .replace(/\\(?:([0-7]{3})|(.))/g, (_, octal, letter) =>
      octal ? String.fromCharCode(Number.parseInt(octal, 8)) : (ESCAPES[letter] ?? letter),
    )
  return Buffer.from(bytes, "latin1").toString()
}

/** A worker, as far as its own calls go. */
export function readerOf({ driver, catalog }: Project, role: Role, home: string): Reader {
  const own = catalog.agents.find(({ name }) => name === role.agent)?.rules ?? []
  return { version: driver.version, home, rules: [...own, ...role.rules, ...worktreeRules(home)] }
}

/** A worker, as far as what the script hands it goes. */
export function receiverOf({ driver }: Project, role: Role, home: string): Reader {
  const rules = [...role.rulesForInputs, ...worktreeRules(home)]
  return { version: driver.version, home, rules, moves: environmentOf(home)?.moves }
}

/** What a step's `cwd` and `files` come to. */
export async function inputsOf(reader: Reader, { cwd, files = [], optionalFiles = [] }: StepOptions): Promise<Inputs> {
  const { home } = reader
  const directory = cwd ? startingFolder(within(home, listedPath(cwd)), home) : home
  const names = files.map(listedPath)
  if (names.includes("")) throw new Error("Cannot attach a file with no name. Drop empty lines with .filter(Boolean).")
  const paths = names.map((name) => within(directory, name))
  return attach(
    paths,
    directory,
    reader,
    optionalFiles.map((name) => within(directory, listedPath(name))),
  )
}

/** For the session of a step in that folder. */
export function rulesAt(project: Project, role: Role, directory: string, options: StepOptions): Rule[] {
  const { cwd, editable, commitFolder, tools = [] } = options
  if (commitFolder) return [...role.rules, ...rulesForCommit(project.driver.version, directory, commitFolder, tools)]
  if (cwd) return rulesIn(directory, readerOf(project, role, within(directory, project.directory)))
  if (!editable) return role.rules
  const { version, rules } = readerOf(project, role, directory)
  const named = (action: Rule["action"]) => (path: string) => {
    const pattern = pathFrom(ruleBase(version, directory), join(projectOf(directory), path))
    return { permission: "edit", pattern, action }
  }
  const only = editable.only ? [ruleFor("edit", "deny"), ...editable.only.map(named("allow"))] : []
  return [...role.rules, ...narrow(rules, [...only, ...editable.never.map(named("deny"))])]
}
