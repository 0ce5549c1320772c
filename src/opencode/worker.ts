import type { Outcome } from "../engine/events.ts"
import type { AgentStep, Turn, Worker, WorkerState, WorkerWatch } from "../engine/host.ts"
import type { Layout } from "../engine/sharing/layout.ts"
import { childOf, unlessAborted } from "../util/abort.ts"
import { UserError } from "../util/errors.ts"
import { logged } from "../util/log.ts"
import { oneLine } from "../util/text.ts"
import { modelName } from "./agents/models.ts"
import type { Role } from "./agents/roles.ts"
import type { Driver, ModelRef, PermissionRequest, Prompt, Rule, SessionEvent, SessionSpec } from "./driver.ts"
import { leadSession, releaseSession } from "./files/at-commit.ts"
import { isHarmless } from "./permissions/permit.ts"
import { narrow } from "./permissions/rules.ts"
import type { Approvals } from "./permissions/user.ts"
import { worktreeRules } from "./permissions/worktree-rules.ts"
import { type RoleShape, shapeOf } from "./sharing/shape.ts"
import { turnFor } from "./wire/refusal.ts"
import { CHAT_DELETED, NO_FINISH } from "./wire/turn.ts"

/** Who makes a step's session and starts its first turn. This is all that differs between the two routes. */
export interface Route {
  open(spec: SessionSpec): Promise<string>
  firstTurn(sessionId: string, prompt: Prompt): Promise<Turn>
  /** The run itself, and not the user, ends the turn. After this the route leaves the session alone. */
  abort(sessionId: string): Promise<void>
  close(outcome: Outcome | undefined): void
}

export function directRoute(driver: Driver): Route {
  return {
    open: (spec) => driver.createSession(spec),
    firstTurn: (sessionId, prompt) => driver.prompt(sessionId, prompt),
    abort: (sessionId) => driver.abort(sessionId),
    close() {},
  }
}

export interface WorkerSetup {
  driver: Driver
  approvals: Approvals
  route: Route
  parentId: string
  step: AgentStep
  role: Role
  shape?: RoleShape
  /** One of the fallbacks, at the step's effort. */
  fallback(model: string): ModelRef
  /** The role's rules, for a session in this folder. */
  rulesIn(directory: string): Rule[]
  watch: WorkerWatch
  signal: AbortSignal
}

const MAX_FAILURES = 3
const TOO_LONG: Turn = {
  kind: "failed",
  message: "The prompt is too long for the model.",
  refusal: { isTooLong: true },
}
const MODEL_STATES = { seen: "writing", unseen: "unseen" } as const

/** A step's session in OpenCode. */
export class SessionWorker implements Worker {
  readonly #setup: WorkerSetup
  readonly #tools = new Set<string>()
  /** The permission requests that wait for the user. */
  readonly #asking = new Map<string, { controller: AbortController; detail: string }>()
  #chosen: ModelRef
  #sessionId = ""
  #isFirstTurn = true
  #isReopened = false
  /** Until it is known to be in the session. A busy host may be stopped before it has stored a prompt. */
  #unsentTask: string | undefined
  /** Which model request of the turn is under way. */
  #request = 1
  #hasResponded = false
  /** Of its current request. */
  #failures = 0
  /** How far the model has got with its current request. */
  #model: Extract<WorkerState, "queued" | "writing" | "unseen"> | "compacting" = "queued"
  #unwatch = () => {}
  #cutShort: (turn: Turn) => void = () => {}

  constructor(setup: WorkerSetup) {
    this.#setup = setup
    this.#chosen = setup.role.model
  }

  useModel(model: string): void {
    const { role, fallback } = this.#setup
    this.#chosen = model === modelName(role.model) ? role.model : fallback(model)
  }

