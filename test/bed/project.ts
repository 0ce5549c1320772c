import { execFileSync } from "node:child_process"
import { once } from "node:events"
import { existsSync, readFileSync } from "node:fs"
import { type IncomingMessage, request } from "node:http"
import { join } from "node:path"
import { text as readText } from "node:stream/consumers"
import type { Bed } from "./bed.ts"
import { Chat } from "./chat.ts"
import type { Api, Http } from "./host/api.ts"
import { CHECKOUT, type Files, PASSWORD, writeFiles } from "./host/home.ts"
import { apiOfVersion1 } from "./host/v1.ts"
import { apiOfVersion2 } from "./host/v2.ts"
import type { Model } from "./model/model.ts"
import type { Exit, Process } from "./process.ts"
import type { Size, Terminal } from "./terminal.ts"

export const CLI = join(CHECKOUT, "bin/opencode-workflow.js")

/** A git repository with its own config and its own scripted model. */
export class Project {
  readonly api: Api

  constructor(
    readonly bed: Bed,
    readonly directory: string,
    readonly model: Model,
  ) {
    this.api = bed.version === 1 ? apiOfVersion1(this.http) : apiOfVersion2(this.http, directory)
  }

  /** A call to the bed's host, about this project. */
  readonly http: Http = async (method, route, body) => {
    const headers = {
      authorization: `Basic ${btoa(`opencode:${PASSWORD}`)}`,
      "content-type": "application/json",
      "x-opencode-directory": encodeURIComponent(this.directory),
    }
    // Unlike fetch, this waits longer than five minutes for a turn to end.
    const sent = request((await this.bed.url()) + route, { method, headers, agent: false }).end(JSON.stringify(body))
    const [response] = (await once(sent, "response")) as [IncomingMessage]
    const { statusCode = 500 } = response
    const text = await readText(response)
    if (statusCode >= 300) throw new Error(`${method} ${route} gave ${statusCode}: ${text}`)
    return text ? JSON.parse(text) : undefined
  }

  write(files: Files): void {
    writeFiles(this.directory, files)
  }

  /** `undefined` if there is no such file. */
  read(path: string): string | undefined {
    const file = join(this.directory, path)
    return existsSync(file) ? readFileSync(file, "utf8") : undefined
  }

  /** Saves `.opencode/workflows/<name>.js`, with a `meta` unless the source has one. */
  workflow(name: string, source: string): void {
    const meta = `export const meta = ${JSON.stringify({ name, description: `The ${name} workflow` })}\n`
    this.write({ [`.opencode/workflows/${name}.js`]: source.includes("export const meta") ? source : meta + source })
  }

  git(...args: string[]): string {
    return execFileSync("git", args, { cwd: this.directory, env: this.bed.env, encoding: "utf8", stdio: "pipe" })
  }

  async chat(agent = "build"): Promise<Chat> {
    return new Chat(this.api, this.bed.version, await this.api.createSession(agent), agent)
  }

  /** One message in a new chat. */
  async send(text: string): Promise<string> {
    return (await this.chat()).send(text)
  }

  /** Runs `opencode-workflow` to its end. It starts its own host, unless given `--attach` and `await bed.url()`. */
  cli(args: string[], env?: NodeJS.ProcessEnv): Promise<Exit> {
    return this.startCli(args, env).exit
  }

  startCli(args: string[], env?: NodeJS.ProcessEnv): Process {
    return this.bed.spawn(process.execPath, [CLI, ...args], this.directory, env)
  }

  /** Any command, on a real terminal. */
  terminal(command: string[], size?: Size): Terminal {
    return this.bed.terminal(command, this.directory, size)
  }

  /** OpenCode's TUI, on this chat. Open it first: version 1 does not show a request that was made before. */
  async tui(chat: Chat, size?: Size): Promise<Terminal> {
    const url = await this.bed.url()
    const attach = this.bed.version === 1 ? ["attach", url, "--dir", this.directory] : ["--server", url]
    const terminal = this.terminal(["opencode", ...attach, "--session", chat.id], size)
    await terminal.waitFor(/ctrl\+p/)
    return terminal
  }
}
