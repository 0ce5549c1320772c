import { spawnSync } from "node:child_process"
import { existsSync, mkdirSync, mkdtempSync, readdirSync, readFileSync, realpathSync, writeFileSync } from "node:fs"
import { tmpdir } from "node:os"
import { dirname, join, resolve } from "node:path"
import { setTimeout as sleep } from "node:timers/promises"
import { vi } from "vitest"
import type { AgentStep, ToolCall, Turn } from "../../src/engine/host.ts"
import { Run } from "../../src/engine/run.ts"
import { LEAN_AGENT } from "../../src/opencode/agents/names.ts"
import type { Catalog, Driver, HostSettings, Rule, Said } from "../../src/opencode/driver.ts"
import { createHost } from "../../src/opencode/host.ts"
import { isFolder } from "../../src/opencode/permissions/programs.ts"
import { evaluate, ruleFor } from "../../src/opencode/permissions/rules.ts"
import { toolCall } from "../../src/opencode/wire/tool-call.ts"
import { parseOptions } from "../../src/options.ts"
import { prepareRun } from "../../src/runs/prepare.ts"
import { simulation } from "../../src/runs/simulate.ts"
import { parseScript } from "../../src/script/load.ts"
import { realClock } from "../../src/util/clock.ts"

export const DEFAULT_RULES: Rule[] = [
  ruleFor("*", "allow"),
  ruleFor("external_directory", "ask"),
  { permission: "read", pattern: "*.env", action: "ask" },
]

/** A worker's turn. `use` runs a tool on the real files, and gives its output. */
export interface Playing {
  step: AgentStep
  prompt: string
  directory: string
  use(tool: string, input: Record<string, unknown>): string
}

export interface RunOptions {
  fresh?: boolean
  options?: Record<string, unknown>
  resume?: { run: Run; from?: string[]; hint?: string }
}

/** A real folder, the real engine and the real cache, with workers that the test plays. */
export class Folder {
  readonly top = realpathSync(mkdtempSync(join(tmpdir(), "cache-")))
  readonly root = join(this.top, "project")
  readonly answers = join(this.top, "cache", "opencode-workflow-answers")
  directory = this.root
  version: Driver["version"] = 1
  rules = DEFAULT_RULES
  /** By agent, after `rules`. */
  ownRules: Record<string, Rule[]> = {}
  model = "one"
  agentPrompt = "Be brief."
  settings: Partial<HostSettings> = {}
  worker: (playing: Playing) => string | Turn | Promise<string | Turn> = () => "An answer."
  /** Of the latest run: each worker's first prompt, by its step's label. */
  prompts = new Map<string, string>()
  readonly sessions = new Set<string>()
  /** What the host has stored of any session, whether or not it has told of it. */
  said: Said[] = []
  #made = 0

  constructor(files: Record<string, string | Buffer> = {}) {
    this.write({ ".git/HEAD": "", ...files })
  }

  write(files: Record<string, string | Buffer>): void {
    for (const [name, content] of Object.entries(files)) {
      mkdirSync(dirname(join(this.root, name)), { recursive: true })
      writeFileSync(join(this.root, name), content)
    }
  }

  async run(source: string, { fresh, options, resume }: RunOptions = {}, cache = "cache"): Promise<Run> {
    vi.stubEnv("XDG_CACHE_HOME", join(this.top, cache))
    vi.stubEnv("XDG_CONFIG_HOME", join(this.top, "config"))
    const place = { directory: this.directory, options: parseOptions(options), fresh }
    const setup = simulation(await prepareRun(await parseScript(source), undefined, place), `run-${++this.#made}`, {})
    const { assign, inputs, mayShow, fileInfo, inherit, cacheEntry } = this.#host(place.options)
    const prompts = new Map<string, string>()
    this.prompts = prompts
    const run = new Run({
      ...setup,
      clock: realClock,
      resume: resume && { events: resume.run.events, from: resume.from, hint: resume.hint },
      host: {
        ...setup.host,
        ...{ assign, inputs, mayShow, fileInfo, inherit, cacheEntry },
        createWorker: async (step, watch) => {
          let directory = ""
          const use: Playing["use"] = (tool, input) => {
            const call = { id: `call-${++this.#made}`, tool, input, startedAt: Date.now() }
            watch.called(toolCall({ ...call, status: "running" }))
            const result = this.#tool(tool, input, directory)
            watch.called(toolCall({ ...call, ...result }))
            return result.output ?? ""
          }
          return {
            open: async (folder) => {
              directory = folder
              const id = `session-${++this.#made}`
              this.sessions.add(id)
              return id
            },
            close: async () => {},
            lastTurn: async () => ({ kind: "broken", message: "It was cut short." }),
            send: async (prompt = "") => {
              if (!prompts.has(step.label)) prompts.set(step.label, prompt)
              const reply = await this.worker({ step, prompt, directory, use })
              return typeof reply === "string" ? { kind: "answer", text: reply, isMeant: true } : reply
            },
          }
        },
      },
    })
    await run.done
    return run
  }

