import { existsSync } from "node:fs"
import { delimiter, isAbsolute, join } from "node:path"
import { UserError } from "../util/errors.ts"

/** From the folders where Git for Windows has a `git.exe`: `cmd` or `bin`, and `mingw64/bin`. */
const FROM_GIT = ["../bin/bash.exe", "../../bin/bash.exe"]

/** The program that runs commands. On Windows it is Git Bash: a plain `bash` is missing there, or starts WSL. */
export function findBash(): string {
  if (process.platform !== "win32") return "bash"
  const named = process.env.OPENCODE_GIT_BASH_PATH?.replaceAll('"', "")
  const folders = (process.env.PATH ?? "").replaceAll('"', "").split(delimiter)
  const besideGit = folders
    .filter((folder) => isAbsolute(folder) && existsSync(join(folder, "git.exe")))
    .flatMap((folder) => FROM_GIT.map((way) => join(folder, way)))
  const bash = (named ? [named] : besideGit).find((path) => existsSync(path))
  if (bash) return bash
  throw new UserError(
    named
      ? `OPENCODE_GIT_BASH_PATH names ${named}, but there is no such file. Set it to Git Bash's bash.exe.`
      : "On Windows, commands run in Git Bash, which was not found. " +
          "Install Git for Windows, or set OPENCODE_GIT_BASH_PATH to its bash.exe.",
  )
}
