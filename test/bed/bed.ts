import { once } from "node:events"
import { mkdtempSync, realpathSync, rmSync } from "node:fs"
import { type AddressInfo, createServer } from "node:net"
import { tmpdir } from "node:os"
import { join } from "node:path"
import type { Version } from "./host/api.ts"
import { CHECKOUT, type Files, makeHome, seemInstalled } from "./host/home.ts"
import { Model, type ModelScript } from "./model/model.ts"
import type { ProtocolName } from "./model/protocols/index.ts"
import { providerConfig } from "./model/provider.ts"
import { Process } from "./process.ts"
import { Project } from "./project.ts"
import { type Size, Terminal } from "./terminal.ts"

/** `HOSTS=1` or `HOSTS=2` in the environment narrows it. */
export const HOSTS = ([1, 2] as const).filter((version) => (process.env.HOSTS || "1,2").includes(`${version}`))

export interface ProjectSpec {
  files?: Files
  /** From name to source: see `Project.workflow`. */
  workflows?: Record<string, string>
  /** Goes into opencode.json, in version 1's keys, which both versions read. */
  config?: object
  /** What the config's plugin line names. By default, this checkout. */
  plugin?: string | false
  /** The plugin's options. */
  options?: object
  /** What its model says, or another project's model. */
  model?: ModelScript | Model
  /** The API that its model speaks. By default `chat`, or `PROTOCOL` in the environment. */
  protocol?: ProtocolName
  /** On version 2, every `subagent` call returns at once, as from release 2.3 on. */
  alwaysBackground?: boolean
  /** The folder's name. */
  name?: string
}

const ALWAYS_BACKGROUND = `export default {
  id: "always-background",
  async setup(ctx) {
    await ctx.tool.transform((tools) => tools.update("subagent", (tool) => {
      const { execute } = tool
      tool.execute = (input, context) => execute({ ...input, background: true }, context)
    }))
  },
}`

/** A fresh home, and one real OpenCode that starts when first needed and serves every project. */
export class Bed {
  root = ""
  env: Record<string, string> = {}
  /** Stands in for the network, and hangs up on everyone. */
  readonly #proxy = createServer((socket) => socket.destroy())
  readonly #models = new Set<Model>()
  readonly #cleanups: (() => unknown)[] = []
  #host: { process: Process; url: Promise<string> } | undefined
  #made = 0

  /** For `isEconomical`, see `ECONOMY`. */
  constructor(
    readonly version: Version,
    private readonly isEconomical = false,
  ) {}

  async open(): Promise<this> {
    await once(this.#proxy.listen(0, "127.0.0.1"), "listening")
    const proxy = `http://127.0.0.1:${(this.#proxy.address() as AddressInfo).port}`
    const offline = { HTTP_PROXY: proxy, HTTPS_PROXY: proxy, NO_PROXY: "127.0.0.1,localhost" }
    this.root = realpathSync(mkdtempSync(join(tmpdir(), "bed-")))
    this.env = { ...makeHome(this.root, this.version, this.isEconomical), ...offline }
    return this
  }

  async project(spec: ProjectSpec = {}): Promise<Project> {
    const { plugin = CHECKOUT, options } = spec
    const model = spec.model instanceof Model ? spec.model : await Model.start(this.version, spec.protocol)
    if (!(spec.model instanceof Model)) model.play(spec.model)
    this.#models.add(model)
    const project = new Project(this, join(this.root, `${++this.#made}`, spec.name ?? "project"), model)
    const config = {
      $schema: "https://opencode.ai/config.json",
      model: "scripted/default",
      provider: providerConfig(model),
      ...(plugin && { plugin: [options ? [plugin, options] : plugin] }),
      ...spec.config,
    }
    project.write({ "opencode.json": JSON.stringify(config, null, 2), ...seemInstalled(".opencode"), ...spec.files })
    if (spec.alwaysBackground) project.write({ ".opencode/plugins/always-background.js": ALWAYS_BACKGROUND })
    for (const [name, source] of Object.entries(spec.workflows ?? {})) project.workflow(name, source)
    project.git("init")
    project.git("add", "--all")
    // OpenCode tells projects apart by their first commit.
    project.git("commit", "--message", `Start project ${this.#made}`)
    return project
  }

  /** The host's address. Starts it if it is not running. */
  url(): Promise<string> {
    if (!this.#host) {
      const host = this.spawn("opencode", ["serve", "--hostname", "127.0.0.1", "--port", "0"], this.root)
      const url = host.waitFor(/(?<=listening on )http:\S+(?=\s)/).then(([address]) => address)
      this.#host = { process: host, url }
    }
    return this.#host.url
  }

  get host(): Process | undefined {
    return this.#host?.process
  }

  /** See `Model.refused`. */
  get refused(): string[] {
    return [...this.#models].flatMap((model) => model.refused)
  }

  /** `kill -9`. The next call starts the host again, on the same data. */
  async kill(): Promise<void> {
    await this.#host?.process.kill()
    this.#host = undefined
  }

  spawn(command: string, args: string[], cwd: string, env?: NodeJS.ProcessEnv): Process {
    const started = new Process(command, args, { cwd, env: { ...this.env, ...env } })
    this.#cleanups.push(started.kill)
    return started
  }

  terminal(command: string[], cwd: string, size?: Size): Terminal {
    const terminal = new Terminal(join(this.root, `tmux-${++this.#made}`), command, { cwd, env: this.env }, size)
    this.#cleanups.push(() => terminal.close())
    return terminal
  }

  /** Throws what a model's script threw, since the host would only have shown it as a provider's error. */
  async close(): Promise<void> {
    await Promise.allSettled(this.#cleanups.map((cleanup) => cleanup()))
    for (const model of this.#models) model.close()
    this.#proxy.close()
    if (process.env.KEEP_BED) console.error(`The test bed is kept in ${this.root}`)
    else rmSync(this.root, { recursive: true, force: true, maxRetries: 3 })
    for (const { faults } of this.#models) if (faults.length > 0) throw faults[0]
  }
}
