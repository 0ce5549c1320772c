import { readFileSync } from "node:fs"
import { homedir } from "node:os"
import { dirname, join, resolve } from "node:path"
import stripJsonComments from "strip-json-comments"
import { type Options, parseOptions } from "../options.ts"
import { ancestorsOf } from "../script/find/files.ts"
import { isThisPlugin } from "./wire/plugin-entry.ts"

const NAMES = ["opencode.json", "opencode.jsonc"]

/** One in a config's list of plugins. */
interface Entry {
  name: string
  /** Where a relative path starts. */
  folder: string
  source: string
  options: unknown
}

/**
 * The options in force. `given`: those of the one entry that OpenCode has kept for the plugin. It drops the others with
 * their limits, and no API shows them all, so the config files are read here, and the strictest of each limit holds.
 */
export function configuredOptions(given: unknown, directory: string, env = process.env): Options {
  const entries = pluginEntries(directory, env).filter(({ name, folder }) => isThisPlugin(name, folder))
  // OpenCode 1 loads the plugin of a global config even where the project's list is empty, and then reports that list.
  // OpenCode 2 keeps the bare name that `plugin add` wrote, even if the same file has options under the other key.
  const written = entries.findLast(({ source, options }) => options && source === entries.at(-1)?.source)
  const chosen = Object.keys(given ?? {}).length > 0 ? given : (written?.options ?? given)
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

function projectFolders(directory: string, env: NodeJS.ProcessEnv): string[] {
  const skipsProject = /^(1|true)$/i.test(env.OPENCODE_DISABLE_PROJECT_CONFIG ?? "")
  return skipsProject ? [] : ancestorsOf(resolve(directory)).reverse()
}

/** The folders that may hold a config, agents, plugins and tools. */
export function configFolders(directory: string, env: NodeJS.ProcessEnv): [global: string, ...others: string[]] {
  return [
    join(env.XDG_CONFIG_HOME || join(homedir(), ".config"), "opencode"),
    ...[homedir(), ...projectFolders(directory, env)].map((folder) => join(folder, ".opencode")),
    ...(env.OPENCODE_CONFIG_DIR ? [env.OPENCODE_CONFIG_DIR] : []),
  ]
}

/** Of all plugins, in the order in which OpenCode reads them. */
export function pluginEntries(directory: string, env: NodeJS.ProcessEnv): Entry[] {
  const inFolder = (folder: string) => NAMES.map((name) => resolve(folder, name))
  const [global, ...others] = configFolders(directory, env)
  const files = [
    join(global, "config.json"),
    ...inFolder(global),
    ...(env.OPENCODE_CONFIG ? [resolve(env.OPENCODE_CONFIG)] : []),
    ...[...projectFolders(directory, env), ...others].flatMap(inFolder),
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
    return typeof name === "string" ? { name, folder, source, options } : []
  })
}
