import { spawn } from "node:child_process"
import { once } from "node:events"
import { existsSync } from "node:fs"
import type { Readable } from "node:stream"
import { findBash } from "../engine/bash.ts"
import type { ShellOptions, ShellResult } from "../engine/machine.ts"
import { awakeTimeout, realClock } from "../util/clock.ts"
import { UserError } from "../util/errors.ts"
import { killTree } from "../util/kill-tree.js"

const WINDOWS = process.platform === "win32"
const DEFAULT_SHELL_TIMEOUT_MS = 10 * 60_000
/** How long the watcher gets to end a command on Windows. */
const WATCHER_MS = 5000
/** For each of stdout and stderr. */
export const MAX_OUTPUT_BYTES = 1_000_000

/** Not an argument, in which Git Bash would halve backslashes and expand stars. */
const COMMAND = "OPENCODE_WORKFLOW_COMMAND"

/**
 * Runs the command in a process group of its own, beside a watcher of our end of stdin.
 * When that closes, because the command is over or because we were killed, the watcher ends the group.
 */
const WRAPPER = `exec 3<&0 </dev/null
(read -r -u 3; kill -KILL 0) >/dev/null 2>&1 &
set -- "$${COMMAND}"; unset ${COMMAND}; exec -a bash "$BASH" -c "$1" 3<&-`

export async function runShell(command: string, options: ShellOptions, signal: AbortSignal): Promise<ShellResult> {
  const { cwd, timeoutMs = DEFAULT_SHELL_TIMEOUT_MS } = options
  signal.throwIfAborted()
  if (!existsSync(cwd)) throw new UserError(`The command cannot run in ${cwd}: there is no such folder.`)
  // Its stdin is a socket, so bash would read ~/.bashrc, which can put another Python before an activated one.
  const child = spawn(findBash(), ["--norc", "-c", WRAPPER], {
    cwd,
    env: { ...process.env, ...options.env, [COMMAND]: command },
    // On Windows, each program that a detached process starts opens a window.
    detached: !WINDOWS,
    windowsHide: true,
  })
  const [stdout, stderr] = [collect(child.stdout), collect(child.stderr)]
  child.stdin.on("error", () => {})
  let timedOut = false
  const killNow = () => child.pid && killTree(child.pid)
  // To Windows, Git Bash's processes are no tree, so only Git Bash can end them all.
  const killByWatcher = () => {
    child.stdin.destroy()
    setTimeout(() => {
      if (child.exitCode === null && !child.killed) killNow()
      child.kill("SIGKILL")
    }, WATCHER_MS).unref()
  }
  const kill = WINDOWS ? killByWatcher : killNow
  const cancelTimeout = awakeTimeout(realClock, timeoutMs, () => {
    timedOut = true
    kill()
  })
  signal.addEventListener("abort", kill)
  const closed = new Promise((resolve) => child.once("close", resolve))
  try {
    const [code] = await once(child, "exit")
    child.stdin.destroy()
    // A daemon that left the group may hold the pipes open for ever.
    await Promise.race([closed, new Promise((resolve) => setTimeout(resolve, 1000).unref())])
    signal.throwIfAborted()
    const exitCode = timedOut ? 124 : (code ?? 137)
    const note = timedOut ? `\n[The command was ended after ${timeoutMs} ms.]` : ""
    return { exitCode, stdout: stdout(), stderr: stderr() + note, ok: exitCode === 0 }
  } finally {
    cancelTimeout()
    signal.removeEventListener("abort", kill)
  }
}

/** Keeps both ends of a stream. What it returns stops reading, and gives the text. */
function collect(stream: Readable): () => string {
  const half = MAX_OUTPUT_BYTES / 2
  const head: Buffer[] = []
  const tail: Buffer[] = []
  let total = 0
  let tailBytes = 0
  stream.on("data", (chunk: Buffer) => {
    const room = Math.max(0, half - total)
    total += chunk.length
    if (room > 0) head.push(chunk.subarray(0, room))
    if (room >= chunk.length) return
    tail.push(chunk.subarray(room))
    tailBytes += chunk.length - room
    while (tail[0] && tailBytes - tail[0].length >= half) tailBytes -= tail.shift()?.length ?? 0
  })
  return () => {
    stream.destroy()
    if (total <= MAX_OUTPUT_BYTES) return Buffer.concat([...head, ...tail]).toString()
    return `${Buffer.concat(head)}\n[… ${total - MAX_OUTPUT_BYTES} bytes cut …]\n${Buffer.concat(tail).subarray(-half)}`
  }
}
