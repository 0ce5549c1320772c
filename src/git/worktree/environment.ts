import { copyFileSync, existsSync, mkdirSync, readFileSync, rmSync, symlinkSync, writeFileSync } from "node:fs"
import { homedir } from "node:os"
import { delimiter, dirname, isAbsolute, join, resolve } from "node:path"
import { packageRoot } from "../../package-root.ts"
import { ancestorsOf } from "../../script/find/files.ts"
import { nodesIn } from "../../util/shell.ts"
import { entriesOf } from "../files.ts"
import { folderName } from "../snapshots/store.ts"
import { type Move, movedPath, movedRealPath, movedSetting, movedText, realPathOf } from "./moves.ts"
import { askSitePackages, type Env, importsFrom, isVenv } from "./python.ts"

/** What makes the commands in a copy use the copy. `sitecustomize.py` reads it too. */
export interface Environment {
  root: string
  /** The folders between this one and the copy hold links to the project's neighbours. */
  top?: string
  /** The folders that were copied. */
  moves: Move[]
  /** From a folder of the copy, to the copy of the environment that poetry or pipenv has for its original. */
  venvs: Record<string, string>
  /** That of the user's repository. */
  checkLock: string
}

/** Holds what belongs to a copy but is none of the project's files. */
export const sideFolder = (root: string) => `${root}.own`
/** In place of a folder for builds that the user shares among projects. */
export const buildFolder = (root: string) => join(sideFolder(root), "target")
const environmentFile = (root: string) => join(sideFolder(root), "environment.json")

export function saveEnvironment(environment: Environment): void {
  const side = sideFolder(environment.root)
  mkdirSync(join(side, "python"), { recursive: true })
  copyFileSync(
    join(packageRoot, "src", "git", "worktree", "sitecustomize.py"),
    join(side, "python", "sitecustomize.py"),
  )
  linkPrograms(join(side, "bin"), environment.moves)
  writeFileSync(environmentFile(environment.root), JSON.stringify(environment))
}

/** `npm link` and its like put links on the PATH that lead into the project. These hide them. */
function linkPrograms(bin: string, moves: Move[]): void {
  rmSync(bin, { recursive: true, force: true })
  mkdirSync(bin)
  const seen = new Set<string>()
  for (const folder of (process.env.PATH ?? "").split(delimiter).filter(isAbsolute)) {
    const isCopied = movedPath(moves, folder) !== folder
    for (const entry of entriesOf(folder).filter(({ name }) => !seen.has(name))) {
      seen.add(entry.name)
      const program = !isCopied && entry.isSymbolicLink() && realPathOf(join(folder, entry.name))
      const moved = program && movedRealPath(moves, program)
      if (moved && moved !== program) symlinkSync(moved, join(bin, entry.name))
    }
  }
}

/** That of the copy which this folder is in. */
export function environmentOf(directory: string): Environment | undefined {
  const root = ancestorsOf(realPathOf(directory) ?? directory).find((folder) => existsSync(environmentFile(folder)))
  const saved: Environment | undefined = root && JSON.parse(readFileSync(environmentFile(root), "utf8"))
  return saved?.root === root ? saved : undefined
}

/** These say where the user, the shell and OpenCode are, which a copy does not change. */
const NEVER_MOVED = /^(HOME|PWD|OLDPWD|_|TMPDIR|XDG_\w+|OPENCODE_\w+)$/

