import { type ChildProcessByStdio, execFile, spawn } from "node:child_process"
import { randomBytes } from "node:crypto"
import { join } from "node:path"
import type { Readable } from "node:stream"
import { stripVTControlCharacters } from "node:util"
import { packageRoot } from "../../package-root.ts"
import { unlessAborted } from "../../util/abort.ts"
import { UserError } from "../../util/errors.ts"
import { requireVersion } from "../versions.ts"
import { hostEnvironment } from "./environment.ts"

const START_MS = 60_000
const OUTPUT_KEPT = 2000
/** npm installs `opencode` on Windows as a batch file, which only a shell runs. */
const WINDOWS = process.platform === "win32"

/** Node 24 warns of a list of arguments that is given to a shell. */
const opencode = (...args: string[]): [string, string[]] =>
  WINDOWS ? [`opencode ${args.join(" ")}`, []] : ["opencode", args]

export interface Server {
  url: string
  password: string
  close(): Promise<void>
}

/** Both versions take the same command, so neither pays for `--version` first, which takes version 1 half a second. */
export async function startServer(directory: string, signal: AbortSignal): Promise<Server> {
  const password = randomBytes(24).toString("hex")
  const host = spawn(...opencode("serve", "--hostname", "127.0.0.1", "--port", "0"), {
    cwd: directory,
    env: hostEnvironment(directory, password),
    stdio: ["ignore", "pipe", "pipe"],
    // Ctrl-C must reach the CLI alone, which stops the workers first.
    detached: !WINDOWS,
    windowsHide: true,
    shell: WINDOWS,
  })
  const close = guard(host)
  try {
    return { url: await unlessAborted(address(host), signal), password, close }
  } catch (error) {
    await close()
    if (!signal.aborted) await requireVersionOnPath()
    throw error
  }
}

export async function requireVersionOnPath(): Promise<void> {
  const options = { shell: WINDOWS, timeout: 10_000 }
  requireVersion(await new Promise((resolve) => execFile(...opencode("--version"), options, (_, out) => resolve(out))))
}

type HostProcess = ChildProcessByStdio<null, Readable, Readable>

/** Ties the host's life to ours, and gives the function that ends it. */
function guard(host: HostProcess): () => Promise<void> {
  if (host.pid === undefined) return async () => {}
  const watchdog = spawn(process.execPath, [join(packageRoot, "bin/watchdog.js"), String(host.pid)], {
    stdio: ["pipe", "ignore", "ignore"],
    detached: true,
    windowsHide: true,
  })
  const ended = Promise.all([host, watchdog].map((child) => new Promise((resolve) => child.once("exit", resolve))))
  // At once, before the host's id can go to another process.
  host.once("exit", () => watchdog.stdin.destroy())
  watchdog.once("exit", () => host.kill("SIGKILL"))
  return async () => {
    watchdog.stdin.destroy()
    await ended
    host.stdout.destroy()
    host.stderr.destroy()
  }
}

function address(host: HostProcess): Promise<string> {
  return new Promise((resolve, reject) => {
    let output = ""
    const fail = (what: string) => {
      const said = stripVTControlCharacters(output).trim()
      reject(new UserError(`OpenCode ${what}. Check that \`opencode serve\` works in this folder.\n${said}`.trim()))
    }
    setTimeout(fail, START_MS, `did not start within ${START_MS / 1000} s`).unref()
    for (const stream of [host.stdout, host.stderr]) {
      stream.setEncoding("utf8").on("data", (text: string) => {
        output += text
        const url = output.match(/server listening on (http:\S+)\s/)?.[1]
        if (url) resolve(url)
        output = output.slice(-OUTPUT_KEPT)
      })
    }
    host.once("close", () => fail("ended before it was ready"))
    host.once("error", (error: NodeJS.ErrnoException) => {
      if (error.code !== "ENOENT") return fail(`could not be started (${error.message})`)
      reject(
        new UserError(
          "There is no `opencode` on PATH. Install OpenCode (https://opencode.ai), " +
            "or name a running server with --attach URL. --dry-run needs neither.",
        ),
      )
    })
  })
}
