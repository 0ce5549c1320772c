import { existsSync } from "node:fs"
import { isAbsolute, join } from "node:path"
import { configFolders, pluginEntries } from "../configured.ts"
import { isThisPlugin } from "../wire/plugin-entry.ts"
import { SCOPE_REGISTRY } from "./user-environment.ts"

const CODE_FOLDERS = ["plugin", "plugins", "tool", "tools"]

/**
 * Version 1 installs `@opencode-ai/plugin` into each config folder, and waits for that once it has a plugin to load.
 * The CLI's hooks do not use it. So, unless the user's own code may, these variables make that install fail at once.
 */
export function installVariables(directory: string, env = process.env): Record<string, string> {
  const hasCode = configFolders(directory, env).some((folder) =>
    CODE_FOLDERS.some((name) => existsSync(join(folder, name))),
  )
  const isInPlace = (name: string) => isAbsolute(name) || /^(\.|file:\/\/)/.test(name)
  const hasPackages = pluginEntries(directory, env).some(
    ({ name, folder }) => !(isInPlace(name) && isThisPlugin(name, folder)),
  )
  // Offline, npm's retries take minutes.
  const impatient = {
    npm_config_fetch_retries: env.npm_config_fetch_retries ?? "0",
    npm_config_fetch_timeout: env.npm_config_fetch_timeout ?? "20000",
  }
  // What is no URL is refused before any request. Providers' packages have other scopes.
  return hasCode || hasPackages ? impatient : { ...impatient, [SCOPE_REGISTRY]: "none" }
}
