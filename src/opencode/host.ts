import type { Host, Job } from "../engine/host.ts"
import { UserError } from "../errors.ts"
import type { Options } from "../options.ts"
import { oneLine } from "../text.ts"
import type { Catalog, Driver, Rule } from "./driver.ts"
import { modelName } from "./models.ts"
import { requestsFor } from "./permit.ts"
import { Approvals, type Person } from "./person.ts"
import { type Caller, type Role, Roles } from "./roles.ts"
import { directOpening, type Opening, SessionWorker } from "./worker.ts"

export interface HostSetup {
  driver: Driver
  catalog: Catalog
  directory: string
  options: Options
  caller: Caller
  /** The session that workers are children of. */
  parentId: string
  person: Person
  /** Resolves once a step can be opened in some other way than directly, or with nothing if it should not be. */
  dispatch?(job: Job, role: Role, signal: AbortSignal): Promise<Opening | undefined>
}

/** What a person has allowed "always" lasts as long as the host does. */
const granted = new WeakMap<Driver, Rule[]>()

/** OpenCode, as the engine needs it. */
export function createHost(setup: HostSetup): Host {
  const { driver, catalog, directory, caller, parentId, person } = setup
  if (!catalog.models.some((model) => modelName(model) === modelName(caller.model))) {
    throw new UserError(
      `OpenCode cannot use the model ${modelName(caller.model)}. Connect its provider with \`opencode auth login\`, ` +
        "or choose one that `opencode models` lists.",
    )
  }
  const roles = new Roles(catalog, caller, directory, setup.options.models)
  const allowed = granted.get(driver) ?? []
  granted.set(driver, allowed)
  const approvals = new Approvals(person, allowed)

  return {
    assign(options, prompt = "") {
      const { agent, model, notes, options: defaults } = roles.of(options)
      const lacksSearch = /\bWeb ?Search\b/.test(prompt) && !catalog.hasWebSearch(model.providerID)
      const search = `A prompt names WebSearch, which OpenCode does not offer with ${model.providerID}. Workers can still fetch pages.`
      return { agent, model: modelName(model), defaults, notes: lacksSearch ? [...notes, search] : notes }
    },

    async hire(job, watch, signal) {
      const role = roles.of(job.options)
      if (role.askToStart) {
        watch.state("waiting", `start ${role.askToStart}`)
        const request = { step: job.label, permission: "task", patterns: [role.askToStart], always: [role.askToStart] }
        if ((await approvals.decide(request, signal)) === "reject")
          throw new Error("Permission to start it was refused.")
      }
      const opening = (await setup.dispatch?.(job, role, signal)) ?? directOpening(driver)
      return new SessionWorker({ driver, approvals, opening, parentId, job, role, watch, signal })
    },

    async permit(command, waiting, signal) {
      const what = command.edits ? `work in ${command.cwd}` : `run "${oneLine(command.command, 200)}"`
      for (const request of requestsFor(command, roles.callerRules, directory, roles.isPlanning)) {
        waiting()
        if ((await approvals.decide(request, signal)) !== "reject") continue
        throw new UserError(`Permission to ${what} was refused.`)
      }
    },

    ask: (question, signal) => person.ask(question, signal),
  }
}
