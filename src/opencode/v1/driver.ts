import { setTimeout as sleep } from "node:timers/promises"
import { isDeepStrictEqual } from "node:util"
import type { PluginInput } from "@opencode-ai/plugin"
import { createOpencodeClient, type OpencodeClient, type OpencodeClientConfig } from "@opencode-ai/sdk/v2/client"
import type { Event } from "@opencode-ai/sdk/v2/types"
import type { Turn } from "../../engine/host.ts"
import { messageOf } from "../../util/errors.ts"
import { logged } from "../../util/log.ts"
import type {
  Catalog,
  Driver,
  HostSettings,
  Prompt,
  Reply,
  Rule,
  SessionEvent,
  SessionInfo,
  SessionSpec,
} from "../driver.ts"
import { ruleFor } from "../permissions/rules.ts"
import { metadataOf } from "../sharing/shape.ts"
import { readEvents } from "../wire/events.ts"
import type { Endpoint } from "../wire/http.ts"
import { HOST_GONE, turnOf } from "../wire/turn.ts"
import { Watchers } from "../wire/watchers.ts"
import { readCatalog } from "./catalog.ts"
import { saidIn } from "./conversation.ts"
import { Progress } from "./events.ts"
import { readSettings } from "./settings.ts"
import { isCompaction, isSettled, isUnfinishedCompaction, latestTurn, refusalOf, type StoredMessage } from "./turn.ts"

const STRICT = { throwOnError: true } as const
/** How long a turn's result waits for its events, which travel apart from it. */
const EVENT_LAG_MS = 2000
const ABORT_AGAIN_MS = 50

interface Connection extends Endpoint {
  /** Whether the events of `directory` come through `feed`. */
  fed: boolean
}

/** The TUI's server has no port: only the `fetch` inside the plugin's own client reaches it. */
export function pluginDriver({ client, directory }: PluginInput): V1Driver {
  const config: OpencodeClientConfig = Reflect.get(client, "_client").getConfig()
  const headers = Object.fromEntries(new Headers(config.headers as Headers))
  return new V1Driver({ baseUrl: config.baseUrl ?? "", headers, fetch: config.fetch ?? fetch, directory, fed: true })
}

