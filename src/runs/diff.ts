import { workSoFar } from "../contract/so-far.ts"
import { withheldAmong } from "../contract/work.ts"
import type { ContractContext } from "../engine/machine.ts"
import { ignoredAmong } from "../git/repository.ts"
import { patchOf } from "../git/snapshots/patch.ts"
import { listed } from "../util/lists.ts"
import { oneLine } from "../util/text.ts"
import { contractsIn, findWork, opened, pick } from "./contracts.ts"
import type { RunStore } from "./store.ts"

export interface Wanted {
  run?: string
  /** A contract's label or number. */
  label?: string
  /** Set if a model will read it. It then has no binary data either. */
  mayShow?: ContractContext["mayShow"]
}

/** A run's work as a patch, with a part for each contract. `notes` say what it leaves out. */
export async function diffRun(store: RunStore, directory: string, { run, label, mayShow }: Wanted) {
  const runId = await findWork(store, run)
  const { events, state } = store.read(runId)
  const all = contractsIn(events)
  const taken = all.filter(({ isPassedOver }) => !isPassedOver)
  const attempts = taken.filter(({ isAttempt }) => isAttempt)
  const hasRivals = new Set(attempts.map(({ mission }) => mission)).size < attempts.length
  const contracts = label || hasRivals ? [pick(all, label, (number) => `diff ${runId} ${number}`)] : taken
  const isRunning = state.status === "running"
  const parts: Buffer[] = []
  const [ignored, withheld]: [string[], string[]] = [[], []]
  for (const each of contracts) {
    const contract = await opened(each, { folder: store.folder(runId) }, directory)
    const changes = await workSoFar(contract, isRunning)
    ignored.push(...(await ignoredAmong(contract.home.root, changes)))
    if (mayShow) withheld.push(...(await withheldAmong(contract, changes, mayShow)))
    const shown = changes.filter(({ path }) => !ignored.includes(path) && !withheld.includes(path))
    if (shown.length === 0) continue
    // Git skips whatever stands between two files of a patch.
    if (contracts.length > 1) parts.push(Buffer.from(`# ${oneLine(each.label, 100)}\n`))
    parts.push(await patchOf(contract.store, shown, !mayShow))
  }
  const isEmpty = parts.length + ignored.length + withheld.length === 0
  const notes = [
    isEmpty && `Run ${runId} has changed no file${isRunning ? " yet" : " under a contract"}.`,
    !isEmpty && isRunning && `Run ${runId} is still at work.`,
    ignored.length > 0 && `Left out, as git ignores it: ${listed(ignored, 30)}.`,
    withheld.length > 0 && `Left out, as your read rules withhold it: ${listed(withheld, 30)}.`,
  ]
  return { runId, patch: Buffer.concat(parts), notes: notes.filter((note) => typeof note === "string") }
}
