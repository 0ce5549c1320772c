import { childOf } from "../../util/abort.ts"
import type { Execution } from "../execution.ts"
import type { AgentStep, StepOptions, Turn, Worker, WorkerWatch } from "../host.ts"
import { Silence, type Traffic } from "./silence.ts"

const PROMPT = "Reply with the word OK."

/**
 * What a model says to the smallest of requests, or nothing if it stalls or the host has to retry. Nothing else tells a
 * model's fault from one that a step's request causes. What it costs is put down to that step.
 */
export async function probe(
  execution: Execution,
  { id, options: { agentType, tools } }: AgentStep,
  model: string,
  traffic: Traffic,
): Promise<Turn | undefined> {
  const turn = await ask(execution, id, { model, tools: [] }, traffic)
  // OpenCode Zen's free models serve no request without tools, so there only a worker like the step's can tell.
  const isDenied = turn?.kind === "unavailable" && turn.cause === "denied"
  return isDenied ? ask(execution, id, { model, agentType, tools }, traffic) : turn
}

async function ask(
  execution: Execution,
  id: string,
  options: StepOptions,
  traffic: Traffic,
): Promise<Turn | undefined> {
  const { setup, record, control } = execution
  const request = childOf(control.signal)
  const silence = new Silence(setup.clock, traffic, setup.options.silenceMs, () => request.abort())
  const label = `Is ${options.model} up?`
  const step: AgentStep = {
    id: `${id}/probe`,
    kind: "agent",
    label,
    prompt: PROMPT,
    text: PROMPT,
    options,
    fromScript: false,
  }
  let hasCalled = false
  const watch: WorkerWatch = {
    state: (state) => state === "retrying" && request.abort(),
    used: (usage) => record.emit({ type: "step.used", id, usage }),
    called() {
      hasCalled = true
      request.abort()
    },
  }
  let worker: Worker | undefined
  try {
    worker = await setup.host.createWorker(step, watch, request.signal)
    await worker.open(record.state.start.directory)
    return await worker.send(PROMPT, request.signal)
  } catch (error) {
    if (!request.signal.aborted) throw error
    return hasCalled ? { kind: "answer", text: "" } : undefined
  } finally {
    silence.end()
    request.release()
    await worker?.close()
  }
}
