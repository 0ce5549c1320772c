import { symlinkSync } from "node:fs"
import { delimiter, join, resolve } from "node:path"
import { afterAll, beforeAll, vi } from "vitest"
import { type Files, Repo } from "../git/repo.ts"
import { useRepo } from "../git/use.ts"

const MODULES = resolve(import.meta.dirname, "../../node_modules")

/** Puts the real pytest, from PyPI, and our own vitest and tsc on the PATH. Gives the way to make a project for them. */
export function useRunners(): (files: Files) => Repo {
  let tools: Repo
  beforeAll(() => {
    tools = new Repo({}, "python3 -m venv venv; venv/bin/pip install -q --disable-pip-version-check pytest")
    vi.stubEnv("PATH", [join(tools.root, "venv/bin"), join(MODULES, ".bin"), process.env.PATH].join(delimiter))
  }, 180_000)
  afterAll(() => {
    vi.unstubAllEnvs()
    tools.remove()
  })
  return (files) => {
    const repo = useRepo({ ".gitignore": "node_modules\n", ...files })
    // Above both the project and its copies.
    symlinkSync(MODULES, join(repo.base, "node_modules"))
    return repo
  }
}
