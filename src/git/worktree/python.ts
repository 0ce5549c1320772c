import { execFile } from "node:child_process"
import { existsSync } from "node:fs"
import { basename, delimiter, dirname, join, resolve } from "node:path"
import { promisify } from "node:util"
import { foldersOf, namesIn, textOf } from "../files.ts"
import { type Move, movedSetting, realPathOf } from "./moves.ts"

export type Env = Record<string, string | undefined>

/** What the editable installs of setuptools, hatch, flit, poetry, pdm and uv put in `site-packages`. */
const EDITABLE = String.raw`[^/]+\.(pth|egg-link)|_[^/]*editable[^/]*\.py|[^/]+\.dist-info/direct_url\.json`

/** The files of a Python environment that name its folder, or a project's. */
export const NAMES_A_FOLDER = new RegExp(`(^|/)(pyvenv\\.cfg|(bin|Scripts)/[^/]+|site-packages/(${EDITABLE}))$`)

export const isVenv = (folder: string) => existsSync(join(folder, "pyvenv.cfg"))

/** A virtual environment or conda's, whatever its name. `path` starts from `root`. */
export function isInPythonEnvironment(root: string, path: string): boolean {
  return foldersOf(path).some((folder) => isVenv(join(root, folder)) || existsSync(join(root, folder, "conda-meta")))
}

/** These tools find a project's environment by a hash of its path, so in a copy they would start an empty one. */
const BY_PATH = [
  { file: "poetry.lock", program: "poetry", args: ["env", "info", "--path"] },
  { file: "Pipfile", program: "pipenv", args: ["--venv"] },
]

/** What a program prints. Empty if it is missing or fails. */
async function outputOf(program: string, args: string[], cwd: string, env: Env, signal?: AbortSignal) {
  const result = await promisify(execFile)(program, args, { cwd, env, signal, timeout: 30_000 }).catch(() => undefined)
  signal?.throwIfAborted()
  return result?.stdout.trim() ?? ""
}

/** The environment that poetry or pipenv keeps for the project in this folder, unless another is active. */
export async function managedVenv(folder: string, env: Env, signal: AbortSignal): Promise<string | undefined> {
  const tool = BY_PATH.find(({ file }) => existsSync(join(folder, file)))
  if (!tool || env.VIRTUAL_ENV || isVenv(join(folder, ".venv"))) return undefined
  const path = await outputOf(tool.program, tool.args, folder, env, signal)
  return path && isVenv(path) ? realPathOf(path) : undefined
}

/** The real paths of the environments that a shell in `root` would use. */
export function activeVenvs(root: string, env: Env): string[] {
  const onPath = (env.PATH ?? "").split(delimiter).map((folder) => dirname(folder))
  const named = [env.VIRTUAL_ENV, env.UV_PROJECT_ENVIRONMENT, ...onPath].flatMap((path) =>
    path ? resolve(root, path) : [],
  )
  return [...new Set(named.filter(isVenv).flatMap((path) => realPathOf(path) ?? []))]
}

export function sitePackagesOf(venv: string): string[] {
  const versions = namesIn(join(venv, "lib")).map((name) => join(venv, "lib", name))
  return [...versions, join(venv, "Lib")].map((folder) => join(folder, "site-packages"))
}

/** Where this interpreter has its packages. Nothing if it does not run. */
export async function askSitePackages(python: string, cwd: string, env: Env): Promise<string[]> {
  const code = "import site; print(*site.getsitepackages(), *[site.USER_SITE][:bool(site.ENABLE_USER_SITE)], sep='\\n')"
  const program = python === basename(python) ? python : resolve(cwd, python)
  return (await outputOf(program, ["-c", code], cwd, env)).split(/\r?\n/).filter(Boolean)
}

/** Whether an editable install in this `site-packages` leads into one of the copied folders. */
export function importsFrom(sitePackages: string, moves: Move[]): boolean {
  return namesIn(sitePackages)
    .filter((name) => NAMES_A_FOLDER.test(`site-packages/${name}`))
    .map((name) => textOf(join(sitePackages, name)))
    .some((text) => movedSetting(moves, text) !== text)
}

/** Older kernels read no more of a `#!` line. */
const MAX_SHEBANG_BYTES = 127

/** A `#!` line ends the path at a space. For such a path, pip too writes lines that both sh and Python can read. */
export function withWorkingShebang(script: string): string {
  return script.replace(/^#!(\/.*\/bin\/python[\d.]*)( -\w+)?$/my, (line, python: string, flags = "") => {
    if (!/\s/.test(python) && Buffer.byteLength(line) <= MAX_SHEBANG_BYTES) return line
    return `#!/bin/sh\n'''exec' "${python.replace(/["$`\\]/g, "\\$&")}"${flags} "$0" "$@"\n' '''`
  })
}
