// OpenCode's start-up imports this, so it must not import a parser.
import { existsSync, readdirSync, statSync } from "node:fs"
import { homedir } from "node:os"
import { basename, dirname, extname, isAbsolute, join, relative, resolve } from "node:path"
import { packageRoot } from "../../package-root.ts"

import { looksLikeContract } from "../contracts/file.ts"
import { readText } from "../parse/read.ts"

export type Origin = "project" | "user" | "bundled"

export const BUNDLED_FOLDER = join(packageRoot, "workflows")

export const isJavaScript = (path: string) => /\.m?js$/i.test(path)
export const isTypeScript = (path: string) => /\.[mc]?ts$/i.test(path)
export const isContractFile = (path: string) => /\.(ya?ml|md)$/i.test(path)
export const stemOf = (path: string) => basename(path, extname(path))

/** Names match whatever their letter case, and however the file system composes their accents. */
export const foldName = (name: string) => name.normalize("NFC").toLowerCase()

export function isInside(folder: string, path: string): boolean {
  const way = relative(folder, path)
  return !isAbsolute(way) && way.split(/[/\\]/)[0] !== ".."
}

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

export function foldersUpToRoot(directory: string): string[] {
  const ancestors = ancestorsOf(resolve(directory))
  return ancestors.slice(0, ancestors.indexOf(projectRoot(directory)) + 1)
}

function foldersIn(directory: string): string[] {
  return [join(directory, ".opencode", "workflows"), join(directory, ".claude", "workflows")]
}

/** Nearest first. */
export function workflowFolders(directory: string): { folder: string; origin: Origin }[] {
  const { XDG_CONFIG_HOME, OPENCODE_CONFIG_DIR } = process.env
  const configs = [OPENCODE_CONFIG_DIR, join(XDG_CONFIG_HOME || join(homedir(), ".config"), "opencode")]
  const from = (origin: Origin, folders: string[]) => folders.map((folder) => ({ folder, origin }))
  return [
    ...from("project", foldersUpToRoot(directory).flatMap(foldersIn)),
    ...from(
      "user",
      [...configs, join(homedir(), ".claude")].flatMap((config) => (config ? resolve(config, "workflows") : [])),
    ),
    ...from("bundled", [BUNDLED_FOLDER]),
  ]
}

export const isBundled = (path: string) => isInside(BUNDLED_FOLDER, path)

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

/** Tests, helper modules (they export, but have no `meta`) and notes share the folders with workflows. */
export function isWorkflowFile(path: string): boolean {
  if (isContractFile(path)) return attempt(() => looksLikeContract(readText(path), path)) === true
  if (!isJavaScript(path) || /\.(test|spec)\.m?js$/i.test(path)) return false
  const text = attempt(() => readText(path)) ?? ""
  return !/^export\b/m.test(text) || /^export\b.{0,200}\bmeta\b|\b(const|let|var)\s+meta\s*=\s*\{/m.test(text)
}

/** The workflows' paths, nearest first, but for those that a nearer file of the same name hides. Nothing is parsed. */
export function listScriptFiles(directory: string): string[] {
  const found = new Map<string, string>()
  for (const path of workflowFolders(directory).flatMap(({ folder }) => filesIn(folder))) {
    const name = foldName(stemOf(path))
    if (!found.has(name) && isWorkflowFile(path)) found.set(name, path)
  }
  return [...found.values()]
}
