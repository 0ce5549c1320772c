import { describe, expect, test } from "vitest"
import { barrier, inTurn, outcomeOf, type Response, run } from "../bed/index.ts"
import { oneHost, sharedProject, useBed } from "../bed/use.ts"
import { slow } from "../matrix.ts"

// Each of these was first seen with a real model on llama.cpp: see docs/local-models.md.

const error = { code: 500, message: "Context size has been exceeded.", type: "server_error" }
const OVERFLOWS: Record<string, Response> = {
  a: { error: { status: 500, message: error.message, body: { error } } },
  b: { text: "The", lastEvent: { error } },
}

describe.each(oneHost(1))("a small model on a local server, on OpenCode %i", (version) => {
  const shared = sharedProject(useBed(version))

  slow("steps that overflow the context that the server's slots share go on, fewer at a time", async () => {
    const project = await shared()
    const bothThere = barrier(2)
    const source = `return (await parallel([agent("a"), agent("b")])).join()`
    const outcome = await run(project, source, {
      async worker({ prompt }) {
        const { length } = project.model.of("worker")
        // The third outlasts OpenCode's own wait before a retry.
        if (length > 2) return { text: `whole ${prompt}`, typingMs: length === 3 ? 3000 : 0 }
        await bothThere()
        return OVERFLOWS[prompt]
      },
    })
    expect(outcome).toMatchObject({ status: "completed", result: "whole a,whole b" })
    const [, , first, second] = project.model.of("worker")
    expect(second?.startedAt).toBeGreaterThan(first?.endedAt ?? Infinity)
  })

  slow("a schema that the model copies out is no answer, even where it would fit itself", async () => {
    const schema = JSON.stringify({ type: "object", properties: { happy: { type: "boolean" } } })
    const source = `return JSON.stringify(await agent("Happy?", { schema: ${schema} }))`
    const { result } = await run(await shared(), source, { worker: inTurn(schema, '{"happy":false}') })
    expect(result).toBe('{"happy":false}')
  })

  test("understand-project still gives a guide when the model never writes JSON, and says what was lost", async () => {
    const project = await shared()
    project.model.play({
      worker: ({ prompt }) => (prompt.startsWith("Write a guide") ? "The guide." : "1. src\n2. test"),
    })
    const { text, ...outcome } = outcomeOf(await (await project.chat()).command("workflow", "understand-project"))
    expect(outcome).toMatchObject({ status: "partial", result: "The guide." })
    expect(text).toContain("sub-projects: The answer did not match the schema")
  })
})
