import { randomUUID } from "node:crypto"
import type { ContractEvent } from "./contract-events.ts"
import type { ContractContext } from "./machine.ts"
import { performTask, runPermitted } from "./perform.ts"
import type { Sitting } from "./sitting.ts"
import type { Steps } from "./steps.ts"
import { NO_USAGE } from "./usage.ts"

/** Lends the engine to the contract that is the step `id`. */
export function contractContext(
  { sitting, steps }: { sitting: Sitting; steps: Steps },
  { id, label, past }: { id: string; label: string; past: readonly ContractEvent[] },
  signal: AbortSignal,
): ContractContext {
  const { script, resume } = sitting.setup
  return {
    id,
    signal,
    past,
    hint: resume?.hint,
    concurrent: script.plan.concurrent || steps.count > 1,
    async record(event) {
      await sitting.flush(sitting.emit({ type: "contract", id, event }).order)
    },
    async step(prompt, { directory, maxTokens, onCall, ...options }) {
      signal.throwIfAborted()
      if (!sitting.admitSteps(1)) await sitting.untilStopped(signal)
      const step = { id: `${id}/${randomUUID().slice(0, 8)}`, kind: "agent", label: options.label ?? label } as const
      sitting.emit({ type: "step.queued", ...step, prompt, phase: sitting.state.steps.get(id)?.phase, parent: id })
      const task = { ...step, prompt, text: prompt, options, maxTokens, onCall, fromScript: false }
      // A stop reaches the worker by itself, and must not look like a skip.
      const follow = () => sitting.signal.aborted || steps.skip(step.id)
      signal.addEventListener("abort", follow)
      const outcome = await steps.run(step.id, (own) => performTask(sitting, task, own, directory))
      signal.removeEventListener("abort", follow)
      signal.throwIfAborted()
      if (!outcome) throw sitting.signal.reason
      return { outcome, usage: sitting.state.steps.get(step.id)?.usage ?? NO_USAGE }
    },
    // Checks run one at a time anyway, and every slot may be held by a worker whose command waits for them.
    shell: (command, options) => runPermitted(sitting, { id, label }, command, options, signal, { needsSlot: false }),
    permitEdit(cwd, file) {
      const waiting = () => sitting.emit({ type: "step.activity", id, activity: "waiting", detail: cwd })
      return sitting.setup.host.permit({ label, command: "", cwd, edits: file ?? true }, waiting, signal)
    },
    note: (text) => sitting.note(text),
    problem: (message) => void sitting.emit({ type: "problem", problem: { kind: "contract", step: label, message } }),
  }
}
