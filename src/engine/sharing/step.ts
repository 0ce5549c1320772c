import { childOf } from "../../util/abort.ts"
import { logged } from "../../util/log.ts"
import { DONE } from "../answer/tags.ts"
import type { Execution } from "../execution.ts"
import type { AgentStep, WorkerWatch } from "../host.ts"
import { GAP } from "./cuts.ts"
import type { CacheRules, Layout } from "./layout.ts"
import { MAX_HOLD_MS, type Settle, type Start, type TakeTurn } from "./siblings.ts"

/** A longer answer is worth having one step store it for the others that start from it. */
const SHORT_ANSWER = 2000
/** OpenCode 1 sends OpenAI no limit on output, so a warm-up is stopped once it has written so many pieces. */
const MAX_WARMING_PIECES = 100

/** One step's side of sharing the provider's cache: puts its first prompt together, and holds it while that pays. */
export class StepSharing {
  /** Of the prompt that `prepare` gave. */
  layout: Layout | undefined
  settle: Settle = () => {}
  readonly #execution: Execution
  readonly #step: AgentStep
  readonly #rules: CacheRules | undefined
  readonly #takeTurn: TakeTurn | undefined
  /** Each ends a warm-up. */
  readonly #warming: (() => Promise<void>)[] = []

  /** `fileNames` gives the step's files in the order in which they will be attached. */
  constructor(execution: Execution, step: AgentStep, rules: CacheRules | undefined, fileNames: () => string[]) {
    const { source, attached = [], text, options, directory } = step
    this.#execution = execution
    this.#step = step
    // The worker's folder is named in its system prompt, and each worktree has its own.
    this.#rules = options.isolation ? undefined : rules
    const names = () => [...(source ? [source.id] : []), ...attached, ...fileNames(), text]
    const group = JSON.stringify([rules?.group, directory, options.cwd])
    this.#takeTurn = this.#rules && execution.siblings.join({ ...this.#rules, group }, names)
  }

  /** Gives the prompt with all that goes before it, once it may be sent. */
  async prepare(files: string[], directory: string, signal: AbortSignal): Promise<string> {
    const { source, attached = [], text, options } = this.#step
    const { setup, record } = this.#execution
    const inherited = source && (await setup.host.inherit?.(source, options))
    for (const note of inherited?.notes ?? []) record.note(note)
    const before = [...(source ? [inherited?.block ?? ""] : []), ...attached]
    const blocks = [...before, ...files, text]
    const prompt = blocks.join(GAP)
    const copy = inherited?.isCopy ? this.#copyOf(inherited.block) : undefined
    const isAnswerStored = this.#rules?.stores === "whole" || (source?.answer.length ?? 0) < SHORT_ANSWER
    const start: Start = {
      visitor: record.visitor(this.#step.id),
      blocks,
      expected: before.length - 1,
      copiedFrom: copy?.sessionId,
      copiedAt: copy && isAnswerStored ? source?.endedAt : undefined,
      warm: (length, layout, settle) =>
        this.#warm(prompt.slice(0, length), { ...layout, copy }, directory, settle, signal),
    }
    const { layout, settle = () => {} } = (await this.#takeTurn?.(start, signal)) ?? {}
    this.layout = { cuts: [], ...layout, copy, isSource: options.label !== undefined }
    this.settle = settle
    return prompt
  }

  /** Nothing that it started outlives its attempt. */
  async close(): Promise<void> {
    this.settle(false)
    await Promise.all(this.#warming.splice(0).map((end) => end()))
  }

  #copyOf(block: string): Layout["copy"] {
    const { source, options } = this.#step
    if (!source?.sessionId || source.endedAt === undefined || source.options.cwd !== options.cwd) return undefined
    if (source.options.isolation || options.isolation) return undefined
    // As the worker wrote it, so that the next one follows its example.
    const answer = source.options.schema === undefined ? `${source.answer}\n${DONE}` : source.answer
    return { sessionId: source.sessionId, length: block.length + GAP.length, answer }
  }

  /** One request, in a session of its own and on the step's bill. If it fails, the steps only pay more. */
  #warm(text: string, layout: Layout, directory: string, settle: Settle, signal: AbortSignal) {
    const { setup, record, control } = this.#execution
    const step = { ...this.#step, label: "cache warm-up", fromScript: false, onCall: undefined }
    const controller = childOf(signal)
    const stop = () => controller.abort()
    let hasBegun = false
    let pieces = 0
    const watch: WorkerWatch = {
      begun() {
        hasBegun = true
        settle(true)
      },
      state(state) {
        if (state === "writing") pieces++
        if (state === "retrying" || state === "waiting" || pieces > MAX_WARMING_PIECES) stop()
      },
      used(usage, more) {
        record.emit({ type: "step.used", id: step.id, usage })
        if (more) stop()
      },
      called() {},
    }
    async function send() {
      if (control.isHeld() || !control.admitRequest()) return
      const worker = await setup.host.createWorker(step, watch, controller.signal)
      try {
        await worker.open(directory)
        await worker.send(text, controller.signal, layout)
      } finally {
        await worker.close()
      }
    }
    const ended = send()
      .catch((error) => void (controller.signal.aborted || logged("The prompt cache could not be warmed")(error)))
      .finally(() => {
        controller.release()
        settle(false)
      })
    // One that has begun is billed, and tells its usage only at its end.
    const end = () => {
      if (!hasBegun) stop()
      return ended.finally(setup.clock.setTimer(MAX_HOLD_MS, stop))
    }
    this.#warming.push(end)
  }
}
