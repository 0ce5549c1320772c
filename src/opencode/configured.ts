import { readFileSync } from "node:fs"
import { homedir } from "node:os"
import { dirname, join, resolve } from "node:path"
import stripJsonComments from "strip-json-comments"
import { type Options, parseOptions } from "../options.ts"
import { ancestorsOf } from "../script/find/files.ts"
import { isThisPlugin } from "./wire/plugin-entry.ts"

const NAMES = ["opencode.json", "opencode.jsonc"]

interface Entry {
  source: string
  options: unknown
}

/**
 * The options in force. `given`: those of the one entry that OpenCode has kept for the plugin. It drops the others with
 * their limits, and no API shows them all, so the config files are read here, and the strictest of each limit holds.
 */
export function configuredOptions(given: unknown, directory: string, env = process.env): Options {
  const entries = entriesFor(directory, env)
  // OpenCode 1 loads the plugin of a global config even where the project's list is empty, and then reports that list.
  const chosen = given ?? entries.at(-1)?.options
  const options = parseOptions(chosen)
  const set = entries.map(({ source, options }) => {
    const { limits, askAbove } = Object(options)
    parseOptions({ limits, askAbove }, source)
    return { limits, askAbove }
  })
  const lowest = (name: "limits" | "askAbove") => {
    const all = [Object(chosen), ...set].flatMap((each) => Object.entries<number>(each[name] ?? {}))
    return Object.fromEntries(all.sort(([, a], [, b]) => b - a))
  }
  return { ...options, limits: lowest("limits"), askAbove: { ...options.askAbove, ...lowest("askAbove") } }
}

/** In the order in which OpenCode reads them. */
function entriesFor(directory: string, env: NodeJS.ProcessEnv): Entry[] {
  const inFolder = (folder: string | undefined) => (folder ? NAMES.map((name) => resolve(folder, name)) : [])
  const global = join(env.XDG_CONFIG_HOME || join(homedir(), ".config"), "opencode")
  const skipsProject = /^(1|true)$/i.test(env.OPENCODE_DISABLE_PROJECT_CONFIG ?? "")
  const folders = skipsProject ? [] : ancestorsOf(resolve(directory)).reverse()
  const files = [
    join(global, "config.json"),
    ...inFolder(global),
    ...(env.OPENCODE_CONFIG ? [resolve(env.OPENCODE_CONFIG)] : []),
    ...folders.flatMap(inFolder),
    ...[homedir(), ...folders].flatMap((folder) => inFolder(join(folder, ".opencode"))),
    ...inFolder(env.OPENCODE_CONFIG_DIR),
  ]
  const ofFile = (file: string) => entriesIn(file, dirname(file), () => readFileSync(file, "utf8"), env)
  return [
    ...files.flatMap(ofFile),
    ...entriesIn("OPENCODE_CONFIG_CONTENT", directory, () => env.OPENCODE_CONFIG_CONTENT ?? "{}", env),
    ...inFolder(managedFolder(env)).flatMap(ofFile),
  ]
}

function managedFolder(env: NodeJS.ProcessEnv): string {
  if (process.platform === "win32") return join(env.ProgramData || "C:\\ProgramData", "opencode")
  return process.platform === "darwin" ? "/Library/Application Support/opencode" : "/etc/opencode"
}

/** None from a file that is missing or is not JSON, which OpenCode itself reports. */
function entriesIn(source: string, folder: string, read: () => string, env: NodeJS.ProcessEnv): Entry[] {
  let config: { plugin?: unknown; plugins?: unknown }
  try {
    const text = read().replace(/\{env:([^}]+)\}/g, (_, name) => env[name] ?? "")
    config = Object(JSON.parse(stripJsonComments(text.trim(), { trailingCommas: true })))
  } catch {
    return []
  }
  return [config.plugin, config.plugins].flat().flatMap((entry) => {
    const [name, options] = Array.isArray(entry) ? entry : [Object(entry).package ?? entry, Object(entry).options]
    return typeof name === "string" && isThisPlugin(name, folder) ? { source, options } : []
  })
}
