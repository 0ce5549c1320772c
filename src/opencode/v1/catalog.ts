import { readFile } from "node:fs/promises"
import { join } from "node:path"
import type { OpencodeClient } from "@opencode-ai/sdk/v2/client"
import type { Agent } from "@opencode-ai/sdk/v2/types"
import * as z from "zod/mini"
import { SHAPES_REQUESTS } from "../agents/names.ts"
import type { AgentInfo, Catalog, ModelInfo, ModelRef } from "../driver.ts"
import { requireVersion } from "../versions.ts"
import { isThisPlugin } from "../wire/plugin-entry.ts"

const STRICT = { throwOnError: true } as const
const SEARCH_PROVIDERS = ["opencode", "opencode-go"]
const SEARCH_FLAGS = ["EXPERIMENTAL", "ENABLE_EXA", "EXPERIMENTAL_EXA", "ENABLE_PARALLEL", "EXPERIMENTAL_PARALLEL"]
/** The host's provider plugins put this in place of the key. */
const SIGNED_IN = "opencode-oauth-dummy-key"
const Recent = z.object({ recent: z.array(z.object({ providerID: z.string(), modelID: z.string() })) })

export async function readCatalog(client: OpencodeClient, directory: string): Promise<Catalog> {
  requireVersion((await client.global.health(STRICT)).data.version)
  const [{ data: config }, { data: agents }, { data: connected }] = await Promise.all([
    client.config.get({}, STRICT),
    client.app.agents({}, STRICT),
    client.config.providers({}, STRICT),
  ])
  const models = connected.providers.flatMap((provider) =>
    Object.entries(provider.models).map(([modelID, model]) => ({
      providerID: provider.id,
      modelID,
      released: model.release_date ?? "",
      variants: Object.keys(model.variants ?? {}),
      apiId: model.api.id,
      npm: model.api.npm,
      hasCacheDiscount: model.cost.cache.read > 0,
      takesPictures: model.capabilities.input.image,
      isUnpriced: !model.cost.input && !model.cost.output,
      isSignedIn: provider.options.apiKey === SIGNED_IN,
    })),
  )
  const configured = Object.keys(config.provider ?? {})
  const [fallback] = Object.entries(connected.default)
    .filter(([providerID]) => configured.length === 0 || configured.includes(providerID))
    .map(([providerID, modelID]) => ({ providerID, modelID }))
  const entry = config.plugin?.findLast((entry) =>
    isThisPlugin(typeof entry === "string" ? entry : entry[0], directory),
  )
  return {
    agents: agents.map(agentInfo),
    models,
    // The host lists its default agent first.
    defaultAgent: agents.find((agent) => agent.mode !== "subagent" && !agent.hidden)?.name ?? "build",
    defaultModel: config.model ? parseModel(config.model) : ((await recentModel(client, models)) ?? fallback),
    hasWebSearch: (providerID) =>
      SEARCH_PROVIDERS.includes(providerID) ||
      SEARCH_FLAGS.some((flag) => /^(1|true)$/i.test(process.env[`OPENCODE_${flag}`] ?? "")),
    shapesRequests: agents.some(({ description }) => description === SHAPES_REQUESTS.description),
    pluginOptions: Array.isArray(entry) ? entry[1] : undefined,
  }
}

function agentInfo({ name, mode, hidden, permission, model, variant, steps, prompt }: Agent): AgentInfo {
  return {
    name,
    mode,
    hidden: hidden === true,
    rules: permission,
    steps: steps ?? undefined,
    hasPrompt: Boolean(prompt),
    model: model ? { ...model, variant: variant ?? undefined } : undefined,
  }
}

function parseModel(name: string): ModelRef {
  const [providerID = "", ...rest] = name.split("/")
  return { providerID, modelID: rest.join("/") }
}

/** With no model in the config, the host takes the one last picked in the TUI. No route gives it. */
async function recentModel(client: OpencodeClient, models: ModelInfo[]): Promise<ModelRef | undefined> {
  try {
    const { data: paths } = await client.path.get({}, STRICT)
    const { recent } = Recent.parse(JSON.parse(await readFile(join(paths.state, "model.json"), "utf8")))
    return recent.find((used) => models.some((m) => m.providerID === used.providerID && m.modelID === used.modelID))
  } catch {
    return undefined
  }
}
