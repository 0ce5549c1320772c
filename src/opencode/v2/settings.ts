import type { HostSettings } from "../driver.ts"
import type { Api } from "./api.ts"

export async function readSettings(api: Api): Promise<HostSettings> {
  const [agents, models, skills, servers] = await Promise.all([api.agents(), api.models(), api.skills(), api.servers()])
  return {
    agent(wanted) {
      const { system, request, permissions } = agents.data.find(({ id }) => id === wanted) ?? {}
      return [system, request, permissions]
    },
    model(wanted) {
      const found = models.data.find(({ providerID, id }) => providerID === wanted.providerID && id === wanted.modelID)
      return [found?.modelID, found?.settings, found?.body, found?.variants]
    },
    offers: [
      ...skills.data.map(({ name, description }) => `${name} ${description}`),
      ...servers.data.map(({ name }) => name),
    ],
    instructions: [],
    replacedTools: [],
  }
}
