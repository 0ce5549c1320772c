import { existsSync, readFileSync } from "node:fs"
import { join } from "node:path"
import stripJsonComments from "strip-json-comments"
import { isFile } from "../../script/find/files.ts"
import { cleanText } from "../../script/parse/read.ts"

const NAMES = ["opencode.json", "opencode.jsonc"].flatMap((name) => [name, join(".opencode", name)])

type Config = Record<string, unknown>

/** The config files of OpenCode's that a folder has. */
export const configsIn = (folder: string) => NAMES.map((name) => join(folder, name)).filter(existsSync)

/** Nothing if it is not valid. */
export function parseConfig(text: string): Config | undefined {
  try {
    return Object(JSON.parse(stripJsonComments(cleanText(text), { trailingCommas: true }).trim() || "{}"))
  } catch {
    return undefined
  }
}

export const readConfig = (path: string) => (isFile(path) ? parseConfig(readFileSync(path, "utf8")) : undefined)
