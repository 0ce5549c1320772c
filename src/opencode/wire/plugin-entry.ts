import { existsSync, readFileSync } from "node:fs"
import { dirname, isAbsolute, join, resolve } from "node:path"
import { fileURLToPath } from "node:url"

const NAME = "opencode-workflow-plugin"
const NAMED = new RegExp(`(^|[/:])${NAME}(/?$|[@#]|\\.git|-\\d)`)
/** The part that the CLI adds to its host. It takes no options. */
export const REQUESTS_PLUGIN = "bin/requests"

/** Whether an entry of the config's plugin list is this plugin: by package name, git URL or path. */
export function isThisPlugin(entry: string, directory: string): boolean {
  if (entry.endsWith(REQUESTS_PLUGIN)) return false
  if (NAMED.test(entry)) return true
  const path = entry.startsWith("file:///") ? fileURLToPath(entry) : entry
  return (isAbsolute(path) || path.startsWith(".")) && packageAt(resolve(directory, path)) === NAME
}

function packageAt(path: string): unknown {
  const file = join(path, "package.json")
  if (!existsSync(file)) return dirname(path) === path ? undefined : packageAt(dirname(path))
  try {
    return JSON.parse(readFileSync(file, "utf8")).name
  } catch {
    return undefined
  }
}
