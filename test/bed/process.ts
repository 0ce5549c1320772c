import { type ChildProcessWithoutNullStreams, spawn } from "node:child_process"
import { join } from "node:path"
import { CHECKOUT } from "./host/home.ts"
import { until } from "./wait.ts"

export interface Exit {
  code: number | null
  signal: NodeJS.Signals | null
  stdout: string
  stderr: string
}

/** A process that ends, with all that it started, on `kill()` or when the test process does. */
export class Process {
  stdout = ""
  stderr = ""
  readonly child: ChildProcessWithoutNullStreams
  readonly exit: Promise<Exit>
  readonly kill: () => Promise<Exit>

  constructor(command: string, args: string[], options: { cwd: string; env: NodeJS.ProcessEnv }) {
    this.child = spawn(command, args, { ...options, detached: true })
    this.child.stdin.end()
    for (const name of ["stdout", "stderr"] as const) {
      this.child[name].setEncoding("utf8").on("data", (text: string) => {
        this[name] += text
      })
    }
    const script = join(CHECKOUT, "bin/watchdog.js")
    const watchdog = spawn(process.execPath, [script, String(this.child.pid)], {
      stdio: ["pipe", "ignore", "ignore"],
      detached: true,
    })
    this.exit = new Promise((resolve, reject) => {
      this.child.once("error", reject).once("close", (code, signal) => {
        watchdog.kill("SIGKILL")
        resolve({ code, signal, stdout: this.stdout, stderr: this.stderr })
      })
    })
    this.kill = () => {
      watchdog.stdin.destroy()
      return this.exit
    }
  }

  waitFor(pattern: RegExp, timeoutMs?: number): Promise<RegExpMatchArray> {
    const output = () => this.stdout + this.stderr
    return until(
      () => `${pattern} in:\n${output()}`,
      () => {
        const match = output().match(pattern)
        if (!match && this.child.exitCode !== null) throw new Error(`It ended without ${pattern}:\n${output()}`)
        return match
      },
      timeoutMs,
    )
  }
}
