import type { Run } from "../engine/run.ts"
import { chooseModel } from "../opencode/agents/models.ts"
import { configuredOptions } from "../opencode/configured.ts"
import type { Catalog, Driver, ModelRef } from "../opencode/driver.ts"
import { createHost } from "../opencode/host.ts"
import type { Options } from "../options.ts"
import { checkSteps, type Setting } from "../runs/launch.ts"
import type { Script } from "../script/script.ts"
import { UserError } from "../util/errors.ts"
import { oneLine } from "../util/text.ts"
import { limitsOf, type RunFlags } from "./flags.ts"
import { exitCodeOf } from "./output.ts"
import { Progress } from "./progress.ts"
import { printReport } from "./report.ts"
import { terminalUser } from "./user.ts"

/** A run on a real host, with the terminal in place of a chat. */
export class HostedRun {
  readonly #directory: string
  readonly #flags: RunFlags
  readonly #progress = new Progress(process.stderr)

  constructor(directory: string, flags: RunFlags) {
    this.#directory = directory
    this.#flags = flags
  }

  /** Makes the session that the workers are children of, once it is clear that the script can run here. */
  async settingFor(script: Script, driver: Driver): Promise<Setting> {
    const [directory, flags] = [this.#directory, this.#flags]
    const catalog = await driver.catalog()
    const configured = configuredOptions(catalog.pluginOptions, directory)
    const options = {
      ...configured,
      concurrency: flags.concurrency ?? configured.concurrency,
      waitMinutes: flags.wait ?? configured.waitMinutes,
    }
    const agent = flags.agent ?? catalog.defaultAgent
    const caller = { agent, rules: [], model: modelFor(flags.model, agent, catalog, options) }
    const user = terminalUser(this.#progress, flags)
    const hostUnder = (parentId: string) => createHost({ driver, catalog, directory, options, caller, parentId, user })
    checkSteps(script, hostUnder(""))
    const chatId = await driver.createSession({ title: `Workflow ${oneLine(script.meta.name, 80)}`, ...caller })
    return {
      directory,
      options,
      limits: limitsOf(flags),
      chatId,
      model: flags.model,
      fresh: flags.fresh,
      host: hostUnder(chatId),
      hasUnmarkedShells: driver.version === 1 && !catalog.shapesRequests,
    }
  }

  /** Shows the run until it ends, then prints its report. */
  async watch(run: Run, signal: AbortSignal): Promise<void> {
    const stop = () => run.stop(String(signal.reason))
    if (signal.aborted) stop()
    signal.addEventListener("abort", stop)
    await this.#progress.show(run)
    signal.removeEventListener("abort", stop)
    process.exitCode = exitCodeOf(run.state)
    await printReport(run.state, this.#flags)
  }
}

function modelFor(asked: string | undefined, agent: string, catalog: Catalog, options: Options): ModelRef {
  const { models, agents, defaultModel } = catalog
  const usual = agents.find(({ name }) => name === agent)?.model ?? defaultModel
  const session = usual ?? models[0]
  if (asked !== undefined && session) return chooseModel(asked, { models, aliases: options.models, session })
  if (usual) return usual
  throw new UserError(
    "OpenCode has no model to use. Connect a provider with `opencode auth login`, " +
      'then set "model" in opencode.json or pass --model provider/model. --dry-run needs none.',
  )
}
