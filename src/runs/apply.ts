import { applyWork } from "../contract/apply.ts"
import type { ContractEvent, ContractEventOf } from "../engine/contract-events.ts"
import { RunState } from "../engine/state.ts"
import { contractsOf } from "../engine/steps/contract.ts"
import { Worktree } from "../git/worktree/worktree.ts"
import { UserError } from "../util/errors.ts"
import { listed } from "../util/lists.ts"
import { relocated } from "./folders.ts"
import type { RunStore } from "./store.ts"

type Started = ContractEventOf<"started">

const isMerged = (event: ContractEvent) =>
  event.type === "applied" ||
  (event.type === "ended" && !!event.reviewed && event.status === "passed" && !event.worktree)

/** Brings in the work of a run's contract that is still in its copy, or of an attempt that was not taken. `label` picks one of several. */
export async function applyRun(store: RunStore, directory: string, run?: string, label?: string): Promise<string> {
  const { runId, folder, events, journal } = store.reopen(await store.find(run))
  try {
    const contracts = contractsOf(RunState.from(events)).flatMap((step, at) => {
      const started = step.contract.findLast((event) => event.type === "started")
      return started ? { ...step, started, number: String(at + 1) } : []
    })
    const merged = events.flatMap((event) => (event.type === "contract" && isMerged(event.event) ? event.id : []))
    /** Of the attempts at that mission, the one that was merged last. */
    const mergedFor = ({ mission, repo, isAttempt }: Started) => {
      const attempts = contracts.filter(
        ({ started }) => started.isAttempt && started.mission === mission && started.repo === repo,
      )
      return isAttempt ? merged.flatMap((id) => attempts.filter((step) => step.id === id)).at(-1) : undefined
    }
    const kept = contracts.filter(({ id, started, contract }) => {
      const isSaved = contract.some((event) => event.type === "chosen" || (event.type === "passed-over" && event.work))
      return new Worktree(started.repo, folder, id).exists || (isSaved && mergedFor(started)?.id !== id)
    })
    if (kept.length === 0) throw new UserError(`Run ${runId} has no contract whose work is waiting in a copy.`)
    const named = kept.filter((step) => [undefined, step.label, step.number].includes(label))
    const [step] = named
    if (!step || named.length > 1) {
      const choices = listed(
        kept.map((each) => `${each.number} (${each.label})`),
        50,
      )
      throw new UserError(`Say which contract of the run, as in "apply ${runId} ${kept[0]?.number}": ${choices}.`)
    }
    const { id, started, contract: past } = step
    const other = mergedFor(started)
    const rival = other && other.id !== id ? { label: other.label, past: other.contract } : undefined
    const record = async (event: ContractEvent) => {
      journal.append({ type: "contract", at: Date.now(), id, event })
      await journal.flush()
    }
    return await applyWork({ id, repo: relocated(started.repo, directory), runFolder: folder, past, record, rival })
  } finally {
    journal.close()
  }
}
