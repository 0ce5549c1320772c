import { join } from "node:path"
import { pathToFileURL } from "node:url"
import stripJsonComments from "strip-json-comments"
import { packageRoot } from "../../package-root.ts"
import { messageOf, UserError } from "../../util/errors.ts"
import { LEAN_AGENT } from "../agents/names.ts"
import { REQUESTS_PLUGIN } from "../wire/plugin-entry.ts"
import { installVariables } from "./own-install.ts"
import { ORIGINALS } from "./user-environment.ts"

/** The environment of a host that serves one run and has no undo to offer. */
export function hostEnvironment(directory: string, password: string): NodeJS.ProcessEnv {
  const config = userConfig()

  const overrides = {
    OPENCODE_SERVER_USERNAME: "opencode",
    OPENCODE_SERVER_PASSWORD: password,
    // Version 2 prefers this name.
    OPENCODE_PASSWORD: password,
    ...installVariables(directory),
    // Version 2 reads version 1's keys too.
    OPENCODE_CONFIG_CONTENT: JSON.stringify({
      ...config,
      snapshot: false,
      plugin: [...(config.plugin ?? []), pathToFileURL(join(packageRoot, REQUESTS_PLUGIN)).href],
      agent: { [LEAN_AGENT.name]: LEAN_AGENT.config, ...config.agent },
    }),
  }
  const originals = [...Object.keys(overrides), ORIGINALS].map((name) => [name, process.env[name]])
  return { ...process.env, ...overrides, [ORIGINALS]: JSON.stringify(originals) }
}

function userConfig(): { agent?: object; plugin?: unknown[] } {
  try {
    const text = process.env.OPENCODE_CONFIG_CONTENT?.trim() || "{}"
    return JSON.parse(stripJsonComments(text, { trailingCommas: true })) ?? {}
  } catch (error) {
    throw new UserError(`OPENCODE_CONFIG_CONTENT is not valid JSON (${messageOf(error)}). Correct it or unset it.`)
  }
}
