import { describe, expect } from "vitest"
import { readableResult } from "../../src/report/result/markdown.ts"
import { failure, verdict } from "../bed/index.ts"
import type { Player } from "../bed/model/reply.ts"
import { byRoute, ROUTES, run } from "../bed/runs.ts"
import { oneHost, sharedProject, useBed } from "../bed/use.ts"
import { answer, judge, tokensOf } from "../language/answer.ts"
import { runPlain } from "../language/plain.ts"
import { SCRIPTS } from "../language/scripts.ts"
import { slow } from "../matrix.ts"
import { ended, started, stateOf } from "../report/fixtures.ts"

/** The script's own prompt: what comes before the marked additions, and after what version 2's `subagent` puts first. */
function ownPrompt(sent: string): string {
  const [own = ""] = sent.split(/\n\n<(?:answer-format|workflow-context)>/)
  return own.replace(/^You are a subagent spawned by another session\.\n/, "")
}

const worker: Player = ({ prompt }) => {
  const schema = /\n(.*)\n<\/answer-format>/.exec(prompt)?.[1]
  const value = answer(ownPrompt(prompt), { schema: schema && JSON.parse(schema) })
  if (value === null) return failure(400, "This step is meant to fail.")
  return { text: schema ? JSON.stringify(value) : String(value), usage: { input: 1, output: tokensOf(value) } }
}

const judgeOf: Player = ({ prompt }) => verdict(judge(/<condition>\n(.*)/.exec(prompt)?.[1] ?? "") ? "yes" : "no")

describe.each(oneHost(2))("on OpenCode %i", (version) => {
  const bed = useBed(version)

  describe.each(ROUTES)("by the %s route", (route) => {
    const shared = sharedProject(bed, byRoute(route, version))

    // test/language runs every script on the engine alone.
    slow.each(SCRIPTS)(
      "$name sends the same prompts and returns the same value as plain JavaScript",
      async ({ source }) => {
        const project = await shared()
        const { result, text } = await run(project, source, { worker, judge: judgeOf })
        const sessions = new Map(
          project.model.of("worker").map(({ sessionId, prompt }) => [sessionId, ownPrompt(prompt)]),
        )
        expect(result, text).toBeDefined()
        const plain = await runPlain(source)
        expect([...sessions.values()].sort()).toEqual(plain.prompts)
        const shown = readableResult(stateOf(started(), ended("completed", plain.result)))
        if (shown.fileName === "result.json") expect(JSON.parse(result ?? "")).toEqual(plain.result)
        else expect(result).toBe(shown.text)
      },
    )
  })
})
