import type { OpencodeClient } from "@opencode-ai/sdk/v2/client"
import type { HostSettings } from "../driver.ts"

const STRICT = { throwOnError: true } as const

export async function readSettings(client: OpencodeClient): Promise<HostSettings> {
  const [{ data: config }, { data: agents }, { data: connected }, { data: skills }, { data: tools }] =
    await Promise.all([
      client.config.get({}, STRICT),
      client.app.agents({}, STRICT),
      client.config.providers({}, STRICT),
      client.app.skills({}, STRICT),
      client.tool.ids({}, STRICT),
    ])
  return {
    agent(wanted) {
      const { prompt, temperature, topP, options } = agents.find(({ name }) => name === wanted) ?? {}
      return [prompt, temperature, topP, options]
    },
    model({ providerID, modelID }) {
      const provider = connected.providers.find(({ id }) => id === providerID)
      const { api, options, variants } = provider?.models[modelID] ?? {}
      return [provider?.options.baseURL, api, options, variants]
    },
    offers: [...skills.map(({ name, description }) => `${name} ${description}`), ...Object.keys(config.mcp ?? {})],
    instructions: config.instructions ?? [],
    replacedTools: tools.filter((tool, at) => tools.indexOf(tool) !== at),
  }
}
