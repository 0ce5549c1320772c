import { spawn } from "node:child_process"
import { hasCode, UserError } from "../util/errors.ts"
import { interruptTree } from "../util/kill-tree.js"

export interface GitOptions {
  cwd: string
  input?: string | Buffer
  env?: Record<string, string>
  /** Exit codes, besides 0, that are answers and not faults. */
  accept?: number[]
  /** With the user's hooks, and in their language. */
  asUser?: boolean
  /** Interrupts git and its hooks, and waits for them: a hook may have put the user's unstaged changes aside. */
  signal?: AbortSignal
}

/** Git ran, and refused. */
export class GitError extends Error {}

/** Set when we are started from a git hook, these would turn every command on another repository or index. */
const REDIRECTING = /^GIT_(DIR|WORK_TREE|INDEX_FILE|COMMON_DIR|OBJECT_DIRECTORY|PREFIX|\w+_PATHSPECS)$/
const NO_HOOKS = ["-c", "core.hooksPath=/dev/null", "-c", "core.fsmonitor=false"]
/** Without it, Git for Windows fails on a path of over 260 characters. */
const LONG_PATHS = ["-c", "core.longpaths=true"]

/** Runs git with no hooks, and without the index lock that `git status` likes to take. */
export function gitBytes(args: string[], options: GitOptions): Promise<Buffer> {
  const { cwd, input, env, accept = [], asUser, signal } = options
  if (signal?.aborted) return Promise.reject(signal.reason)
  const inherited = Object.fromEntries(Object.entries(process.env).filter(([name]) => !REDIRECTING.test(name)))
  const child = spawn("git", [...(asUser ? [] : NO_HOOKS), ...LONG_PATHS, "-C", cwd, ...args], {
    windowsHide: true,
    env: { ...inherited, ...(!asUser && { GIT_OPTIONAL_LOCKS: "0", LC_ALL: "C" }), ...env },
  })
  const [stdout, stderr]: [Buffer[], Buffer[]] = [[], []]
  child.stdout.on("data", (chunk) => stdout.push(chunk))
  child.stderr.on("data", (chunk) => stderr.push(chunk))
  child.stdin.on("error", () => {}).end(input)
  const interrupt = () => child.pid && interruptTree(child.pid)
  signal?.addEventListener("abort", interrupt)
  child.on("exit", () => signal?.removeEventListener("abort", interrupt))
  return new Promise((resolve, reject) => {
    child.on("error", (error) =>
      reject(hasCode(error, "ENOENT") ? new UserError("git is not on the PATH. Install it, and try again.") : error),
    )
    child.on("close", (code) => {
      if (code === 0 || (code !== null && accept.includes(code))) resolve(Buffer.concat(stdout))
      else reject(new GitError(`git ${args[0]} failed: ${Buffer.concat(stderr).toString().trim()}`))
    })
  })
}

/** The output, less its last line end. */
export async function git(args: string[], options: GitOptions): Promise<string> {
  return (await gitBytes(args, options)).toString().replace(/\n$/, "")
}

/** For commands that are given `-z`. */
export async function gitList(args: string[], options: GitOptions): Promise<string[]> {
  return (await gitBytes(args, options)).toString().split("\0").slice(0, -1)
}

export function nulSeparated(items: string[]): string {
  return items.map((item) => `${item}\0`).join("")
}

/** For `.catch()`, where a refusal means "there is none". */
export function ifRefused(error: unknown): undefined {
  if (!(error instanceof GitError)) throw error
}