  #host(options: ReturnType<typeof parseOptions>) {
    const agent = (name: string, mode: string) => {
      return { name, mode, hidden: false, rules: [...this.rules, ...(this.ownRules[name] ?? [])] }
    }
    const catalog = {
      agents: [
        agent("build", "primary"),
        { ...agent(LEAN_AGENT.name, "primary"), rules: [ruleFor("*", "deny")] },
        ...["general", "explore"].map((name) => agent(name, "subagent")),
      ],
      models: ["one", "two"].map((modelID) => ({ providerID: "p", modelID, released: "", variants: [] as string[] })),
    } as Catalog
    const driver = {
      version: this.version,
      settings: async () => {
        const { agentPrompt } = this
        const settings = {
          agent: () => agentPrompt,
          model: () => null,
          offers: [],
          instructions: [],
          replacedTools: [],
        }
        return { ...settings, ...this.settings } as HostSettings
      },
      conversation: async () => ({ said: this.said }),
      session: async (id: string) => (this.sessions.has(id) ? { id, rules: [] } : Promise.reject(new Error("Gone"))),
    } as unknown as Driver
    const caller = { agent: "build", rules: [], model: { providerID: "p", modelID: this.model } }
    const user = { approve: async () => "reject", ask: async () => undefined } as never
    return createHost({ driver, catalog, directory: this.directory, options, caller, parentId: "chat", user })
  }

  #tool(tool: string, input: Record<string, unknown>, directory: string): Pick<ToolCall, "status" | "output"> {
    const path = resolve(directory, String(input.filePath ?? input.path ?? "."))
    const done = (lines: string[]) => ({ status: "done", output: lines.join("\n") }) as const
    const rg = (...args: string[]) =>
      spawnSync("rg", ["--no-config", "--sort=path", ...args, "--glob=!**/.git/**", "."], {
        cwd: path,
        encoding: "utf8",
      })
        .stdout.split("\n")
        .filter(Boolean)
    if (tool === "read" && evaluate(this.rules, "read", String(input.filePath)) === "deny") return { status: "failed" }
    if (!existsSync(path)) {
      const near = tool === "read" && isFolder(dirname(path)) ? readdirSync(dirname(path)) : []
      return { status: "failed", output: `Not found. Did you mean one of ${near}?` }
    }
    if (tool === "glob") return done(rg("--files", `--glob=${input.pattern}`).map((name) => join(path, name)))
    if (tool === "grep") {
      const found = rg("--hidden", "-n", `--regexp=${input.pattern}`).map((line) => line.split(":"))
      return done(found.flatMap(([name = "", line, text]) => [`${join(path, name)}:`, `  Line ${line}: ${text}`]))
    }
    if (tool !== "read") return done([])
    if (isFolder(path)) return done(readdirSync(path))
    const shown = [path]
    for (let folder = dirname(path); folder.length > directory.length; folder = dirname(folder)) {
      shown.push(join(folder, "AGENTS.md"))
    }
    return done(shown.filter(existsSync).map((file) => readFileSync(file, "utf8")))
  }
}

/** Stands for a model's response, during which the file system's clock moves on. */
export const aMoment = () => sleep(25)

export const cacheOf = (run: Run) =>
  [...run.state.steps.values()].map(({ cache }) => (cache?.is === "not-kept" ? cache.why : cache?.is))
