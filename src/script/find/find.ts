import { homedir } from "node:os"
import { basename, join, resolve } from "node:path"
import { UserError } from "../../util/errors.ts"
import { closest, oneLine } from "../../util/text.ts"
import { ScriptError } from "../diagnostics/diagnostic.ts"
import { readMeta } from "../parse/meta.ts"
import { readText } from "../parse/read.ts"
import { Reader } from "../parse/reader.ts"
import { parseSource } from "../parse/source.ts"
import type { Meta } from "../script.ts"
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
  stemOf,
  workflowFolders,
} from "./files.ts"

export { projectRoot }

export interface ListedScript extends Meta {
  path: string
  origin: Origin
  /** Why its `meta` could not be read. */
  error?: string
}

const MAX_NAMES_SHOWN = 40

const hasKnownExtension = (path: string) => isJavaScript(path) || isTypeScript(path) || isContractFile(path)

/** The path of the workflow with this path, file name or `meta.name`. Throws a `UserError` that lists the known ones. */
export function findScript(nameOrPath: string, directory: string): string {
  const wanted = nameOrPath.trim()
  const expanded = /^~[\\/]/.test(wanted) ? join(homedir(), wanted.slice(2)) : wanted
  if (/[\\/]/.test(wanted) || hasKnownExtension(wanted)) {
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
      files.filter(isWorkflowFile).find((path) => matches(describe(path, origin).name))
    if (found) return found
  }
  // A file that is not listed can still be named. If it is no workflow, loading it says why.
  const unlisted = folders.flatMap(({ files }) => files).filter(hasKnownExtension)
  return unlisted.find((path) => matches(stemOf(path)) || matches(basename(path)))
}

/** Nearest first, but for those that a nearer one of the same name hides. A broken script is listed with its error. */
export function listScripts(directory: string): ListedScript[] {
  const listed: ListedScript[] = []
  const taken = new Set<string>()
  for (const { folder, origin } of workflowFolders(directory)) {
    const scripts = filesIn(folder)
      .filter(isWorkflowFile)
      .map((path) => describe(path, origin))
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

export const descriptionOf = (path: string) => oneLine(describe(path, "project").description, 200)

function describe(path: string, origin: Origin): ListedScript {
  const bare = { name: stemOf(path), description: "", phases: [], path, origin }
  if (isContractFile(path)) return { ...bare, description: "A contract" }
  try {
    const entry = parseSource({ path, text: readText(path) }, true)
    const { meta, diagnostics } = readMeta(new Reader([entry]), entry)
    const error = diagnostics.find(({ severity }) => severity === "error")?.message
    return { ...bare, ...meta, ...(error && { error }) }
  } catch (error) {
    if (!(error instanceof UserError)) throw error
    return { ...bare, error: error instanceof ScriptError ? error.diagnostics[0]?.message : error.message }
  }
}