export class V1Driver implements Driver {
  readonly version = 1
  readonly client: OpencodeClient
  readonly #connection: Connection
  readonly #watchers = new Watchers(
    () => new Progress(),
    (id) => this.#directories.delete(id),
  )
  /** The sessions that work in another folder. */
  readonly #directories = new Map<string, string>()
  readonly #turns = new Map<string, Promise<Turn>>()
  #settings: HostSettings | undefined
  #stream: Promise<void> | undefined

  constructor(connection: Connection) {
    const { baseUrl, headers, directory } = connection
    this.#connection = connection
    this.client = createOpencodeClient({ baseUrl, headers, directory, fetch: connection.fetch as typeof fetch })
  }

  catalog(): Promise<Catalog> {
    return readCatalog(this.client, this.#connection.directory)
  }

  /** This host reads its config once. */
  async settings(): Promise<HostSettings> {
    this.#settings ??= await readSettings(this.client)
    return this.#settings
  }

  async session(id: string): Promise<SessionInfo> {
    const { data } = await this.client.session.get(this.#at(id), STRICT)
    const variant = data.model?.variant === "default" ? undefined : data.model?.variant
    const model = data.model && { providerID: data.model.providerID, modelID: data.model.id, variant }
    return { id, parentId: data.parentID, agent: data.agent, model, rules: data.permission ?? [] }
  }

  async hasSession(id: string): Promise<boolean> {
    return (await this.client.session.get(this.#at(id))).response?.status !== 404
  }

  async createSession({ parentId, title, agent, model, rules, directory }: SessionSpec): Promise<string> {
    const elsewhere = directory === this.#connection.directory ? undefined : directory
    if (elsewhere || !this.#connection.fed) await this.#listen()
    const { providerID, modelID: id, variant } = model
    const { data } = await this.client.session.create(
      { parentID: parentId, title, agent, model: { providerID, id, variant }, permission: rules, directory },
      STRICT,
    )
    if (elsewhere) this.#directories.set(data.id, elsewhere)
    return data.id
  }

  async reopenSession(id: string, { agent, rules, directory }: SessionSpec): Promise<boolean> {
    const { data: session, response } = await this.client.session.get({ sessionID: id })
    if (response?.status === 404) return false
    if (!session) throw new Error(`OpenCode could not read the step's session ${id}.`)
    const { data: latest } = await this.client.session.messages({ sessionID: id, limit: 1 }, STRICT)
    if (latest.length === 0) return false
    const elsewhere = directory === this.#connection.directory ? undefined : directory
    if (elsewhere || !this.#connection.fed) await this.#listen()
    if (elsewhere) this.#directories.set(id, elsewhere)
    if (latest.some(isUnfinishedCompaction)) await this.#dropCompaction(id)
    if (isDeepStrictEqual(session.permission ?? [], rules)) return true
    // Rules can only be appended. The first two parts undo all that come before them.
    const own = (await this.client.app.agents({ directory }, STRICT)).data.find(({ name }) => name === agent)
    await this.addRules(id, [ruleFor("*", "ask"), ...(own?.permission ?? []), ...rules])
    return true
  }

  prompt(sessionId: string, prompt: Prompt): Promise<Turn> {
    const turn = this.#send(sessionId, prompt).finally(() => this.#turns.delete(sessionId))
    this.#turns.set(sessionId, turn)
    return turn
  }

  async lastTurn(sessionId: string): Promise<Turn> {
    const messages = await this.#messages(sessionId)
    await this.#usageTold(sessionId, messages.at(-1))
    return latestTurn(messages)
  }

  async conversation(sessionID: string): ReturnType<Driver["conversation"]> {
    const { data, response } = await this.client.session.get({ sessionID })
    if (response?.status === 404) return undefined
    if (!data) throw new Error(`OpenCode could not read the session ${sessionID}.`)
    return { directory: data.directory, said: saidIn(await this.#messages(sessionID)) }
  }

  async abort(sessionId: string): Promise<void> {
    const turn = this.#turns.get(sessionId)
    // The host forgets an abort that arrives before the prompt's loop has begun.
    do await this.client.session.abort(this.#at(sessionId))
    while (turn && !(await Promise.race([turn, sleep(ABORT_AGAIN_MS)])))
  }

  async answerPermission(sessionId: string, requestID: string, reply: Reply): Promise<void> {
    const { directory } = this.#at(sessionId)
    const { error, response } = await this.client.permission.reply({ requestID, reply, directory })
    // 404: someone else has answered, or the session was stopped.
    if (error && response?.status !== 404) throw new Error(`OpenCode did not take the reply: ${JSON.stringify(error)}`)
  }

  watch(sessionId: string, listener: (event: SessionEvent) => void): () => void {
    return this.#watchers.add(sessionId, listener)
  }

  /** Takes the events of the plugin's `event` hook, whose declared type is older than what the host sends. */
  feed(event: { type: string; properties: unknown }): void {
    this.#receive(event as Event, true)
  }

  /** Appends to the session's own rules. */
  async addRules(sessionId: string, rules: Rule[]): Promise<void> {
    await this.client.session.update({ ...this.#at(sessionId), permission: rules }, STRICT)
  }

  /** Adds a user's message, and starts no turn. */
  async addMessage(sessionID: string, { text, shown }: { text?: string; shown: string }): Promise<void> {
    const { agent, model: chosen } = await this.session(sessionID)
    const model = chosen && { providerID: chosen.providerID, modelID: chosen.modelID }
    const message = { sessionID, agent, model, variant: chosen?.variant, noReply: true }
    const forModel = text ? [{ type: "text", text, synthetic: true } as const] : []
    const parts = [...forModel, { type: "text", text: shown, ignored: true } as const]
    await this.client.session.prompt({ ...message, parts }, STRICT)
  }

  /** A tool that a plugin has replaced is named twice. */
  async toolNames(): Promise<string[]> {
    return (await this.client.tool.ids({}, STRICT)).data
  }

  /** Whether a step's turn had ended before its session was compacted. */
  async isSettled(sessionId: string): Promise<boolean> {
    return this.#watchers.progress(sessionId) !== undefined && isSettled(await this.#messages(sessionId))
  }

  /** An empty answer lets the session go on, where a rejection would end its turn in an error. */
  async withdrawQuestion(sessionId: string): Promise<void> {
    const { data } = await this.client.question.list({}, STRICT)
    const asked = data.find(({ sessionID }) => sessionID === sessionId)
    if (asked) await this.client.question.reply({ requestID: asked.id, answers: [[]] })
  }

  /** Never fails: there may be no TUI. */
  async toast(message: string, variant: "info" | "success" | "warning" | "error"): Promise<void> {
    await this.client.tui.showToast({ message, variant }).catch(logged("A toast could not be shown"))
  }

  #at(sessionID: string): { sessionID: string; directory?: string } {
    return { sessionID, directory: this.#directories.get(sessionID) }
  }

  async #send(sessionId: string, prompt: Prompt): Promise<Turn> {
    const {
      text,
      agent,
      model: { variant, ...model },
      system,
      shape,
      pictures = [],
    } = prompt
    const progress = this.#watchers.progress(sessionId)
    if (progress?.hasOverflowed) await this.#dropCompaction(sessionId)
    if (progress) Object.assign(progress, { error: undefined, hasOverflowed: false })
    // The host leaves a message with no parts out of what the model sees.
    const parts = [
      ...(text === undefined ? [] : [{ type: "text" as const, text, metadata: metadataOf(shape) }]),
      ...pictures.map(({ name, mime, data }) => ({
        type: "file" as const,
        filename: name,
        mime,
        url: `data:${mime};base64,${data}`,
      })),
    ]
    const { data, error, response } = await this.client.session
      .prompt({ ...this.#at(sessionId), agent, model, variant, system, parts })
      .catch((error: unknown) => ({ data: undefined, error, response: undefined }))
    if (data) return this.#ended(sessionId, data)
    if (!response) return { kind: "fatal", message: `${HOST_GONE} (${messageOf(error)})` }
    await this.#caughtUp(sessionId, (seen) => seen.error !== undefined)
    if (progress?.error) return turnOf([], refusalOf(progress.error))
    return { kind: "failed", message: `OpenCode did not take the prompt: ${JSON.stringify(error)}` }
  }

  async #ended(sessionId: string, last: StoredMessage): Promise<Turn> {
    await this.#usageTold(sessionId, last)
    const progress = this.#watchers.progress(sessionId)
    const messages = progress?.first === last.info.id ? [last] : await this.#messages(sessionId)
    // On a loaded machine the events can come too late, and the turn would then count towards no limit.
    const promptOf = ({ info }: StoredMessage) => info.role === "assistant" && info.parentID
    const parts = messages.flatMap((message) => (promptOf(message) === promptOf(last) ? message.parts : []))
    for (const event of progress?.missedIn(parts) ?? []) this.#watchers.emit(sessionId, event)
    return latestTurn(messages)
  }

  async #usageTold(sessionId: string, last: StoredMessage | undefined): Promise<void> {
    if (!last?.parts.some((part) => part.type === "step-finish")) return
    await this.#caughtUp(sessionId, ({ completed = "" }) => completed >= last.info.id)
  }

  async #messages(sessionId: string): Promise<StoredMessage[]> {
    return (await this.client.session.messages(this.#at(sessionId), STRICT)).data
  }

  /** Takes back a compaction that the worker has not gone on from, which would replace its work with a summary. */
  async #dropCompaction(sessionId: string): Promise<void> {
    const messages = await this.#messages(sessionId)
    const isWork = ({ info, parts }: StoredMessage) => info.role === "assistant" && !info.summary && parts.length > 1
    const idle = messages.slice(messages.findLastIndex(isWork) + 1)
    const from = idle.findIndex(isCompaction)
    for (const { info } of from < 0 ? [] : idle.slice(from)) {
      await this.client.session.deleteMessage({ ...this.#at(sessionId), messageID: info.id }, STRICT)
    }
  }

  async #caughtUp(sessionId: string, reached: (progress: Progress) => boolean): Promise<void> {
    const progress = this.#watchers.progress(sessionId)
    if (!progress || reached(progress)) return
    await new Promise<void>((resolve) => {
      const timer = setTimeout(resolve, EVENT_LAG_MS)
      progress.changed = () => {
        if (!reached(progress)) return
        clearTimeout(timer)
        resolve()
      }
    })
  }

  /** Resolves once the stream of all folders' events is open. The `event` hook gets only its own folder's. */
  #listen(): Promise<void> {
    const { baseUrl, headers, fetch, fed } = this.#connection
    this.#stream ??= new Promise<void>((connected, reject) => {
      fetch(new Request(`${baseUrl}/global/event`, { headers }))
        .then((response) =>
          readEvents<{ payload: Event }>(response, ({ payload }) => {
            connected()
            this.#receive(payload, false)
          }),
        )
        .catch(reject)
        .finally(() => {
          this.#stream = undefined
          reject(new Error(HOST_GONE))
          this.#watchers.lose(fed ? this.#directories.keys() : undefined)
        })
    })
    return this.#stream
  }

  #receive(event: Event, fromHook: boolean): void {
    const { sessionID } = (event.properties ?? {}) as { sessionID?: string }
    if (!sessionID || fromHook !== (this.#connection.fed && !this.#directories.has(sessionID))) return
    for (const translated of this.#watchers.progress(sessionID)?.translate(event) ?? []) {
      this.#watchers.emit(sessionID, translated)
    }
  }
}
