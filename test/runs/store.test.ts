import { cpSync, mkdtempSync, readFileSync, rmSync, statSync, writeFileSync } from "node:fs"
import { tmpdir } from "node:os"
import { join } from "node:path"
import { setImmediate } from "node:timers/promises"
import { beforeEach, describe, expect, it, vi } from "vitest"
import { answerTo } from "../../src/opencode/chat/manage.ts"
import { parseOptions } from "../../src/options.ts"
import { toReport } from "../../src/report/report.ts"
import { resumeRun, startRun } from "../../src/runs/launch.ts"
import { dryResume } from "../../src/runs/preview.ts"
import { type Answers, simulatedHost } from "../../src/runs/simulated.ts"
import { RunStore } from "../../src/runs/store.ts"
import { loadScript } from "../../src/script/load.ts"

const never = () => new Promise(() => {})
let directory: string
let store: RunStore

beforeEach(() => {
  vi.stubEnv("XDG_DATA_HOME", mkdtempSync(join(tmpdir(), "data-")))
  directory = mkdtempSync(join(tmpdir(), "project-"))
  store = new RunStore(directory)
})

const setting = (agent: Answers["agent"] = (prompt) => prompt) => ({
  directory,
  options: parseOptions({}),
  host: simulatedHost({ agent }),
})
const journalOf = (runId: string) => join(store.folder(runId), "journal.jsonl")

async function begin(agent?: Answers["agent"]) {
  const path = join(directory, "two.js")
  writeFileSync(path, "return [await agent('a'), await agent('b')]")
  return startRun(await loadScript(path, directory), undefined, setting(agent))
}

async function stored() {
  const run = await begin()
  await run.done
  return run.id
}

describe("a stored run", () => {
  it("is readable by its user alone", async () => {
    const id = await stored()
    expect([store.root, store.folder(id), journalOf(id)].map((path) => statSync(path).mode & 0o077)).toEqual([0, 0, 0])
  })

  it("is found by its workflow's name from its first event alone, however long that is", async () => {
    const path = join(directory, "Long.js")
    writeFileSync(path, `// ${"长".repeat(20_000)}\nreturn 1`)
    const { start } = await (await startRun(await loadScript(path, directory), undefined, setting())).done
    await stored()
    expect(store.read("long").state.start.runId).toBe(start.runId)
    writeFileSync(journalOf(start.runId), "damaged\n", { flag: "a" })
    expect(() => store.read("long")).toThrow("is damaged at line")
    expect(() => store.read("typo")).toThrow('has no run "typo"')
  })

  it("is looked for among many without holding up the host", async () => {
    const id = await stored()
    for (let copy = 0; copy < 300; copy++) cpSync(journalOf(id), journalOf(`copy-${copy}`))
    const told = answerTo(
      { status: "typo" },
      { directory: directory, outputLimits: { maxBytes: 1e5, maxLines: 1e3 } },
    ).catch(String)
    let turns = 0
    while (!(await Promise.race([told, setImmediate()]))) turns++
    expect(await told).toContain('has no run "typo"')
    expect(turns).toBeGreaterThan(3)
  })

  it("is not reused by a new run, and resumes even if its script is gone", async () => {
    await stored()
    const again = await (await begin()).done
    expect(toReport(again).steps.map((step) => step.reused)).toEqual([false, false])
    rmSync(join(directory, "two.js"))
    const resumed = await (await resumeRun({}, setting(never))).done
    expect([resumed.start.runId, resumed.result]).toEqual([again.start.runId, ["a", "b"]])
  })

  it("can be named by its workflow", async () => {
    const id = await stored()
    writeFileSync(join(directory, "other.js"), "return 1")
    await (await startRun(await loadScript("other.js", directory), undefined, setting())).done
    expect(["Two", "./two.js"].map((name) => store.read(name).state.start.runId)).toEqual([id, id])
  })

  it("is left untouched by a preview of its resume", async () => {
    const id = await stored()
    const before = readFileSync(journalOf(id), "utf8")
    const { state } = await dryResume({ from: ["b"] }, setting())
    expect(toReport(state).steps.map((step) => step.reused)).toEqual([true, false])
    expect(readFileSync(journalOf(id), "utf8")).toBe(before)
  })

  it("has one owner at a time, who can be asked to skip and to stop", async () => {
    const run = await begin(never)
    await run.quiet()
    await expect(resumeRun({}, setting())).rejects.toThrow("already running")
    const statuses: string[] = []
    const unfollow = store.follow(run.id, (state) => statuses.push(state.status))
    store.skip(run.id, [...run.state.steps.keys()][0] ?? "")
    await vi.waitFor(() => expect(run.state.steps.size).toBe(2), 10_000)
    expect(await store.stop()).toBe(run.id)
    await vi.waitFor(() => expect([statuses[0], statuses.at(-1)]).toEqual(["running", "stopped"]), 10_000)
    unfollow()
    expect((await (await resumeRun({}, setting())).done).result).toEqual(["a", "b"])
  })

  it("shows as stopped if its process died", async () => {
    const id = await stored()
    writeFileSync(journalOf(id), readFileSync(journalOf(id), "utf8").slice(0, -10))
    expect(store.list().map((state) => state.status)).toEqual(["stopped"])
  })

  it.each([
    ["damaged", (text: string) => text.replace('"step.started"', '"step.sta'), /damaged at line 4/],
    ["from a newer release", (text: string) => text.replace('"format":1', '"format":2'), /newer .* Update the plugin/],
  ])("that is %s is refused, named in the list, and left as it is", async (_, spoil, message) => {
    const id = await stored()
    const spoilt = spoil(readFileSync(journalOf(id), "utf8"))
    writeFileSync(journalOf(id), spoilt)
    await expect(resumeRun({}, setting())).rejects.toThrow(message)
    expect(store.list()[0]?.problems[0]?.message).toMatch(message)
    expect(readFileSync(journalOf(id), "utf8")).toBe(spoilt)
  })

  it("is pruned, unless it is among the newest or still running", async () => {
    const running = await begin(never)
    await running.quiet()
    const old = await stored()
    await stored()
    expect(store.prune({ olderThanDays: 1 })).toEqual([])
    expect(store.prune({ keep: 1 })).toEqual([old])
    running.stop("Enough.")
    await running.done
    expect(store.list()).toHaveLength(2)
  })

  it.each([{ runId: "../elsewhere" }, { from: ["c"] }])(
    "is not resumed by %j, which says what there is",
    async (request) => {
      const id = await stored()
      await expect(resumeRun(request, setting())).rejects.toThrow(request.from ? /Did you mean|include/ : id)
    },
  )
})
