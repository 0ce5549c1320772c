import { symlinkSync } from "node:fs"
import { delimiter, join, resolve } from "node:path"
import { afterAll, beforeAll, vi } from "vitest"
import type { ShellResult } from "../../src/engine/machine.ts"
import { filesBelow, isDependency, textOf } from "../../src/git/files.ts"
import { runShell } from "../../src/runs/shell.ts"
import { type Files, Repo } from "../git/repo.ts"
import { useRepo } from "../git/use.ts"

const MODULES = resolve(import.meta.dirname, "../../node_modules")

const results = new Map<string, ShellResult>()

/** For runners that are slow to start. A command that changed no file is not run again on the very same files. */
export const runOnce: typeof runShell = async (command, options, signal) => {
  const state = () => {
    const paths = [...filesBelow(options.cwd, ".")].map(({ path }) => path).filter((path) => !isDependency(path))
    return JSON.stringify([command, paths.sort().map((path) => [path, textOf(join(options.cwd, path))])])
  }
  const before = state()
  const result = results.get(before) ?? (await runShell(command, options, signal))
  if (state() === before) results.set(before, result)
  return result
}

/** Puts the real pytest, from PyPI, and our own vitest, mocha and tsc on the PATH. Gives the way to make a project for them. */
export function useRunners(): (files: Files) => Repo {
  let tools: Repo
  beforeAll(() => {
    tools = new Repo({}, "python3 -m venv venv; venv/bin/pip install -q --disable-pip-version-check pytest")
    vi.stubEnv("PATH", [join(tools.root, "venv/bin"), join(MODULES, ".bin"), process.env.PATH].join(delimiter))
  }, 180_000)
  afterAll(() => {
    vi.unstubAllEnvs()
    tools.remove()
  }, 60_000)
  return (files) => {
    const repo = useRepo({ ".gitignore": "node_modules\n", ...files })
    // Above both the project and its copies.
    symlinkSync(MODULES, join(repo.base, "node_modules"))
    return repo
  }
}
