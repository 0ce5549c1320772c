import { applyWork } from "../contract/apply.ts"
import type { ContractEvent } from "../engine/contract-events.ts"
import { RunState } from "../engine/state.ts"
import { Worktree } from "../git/worktree/worktree.ts"
import { UserError } from "../util/errors.ts"
import { listed } from "../util/lists.ts"
import { relocated } from "./folders.ts"
import type { RunStore } from "./store.ts"

/** Brings in the work of a run's contract that is still in its copy. `label` picks one of several. */
export async function applyRun(store: RunStore, directory: string, run?: string, label?: string): Promise<string> {
  const { runId, folder, events, journal } = store.reopen(await store.find(run))
  try {
    const kept = [...RunState.from(events).steps.values()].flatMap((step) => {
      const started = step.contract.findLast((event) => event.type === "started")
      const isKept = started && new Worktree(started.repo, folder, step.id).exists
      return isKept ? { ...step, repo: relocated(started.repo, directory) } : []
    })
    if (kept.length === 0) throw new UserError(`Run ${runId} has no contract whose work is waiting in a copy.`)
    const named = kept.filter((step, at) => [undefined, step.label, String(at + 1)].includes(label))
    const [step] = named
    if (!step || named.length > 1) {
      const choices = listed(
        kept.map((each, at) => `${at + 1} (${each.label})`),
        50,
      )
      throw new UserError(`Say which contract of the run, as in "apply ${runId} 1": ${choices}.`)
    }
    const { id, repo, contract: past } = step
    const record = async (event: ContractEvent) => {
      journal.append({ type: "contract", at: Date.now(), id, event })
      await journal.flush()
    }
    return await applyWork({ id, repo, runFolder: folder, past, record })
  } finally {
    journal.close()
  }
}
