import { execFileSync } from "node:child_process"
import { mkdirSync, mkdtempSync, realpathSync } from "node:fs"
import { tmpdir } from "node:os"
import { join } from "node:path"
import { beforeEach, expect, test, vi } from "vitest"
import { relocated } from "../../src/runs/folders.ts"
import { RunStore } from "../../src/runs/store.ts"

let base = ""
const sh = (command: string) => execFileSync("sh", ["-ec", command], { cwd: base, stdio: "pipe" })
const runsIn = (name: string) => new RunStore(join(base, name)).recent().map(({ runId }) => runId)

function runIn(name: string): string {
  const { runId, journal } = new RunStore(join(base, name)).create()
  journal.close()
  return runId
}

beforeEach(() => {
  base = realpathSync(mkdtempSync(join(tmpdir(), "moved-")))
  vi.stubEnv("XDG_DATA_HOME", join(base, "data"))
  sh("git init -q a; mkdir a/sub; git -C a -c user.name=t -c user.email=t commit -qm start --allow-empty")
  return () => void vi.unstubAllEnvs()
})

test("a project keeps its runs and finds its paths through renames and moves", () => {
  const runId = runIn("a/sub")
  sh("mv a b")
  expect(runsIn("b")).toEqual([runId])
  sh("mkdir 远; mv b '远/c d'")
  expect(runsIn("远/c d/sub")).toEqual([runId])
  const now = join(base, "远/c d")
  expect(["a/sub", "b", "elsewhere"].map((path) => relocated(join(base, path), now))).toEqual([
    join(now, "sub"),
    now,
    join(base, "elsewhere"),
  ])
})

test("a copy, a worktree and a newcomer in the old place are other projects", () => {
  const runId = runIn("a")
  sh("cp -a a copy; git -C a worktree add -q ../tree; mv a b")
  expect(["copy", "tree", "b"].map(runsIn)).toEqual([[], [], [runId]])
  sh("git init -q a")
  const newcomers = runIn("a")
  expect(["a", "b"].map(runsIn)).toEqual([[newcomers], [runId]])
})

test("a project that is cloned again in its place keeps its runs", () => {
  const runId = runIn("a")
  sh("git clone -q a fresh; rm -rf a; mv fresh a")
  expect(runsIn("a")).toEqual([runId])
})

test("a folder outside git keeps its runs too", () => {
  mkdirSync(join(base, "plain"))
  const runId = runIn("plain")
  sh("mv plain renamed")
  expect(runsIn("renamed")).toEqual([runId])
})
