import { execFileSync } from "node:child_process"
import { existsSync, mkdirSync, mkdtempSync, readFileSync, realpathSync, rmSync, writeFileSync } from "node:fs"
import { tmpdir } from "node:os"
import { dirname, join } from "node:path"

export type Files = Record<string, string>

export const NO_CONFIG = { GIT_CONFIG_GLOBAL: "/dev/null", GIT_CONFIG_NOSYSTEM: "1" }

/** Runs a shell command in a folder, and throws if it fails. */
export function shell(cwd: string, command: string): string {
  const env = { ...process.env, ...NO_CONFIG }
  return execFileSync("bash", ["--norc", "-ec", command], { cwd, env, encoding: "utf8", stdio: "pipe" }).trimEnd()
}

export function writeFiles(root: string, files: Files): void {
  for (const [path, text] of Object.entries(files)) {
    mkdirSync(dirname(join(root, path)), { recursive: true })
    writeFileSync(join(root, path), text)
  }
}

/** A real repository, with a run's folder beside it. */
export class Repo {
  readonly base = realpathSync(mkdtempSync(join(tmpdir(), "contract-")))
  readonly root = join(this.base, "my project")
  readonly runFolder = join(this.base, "data", "run")

  constructor(files: Files, setUp = "git add -A; git commit -qm start") {
    mkdirSync(this.root)
    mkdirSync(this.runFolder, { recursive: true })
    this.write(files)
    this.sh(`git init -q -b main; git config user.name Test; git config user.email test@example.com; ${setUp}`)
  }

  sh = (command: string) => shell(this.root, command)
  write = (files: Files) => writeFiles(this.root, files)
  read = (path: string) => (existsSync(join(this.root, path)) ? readFileSync(join(this.root, path), "utf8") : undefined)
  remove = () => rmSync(this.base, { recursive: true, force: true })

  /** All that git knows and that is the user's alone to change. */
  gitState(): string {
    return this.sh("git symbolic-ref HEAD; git rev-parse HEAD; git stash list --format='%H %gs'; git ls-files --stage")
  }
}
