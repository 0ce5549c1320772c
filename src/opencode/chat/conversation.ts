import { writeFileSync } from "node:fs"
import { join } from "node:path"
import type { Host } from "../../engine/host.ts"
import type { Run } from "../../engine/run.ts"
import type { RunState } from "../../engine/state.ts"
import { messageOf, UserError } from "../../errors.ts"
import { reportText } from "../../report/text.ts"
import { checkSteps, resumeRun, startRun } from "../../runs/launch.ts"
import { RunStore } from "../../runs/store.ts"
import { formatDiagnostic } from "../../script/diagnostic.ts"
import { findScript } from "../../script/find.ts"
import { loadScript } from "../../script/load.ts"
import { outline } from "../../script/outline.ts"
import type { Script } from "../../script/script.ts"
import { tree } from "../../script/tree.ts"
import { cutMiddle } from "../../text.ts"
import { WORKFLOW_AGENT } from "../agents.ts"
import { createHost } from "../host.ts"
import type { Person } from "../person.ts"
import { evaluate } from "../rules.ts"
import { Dispatcher } from "./dispatcher.ts"
import { manage } from "./manage.ts"
import { parseRequest, type Request, runOf } from "./request.ts"
import type { Call, Surface } from "./surface.ts"
import { toastProgress } from "./toasts.ts"

/** A workflow agent that makes this many model requests in a row with nothing to show for them is given up. */
const MAX_IDLE_TURNS = 10
/** For the agent's request to reach the provider before the steps' do. */
const HEAD_START_MS = 150
const MAX_PLAN_CHARS = 12_000

export interface Reply {
  run?: string
  plan?: string
  error?: string
  next: Call[]
}

/** One task of the workflow agent: at most one run, and the report that the main agent gets for it. */
export class Conversation {
  readonly dispatcher: Dispatcher
  readonly #surface: Surface
  readonly #sessionId: string
  readonly #command: Request | undefined
  #opening: Promise<unknown> = Promise.resolve()
  #run: Run | undefined
  #isBackground = false
  #endReason: string | undefined
  /** What the main agent is told if no run is waited for. */
  #message: string | undefined
  #idle = { turns: 0, progress: 0 }

  /** `command`: what the user typed after a slash, which counts whatever the model makes of it. */
  constructor(surface: Surface, sessionId: string, command?: Request) {
    this.dispatcher = new Dispatcher(surface)
    this.#surface = surface
    this.#sessionId = sessionId
    this.#command = command
  }

  /** Whether the agent has nothing left to call. */
  get isOver(): boolean {
    return this.#run && !this.#isBackground ? this.#run.state.status !== "running" : this.#message !== undefined
  }

