import { mkdtempSync, readdirSync, readFileSync, writeFileSync } from "node:fs"
import { tmpdir } from "node:os"
import { join } from "node:path"
import { beforeEach, describe, expect, it, onTestFinished, vi } from "vitest"
import type { RunState } from "../../src/engine/state.ts"
import { parseOptions } from "../../src/options.ts"
import { resumeRun, type Setting, startRun } from "../../src/runs/launch.ts"
import { Processes } from "../../src/runs/processes.ts"
import { simulatedHost } from "../../src/runs/simulated.ts"
import { askStarting, Starting } from "../../src/runs/starting.ts"
import { RunStore } from "../../src/runs/store.ts"
import { loadScript } from "../../src/script/load.ts"
import { processMark } from "../../src/util/process-mark.ts"

let directory: string
let store: RunStore
let prompts: string[]

beforeEach(() => {
  vi.stubEnv("XDG_DATA_HOME", mkdtempSync(join(tmpdir(), "data-")))
  directory = mkdtempSync(join(tmpdir(), "project-"))
  store = new RunStore(directory)
  prompts = []
})

const setting = (more?: Partial<Setting>): Setting => ({
  directory,
  options: parseOptions({}),
  host: { ...simulatedHost({ agent: (prompt) => `answer ${prompts.push(prompt)}` }), permit: async () => {} },
  ...more,
})

async function begin(source: string, more?: Partial<Setting>) {
  writeFileSync(join(directory, "job.js"), source)
  return startRun(await loadScript(join(directory, "job.js"), directory), undefined, setting(more))
}

const THREE = "return [await agent('a'), await agent('b'), await agent('c')]"

describe("a run that has yet to begin", () => {
  it("starts no step after a stop, and can be resumed", async () => {
    const starting = new Starting(directory)
    expect(askStarting(store, "stop", {})).toContain("is stopped")
    const run = await begin(THREE, { starting })
    expect([(await run.done).status, prompts]).toEqual(["stopped", []])
    expect((await (await resumeRun({}, setting())).done).status).toBe("completed")
  })

  it("begins paused after a pause, unless it was let go on", async () => {
    const [paused, released] = [new Starting(directory, { name: "one" }), new Starting(directory, { name: "two" })]
    askStarting(store, "pause", {})
    askStarting(store, "go", { name: "two" })
    expect(released.end()).toBe("go")
    const run = await begin(THREE, { starting: paused })
    await run.quiet()
    expect([run.state.holds.has("pause"), prompts]).toEqual([true, []])
    run.goOn()
    expect((await run.done).status).toBe("completed")
  })

  it("is left alone by a stop from another chat, or for another workflow", async () => {
    const { id } = await begin("return 1")
    const starting = new Starting(directory, { chatId: "mine", name: id })
    expect(askStarting(store, "stop", { chatId: "theirs" })).toBeUndefined()
    expect(askStarting(store, "stop", { name: "other" })).toBeUndefined()
    expect(askStarting(store, "stop", {}, starting)).toBeUndefined()
    expect(askStarting(store, "stop", { chatId: "mine", name: "Job.js" })).toBeDefined()
    expect(starting.end()).toBe("stop")
  })

  it("is forgotten once it has begun, or its process is dead", () => {
    new Starting(directory).end()
    writeFileSync(join(store.root, "starting-1.go"), JSON.stringify({ process: "0 0" }))
    expect(askStarting(store, "stop", {})).toBeUndefined()
    expect(readdirSync(store.root).filter((name) => name.startsWith("starting"))).toEqual([])
  })
})

it("a limit that a run was given holds on each resume, until another is given", async () => {
  const limitsOf = async (more?: Partial<Setting>) => (await (await resumeRun({}, setting(more))).done).start.limits
  expect((await (await begin(THREE, { limits: { cost: 1, steps: 1 } })).done).status).toBe("stopped")
  expect(await limitsOf()).toEqual({ cost: 1, steps: 1 })
  expect(await limitsOf({ limits: { steps: 5 } })).toEqual({ cost: 1, steps: 5 })
  expect(await limitsOf()).toEqual({ cost: 1, steps: 5 })
})

describe("a program that a run leaves running", () => {
  const pidIn = (file: string) => Number(readFileSync(join(directory, file), "utf8"))
  const daemon = (name: string, code: string) =>
    `await sh(${JSON.stringify(`node -e 'child_process.spawn("bash", ["-c", process.argv[1]], { detached: true, stdio: "ignore" }).unref()' '${code}; echo $$ > ${name}; while :; do sleep 0.1; done'; until [ -s ${name} ]; do sleep 0.05; done`)})`

  it("gets time to close, is killed if it will not, and is named", async () => {
    const run = await begin(
      `${daemon("tidy", 'trap "echo closed > log; exit" TERM')}\n${daemon("deaf", 'trap "" TERM')}`,
    )
    const { notes } = await run.done
    expect([processMark(pidIn("tidy")), processMark(pidIn("deaf"))]).toEqual([undefined, undefined])
    expect(readFileSync(join(directory, "log"), "utf8")).toBe("closed\n")
    expect([...notes].join()).toMatch(/were ended: .*`bash`/)
  })

  it("is not spoken of if there is none", async () => {
    expect([...(await (await begin("await sh('sleep 60 & true')")).done).notes]).toEqual([])
  })

  it("cannot be found on Windows, so the report names the workers' commands", async () => {
    vi.stubGlobal("process", { ...process, platform: "win32" })
    onTestFinished(() => void vi.unstubAllGlobals())
    const processes = new Processes("run")
    processes.own("session")
    const calls = [
      { tool: "bash", input: "node server.js &" },
      { tool: "read", input: "a.js" },
    ]
    const steps = new Map([["step", { calls }]]) as RunState["steps"]
    expect(await processes.end({ steps })).toMatch(/still so: `node server.js &`\.$/)
  })
})
