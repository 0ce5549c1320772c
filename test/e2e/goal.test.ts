import { join } from "node:path"
import { pathToFileURL } from "node:url"
import { describe, expect, test } from "vitest"
import { bash, type ModelRequest, outcomeOf, type Player } from "../bed/index.ts"
import { oneHost, useBed } from "../bed/use.ts"

const PIXEL = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mP8z8BQDwAEhQGAhKmMIQAAAABJRU5ErkJggg=="
const finding = (file: string, title: string) => ({ file, line: 1, severity: "high", title, detail: `Mend ${title}.` })
const FINDINGS = [finding("a.txt", "OLD-WORD"), finding("keys.txt", "SECRET-FINDING"), finding("a.txt", "UNWANTED")]

const isRound = ({ prompt }: ModelRequest) => prompt.includes("This is round")
const worker: Player = (request) => {
  if (isRound(request)) return request.turn === 0 ? bash("echo new >> a.txt") : "Mended."
  return JSON.stringify({ tests: ["test -f a.txt"], means: "Say new in a.txt.", findings: [1, 2] })
}

describe.each(oneHost(1))("/goal on OpenCode %i", (version) => {
  const bed = useBed(version)

  test("knows the chat, what is attached and the last review, also after a resume, and finds the checks once", async () => {
    const project = await bed.project({
      files: { "a.txt": "old\n", "keys.txt": "SECRET-KEY\n", "notes.md": "NOTES\n", Makefile: "test:\n" },
      workflows: { look: `return { findings: ${JSON.stringify(FINDINGS)} }` },
      config: { permission: { read: { "*keys.txt": "deny" } }, model: "scripted/seer" },
    })
    await project.cli(["run", "look"])
    const chat = await project.chat()
    await chat.send("Why does it say DISCUSSED?")
    project.model.play({ worker })
    const named = (name: string) => ({
      name,
      mime: "text/plain",
      url: pathToFileURL(join(project.directory, name)).href,
    })
    const picture = { name: "屏幕.png", mime: "image/png", url: `data:image/png;base64,${PIXEL}` }
    const stopped = chat.command("goal", "fix that --confirm", [picture, named("notes.md"), named("keys.txt")])
    const question = await chat.question()
    expect(question.text).toMatch(
      /Understood as: Say new in a\.txt\.\nWith: 2 messages.*finding 1; notes\.md; 屏幕\.png/,
    )
    await question.dismiss()
    expect(await stopped).toContain("No worker got the attached keys.txt")
    const sent = project.model.requests.map(({ raw }) => raw)
    const findsChecks = ({ prompt }: ModelRequest) => prompt.includes("Find the checks")
    expect(project.model.of("worker").filter(findsChecks)).toHaveLength(1)

    project.model.play({ worker })
    const other = await project.chat()
    const resumed = other.command("goal", "resume")
    await (await other.question()).answer("Approve the terms")
    const { status, text } = outcomeOf(await resumed)
    expect([status, project.read("a.txt")], text).toEqual(["completed", "old\nnew\n"])
    const [round, review] = [project.model.of("worker").find(isRound), project.model.of("judge")[0]]
    for (const part of ["DISCUSSED", "Mend OLD-WORD.", PIXEL])
      expect([round?.raw, review?.raw]).toEqual([expect.stringContaining(part), expect.stringContaining(part)])
    expect([round?.prompt.includes("1: NOTES"), round?.prompt.includes("UNWANTED")]).toEqual([true, false])
    expect(review?.system).not.toMatch(/Following conventions|available_skills/)
    expect([...sent, ...project.model.requests.map(({ raw }) => raw)].join()).not.toContain("SECRET")

    for (const [makefile, searches] of [
      ["test:\n", 0],
      ["check:\n", 1],
    ] as const) {
      project.write({ Makefile: makefile })
      project.model.play({ worker })
      const turn = other.command("goal", "something else --confirm")
      await (await other.question()).answer("Do nothing")
      await turn
      expect(project.model.of("worker").filter(findsChecks)).toHaveLength(searches)
      // The plugin has shown the outcome, so the chat's model is sent the report and no more.
      expect(project.model.of("main").at(-1)).toMatchObject({
        tools: [],
        messages: [{ text: expect.stringContaining("not approved") }],
      })
    }
  })
})