  /** `workflow-parse`. Once a run is open, a second call opens no other. */
  async parse(given: unknown, approve: Person["approve"]): Promise<Reply> {
    const opening = this.#opening.then(async (): Promise<Omit<Reply, "next">> => {
      try {
        return this.#run ? { run: this.#run.id } : await this.#open(this.#command ?? parseRequest(given), approve)
      } catch (error) {
        this.#message = `Nothing was run.\n${messageOf(error)}`
        return { error: messageOf(error) }
      }
    })
    this.#opening = opening
    return { ...(await opening), next: await this.dispatcher.next() }
  }

  /** `workflow-next`. */
  async next(): Promise<Reply> {
    await this.#opening
    if (this.#run || this.#message) return { next: await this.dispatcher.next() }
    return { error: "No run is open. Call workflow-parse first.", next: [{ tool: "workflow-parse", args: {} }] }
  }

  /** `workflow-run`. */
  async runDirect(): Promise<Reply> {
    await this.#opening
    if (!this.#run) return this.next()
    this.dispatcher.goDirect()
    this.dispatcher.release()
    return { next: await this.dispatcher.next(true) }
  }

  /** Call before each of the agent's model requests. Gives false, and stops the run, if it is going round in circles. */
  allowsTurn(): boolean {
    this.dispatcher.release(HEAD_START_MS)
    const { progress } = this.dispatcher
    this.#idle = { progress, turns: progress === this.#idle.progress ? this.#idle.turns + 1 : 1 }
    if (this.#idle.turns <= MAX_IDLE_TURNS) return true
    this.end("The workflow agent kept making calls that were not listed.")
    return false
  }

  /** The workflow agent's turn is over, in whatever way. A run that still needs it is stopped. */
  end(reason = "The workflow agent ended before the run did."): void {
    this.#endReason ??= reason
    this.dispatcher.release()
    if (!this.#isBackground) this.#run?.stop(this.#endReason)
  }

  /** Stops the run even if it is in the background, as when the host shuts down. */
  async dispose(): Promise<void> {
    this.#run?.stop("OpenCode was closed.")
    await this.#run?.done
  }

  /** Resolves when nothing of this conversation is running any more. */
  async settled(): Promise<void> {
    await this.#opening
    await this.#run?.done
  }

  /** What the main agent gets in place of the workflow agent's last words. Call it after `end`. */
  async report(): Promise<string> {
    await this.#opening
    if (this.#run && !this.#isBackground) return this.#textOf(await this.#run.done)
    return (
      this.#message ??
      "Nothing was run: the workflow agent never called workflow-parse. Name the workflow, and try again."
    )
  }

  async #open(request: Request, approve: Person["approve"]): Promise<Omit<Reply, "next">> {
    const { directory, options } = this.#surface
    const { script: name, args, resume, from, hint } = request
    if (request.status || request.stop || !(name || resume)) {
      this.#message = await manage(request, directory)
      return {}
    }
    const script = resume || !name ? undefined : await loadScript(findScript(name, directory), directory)
    const { host, chatId } = await this.#host(approve)
    if (request.check) {
      if (!script)
        throw new UserError("Only a script can be checked. `opencode-workflow resume --dry-run` previews a resume.")
      this.#message = checked(script, host)
      return { plan: outline(script.plan) }
    }
    const setting = { directory, options, host, chatId }
    const run = script
      ? await startRun(script, args, setting)
      : await resumeRun({ runId: runOf(resume ?? "last", name), args, hint, from: from ? [from] : [] }, setting)
    this.#run = run
    toastProgress(run, this.#surface)
    if (request.background) this.#sendToBackground(run, chatId)
    else this.dispatcher.begin(run)
    run.done
      .then(() => this.dispatcher.isQuestionShown && this.#surface.withdrawQuestion(this.#sessionId))
      .catch(() => {})
    if (this.#endReason) this.end()
    return { run: run.id, plan: outline(run.script.plan) }
  }

  async #host(approve: Person["approve"]): Promise<{ host: Host; chatId: string }> {
    const { driver, directory, options, addedRules } = this.#surface
    const [catalog, own] = await Promise.all([driver.catalog(), driver.session(this.#sessionId)])
    const chat = own.parentId ? await driver.session(own.parentId) : own
    const model = chat.model ?? own.model ?? catalog.defaultModel
    if (!model) throw new UserError("This chat has no model. Choose one with /models.")
    // A chat with the workflow agent itself has no caller, so the default agent's rules hold.
    const agent = chat.agent && chat.agent !== WORKFLOW_AGENT ? chat.agent : catalog.defaultAgent
    const rules = chat === own ? own.rules.slice(0, own.rules.length - addedRules.length) : chat.rules
    const caller = { agent, rules, model }
    // `opencode run` too marks its session as unattended by denying it questions.
    const agentRules = catalog.agents.find(({ name }) => name === agent)?.rules ?? []
    const isAttended = () => !this.#isBackground && evaluate([...agentRules, ...rules], "question", "*") !== "deny"
    const host = createHost({
      driver,
      catalog,
      directory,
      options,
      caller,
      parentId: this.#sessionId,
      person: {
        approve,
        ask: async (question, signal) => (isAttended() ? this.dispatcher.ask(question, signal) : undefined),
      },
      dispatch: (job, role, signal) => this.dispatcher.hire(job, role, signal),
    })
    return { host, chatId: chat.id }
  }

  #sendToBackground(run: Run, chatId: string) {
    this.#isBackground = true
    this.dispatcher.goDirect()
    this.#message =
      `Workflow ${run.state.start.name} is running in the background as run ${run.id}. Its report will arrive in this ` +
      "chat by itself, so there is no need to wait or ask. /workflow status shows it, and /workflow stop ends it."
    run.done
      .then((state) => this.#surface.deliver(chatId, this.#textOf(state)))
      .catch(() => this.#surface.toast(`See the report with: opencode-workflow show ${run.id}`, "warning"))
  }

  #textOf(state: RunState): string {
    const save = (text: string) => {
      const folder = new RunStore(this.#surface.directory).folder(state.start.runId)
      const path = join(folder, typeof state.result === "string" ? "result.txt" : "result.json")
      writeFileSync(path, text, { mode: 0o600 })
      return path
    }
    return reportText(state, { ...this.#surface.outputLimits, save })
  }
}

function checked(script: Script, host: Host): string {
  checkSteps(script, host)
  const warnings = script.warnings.map((warning) => formatDiagnostic(warning, [script.entry, ...script.modules]))
  const head = `${script.meta.name} (${script.entry.path}) has no errors. Nothing was run. Its plan:`
  return [`${head}\n${cutMiddle(tree(script.plan, script.entry.path), MAX_PLAN_CHARS)}`, ...warnings].join("\n\n")
}
