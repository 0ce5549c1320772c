// OpenCode's start-up imports this, so it must not import a parser.
import { existsSync, readdirSync, statSync } from "node:fs"
import { homedir } from "node:os"
import { basename, dirname, extname, join, resolve } from "node:path"
import { packageRoot } from "../package-root.ts"

import { readText } from "./read.ts"

export type Origin = "project" | "user" | "bundled"

export interface ScriptFile {
  /** The file's name without its extension. */
  name: string
  path: string
  origin: Origin
}

export const isJavaScript = (path: string) => /\.m?js$/i.test(path)
export const isTypeScript = (path: string) => /\.[mc]?ts$/i.test(path)
export const isContractFile = (path: string) => /\.(ya?ml|md)$/i.test(path)
export const stemOf = (path: string) => basename(path, extname(path))

/** Names match whatever their letter case, and however the file system composes their accents. */
export const foldName = (name: string) => name.normalize("NFC").toLowerCase()

export function ancestorsOf(directory: string): string[] {
  const parent = dirname(directory)
  return parent === directory ? [directory] : [directory, ...ancestorsOf(parent)]
}

/** The top of the git repository; outside one, the nearest folder with workflows, or else `directory`. */
export function projectRoot(directory: string): string {
  const ancestors = ancestorsOf(resolve(directory))
  return (
    ancestors.find((folder) => existsSync(join(folder, ".git"))) ??
    ancestors.find((folder) => folder !== homedir() && foldersIn(folder).some(existsSync)) ??
    resolve(directory)
  )
}

function foldersIn(directory: string): string[] {
  return [join(directory, ".opencode", "workflows"), join(directory, ".claude", "workflows")]
}

/** Nearest first. */
export function workflowFolders(directory: string): { folder: string; origin: Origin }[] {
  const { XDG_CONFIG_HOME, OPENCODE_CONFIG_DIR } = process.env
  const ancestors = ancestorsOf(resolve(directory))
  const configs = [OPENCODE_CONFIG_DIR, join(XDG_CONFIG_HOME || join(homedir(), ".config"), "opencode")]
  const from = (origin: Origin, folders: string[]) => folders.map((folder) => ({ folder, origin }))
  return [
    ...from("project", ancestors.slice(0, ancestors.indexOf(projectRoot(directory)) + 1).flatMap(foldersIn)),
    ...from(
      "user",
      [...configs, join(homedir(), ".claude")].flatMap((config) => (config ? resolve(config, "workflows") : [])),
    ),
    ...from("bundled", [join(packageRoot, "workflows")]),
  ]
}

/** What cannot be read is passed over, so that it hides nothing else. */
function attempt<T>(action: () => T): T | undefined {
  try {
    return action()
  } catch {
    return undefined
  }
}

export function isFile(path: string): boolean {
  return attempt(() => statSync(path).isFile()) === true
}

/** The paths of a folder's visible files, in order of name. */
export function filesIn(folder: string): string[] {
  const names = (attempt(() => readdirSync(folder)) ?? []).filter((name) => !name.startsWith("."))
  return names
    .sort()
    .map((name) => join(folder, name))
    .filter(isFile)
}

export function isWorkflowFile(path: string): boolean {
  if (isJavaScript(path)) return !/\.(test|spec)\.m?js$/i.test(path)
  return isContractFile(path) && attempt(() => looksLikeContract(readText(path), path)) === true
}

/** The workflows' files, nearest first, but for those that a nearer one of the same name hides. No script is read. */
export function listScriptFiles(directory: string): ScriptFile[] {
  const found = new Map<string, ScriptFile>()
  for (const { folder, origin } of workflowFolders(directory)) {
    for (const path of filesIn(folder).filter(isWorkflowFile)) {
      const name = stemOf(path)
      if (!found.has(foldName(name))) found.set(foldName(name), { name, path, origin })
    }
  }
  return [...found.values()]
}
const looksLikeContract = (_text: string, _path: string) => false // PENDING
