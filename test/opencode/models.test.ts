import { describe, expect, it } from "vitest"
import { findModel, withEffort } from "../../src/opencode/agents/models.ts"

/** The forms of name in OpenCode's catalogue. A later line is a newer release. */
const RELEASES = {
  anthropic: [
    "claude-haiku-4-5 claude-haiku-4-5-20251001 claude-opus-4-6",
    "claude-opus-5-5-fast claude-opus-5-5 claude-fable-5-1",
  ],
  bedrock: [
    "eu.anthropic.claude-haiku-4-5-20251001-v1:0 eu.anthropic.claude-opus-4-6-v1 eu.amazon.nova-pro-v1:0 in.anthropic.claude-opus-5",
    "us.anthropic.claude-haiku-5-5 anthropic.claude-haiku-5-5 global.anthropic.claude-haiku-5-5 anthropic.claude-opus-5",
  ],
  vertex: ["claude-opus-4-5@20251101 gemini-2.5-pro", "claude-opus-5-5@default"],
  requesty: ["claude-opus-5-5@eu claude-opus-5-5 claude-haiku-5-5 claude-haiku-5-5@eu"],
  gateway: [
    "anthropic/claude-opus-5.5 openai/gpt-5.5 anthropic/claude-sonnet-5:thinking",
    "~anthropic/claude-opus-latest anthropic/claude-opus-5.5:thinking:max stealth/claude-opus-5.5 qwen/qwen3.5-27b-opus",
  ],
  own: ["team-opus-prod main"],
}
const models = Object.entries(RELEASES).flatMap(([providerID, lines]) =>
  lines.flatMap((line, age) =>
    line.split(" ").map((modelID) => ({ providerID, modelID, released: `202${age}-01-01`, variants: [] })),
  ),
)

it.each([
  ["opus", "anthropic", "claude-haiku-4-5", "claude-opus-5-5"],
  ["Opus[1m]", "anthropic", "claude-opus-5-5-fast", "claude-opus-5-5"],
  ["fable", "anthropic", "claude-haiku-4-5", "claude-fable-5-1"],
  ["haiku", "anthropic", "claude-opus-4-6", "claude-haiku-4-5"],
  ["claude-opus-4.6", "anthropic", "claude-haiku-4-5", "claude-opus-4-6"],
  ["claude-opus-5-5-fast", "anthropic", "claude-haiku-4-5", "claude-opus-5-5-fast"],
  ["haiku", "bedrock", "eu.anthropic.claude-opus-4-6-v1", "eu.anthropic.claude-haiku-4-5-20251001-v1:0"],
  ["opus", "bedrock", "eu.amazon.nova-pro-v1:0", "eu.anthropic.claude-opus-4-6-v1"],
  ["haiku", "bedrock", "anthropic.claude-opus-5", "anthropic.claude-haiku-5-5"],
  ["haiku", "bedrock", "in.anthropic.claude-opus-5", "in.anthropic.claude-opus-5"],
  ["opus", "vertex", "gemini-2.5-pro", "claude-opus-5-5@default"],
  ["opus", "requesty", "claude-haiku-5-5", "claude-opus-5-5"],
  ["opus", "requesty", "claude-haiku-5-5@eu", "claude-opus-5-5@eu"],
  ["opus", "gateway", "openai/gpt-5.5", "anthropic/claude-opus-5.5"],
  ["sonnet", "gateway", "openai/gpt-5.5", "openai/gpt-5.5"],
  ["fable", "gateway", "openai/gpt-5.5", "openai/gpt-5.5"],
  ["opus", "own", "main", "team-opus-prod"],
])("%s, from a chat on %s/%s, is %s", (name, providerID, modelID, found) => {
  const { model } = findModel(name, { models, aliases: {}, session: { providerID, modelID } })
  expect(model).toEqual({ providerID, modelID: found })
})

describe("an effort", () => {
  it.each([
    ["low", "high max", undefined],
    ["xhigh", "high max", "high"],
    ["medium", "low high", "low"],
    ["Max", "low medium high", "high"],
    ["low", "none high", "none"],
    ["low", "none thinking", "none"],
    ["high", "none thinking", "thinking"],
    ["deep", "deep max", "deep"],
  ])("of %s, on a model with %s, is %s whatever the chat chose", (effort, variants, variant) => {
    const model = { providerID: "p", modelID: "m" }
    const known = [{ ...model, released: "", variants: variants.split(" ") }]
    expect(withEffort({ ...model, variant: "max" }, effort, known).variant).toBe(variant)
  })
})
