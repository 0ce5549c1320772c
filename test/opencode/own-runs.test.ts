import { mkdtempSync } from "node:fs"
import { tmpdir } from "node:os"
import { join } from "node:path"
import { beforeEach, expect, it, vi } from "vitest"
import { type ChatAdapter, USUAL_OUTPUT_LIMITS } from "../../src/opencode/chat/adapter.ts"
import { readCommand } from "../../src/opencode/chat/manage.ts"
import { withOwnRun } from "../../src/opencode/chat/own-runs.ts"
import type { Request } from "../../src/opencode/chat/request.ts"
import { start } from "../../src/opencode/chat/start.ts"
import { parseOptions } from "../../src/options.ts"
import { type Answers, simulatedHost } from "../../src/runs/simulated.ts"

let directory: string
beforeEach(() => {
  vi.stubEnv("XDG_DATA_HOME", mkdtempSync(join(tmpdir(), "data-")))
  directory = mkdtempSync(join(tmpdir(), "project-"))
})

const oneOff = { text: "export const meta = { name: 'scan' }\nreturn agent('a')", extension: ".js" } as const
const typed = (chatId: string, line: string) =>
  readCommand(line, undefined, { directory, chatId, outputLimits: USUAL_OUTPUT_LIMITS })

async function begin(chatId: string, request: Request, agent: Answers["agent"] = () => `said in ${chatId}`) {
  const adapter = { directory, options: parseOptions({}) } as ChatAdapter
  const hostFor = async () => simulatedHost({ agent })
  const run = await start(await withOwnRun(request, { directory, chatId }), { adapter, chatId, hostFor })
  if (typeof run === "string") throw new Error(run)
  return run
}

it("takes a chat to mean its own run, though another chat's is newer", async () => {
  const mine = await begin("mine", { oneOff })
  await mine.done
  const theirs = await begin("theirs", { oneOff }, () => new Promise(() => {}))
  for (const line of ["status", "show", "show scan", "show a"]) expect(await typed("mine", line)).toContain(mine.id)
  for (const line of ["stop", "pause", "stop scan"])
    expect(await typed("mine", line)).toContain(`${mine.id}, is not running. Run ${theirs.id} is.`)
  expect(await typed("theirs", "pause")).toContain("is paused")
  const redo = await begin("mine", { resume: "last", from: "a" })
  expect([(await redo.done).start.runId, theirs.state.holds.has("pause")]).toEqual([mine.id, true])
  expect(await typed("mine", "resume")).toMatchObject({ resume: "last" })
  expect(await typed("new", "stop")).toContain(theirs.id)
  expect(theirs.state.status).toBe("stopped")
})

it("runs a chat's one-off script again by its name, and no other chat's", async () => {
  await (await begin("mine", { oneOff })).done
  expect((await (await begin("mine", { script: "scan" })).done).result).toBe("said in mine")
  await expect(begin("theirs", { script: "scan" })).rejects.toThrow('no workflow "scan"')
})

it("keeps a limit through every redo that is asked for in words", async () => {
  await (await begin("mine", { oneOff, maxCost: 1 })).done
  await (await begin("mine", { resume: "last", from: "a" })).done
  expect((await (await begin("mine", { resume: "last", from: "a" })).done).start.limits.cost).toBe(1)
})
