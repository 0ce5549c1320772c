import { unlessAborted } from "../../util/abort.ts"
import { messageOf } from "../../util/errors.ts"
import type { Execution } from "../execution.ts"
import type { AgentStep, CacheEntry, KeptAnswer, ToolCall, Work } from "../host.ts"
import type { Performed } from "./running.ts"

/** Only a hint, which costs one look at a session: a label can be made at run time. */
const USES_FROM = /\bfrom['"]?\s*[:,}]/

type Found = { answer: KeptAnswer & { read: string[] } } | { entry: CacheEntry } | { why: string }

/** Gives a step an earlier run's answer if that still holds. Otherwise runs it, and keeps its answer if it can. */
export async function withCache(
  execution: Execution,
  step: AgentStep,
  signal: AbortSignal,
  run: (step: AgentStep) => Promise<Performed>,
): Promise<Performed> {
  const { setup, record, lookups } = execution
  const { id, options } = step
  if (!(options.cache ?? setup.script.meta.cache) || !setup.host.cacheEntry) return run(step)
  const { agent, model, defaults } = setup.host.assign(options)
  const lookUp = () => find(execution, { ...step, options: { ...defaults, ...options } }, signal)
  const found = await unlessAborted(lookups.together(lookUp), signal)
  if ("answer" in found) {
    const { value, runId, sessionId, read } = found.answer
    for (const file of read) execution.edits.sawRead(id, file)
    record.emit({ type: "step.cache", id, cache: { is: "hit", runId }, sessionId, agent, model })
    return { outcome: { status: "done", value } }
  }

  const work: Omit<Work, "since"> = { calls: [], attached: "" }
  const performed = await run({
    ...step,
    onCall: (call) => work.calls.push(trimmed(call)),
    onAttach(digest) {
      work.attached = digest
    },
  })
  if (performed.outcome.status !== "done") return performed
  const { value, isUnmarked } = performed.outcome
  try {
    if ("why" in found) throw new Error(found.why)
    if (isUnmarked) throw new Error("its worker did not mark it as its answer")
    const { startedAt: since = 0, sessionId, fallback } = record.state.steps.get(id) ?? {}
    if (fallback) throw new Error(`${fallback} stood in for its model`)
    const answer = { value, runId: setup.start.runId, sessionId }
    await lookups.gate.through(signal, () => found.entry.keep(answer, { ...work, since }))
    record.emit({ type: "step.cache", id, cache: { is: "kept" } })
  } catch (error) {
    // The answer has been paid for, so not even a stop may lose it here.
    const why = signal.aborted ? "it was stopped as it ended" : messageOf(error)
    record.emit({ type: "step.cache", id, cache: { is: "not-kept", why } })
  }
  return performed
}

async function find({ setup, record, lookups }: Execution, step: AgentStep, signal: AbortSignal): Promise<Found> {
  const { options, earlier, label, source } = step
  try {
    if (options.isolation) return { why: "it ran in a worktree" }
    if (options.commit) return { why: "it read another commit" }
    const sourceIs = source && (record.state.steps.get(source.id)?.cache?.is ?? "not-kept")
    if (sourceIs === "not-kept") return { why: `it goes on from "${options.from}", which was not kept` }
    // While its answer is reused, a step has the session that it first had. So the same session means the same conversation.
    const entry = (await setup.host.cacheEntry?.(step, source?.sessionId)) as CacheEntry
    const hasFeedback = !!earlier?.feedback.length
    if (setup.start.fresh || hasFeedback || setup.resume?.from?.includes(label)) await entry.drop()
    else if (!earlier?.sessionId) {
      const needsSession = !!options.label && record.state.start.sources.some(({ text }) => USES_FROM.test(text))
      const answer = await lookups.gate.through(signal, () => entry.find(needsSession))
      if (answer) return { answer }
    }
    if (hasFeedback) return { why: "it was given feedback" }
    if (earlier?.sessionId) return { why: "it was interrupted, and went on after a resume" }
    await entry.settled()
    return { entry }
  } catch (error) {
    return { why: messageOf(error) }
  }
}

/** Only a search's output is needed, and the others can be large. */
const trimmed = (call: ToolCall): ToolCall => (/^(grep|glob)$/.test(call.tool) ? call : { ...call, output: undefined })
