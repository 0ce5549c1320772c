import { homedir } from "node:os"
import { basename, join, resolve } from "node:path"
import { UserError } from "../errors.ts"
import { closest, oneLine } from "../text.ts"
import { ScriptError } from "./diagnostic.ts"
import {
  filesIn,
  foldName,
  isContractFile,
  isFile,
  isJavaScript,
  isTypeScript,
  isWorkflowFile,
  type Origin,
  projectRoot,
  type ScriptFile,
  stemOf,
  workflowFolders,
} from "./files.ts"
import { metaNodeOf, readMeta } from "./meta.ts"
import { readText } from "./read.ts"
import { Reader } from "./reader.ts"
import type { Meta } from "./script.ts"
import { parseSource } from "./source.ts"

export { projectRoot }

export interface ListedScript extends ScriptFile, Meta {
  /** Why its `meta` could not be read. */
  error?: string
}

const MAX_NAMES_SHOWN = 40

/** The path of the workflow with this path, file name or `meta.name`. Throws a `UserError` that lists the known ones. */
export function findScript(nameOrPath: string, directory: string): string {
  const wanted = nameOrPath.trim()
  const expanded = /^~[\\/]/.test(wanted) ? join(homedir(), wanted.slice(2)) : wanted
  if (/[\\/]/.test(wanted) || isJavaScript(wanted) || isTypeScript(wanted) || isContractFile(wanted)) {
    const path = [directory, projectRoot(directory)].map((base) => resolve(base, expanded)).find(isFile)
    if (path) return path
  }
  const named = findByName(wanted, directory)
  if (named) return named
  const names = listScripts(directory).map(({ name }) => name)
  const meant = closest(stemOf(wanted), names)
  const shown = names.slice(0, MAX_NAMES_SHOWN).map((name) => oneLine(name, 80))
  const advice = [
    `There is no workflow "${oneLine(wanted, 300)}".`,
    meant ? `Did you mean "${oneLine(meant, 80)}"?` : [],
    names.length > 0 ? `Known workflows: ${shown.join(", ")}${names.length > shown.length ? ", …" : ""}.` : [],
    "Save a script in .opencode/workflows/, or give its path.",
  ]
  throw new UserError(advice.flat().join(" "))
}

function findByName(wanted: string, directory: string): string | undefined {
  const matches = (name: string) => foldName(name) === foldName(wanted)
  const folders = workflowFolders(directory).map(({ folder, origin }) => ({ files: filesIn(folder), origin }))
  for (const { files, origin } of folders) {
    const named = files.filter((path) => (matches(stemOf(path)) || matches(basename(path))) && isWorkflowFile(path))
    const found =
      named.find((path) => stemOf(path) === wanted) ??
      named[0] ??
      files.filter(isJavaScript).find((path) => matches(describe(path, origin)?.name ?? stemOf(path)))
    if (found) return found
  }
  // Loading one of these tells the user what is wrong with it.
  const unlisted = folders.flatMap(({ files }) => files).filter((path) => isTypeScript(path) || isContractFile(path))
  return unlisted.find((path) => matches(stemOf(path)) || matches(basename(path)))
}

/** Nearest first, but for those that a nearer one of the same name hides. A broken script is listed with its error. */
export function listScripts(directory: string): ListedScript[] {
  const listed: ListedScript[] = []
  const taken = new Set<string>()
  for (const { folder, origin } of workflowFolders(directory)) {
    const scripts = filesIn(folder)
      .filter(isWorkflowFile)
      .flatMap((path) => describe(path, origin) ?? [])
    for (const script of scripts) {
      // Where `meta.name` leads to another script, the file's name may still lead to this one.
      const isOthers = (name: string) => scripts.some(({ path }) => path !== script.path && stemOf(path) === name)
      const names = isOthers(script.name) ? [stemOf(script.path)] : [script.name, stemOf(script.path)]
      const name = names.find((each) => !taken.has(foldName(each)))
      if (name) listed.push({ ...script, name })
      for (const each of names) taken.add(foldName(each))
    }
  }
  return listed
}

/** Nothing for a helper module: a file with no `meta` that exports. */
function describe(path: string, origin: Origin): ListedScript | undefined {
  const bare = { name: stemOf(path), description: "", phases: [], path, origin }
  if (isContractFile(path)) return { ...bare, description: "A contract" }
  try {
    const entry = parseSource({ path, text: readText(path) }, true)
    const reader = new Reader([entry])
    if (!metaNodeOf(reader, entry) && reader.exportsOf(entry.ast).size > 0) return undefined
    const { meta, diagnostics } = readMeta(reader, entry)
    const error = diagnostics.find(({ severity }) => severity === "error")?.message
    return { ...bare, ...meta, ...(error && { error }) }
  } catch (error) {
    if (!(error instanceof UserError)) throw error
    return { ...bare, error: error instanceof ScriptError ? error.diagnostics[0]?.message : error.message }
  }
}
