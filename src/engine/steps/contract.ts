import { randomUUID } from "node:crypto"
import { append } from "../../util/lists.ts"
import type { ContractContext } from "../machine.ts"
import type { RunState } from "../state.ts"
import { NO_USAGE } from "../usage.ts"
import { runAgentStep } from "./agent.ts"
import { permit, permitCheck } from "./shell.ts"
import { labelFor, type MakeStep, type StepContext } from "./step.ts"

/** `contract()`. Its rounds are in src/contract, which the engine knows only as `Machine.contract`. */
export const contractStep: MakeStep<"contract"> = ({ kind, spec }, context) => {
  const { mission = "contract", repo, label: given, phase, among, take } = Object(spec)
  const label = labelFor(given && String(given), String(mission))
  return {
    kind,
    label,
    phase: phase && String(phase),
    prompt: String(mission),
    // Its other terms can be changed before a resume, and it carries on from the rounds that it has had.
    identity: [mission, repo, ...(among ? [take ? "take" : "compare"] : [])],
    async perform(id, signal) {
      // Contracts that were made together have all been started by now, and can see one another.
      await context.edits.suspect(id)
      signal.throwIfAborted()
      context.record.emit({ type: "step.started", id })
      const { value, changedFiles } = await context.setup.machine.contract(
        spec,
        contractContext(context, id, label, signal),
      )
      return { outcome: { status: "done", value }, changedFiles }
    },
  }
}

/** In the order in which the script made them. */
export const contractsOf = (state: RunState) => [...state.steps.values()].filter(({ kind }) => kind === "contract")

/** Lends the engine to the contract that is the step `id`. */
function contractContext(context: StepContext, id: string, label: string, signal: AbortSignal): ContractContext {
  const { setup, record, control, running, saved } = context
  const recordOf = (id: string): Pick<ContractContext, "id" | "past" | "number" | "record"> => ({
    id,
    past: [...(saved.contracts.get(id) ?? [])],
    number: () => contractsOf(record.state).findIndex((step) => step.id === id) + 1,
    async record(event) {
      append(saved.contracts, id, event)
      await record.flush(record.emit({ type: "contract", id, event }).order)
    },
  })
  const own: ContractContext = {
    ...recordOf(id),
    actingFor: (other) => ({ ...own, ...recordOf(other), hint: undefined }),
    signal,
    hint: saved.isHintFeedback ? undefined : setup.resume?.hint,
    wishes: () =>
      record.state.wishes.flatMap(({ text, mission }, number) =>
        [undefined, record.state.steps.get(id)?.prompt].includes(mission) ? { text, number } : [],
      ),
    isRedone: saved.redone.has(id),
    concurrent: setup.script.plan.concurrent || running.count > 1,
    async step(prompt, { directory, maxTokens, news, goesOnFrom = [], ...options }) {
      signal.throwIfAborted()
      if (!control.admitSteps(1)) await control.untilStopped(signal)
      const named = { id: `${id}/${randomUUID().slice(0, 8)}`, kind: "agent", label: options.label ?? label } as const
      record.emit({ type: "step.queued", ...named, prompt, phase: record.state.steps.get(id)?.phase, parent: id })
      const earlier = saved.sessions.findWorker(id, goesOnFrom)
      const step = {
        ...named,
        prompt,
        text: prompt,
        options,
        directory,
        earlier,
        maxTokens,
        news,
        fromScript: false,
      }
      // A stop reaches the worker by itself, and must not look like a skip.
      const follow = () => control.signal.aborted || running.skip(step.id)
      signal.addEventListener("abort", follow)
      const outcome = await running.run(step.id, (own) => runAgentStep(context, step, own))
      signal.removeEventListener("abort", follow)
      signal.throwIfAborted()
      if (!outcome) throw control.signal.reason
      return { outcome, usage: record.state.steps.get(step.id)?.usage ?? NO_USAGE }
    },
    // It takes no slot. Checks run one at a time anyway, and every slot may be held by a worker that waits for them.
    async shell(check, options, script) {
      await permitCheck(context, id, { label, ...check }, signal)
      record.emit({ type: "step.started", id })
      return setup.machine.shell(script, options, signal)
    },
    permitEdit: (cwd, file, patch) =>
      permit(context, id, { label, command: "", cwd, edits: file ?? true, patch }, signal),
    async permitCommit(cwd) {
      if (!setup.isCommitTyped) await permit(context, id, { label, command: "git commit --file -", cwd }, signal)
    },
    mayShow: (file, folder) => setup.host.mayShow(file, folder),
    hasShell: () => setup.host.assign({}).hasShell ?? false,
    log: (text) => void record.emit({ type: "log", text }),
    note: (text) => record.note(text),
    problem: (message) => record.problem({ kind: "contract", step: label, message }),
  }
  return own
}
