import { pricesOf } from "./billing/providers.ts"
import type { Model } from "./model.ts"

/** The `provider` block of a config. Unless it bills as a provider, a model costs $1 a million tokens in and $2 out. */
export function providerConfig({ url, protocol, provider }: Model) {
  const model = (name: string, released: string, more?: object) => [
    name,
    {
      id: protocol.family + name,
      release_date: released,
      tool_call: true,
      cost: { input: 1, output: 2 },
      limit: { context: 2_000_000, output: 100_000 },
      ...more,
    },
  ]
  const models = Object.fromEntries([
    model("default", "2025-01-01", provider && { id: provider.model, cost: pricesOf(provider) }),
    model("other", "2025-01-01"),
    model("thinker", "2025-01-01", { variants: { low: protocol.variant("low"), high: protocol.variant("high") } }),
    model("seer", "2025-01-01", { modalities: { input: ["text", "image"], output: ["text"] } }),
    model("haiku-1", "2024-01-01"),
    model("haiku-2", "2025-01-01"),
    model("opus-1", "2025-01-01"),
  ])
  return { scripted: { npm: protocol.npm, options: { baseURL: url, apiKey: "none" }, models } }
}
