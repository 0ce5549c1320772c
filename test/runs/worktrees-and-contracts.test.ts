import { mkdtempSync, renameSync } from "node:fs"
import { tmpdir } from "node:os"
import { join } from "node:path"
import { beforeEach, expect, test, vi } from "vitest"
import type { Host } from "../../src/engine/host.ts"
import { textOf } from "../../src/git/files.ts"
import { parseOptions } from "../../src/options.ts"
import { resumeRun, startRun } from "../../src/runs/launch.ts"
import { simulatedHost } from "../../src/runs/simulated.ts"
import { RunStore } from "../../src/runs/store.ts"
import { loadScript } from "../../src/script/load.ts"
import { called, hang } from "../engine/harness.ts"
import { shell } from "../git/repo.ts"
import { useRepo } from "../git/use.ts"

beforeEach(() => void vi.stubEnv("XDG_DATA_HOME", mkdtempSync(join(tmpdir(), "data-"))))

/** Each worker runs `command` in its folder. With `stops`, the run is then stopped. A reviewer says yes. */
function settingFor(directory: string, command: string, stops = false) {
  const reopened: string[] = []
  const createWorker: Host["createWorker"] = async (step, watch) => {
    let folder = ""
    return {
      async open(given) {
        folder = given
        return "session"
      },
      async reopen(_sessionId, given) {
        folder = given
        reopened.push(step.label)
        return { kind: "broken", message: "It was cut short." }
      },
      close: async () => {},
      lastTurn: async () => ({ kind: "broken", message: "It was cut short." }),
      async send(_text, signal) {
        if (step.options.schema) return { kind: "answer", text: '{"verdict":"yes","reason":"It does."}' }
        if (step.label.endsWith("task list")) return { kind: "answer", text: "1. Change the file<done/>" }
        const call = called("bash", { command })
        watch.called({ ...call, status: "running" })
        shell(folder, command)
        watch.called({ ...call, endedAt: Date.now() + 50 })
        if (!stops) return { kind: "answer", text: "All of it is done.<done/>" }
        void new RunStore(directory).stop()
        return hang(signal)
      },
    }
  }
  return { directory, options: parseOptions({}), host: { ...simulatedHost({}), createWorker }, reopened }
}

const MERGED = "await agent('work', { isolation: 'worktree', merge: true })"
const CONTRACT = "await contract({ mission: 'Make it new', test_command: 'grep -q new a.txt' })"

async function begin(source: string, command: string, stops?: boolean) {
  const repo = useRepo({ "a.txt": "old\n", "flow.js": `${source}\nreturn (await sh('cat a.txt')).stdout` })
  const script = await loadScript(join(repo.root, "flow.js"), repo.root)
  const { status } = await (await startRun(script, undefined, settingFor(repo.root, command, stops))).done
  expect(status).toBe(stops ? "stopped" : "completed")
  return repo
}

test.each([MERGED, CONTRACT])("the work of `%s` is done again once it is undone, and only then", async (source) => {
  const repo = await begin(source, "echo new > a.txt")
  const resume = async (command: string) => (await resumeRun({}, settingFor(repo.root, command))).done
  expect(await resume("echo newer > a.txt")).toMatchObject({ status: "completed", result: "new\n" })
  repo.sh("git checkout .")
  expect(await resume("echo newest > a.txt")).toMatchObject({ status: "completed", result: "newest\n" })
})

test.each([
  ["true", ["Make it new: round 2"]],
  ["rm -r $XDG_DATA_HOME/opencode-workflow/*/copies", []],
])("a contract's interrupted worker goes on in its session while its edits stand: `%s`", async (command, reopened) => {
  const repo = await begin(CONTRACT, "echo half > b.txt", true)
  repo.sh(command)
  // The second round does not pass, and the third has a fresh worker.
  const setting = settingFor(repo.root, "if test -e c.txt; then echo new > a.txt; else echo more > c.txt; fi")
  expect(await (await resumeRun({}, setting)).done).toMatchObject({ status: "completed", result: "new\n" })
  expect(setting.reopened).toEqual(reopened)
})

test("a contract that is stopped before it changes anything keeps no copy, and its worker still goes on", async () => {
  const repo = await begin(CONTRACT, "true", true)
  expect(repo.sh("git worktree list | wc -l")).toBe("1")
  const setting = settingFor(repo.root, "echo new > a.txt")
  expect([(await (await resumeRun({}, setting)).done).result, setting.reopened]).toEqual([
    "new\n",
    ["Make it new: round 2"],
  ])
})

test.each([MERGED, CONTRACT.replace("})", ", isolation: 'worktree', merge: true })")])(
  "`%s` keeps the work in its worktree when the project is moved",
  async (source) => {
    const repo = await begin(source, "echo half > b.txt", true)
    const moved = join(repo.base, "moved")
    renameSync(repo.root, moved)
    const { problems, result } = await (await resumeRun({}, settingFor(moved, "git status; echo new > a.txt"))).done
    expect([problems, result, textOf(join(moved, "b.txt"))]).toEqual([[], "new\n", "half\n"])
  },
)
