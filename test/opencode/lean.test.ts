import { describe, expect, it } from "vitest"
import { withoutLackedTools, withoutOwnTools } from "../../src/opencode/sharing/lean.ts"
import { minTokensOf } from "../../src/opencode/sharing/providers.ts"

describe("OpenCode 1's base prompt", () => {
  const instructions = "\nYou are powered by the model m.\nInstructions from: AGENTS.md\nNever use Bash."

  it("loses what it says only of tools that the worker lacks, and the user's instructions lose nothing", () => {
    const base =
      "Be brief. Prefer Bash. It is fast.\nUse the Task tool.\nGive 'read' or 'write' whole paths.\nRead well."
    expect(withoutLackedTools(base + instructions, ["bash", "task", "edit"])).toBe(
      `Be brief.\nGive 'read' or 'write' whole paths.\nRead well.${instructions}`,
    )
  })

  it("is left alone where its end cannot be told", () => {
    expect(withoutLackedTools("Use the Task tool.", ["task"])).toBe("Use the Task tool.")
  })
})

describe("OpenCode 2's Code Mode catalog", () => {
  const head = "# Code Mode\n\nThe tools listed below…\n\nThe catalog is complete.\n\n## Code Mode tools (call)\n\n"
  const own =
    "- opencode (2 tools) // Own\n  - tools.opencode.models({\n  a: 1,\n})\n  - tools.opencode.read_mcp_resource()"
  const mcp = "- docs (1 tool)\n  - tools.docs.models($&)"
  const after = "\n\nInstructions from: AGENTS.md\n  - tools.opencode.models("

  it("keeps the user's MCP tools and instructions", () => {
    expect(withoutOwnTools(`${head}${mcp}\n${own}${after}`, ["models"])).toEqual({
      text: `${head}${mcp}\n- opencode\n  - tools.opencode.read_mcp_resource()${after}`,
      isEmptied: false,
    })
  })

  it("goes when no tool is left in it", () => {
    expect(withoutOwnTools(head + own + after, ["models", "read_mcp_resource"])).toEqual({
      text: after.trimStart(),
      isEmptied: true,
    })
  })
})

it.each([
  [4096, "claude-opus-4-5-20251101 anthropic/claude-opus-4.6 claude-haiku-4-5 claude-4.5-haiku gemini-3.6-flash"],
  [2048, "us.anthropic.claude-opus-4-7 claude-mythos-preview claude-3-5-haiku-latest claude-3-haiku gemini-2.5-pro"],
  [1024, "claude-opus-4-20250514 claude-opus-4-1 claude-opus-4-8 claude-sonnet-4-6 claude-haiku-5-5 gpt-5.6"],
])("nothing under %i tokens is taken to be cached for %s", (tokens, names) => {
  for (const name of names.split(" ")) expect(minTokensOf(name), name).toBe(tokens)
})
