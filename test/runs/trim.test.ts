import { randomBytes } from "node:crypto"
import { mkdirSync, readdirSync, statSync, utimesSync } from "node:fs"
import { join } from "node:path"
import { expect, it, vi } from "vitest"
import type { ContractEvent } from "../../src/engine/contract-events.ts"
import { RunStore } from "../../src/runs/store.ts"
import { trimOldRuns } from "../../src/runs/trim.ts"
import { carryOut, type Play } from "../contract/harness.ts"
import { BROKEN, FIXED, NODE } from "../contract/projects.ts"
import { useRepo } from "../git/use.ts"

const BULK = randomBytes(300_000).toString("base64")

/** A contract's run in a project with a large file, and three later runs. */
async function oldRun(spec: object, play: Play, recorded = (events: ContractEvent[]) => events) {
  const repo = useRepo({ ...NODE, "bulk.txt": BULK })
  vi.stubEnv("XDG_DATA_HOME", join(repo.base, "data"))
  const store = new RunStore(repo.root)
  const begin = () => {
    const { runId, folder, journal } = store.create()
    const blank = { name: "a", description: "", phases: [], sources: [], seed: 0, limits: {}, directory: repo.root }
    journal.append({ type: "run.started", at: 0, runId, ...blank })
    return { folder, journal }
  }
  const { folder, journal } = begin()
  const again = (next: Play) =>
    carryOut(Object.assign(repo, { runFolder: folder }), { test_command: "grep -q + src/add.js", ...spec }, next)
  const first = await again(play)
  const past = recorded(first.events)
  for (const event of past) journal.append({ type: "contract", at: 0, id: "contract", event })
  journal.close()
  utimesSync(join(folder, "journal.jsonl"), 1, 1)
  const holdsBulk = () => {
    const files = readdirSync(join(folder, "snapshots"), { recursive: true, encoding: "utf8" })
    return files.some((name) => statSync(join(folder, "snapshots", name)).size > 200_000)
  }
  for (let count = 0; count < 3; count++) {
    await trimOldRuns(store)
    expect(holdsBulk()).toBe(true)
    const later = begin()
    mkdirSync(join(later.folder, "snapshots"))
    later.journal.close()
  }
  await trimOldRuns(store)
  return { repo, report: first.report, holdsBulk, resume: (next: Play = {}) => again({ ...next, past }) }
}

it("takes the project's copy out of an old run, which can still be resumed and undone", async () => {
  const { repo, report, holdsBulk, resume } = await oldRun({}, { rounds: [{ "src/add.js": FIXED, "a.bin": "\0" }] })
  expect(holdsBulk()).toBe(false)
  expect((await resume()).report).toMatchObject({ status: "passed", undo: report.undo })
  repo.sh(report.undo ?? "false")
  expect([repo.read("src/add.js"), repo.read("a.bin")]).toEqual([BROKEN, undefined])
})

it("lets a contract that gave up go on, with its guards", async () => {
  const spec = { max_rounds: 1, block_paths: ["bulk.txt"] }
  const { repo, holdsBulk, resume } = await oldRun(spec, { rounds: [{ "src/note.js": "// soon\n" }] })
  expect(holdsBulk()).toBe(false)
  const { report } = await resume({ rounds: [{ "src/add.js": FIXED, "bulk.txt": "gone" }] })
  expect([report.status, repo.read("bulk.txt") === BULK]).toEqual(["passed", true])
})

it("leaves a run whole that crashed in a round, or has a kept worktree", async () => {
  const play = { rounds: [{ "src/add.js": FIXED }] }
  const untilRound = (events: ContractEvent[]) =>
    events.slice(
      0,
      events.findIndex(({ type }) => type === "round.finished"),
    )
  expect((await oldRun({}, play, untilRound)).holdsBulk()).toBe(true)
  expect((await oldRun({ isolation: "worktree" }, play)).holdsBulk()).toBe(true)
})
