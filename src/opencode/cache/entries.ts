import { relative } from "node:path"
import { setTimeout as sleep } from "node:timers/promises"
import type { AgentStep, CacheEntry, KeptAnswer } from "../../engine/host.ts"
import { fingerprint, hashOf } from "../../util/fingerprint.ts"
import type { Role } from "../agents/roles.ts"
import type { Driver, HostSettings } from "../driver.ts"
import { inputsOf, type Project, readerOf, receiverOf } from "../files/inputs.ts"
import { projectOf } from "../files/reader.ts"
import { changeTimeOf } from "./changes.ts"
import { instructionFiles } from "./instructions.ts"
import { areUnchanged, type Sources, sourcesOf, type Worked } from "./sources.ts"
import { AnswerStore } from "./store.ts"

/** Goes up when an entry, or what workers are told, changes. */
const FORMAT = 2
/** OpenCode 2 takes up a changed instruction file 100 ms after it hears of it. */
const SETTLE_MS = 400

interface Stored {
  answer: KeptAnswer
  attached: string
  sources: Sources
}

type Setup = Project & { driver: Pick<Driver, "version" | "settings" | "session" | "conversation"> }

/** Gives each step of a run its entry in the cache. */
export class CacheEntries {
  readonly #setup: Setup
  readonly #store = new AnswerStore<Stored>()
  /** Steps that ask in the same moment share the work. */
  readonly #asked = new Map<string, ReturnType<typeof surroundingsOf>>()

  constructor(setup: Setup) {
    this.#setup = setup
  }

  /** Throws why the step cannot have one. */
  async of(step: AgentStep, role: Role, source: unknown): Promise<CacheEntry> {
    const { driver, directory: home } = this.#setup
    const reader = readerOf(this.#setup, role, home)
    const receiver = receiverOf(this.#setup, role, home)
    const { directory } = await inputsOf(receiver, { cwd: step.options.cwd })
    const worked: Worked = { reader, directory }
    const keyFor = ({ settings, instructions }: Surroundings) => {
      const worker = [role.agent, settings.agent(role.agent), role.system, role.steps, reader.rules, receiver.rules]
      const model = [role.model, settings.model(role.model)]
      const told = [instructions, settings.offers.toSorted(), settings.replacedTools]
      const where = [driver.version, home, directory]
      return hashOf([FORMAT, where, step.id, step.text, step.attached, source, worker, model, told])
    }
    const before = await this.#surroundings(directory)
    const key = keyFor(before)
    const inputsNow = () => inputsOf(receiver, step.options).catch(() => undefined)

    return {
      find: async (needsSession) => {
        const { answer, attached, sources } = (await this.#store.get(key)) ?? {}
        if (!answer || !sources) return undefined
        const inputs = await inputsNow()
        if (!inputs || inputs.digest !== attached || !(await areUnchanged(sources, worked))) return undefined
        const isGone = needsSession && !(await driver.session(answer.sessionId ?? "").catch(() => undefined))
        return isGone ? undefined : { ...answer, read: [...inputs.read, ...sources.files.map(([path]) => path)] }
      },
      settled: () => sleep(Math.min(SETTLE_MS, Math.max(0, before.settledAt - Date.now()))),
      keep: async (answer, { calls, attached, since }) => {
        const replaced = calls.find(({ tool }) => before.settings.replacedTools.includes(tool))
        if (replaced) throw new Error(`it used ${replaced.tool}, which a plugin has replaced`)
        // OpenCode 1's events travel apart from its answer, and under load they can come too late.
        const stored = driver.version === 1 ? await driver.conversation(answer.sessionId ?? "") : undefined
        const seen = calls.filter(({ status }) => status !== "running").length
        if (seen < (stored?.said.filter(({ kind }) => kind === "call").length ?? 0)) {
          throw new Error("not all of its tool calls were seen in time")
        }
        const sources = await sourcesOf(calls, since, worked)
        if (attached !== (await inputsNow())?.digest) throw new Error("one of its files changed while it ran")
        const after = await this.#surroundings(directory)
        const [touched] = after.instructions.find(([path]) => (changeTimeOf(path) ?? 0) > since) ?? []
        if (touched) throw new Error(`${relative(home, touched)} changed while it ran`)
        if (keyFor(after) !== key) throw new Error("its instructions, agent or model changed while it ran")
        await this.#store.set(key, { answer, attached, sources })
      },
      drop: () => this.#store.delete(key),
    }
  }

  #surroundings(directory: string): Promise<Surroundings> {
    const asked =
      this.#asked.get(directory) ??
      sleep().then(() => {
        this.#asked.delete(directory)
        return surroundingsOf(this.#setup.driver, directory)
      })
    this.#asked.set(directory, asked)
    return asked
  }
}

/** What the host tells every worker in a folder. */
interface Surroundings {
  settings: HostSettings
  instructions: [path: string, print: string][]
  /** From when a new worker surely gets these instructions, and not earlier ones. */
  settledAt: number
}

async function surroundingsOf(driver: Setup["driver"], directory: string): Promise<Surroundings> {
  const settings = await driver.settings()
  const files = await instructionFiles(directory, driver.version, settings.instructions)
  const instructions: Surroundings["instructions"] = []
  for (const path of files) instructions.push([path, await fingerprint(path)])
  const watched = driver.version === 2 ? [...files, directory, projectOf(directory)] : []
  const settledAt = watched.reduce((latest, path) => Math.max(latest, changeTimeOf(path) ?? 0), 0) + SETTLE_MS
  return { settings, instructions, settledAt }
}
