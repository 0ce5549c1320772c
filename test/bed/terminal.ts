import { execFileSync } from "node:child_process"
import { killTree } from "../../src/util/kill-tree.js"
import { until } from "./wait.ts"

export interface Size {
  columns?: number
  rows?: number
}

/** A command in a tmux server of its own. The screen stays after the command has ended. */
export class Terminal {
  readonly #tmux: (...args: string[]) => string
  #server: number | undefined

  constructor(socket: string, command: string[], place: { cwd: string; env: NodeJS.ProcessEnv }, size: Size = {}) {
    this.#tmux = (...args) =>
      execFileSync("tmux", ["-u", "-S", socket, "-f", "/dev/null", ...args], { ...place, encoding: "utf8" })
    const { columns = 160, rows = 50 } = size
    const keepScreen = ["start-server", ";", "set", "-g", "remain-on-exit", "on", ";"]
    const open = ["new-session", "-d", "-P", "-F", "#{pid}", "-x", `${columns}`, "-y", `${rows}`]
    this.#server = Number(this.#tmux(...keepScreen, ...open, "env", ...command))
  }

  screen({ colours = false } = {}): string {
    return this.#tmux("capture-pane", "-p", ...(colours ? ["-e"] : []))
  }

  /** tmux's key names: `Enter`, `Escape`, `Right`, `C-c`. */
  press(...keys: string[]): void {
    this.#tmux("send-keys", ...keys)
  }

  type(text: string): void {
    this.#tmux("send-keys", "-l", "--", text)
  }

  /** Types a line, waits until its end shows, and presses Enter. */
  async enter(line: string): Promise<void> {
    this.type(line)
    await this.waitFor(line.slice(-12))
    this.press("Enter")
  }

  /** Gives the screen that showed it. */
  waitFor(wanted: string | RegExp): Promise<string> {
    return until(
      () => `${wanted} on this screen:\n${this.screen()}`,
      () => {
        const screen = this.screen()
        return (typeof wanted === "string" ? screen.includes(wanted) : wanted.test(screen)) && screen
      },
    )
  }

  close(): void {
    if (this.#server) killTree(this.#server)
    this.#server = undefined
  }
}
