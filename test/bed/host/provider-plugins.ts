import { readFileSync, writeFileSync } from "node:fs"
import { join } from "node:path"
import type { Bed } from "../bed.ts"
import type { Model } from "../model/model.ts"
import { providerConfig } from "../model/provider.ts"
import type { Project } from "../project.ts"

/** Version 2's others stay off: some look for model servers on fixed ports, or for a cloud's credentials. */
const PLUGINS = ["openai", "chatgpt", "openai-context-caps", "opencode", "prompt-cache-key"]
/** With no sign-in, version 1's plugins send nothing. A token that has expired is renewed at a fixed address. */
const TOKENS = { type: "oauth", access: "made-up", refresh: "made-up", expires: Date.UTC(2200, 0) }

/** Call it before the bed's host starts. */
export function turnOnProviderPlugins({ env, version }: Bed): void {
  delete env.OPENCODE_DISABLE_DEFAULT_PLUGINS
  delete env.OPENCODE_DISABLE_FREE_MODELS
  if (version === 1) return
  const path = join(`${env.XDG_CONFIG_HOME}`, "opencode/opencode.json")
  const config = JSON.parse(readFileSync(path, "utf8"))
  config.plugins.push(...PLUGINS.map((name) => `opencode.provider.${name}`))
  writeFileSync(path, JSON.stringify(config))
}

/** A config in which the scripted model stands in for the `provider/model`, whose name the plugins go by. */
export function configAs(name: `${"openai" | "opencode"}/${string}`, model: Model, more?: object): object {
  const [providerId = "", id = ""] = name.split("/")
  const entry = providerConfig(model).scripted
  // On a ChatGPT plan, version 1 sends a path with /v1/responses to a fixed address, whatever the config says.
  const baseURL = model.url.replace(/\/v1$/, "/backend")
  const options = { baseURL, transport: "http", ...(providerId === "opencode" && { apiKey: "public" }) }
  return {
    model: name,
    enabled_providers: [providerId],
    provider: { [providerId]: { ...entry, options, models: { [id]: { ...entry.models.default, id, ...more } } } },
  }
}

/** Gives the bed's host made-up credentials for OpenAI, in place of earlier ones. Call it before the project's first use. */
export async function connectOpenAi(project: Project, by: "key" | "chatgpt-browser" | "chatgpt-token-sharing") {
  if (project.bed.version === 1)
    return project.http("PUT", "/auth/openai", by === "key" ? { type: "api", key: "made-up" } : TOKENS)
  const value = by === "key" ? { type: "key", key: "made-up" } : { ...TOKENS, methodID: by }
  return project.http("POST", "/api/credential", { integrationID: "openai", value })
}