/** The variables to lay over `env` for a command in this folder: none, unless it is in a worktree or another copy. */
export function environmentIn(directory: string, env: Env = process.env): Record<string, string> {
  const environment = environmentOf(directory)
  if (!environment) return {}
  const { root, moves, venvs } = environment
  const side = sideFolder(root)
  const changed: Record<string, string> = {}
  for (const [name, value] of Object.entries(env)) {
    const moved = value && !NEVER_MOVED.test(name) && movedSetting(moves, value)
    // Windows has `Path`.
    if (moved && moved !== value) changed[process.platform === "win32" ? name.toUpperCase() : name] = moved
  }
  const putFirst = (name: string, folder: string) => {
    changed[name] = [folder, changed[name] ?? env[name]].filter(Boolean).join(delimiter)
  }
  putFirst("PATH", join(side, "bin"))
  putFirst("PYTHONPATH", join(side, "python"))
  const above = ancestorsOf(realPathOf(directory) ?? directory).flatMap((folder) => venvs[folder] ?? [])
  // From elsewhere, as with `cd api && poetry run pytest`, only a project's one environment is surely the right one.
  const [managed] = Object.keys(venvs).length === 1 ? Object.values(venvs) : above
  if (managed && !env.VIRTUAL_ENV) changed.VIRTUAL_ENV = managed
  // Cargo goes by file times, so two trees that share a folder for their builds get each other's programs.
  if (env.CARGO_TARGET_DIR && isAbsolute(env.CARGO_TARGET_DIR)) changed.CARGO_TARGET_DIR ??= buildFolder(root)
  // It outranks `.env` and the folder's name, by which Compose would act on the user's own containers and volumes.
  changed.COMPOSE_PROJECT_NAME = `workflow-${folderName(root)}`
  return changed
}

/** The words of a shell command, parted at `=` too, with no quotes, and with the home folder spelled out. */
function wordsOf(command: string): string[] {
  return nodesIn(command).flatMap((node) => {
    // It may be a script for a shell, or for anything else.
    if (node.type === "HereDocBody") return [...wordsOf(node.text), ...node.text.split("\n")]
    const words = node.type === "Word" ? node.value.split("=") : []
    return words.map((word) => word.replace(/^(~|\$HOME|\$\{HOME\})(?=\/)/, () => homedir()))
  })
}

/** The words of a command that name the original of something in the copy. */
export function originalsIn(command: string, { moves }: Environment): string[] {
  return wordsOf(command).filter((word) => movedPath(moves, word) !== word || movedText(moves, word) !== word)
}

const DROPS_PYTHONPATH =
  /\bPYTHONPATH=(?!\S*\$\{?PYTHONPATH)|\bpython[\d.]*["']? +-[A-Za-z]*[IE]|\benv +-i\b|\bunset +PYTHONPATH/

/** Why these commands, run in a copy, would test the user's own files instead. Nothing if they test the copy. */
export async function whyChecksMiss(directory: string, commands: string[]): Promise<string | undefined> {
  const environment = environmentOf(directory)
  if (!environment) return undefined
  const env = { ...process.env, ...environmentIn(directory) }
  const isPython = (word: string) =>
    word.includes("/") && (/\/python[\d.]*$/.test(word) || isVenv(resolve(directory, word, "../..")))
  for (const command of commands) {
    const miss = (cause: string, wayOut: string) =>
      `The command "${command}" ${cause}, so it would work on your own files and not on their copy. ${wayOut}`
    // Any Python imports from the copy, but an installer would change the original environment.
    const named = originalsIn(command, environment).find((word) => !isPython(word) || /\bpip\d?\b/.test(command))
    if (named) return miss(`names ${named}`, "Write the path from the project's folder instead.")
    if (!DROPS_PYTHONPATH.test(command)) continue
    const pythons = wordsOf(command)
      .filter(isPython)
      .map((word) => `${dirname(word)}/python`)
    for (const python of pythons.length > 0 ? pythons : ["python", "python3"]) {
      const folders = await askSitePackages(python, directory, env)
      if (!folders.some((folder) => importsFrom(folder, environment.moves))) continue
      return miss(
        `drops PYTHONPATH, and ${python} has your project installed as editable`,
        "Keep the variable, as in PYTHONPATH=src:$PYTHONPATH, or activate the virtual environment before the run.",
      )
    }
  }
  return undefined
}
