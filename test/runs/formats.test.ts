import { cpSync, mkdtempSync, readFileSync } from "node:fs"
import { tmpdir } from "node:os"
import { join } from "node:path"
import { expect, it, vi } from "vitest"
import { runPage } from "../../src/report/page/page.ts"
import { RunStore } from "../../src/runs/store.ts"
import { finish } from "../engine/harness.ts"

// Made by the first release, on the scripted model, with its folders renamed. It must never be made again.
const FORMAT_1 = join(import.meta.dirname, "fixtures/format-1.jsonl")

it("a run stored in format 1 opens whole, and resumes with every step reused", async () => {
  vi.stubEnv("XDG_DATA_HOME", mkdtempSync(join(tmpdir(), "data-")))
  const store = new RunStore(tmpdir())
  cpSync(FORMAT_1, join(store.folder("old"), "journal.jsonl"))
  const { events, state } = store.read("old")
  const [, ...lines] = readFileSync(FORMAT_1, "utf8").trim().split("\n")
  expect(events).toEqual(lines.map((line) => JSON.parse(line)))
  expect(state).toMatchObject({ status: "completed", executions: 2, result: { count: { files: 1 }, passed: true } })
  expect(await runPage(state)).toContain("Mend the greeting")

  const resumed = await finish(state.start.sources[0]?.text ?? "", { after: events })
  expect(resumed.state.result).toEqual(state.result)
  expect([...resumed.state.steps.values()].filter((step) => !step.reused).map((step) => step.kind)).toEqual([
    "contract",
  ])
})
