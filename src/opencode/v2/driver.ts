import type { Turn } from "../../engine/host.ts"
import { messageOf } from "../../util/errors.ts"
import { logError, logged } from "../../util/log.ts"
import { SHAPES_REQUESTS } from "../agents/names.ts"
import type { Catalog, Driver, HostSettings, Prompt, Reply, SessionEvent, SessionInfo, SessionSpec } from "../driver.ts"
import { metadataOf } from "../sharing/shape.ts"
import { HOST_GONE } from "../wire/turn.ts"
import { Watchers } from "../wire/watchers.ts"
import type { Api } from "./api.ts"
import { saidIn } from "./conversation.ts"
import { type HostEvent, Progress } from "./events.ts"
import { readSettings } from "./settings.ts"
import { fromHostModel, fromHostRules, STEP_MARK, toHostModel, toHostRules } from "./translate.ts"
import { latestTurn, sincePrompt } from "./turn.ts"

/** Agent, model and system prompt belong to the session on this host, not to a prompt. */
type Settings = Partial<Omit<Prompt, "text">>

/** The plugin's API throws the host's own error, and the HTTP API gives it as JSON. */
const isNotFound = (error: unknown) => /NotFound/.test(`${Object(error)._tag} ${messageOf(error)}`)

export class V2Driver implements Driver {
  readonly version = 2
  readonly #api: Api
  readonly #watchers = new Watchers(
    () => new Progress(),
    (id) => this.#settings.delete(id),
  )
  readonly #settings = new Map<string, Settings>()
  /** Prompts on their way to the host. */
  readonly #sending = new Map<string, Promise<unknown>>()
  #listening: Promise<void> | undefined
  #lost = false

  constructor(api: Api) {
    this.#api = api
  }

  async catalog(): Promise<Catalog> {
    const api = this.#api
    const [agents, models, integrations, preferred, search, pluginOptions] = await Promise.all([
      api.agents(),
      api.models(),
      api.integrations(),
      api.defaultModel(),
      api.searchProviders(),
      api.pluginOptions(),
      this.#listen(),
    ])
    // The connection that is in use comes first.
    const signedIn = integrations.data.flatMap(({ id, connections: [active] }) =>
      active?.type === "credential" && active.method === "oauth" ? id : [],
    )
    return {
      agents: agents.data.map(({ id, mode, hidden, permissions, model, steps }) => ({
        name: id,
        steps,
        mode,
        hidden,
        rules: fromHostRules(permissions),
        model: model && fromHostModel(model),
      })),
      models: models.data
        .filter((model) => model.enabled && (model.type ?? "chat") === "chat")
        .map(({ providerID, id, time, variants, ...model }) => ({
          providerID,
          modelID: id,
          released: time.released ? new Date(time.released).toISOString().slice(0, 10) : "",
          variants: variants.map((variant) => variant.id),
          apiId: model.modelID,
          npm: model.package,
          hasCacheDiscount: model.cost.some(({ cache }) => cache.read > 0),
          cacheTtl: model.settings?.cache?.ttl,
          takesPictures: model.capabilities.input.includes("image"),
          isUnpriced: !model.cost.some(({ input, output }) => input || output),
          isSignedIn: signedIn.includes(providerID),
        })),
      // The host lists its default agent first.
      defaultAgent: agents.data.find((agent) => agent.mode !== "subagent" && !agent.hidden)?.id ?? "build",
      defaultModel: preferred.data ? fromHostModel(preferred.data) : undefined,
      hasWebSearch: () => search.data.length > 0,
      shapesRequests: agents.data.some(({ description }) => description === SHAPES_REQUESTS.description),
      pluginOptions,
    }
  }

  settings(): Promise<HostSettings> {
    return readSettings(this.#api)
  }

  async session(id: string): Promise<SessionInfo> {
    const { parentID, agent, model: chosen, permissions } = await this.#api.session.get({ sessionID: id })
    // A session for which none was chosen runs on its agent's.
    const model = chosen ?? (await this.#api.agents()).data.find((known) => known.id === agent)?.model
    return { id, parentId: parentID, agent, model: model && fromHostModel(model), rules: fromHostRules(permissions) }
  }

  hasSession(sessionID: string): Promise<boolean> {
    return this.#api.session.get({ sessionID }).then(Boolean, (error) => !isNotFound(error))
  }

  async createSession({
    parentId,
    title,
    agent,
    model,
    rules,
    directory = this.#api.directory,
  }: SessionSpec): Promise<string> {
    await this.#listen()
    const { id: sessionID, location } = await this.#api.session.create({
      ...(parentId ? { parentID: parentId, metadata: { [STEP_MARK]: true } } : { location: { directory } }),
      title,
      agent,
      model: toHostModel(model),
      permissions: toHostRules(rules),
    })
    // A child always begins in its parent's folder.
    if (location.directory !== directory) {
      await this.#api.session.move({ sessionID, directory })
      await this.#api.session.wait({ sessionID })
      // The move is only queued, and one that fails says nothing. The worker would edit the user's own files.
      if ((await this.#api.session.get({ sessionID })).location.directory === location.directory)
        throw new Error(`OpenCode did not move the step's session to ${directory}.`)
    }
    this.#settings.set(sessionID, { agent, model })
    return sessionID
  }

  async reopenSession(sessionID: string, { rules }: SessionSpec): Promise<boolean> {
    await this.#listen()
    const messages = await this.#api.session.context({ sessionID }).catch((error) => {
      if (isNotFound(error)) return []
      throw error
    })
    if (!messages.some(({ type }) => type === "user" || type === "compaction")) return false
    await this.#api.session.update({ sessionID, permissions: toHostRules(rules) })
    return true
  }

  async prompt(sessionID: string, prompt: Prompt): Promise<Turn> {
    const sent = this.#send(sessionID, prompt)
    this.#sending.set(sessionID, sent)
    try {
      await sent
      await this.#api.session.wait({ sessionID })
      return await this.lastTurn(sessionID)
    } catch (error) {
      const gone = this.#lost || (error instanceof Error && error.message.startsWith(HOST_GONE))
      return { kind: gone ? "fatal" : "failed", message: messageOf(error) }
    } finally {
      this.#sending.delete(sessionID)
    }
  }

  async lastTurn(sessionID: string): Promise<Turn> {
    const context = await this.#api.session.context({ sessionID })
    const messages = sincePrompt(context)
    // Events travel apart from the result, which must not overtake the turn's usage.
    this.#emit(sessionID, (progress) => progress.catchUp(messages))
    const shown = new Set(context.map(({ id }) => id))
    const written = [...(this.#watchers.progress(sessionID)?.written ?? [])]
    return latestTurn(
      messages,
      written.flatMap(([id, response]) => (shown.has(id) ? [] : response)),
    )
  }

  async conversation(sessionID: string): ReturnType<Driver["conversation"]> {
    try {
      const { location } = await this.#api.session.get({ sessionID })
      return { directory: location.directory, said: saidIn(await this.#api.session.context({ sessionID })) }
    } catch (error) {
      if (isNotFound(error)) return undefined
      throw error
    }
  }

  async abort(sessionID: string): Promise<void> {
    try {
      // An interrupt that overtook its prompt would find nothing to stop.
      await this.#sending.get(sessionID)
      await this.#api.session.interrupt({ sessionID })
      await this.#api.session.wait({ sessionID })
    } catch (error) {
      // The prompt was not taken, or the session or the host is gone: nothing runs.
      logError(`Session ${sessionID} could not be interrupted`, error)
    }
  }

  answerPermission(sessionID: string, requestID: string, decision: Reply): Promise<void> {
    return this.#api.reply({ sessionID, requestID, decision })
  }

  watch(sessionId: string, listener: (event: SessionEvent) => void): () => void {
    this.#listen().catch(logged("OpenCode's events could not be followed"))
    return this.#watchers.add(sessionId, listener)
  }

  /** Sets the session up for a prompt, whoever sends it. */
  async prepare(sessionID: string, { agent, model, system }: Prompt): Promise<void> {
    const { session } = this.#api
    const before: Settings = this.#settings.get(sessionID) ?? (await this.session(sessionID))
    const wanted = toHostModel(model)
    if (before.agent !== agent) await session.switchAgent({ sessionID, agent })
    if (JSON.stringify(before.model && toHostModel(before.model)) !== JSON.stringify(wanted)) {
      await session.switchModel({ sessionID, model: wanted })
    }
    if (system && before.system !== system) await this.#api.instruct({ sessionID, key: "workflow", value: system })
    this.#settings.set(sessionID, { agent, model, system })
  }

  async #send(sessionID: string, prompt: Prompt): Promise<void> {
    await this.prepare(sessionID, prompt)
    if (prompt.text) this.#watchers.progress(sessionID)?.written.clear()
    const files = prompt.pictures?.map(({ name, mime, data }) => ({ name, uri: `data:${mime};base64,${data}` }))
    // The host leaves an empty message out of what the model sees.
    await this.#api.session.prompt({ sessionID, text: prompt.text ?? "", files, metadata: metadataOf(prompt.shape) })
  }

  #listen(): Promise<void> {
    this.#listening ??= this.#api.listen(
      (event: HostEvent) => this.#emit(event.data.sessionID, (progress) => progress.translate(event)),
      () => {
        this.#lost = true
        this.#watchers.lose()
      },
    )
    return this.#listening
  }

  #emit(sessionId: string, eventsOf: (progress: Progress) => SessionEvent[]): void {
    const progress = this.#watchers.progress(sessionId)
    for (const event of progress ? eventsOf(progress) : []) this.#watchers.emit(sessionId, event)
  }
}
