import { childOf } from "../../util/abort.ts"
import type { Execution } from "../execution.ts"
import type { AgentStep, Worker, WorkerWatch } from "../host.ts"
import { Silence, type Traffic } from "./silence.ts"

const PROMPT = "Reply with the word OK."

/**
 * Whether a model answers the smallest of requests. Nothing else tells an outage from an error or a stall that one
 * request causes. What it costs is put down to the step `id`.
 */
export async function isUp(execution: Execution, id: string, model: string, traffic: Traffic): Promise<boolean> {
  const { setup, record, control } = execution
  const probe = childOf(control.signal)
  const silence = new Silence(setup.clock, traffic, setup.options.silenceMs, () => probe.abort())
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
    silence.end()
    probe.release()
    await worker?.close()
  }
}
