import { filesInDoubt, undoWork } from "../contract/undo.ts"
import { UserError } from "../util/errors.ts"
import { listed } from "../util/lists.ts"
import { oneLine } from "../util/text.ts"
import { findWork, pick, withContracts } from "./contracts.ts"
import type { RunStore } from "./store.ts"

interface Undo {
  run?: string
  label?: string
  /** The user agrees to take out changes that may be their own. */
  anyway?: boolean
}

/** Takes out the work of a run's contracts, the last first, or of the one that `label` names. */
export async function undoRun(store: RunStore, directory: string, { run, label, anyway }: Undo = {}): Promise<string> {
  const runId = await findWork(store, run)
  return withContracts(store, directory, runId, async (contracts) => {
    const said: string[] = []
    const meant = label ? [pick(contracts, label, (number) => `undo ${runId} ${number}`)] : contracts
    const inDoubt = anyway ? [] : [...new Set((await Promise.all(meant.map(filesInDoubt))).flat())]
    if (inDoubt.length > 0) {
      throw new UserError(
        `Nothing was undone. The work was done in place, so what you saved during its rounds would go too: ${listed(inDoubt, 30)}. ` +
          `Read it with /workflow diff ${runId}. To take all of that out, repeat the command with --anyway.`,
      )
    }
    for (const contract of meant.toReversed()) {
      const name = contracts.length > 1 ? contract.label : oneLine(contract.history.last("started")?.mission ?? "", 60)
      const done = await undoWork(contract).catch((error) => {
        throw error instanceof UserError ? new UserError([...said, `"${name}": ${error.message}`].join("\n")) : error
      })
      if (done) said.push(`"${name}": ${done}`)
    }
    if (said.length === 0) return `Run ${runId} has nothing left to undo.`
    return [...said, `To bring it back: /workflow apply ${runId}`].join("\n")
  })
}