  async open(directory: string): Promise<string> {
    const { driver, route, signal } = this.#setup
    await this.#requireChat()
    this.#sessionId = await unlessAborted(route.open(this.#specFor(directory)), signal)
    this.#lead(directory)
    this.#unwatch = driver.watch(this.#sessionId, (event) => this.#see(event))
    return this.#sessionId
  }

  async reopen(sessionId: string, directory: string): Promise<Turn | undefined> {
    const { driver, signal } = this.#setup
    if (!(await unlessAborted(driver.reopenSession(sessionId, this.#specFor(directory)), signal))) return undefined
    this.#sessionId = sessionId
    this.#lead(directory)
    this.#isReopened = true
    this.#hasResponded = true
    // Reading a turn may tell its calls and its usage, which an earlier execution has recorded.
    let isRead = false
    this.#unwatch = driver.watch(sessionId, (event) => isRead && this.#see(event))
    const last = await unlessAborted(driver.lastTurn(sessionId), signal)
    isRead = true
    return last
  }

  async send(given: string | undefined, signal: AbortSignal, layout?: Layout): Promise<Turn> {
    const { driver, route, role, shape: ofRole } = this.#setup
    if (this.#isFirstTurn && !this.#isReopened) this.#unsentTask = given
    else if (this.#unsentTask && (await unlessAborted(this.#holdsPrompt(), signal))) this.#unsentTask = undefined
    const text = this.#unsentTask ?? given
    const shape = this.#unsentTask && ofRole && layout ? shapeOf(this.#unsentTask, ofRole, layout) : undefined
    const pictures = this.#unsentTask && !layout?.isWarming ? this.#setup.step.pictures : undefined
    const prompt = { text, agent: role.agent, model: this.#chosen, system: role.system, shape, pictures }
    this.#request = 1
    this.#failures = 0
    this.#model = "queued"
    const sent = this.#isFirstTurn ? route.firstTurn(this.#sessionId, prompt) : driver.prompt(this.#sessionId, prompt)
    this.#isFirstTurn = false
    let hasEnded = false
    const ended = sent.finally(() => {
      hasEnded = true
    })
    const cut = new Promise<Turn>((resolve) => {
      this.#cutShort = resolve
    })
    try {
      const turn = await unlessAborted(Promise.race([ended, cut]), signal)
      if (turn.kind === "failed") await this.#requireChat()
      if (turn.kind === "failed" && turn.refusal && this.#isCompacting())
        return { ...turn, refusal: { ...turn.refusal, isTooLong: true } }
      // In the last request the host writes the start of the model's message, which some providers refuse.
      const isOver = turn.kind === "answer" || (turn.kind === "failed" && !turn.final)
      if (!isOver || !role.steps || this.#request < role.steps) return turn
      const message = `The worker was cut off at the ${role.agent} agent's limit of ${role.steps} steps. Raise its "steps".`
      return { kind: "failed", message }
    } finally {
      for (const { controller } of this.#asking.values()) controller.abort()
      this.#asking.clear()
      this.#tools.clear()
      // If the host is gone, so is the session.
      if (!hasEnded) await route.abort(this.#sessionId).catch(logged("A worker could not be stopped"))
    }
  }

  lastTurn(): Promise<Turn> {
    return this.#setup.driver.lastTurn(this.#sessionId)
  }

  async close(outcome?: Outcome): Promise<void> {
    this.#unwatch()
    this.#setup.route.close(outcome)
    if (this.#sessionId && this.#setup.step.options.commitFolder) releaseSession(this.#sessionId)
  }

  #lead(directory: string): void {
    const { commitFolder } = this.#setup.step.options
    if (commitFolder) leadSession(this.#sessionId, directory, commitFolder)
  }

  #isCompacting(): boolean {
    return this.#model === "compacting"
  }

  async #holdsPrompt(): Promise<boolean> {
    if (this.#hasResponded) return true
    const conversation = await this.#setup.driver.conversation(this.#sessionId)
    return conversation?.said.some(({ kind }) => kind === "prompt") ?? false
  }

  /** No event tells of a chat that another process deletes, and OpenCode 1 would give it children all the same. */
  async #requireChat() {
    const { driver, parentId, watch, signal } = this.#setup
    if (!(await unlessAborted(driver.hasSession(parentId), signal))) watch.stop?.(CHAT_DELETED)
    signal.throwIfAborted()
  }

  #specFor(directory: string): SessionSpec {
    const { parentId, step, role, rulesIn } = this.#setup
    const own = rulesIn(directory)
    // OpenCode 1 offers a tool again if a rule for some of its uses follows the denial of all.
    const rules = [...own, ...narrow(own, worktreeRules(directory))]
    return { parentId, title: oneLine(step.label, 200), agent: role.agent, model: this.#chosen, rules, directory }
  }

  #see(event: SessionEvent) {
    const { watch } = this.#setup
    switch (event.type) {
      case "model":
        if (this.#model !== "compacting") this.#model = event.output ? MODEL_STATES[event.output] : "queued"
        break
      case "begun":
        return watch.begun?.()
      case "used":
        this.#hasResponded = true
        this.#failures = 0
        if (event.more) {
          this.#model = "queued"
          this.#request++
        }
        watch.used(event.usage, event.more)
        break
      case "compacting":
        // The model would answer a summary of the prompt, having never seen the prompt itself.
        if (!this.#hasResponded) this.#cutShort(TOO_LONG)
        this.#model = "compacting"
        break
      case "broken":
        return this.#cutShort({ kind: "broken", message: NO_FINISH })
      case "deleted":
        return watch.stop?.(CHAT_DELETED)
      case "lost":
        return this.#cutShort({ kind: "fatal", message: event.message })
      case "retry": {
        const { cause, message, retryAt } = event
        // The host would retry each session by itself, all at once. Its retry is called off, and the engine paces them.
        if (cause !== "other" && cause !== "outage") return this.#cutShort(turnFor({ kind: cause, message, retryAt }))
        // After half a response, version 1 would repeat its tool calls, and version 2 would ask for only the rest.
        if (this.#model === "writing" || this.#model === "unseen") return this.#cutShort({ kind: "broken", message })
        // The host would go on for minutes, and with every session. The engine finds out whether the provider is down.
        if (++this.#failures >= MAX_FAILURES) return this.#cutShort(turnFor({ kind: "outage", message }))
        return watch.state("retrying", message)
      }
      case "tool":
        if (event.status === "running") this.#tools.add(event.id)
        else this.#tools.delete(event.id)
        if (event.status === "running" && this.#model === "unseen") this.#model = "writing"
        watch.called(event)
        break
      case "permission.asked":
        void this.#relay(event.request)
        break
      case "permission.replied":
        this.#asking.get(event.id)?.controller.abort()
        this.#asking.delete(event.id)
    }
    const [asking] = this.#asking.values()
    const model = this.#model === "compacting" ? "unseen" : this.#model
    watch.state(asking ? "waiting" : this.#tools.size > 0 ? "occupied" : model, asking?.detail)
  }

  async #relay({ id, ...request }: PermissionRequest) {
    const { driver, approvals, step, role, signal } = this.#setup
    const controller = childOf(signal)
    this.#asking.set(id, {
      controller,
      detail: request.command ?? `${request.permission} ${request.patterns.join(", ")}`,
    })
    try {
      const reply = isHarmless(request, role.rulesForReading)
        ? "once"
        : await approvals.decide(
            { ...request, step: step.label, sessionId: this.#sessionId, isReopened: this.#isReopened },
            controller.signal,
          )
      if (!controller.signal.aborted) await driver.answerPermission(this.#sessionId, id, reply)
    } catch (error) {
      const final = error instanceof UserError
      const message = final ? error.message : `A permission request was lost: ${error}`
      if (!controller.signal.aborted) this.#cutShort({ kind: "failed", message, final })
    } finally {
      controller.release()
    }
  }
}
