// Windows' rules for paths, on any system.
import { expect, onTestFinished, test, vi } from "vitest"
import { PathRules } from "../src/contract/paths.ts"
import { findBash } from "../src/engine/bash.ts"
import { movedText } from "../src/git/worktree/moves.ts"
import { matches } from "../src/opencode/permissions/rules.ts"

const FILES = vi.hoisted(() =>
  [
    "C:/Windows/System32/bash.exe",
    "C:/Program Files/Git/cmd/git.exe",
    "C:/Program Files/Git/mingw64/bin/git.exe",
    "C:/Program Files/Git/bin/bash.exe",
    "D:/tools/bash.exe",
    "C:/My Repo/.git",
  ].map((path) => path.replaceAll("/", "\\").toLowerCase()),
)

vi.mock("node:path", async (original) => ({ ...(await original<typeof import("node:path")>()).win32 }))
vi.mock("node:fs", async (original) => ({
  ...(await original<typeof import("node:fs")>()),
  existsSync: (path: string) => FILES.includes(path.toLowerCase()),
  lstatSync: (path: string) => (FILES.includes(path.toLowerCase()) ? {} : undefined),
}))

function onWindows(env: Record<string, string> = {}) {
  vi.stubGlobal("process", { ...process, platform: "win32", env })
  onTestFinished(() => void vi.unstubAllGlobals())
}

test.each(["C:\\Program Files\\Git\\cmd", '"C:\\Program Files\\Git\\mingw64\\bin"'])(
  "commands run in the Git Bash beside %s, and not in WSL",
  (folder) => {
    onWindows({ PATH: `C:\\Windows\\System32;${folder}` })
    expect(findBash()).toBe("C:\\Program Files\\Git\\bin\\bash.exe")
  },
)

test("OPENCODE_GIT_BASH_PATH comes first", () => {
  onWindows({ PATH: "C:\\Program Files\\Git\\cmd", OPENCODE_GIT_BASH_PATH: "D:\\tools\\bash.exe" })
  expect(findBash()).toBe("D:\\tools\\bash.exe")
})

test.each<[Record<string, string>, string]>([
  [{ PATH: "C:\\Windows\\System32" }, "Install Git for Windows, or set OPENCODE_GIT_BASH_PATH"],
  [{ OPENCODE_GIT_BASH_PATH: "D:\\typo.exe" }, "names D:\\typo.exe, but there is no such file"],
])("with %j, the error says how to get Git Bash", (env, message) => {
  onWindows(env)
  expect(findBash).toThrow(message)
})

test.each(["C:\\My Repo\\app\\db", "C:/My Repo/app/db/", "c:\\my repo\\app\\db\\*.sql", "App\\DB", "/app/db"])(
  "block_paths %s blocks app/db/1.sql and nothing beside it",
  (pattern) => {
    const rules = new PathRules(
      { block_paths: [pattern], test_command: [] },
      { root: "C:\\My Repo", prefix: "", gitDir: "" },
      "C:\\My Repo",
    )
    expect(["app/db/1.sql", "app/main.js"].map(rules.isBlocked)).toEqual([true, false])
  },
)

test("a permission rule holds in any letter case, as OpenCode's do", () => {
  onWindows()
  expect(matches("DB\\a.sql", "db/*")).toBe(true)
})

test("a copy's files name the copy, with either kind of slash", () => {
  expect(movedText([["C:\\repo", "D:\\copy"]], "C:\\repo\\a C:/repo/b")).toBe("D:\\copy\\a D:/copy/b")
})
