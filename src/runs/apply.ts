import { applyWork } from "../contract/apply.ts"
import { isUndone } from "../contract/delivered.ts"
import type { ContractEvent } from "../engine/contract-events.ts"
import { Worktree } from "../git/worktree/worktree.ts"
import { UserError } from "../util/errors.ts"
import { contractsIn, findWork, pick } from "./contracts.ts"
import { relocated } from "./folders.ts"
import type { RunStore } from "./store.ts"

const isSaved = (event: ContractEvent) => event.type === "chosen" || (event.type === "passed-over" && !!event.work)

/** Brings in work that is still in its copy, was undone, or is of an attempt that was not taken. `label` picks one of several. */
export async function applyRun(store: RunStore, directory: string, run?: string, label?: string): Promise<string> {
  const { runId, folder, events, journal } = store.reopen(await findWork(store, run))
  try {
    const contracts = contractsIn(events)
    const waiting = contracts.filter(
      ({ id, repo, past, isPassedOver }) =>
        new Worktree(repo, folder, id).exists || isUndone(past) || (isPassedOver && past.some(isSaved)),
    )
    if (waiting.length === 0) throw new UserError(`Run ${runId} has no contract whose work is waiting in a copy.`)
    const undone = waiting.filter(({ past, isPassedOver }) => isUndone(past) && !isPassedOver)
    const takesUndoBack =
      !label && undone.length > 0 && new Set(undone.map((each) => each.mission)).size === undone.length
    const said: string[] = []
    for (const contract of takesUndoBack ? undone : [pick(waiting, label, (number) => `apply ${runId} ${number}`)]) {
      const { id, repo, mission, past, isPassedOver } = contract
      const taken = contracts.find((other) => isPassedOver && other.mission === mission && !other.isPassedOver)
      const rival = taken?.past.some(({ type }) => type === "merging") ? taken : undefined
      const record = async (event: ContractEvent) => {
        journal.append({ type: "contract", at: Date.now(), id, event })
        await journal.flush()
      }
      const kept = { id, repo: relocated(repo, directory), runFolder: folder, past, record, rival }
      said.push(
        await applyWork(kept).catch((error) => {
          throw error instanceof UserError ? new UserError([...said, error.message].join("\n")) : error
        }),
      )
    }
    return [...said, `To undo: /workflow undo ${runId}`].join("\n")
  } finally {
    journal.close()
  }
}
