import type { AgentStep, Host, StepOptions } from "../engine/host.ts"
import type { Options } from "../options.ts"
import { isInside } from "../script/find/files.ts"
import { UserError } from "../util/errors.ts"
import { logged } from "../util/log.ts"
import { oneLine } from "../util/text.ts"
import { fallbackModels, modelName, withEffort } from "./agents/models.ts"
import { type Caller, type Role, Roles } from "./agents/roles.ts"
import { CacheEntries } from "./cache/entries.ts"
import type { Catalog, Driver, Rule } from "./driver.ts"
import { infoOf } from "./files/info.ts"
import { inputsOf, receiverOf, rulesAt } from "./files/inputs.ts"
import { askingOutside, projectOf, whyUnreadable } from "./files/reader.ts"
import { requestsFor } from "./permissions/permit.ts"
import { evaluate } from "./permissions/rules.ts"
import { writes } from "./permissions/tool-names.ts"
import { Approvals, type User } from "./permissions/user.ts"
import { Inheritance } from "./sharing/inherit.ts"
import { cacheRulesOf, shapeFor } from "./sharing/providers.ts"
import { directRoute, type Route, SessionWorker } from "./worker.ts"

export interface HostSetup {
  driver: Driver
  catalog: Catalog
  directory: string
  options: Options
  caller: Caller
  /** The session that workers are children of. */
  parentId: string
  user: User
  /** Resolves once a step can be opened in some other way than directly, or with nothing if it should not be. */
  dispatch?(step: AgentStep, role: Role, signal: AbortSignal): Promise<Route | undefined>
}

/** What the user has allowed "always" lasts as long as the host does. */
const granted = new WeakMap<Driver, Rule[]>()

/** OpenCode, as the engine needs it. */
export function createHost(setup: HostSetup): Host {
  const { driver, catalog, directory, caller, parentId, user } = setup
  if (!catalog.models.some((model) => modelName(model) === modelName(caller.model))) {
    throw new UserError(
      `OpenCode cannot use the model ${modelName(caller.model)}. Connect its provider with \`opencode auth login\`, ` +
        "or choose one that `opencode models` lists.",
    )
  }
  const roles = new Roles(catalog, caller, directory, setup.options.models)
  const fallbacks = fallbackModels(setup.options.fallback, catalog.models)
  const cache = new CacheEntries(setup)
  const allowed = granted.get(driver) ?? []
  granted.set(driver, allowed)
  const unpriced = new Set(catalog.models.filter(({ isUnpriced }) => isUnpriced).map(modelName))
  const approvals = new Approvals(user, allowed)
  const inheritance = new Inheritance(setup, roles)
  const outside = askingOutside(roles.callerRules)
  const receiver = (options: StepOptions, home: string) => ({ ...receiverOf(setup, roles.of(options), home), outside })

  return {
    isWatched: user.isWatching,

    assign(options, prompt = "") {
      const role = roles.of(options)
      const { agent, model, notes, options: defaults } = role
      const lacksSearch = /\bWeb ?Search\b/.test(prompt) && !catalog.hasWebSearch(model.providerID)
      const search = `A prompt names WebSearch, which OpenCode does not offer with ${model.providerID}. Workers can still fetch pages.`
      const isBlind = !catalog.models.find((each) => modelName(each) === modelName(model))?.takesPictures
      const unseen = `OpenCode sends no pictures to ${modelName(model)}, so its workers saw none. Choose a model that takes them.`
      return {
        agent,
        model: modelName(model),
        fallbacks: [...fallbacks.keys()],
        unpriced: [model, ...fallbacks.values()].map(modelName).filter((name) => unpriced.has(name)),
        defaults,
        cacheRules: cacheRulesOf(setup, role),
        hasShell: evaluate(role.rulesForInputs, "bash", "*") !== "deny",
        onlyReads: options.tools?.every((tool) => writes(tool) === "no"),
        notes: [...notes, ...(lacksSearch ? [search] : []), ...(options.pictures?.length && isBlind ? [unseen] : [])],
      }
    },

    inputs: (options, folder) => inputsOf(receiver(options, folder), options),

    mayShow(file, folder, agentType) {
      const home = isInside(projectOf(directory), folder) ? directory : folder
      // A step with no tools has the usual worker's rules for its inputs, and any caller may start it.
      return !whyUnreadable(file, receiver({ agentType, tools: [] }, home))
    },

    async fileInfo(paths, agentType) {
      const reader = receiver({ agentType, tools: [] }, directory)
      const found = []
      for (const path of paths) found.push(await infoOf(path, reader))
      return found
    },

    inherit: (source, options) => inheritance.of(source, options),

    cacheEntry: (step, source) => cache.of(step, roles.of(step.options), source),

    async createWorker(step, watch, signal) {
      const role = roles.of(step.options)
      if (step.options.commit && !catalog.shapesRequests)
        throw new Error("A worker can read another commit only on a server that has this plugin. Leave --attach out.")
      if (role.askToStart) {
        watch.state("waiting", `start ${role.askToStart}`)
        const request = { step: step.label, permission: "task", patterns: [role.askToStart], always: [role.askToStart] }
        if ((await approvals.decide(request, signal)) === "reject")
          throw new Error("Permission to start it was refused.")
      }
      // A ticket carries only text.
      const dispatched = step.pictures?.length ? undefined : await setup.dispatch?.(step, role, signal)
      const route = dispatched ?? directRoute(driver)
      const rulesIn = (folder: string) => {
        const rules = rulesAt(setup, role, folder, step.options)
        const own = catalog.agents.find(({ name }) => name === role.agent)?.rules ?? []
        // A worker that is to change nothing is still asked.
        return role.rulesForReading ? rules : [...rules, ...approvals.rulesAfter([...own, ...rules])]
      }
      const effort = step.options.effort ?? role.model.variant
      const fallback = (name: string) => withEffort(fallbacks.get(name) ?? role.model, effort, catalog.models)
      const shape = shapeFor(setup, role, step.options.basePrompt)
      return new SessionWorker({
        shape,
        fallback,
        rulesIn,
        driver,
        approvals,
        route,
        parentId,
        step,
        role,
        watch,
        signal,
      })
    },

    async stopWorkers(sessionIds) {
      await Promise.all(sessionIds.map((id) => driver.abort(id).catch(logged("A worker could not be stopped"))))
    },

    async permit(command, waiting, signal) {
      const work = command.patch ? `edit ${command.edits}` : `work in ${command.cwd}`
      const what = command.edits ? work : `run "${oneLine(command.command, 200)}"`
      for (const request of requestsFor(command, roles.callerRules, directory, roles.isPlanning)) {
        if (approvals.isSettled(request)) continue
        if (command.neverAsks) throw new UserError(`The rules ask for permission to ${what}.`)
        waiting()
        if ((await approvals.decide(request, signal)) !== "reject") continue
        throw new UserError(`Permission to ${what} was refused.`)
      }
    },

    ask: (question, signal) => user.ask(question, signal),
  }
}
