import { childOf } from "../../util/abort.ts"
import { awakeTimeout } from "../../util/clock.ts"
import type { Execution } from "../execution.ts"
import type { AgentStep, Worker, WorkerWatch } from "../host.ts"

const PROMPT = "Reply with the word OK."

/**
 * Whether a model answers the smallest of requests. Nothing else tells an outage from a server error that one request
 * causes. What it costs is put down to the step `id`.
 */
export async function isUp({ setup, record, control }: Execution, id: string, model: string): Promise<boolean> {
  const probe = childOf(control.signal)
  const cancel = awakeTimeout(setup.clock, setup.options.silenceMs, () => probe.abort())
  const label = `Is ${model} up?`
  const step: AgentStep = {
    id: `${id}/probe`,
    kind: "agent",
    label,
    prompt: PROMPT,
    text: PROMPT,
    options: { model, tools: [] },
    fromScript: false,
  }
  const watch: WorkerWatch = {
    state: (state) => state === "retrying" && probe.abort(),
    used: (usage) => record.emit({ type: "step.used", id, usage }),
    called() {},
  }
  let worker: Worker | undefined
  try {
    worker = await setup.host.createWorker(step, watch, probe.signal)
    await worker.open(record.state.start.directory)
    const { kind } = await worker.send(PROMPT, probe.signal)
    return kind === "answer" || kind === "failed"
  } catch (error) {
    if (probe.signal.aborted) return false
    throw error
  } finally {
    cancel()
    probe.release()
    await worker?.close()
  }
}
