import type { Recorded } from "../contract/delivered.ts"
import { History } from "../contract/history.ts"
import type { ContractEvent } from "../engine/contract-events.ts"
import type { RunEvent } from "../engine/events.ts"
import { RunState } from "../engine/state.ts"
import { contractsOf } from "../engine/steps/contract.ts"
import { tryLock } from "../git/lock.ts"
import { openRepository } from "../git/repository.ts"
import { Store } from "../git/snapshots/store.ts"
import { UserError } from "../util/errors.ts"
import { append, listed } from "../util/lists.ts"
import { relocated } from "./folders.ts"
import type { OwnedRun, RunStore } from "./store.ts"

/** Among which the latest with work is looked for. */
const RECENT_RUNS = 20

/** A contract that some execution of a run has started. */
export interface RunContract {
  id: string
  label: string
  /** As the user may type it. One that the latest execution did not come to has none. */
  number?: string
  /** As the script gave it. Attempts share theirs. */
  mission: string
  repo: string
  past: ContractEvent[]
  isAttempt: boolean
  /** It is an attempt, and the work of another was taken. */
  isPassedOver: boolean
}

type Named = Pick<RunContract, "label" | "number">
export type Opened = Recorded & Named

/** In the order in which their work last reached the user's files. */
export function contractsIn(events: readonly RunEvent[]): RunContract[] {
  const numbers = contractsOf(RunState.from(events)).map(({ id }) => id)
  const queued = new Map(events.flatMap((event) => (event.type === "step.queued" ? [[event.id, event]] : [])))
  const pasts = new Map<string, ContractEvent[]>()
  const [order, taken] = [new Map<string, number>(), new Map<string | undefined, string>()]
  for (const [at, each] of events.entries()) {
    if (each.type !== "contract") continue
    const { id, event } = each
    append(pasts, id, event)
    if (!order.has(id) || event.type === "merging" || event.type === "round.started") order.set(id, at)
    if (event.type === "chosen" || event.type === "applied") taken.set(queued.get(id)?.prompt, id)
  }
  const contracts = [...pasts].flatMap(([id, past]) => {
    const started = past.findLast((event) => event.type === "started")
    const { label = "", prompt: mission = "" } = queued.get(id) ?? {}
    const number = numbers.includes(id) ? String(numbers.indexOf(id) + 1) : undefined
    const isAttempt = !!started?.isAttempt
    const isPassedOver = isAttempt && (taken.get(mission) ?? id) !== id
    return started ? { id, label, number, mission, repo: started.repo, past, isAttempt, isPassedOver } : []
  })
  return contracts.sort((a, b) => (order.get(a.id) ?? 0) - (order.get(b.id) ?? 0))
}

/** A goal has none until its terms are written. */
export const hasContract = (state: RunState) => contractsOf(state).length > 0 || state.start.name === "goal"

/** Whether a contract of the run has changed a file, or may be about to. An undo does not change that. */
export function hasWork(state: RunState): boolean {
  const hasChanged = (event: ContractEvent) =>
    event.type === "merging" || (event.type === "round.finished" && event.files.length > 0)
  const isAtWork = state.status === "running" && hasContract(state)
  return isAtWork || state.contracts.some((past) => past.some(hasChanged) || past.at(-1)?.type === "round.started")
}

/** With no id, the latest run that has work. */
export async function findWork(store: RunStore, run: string | undefined, isMeant = hasWork): Promise<string> {
  if (run) return store.find(run)
  for (const { runId } of store.recent().slice(0, RECENT_RUNS))
    if (store.startOf(runId) && isMeant(store.read(runId).state)) return runId
  throw new UserError("No recent run of this project has a contract that changed files. For an older one, give its id.")
}

/** The one that a label or a number names. `usage` shows how to name it. */
export function pick<T extends Named>(contracts: T[], name: string | undefined, usage: (number: string) => string) {
  const [named, another] = contracts.filter(({ label, number }) => [undefined, label, number].includes(name))
  if (named && !another) return named
  const choices = contracts
    .toSorted((a, b) => Number(a.number) - Number(b.number))
    .map(({ number, label }) => (number ? `${number} (${label})` : label))
  const example = usage(choices[0]?.split(" ")[0] ?? "1")
  throw new UserError(`Say which contract of the run, as in "${example}": ${listed(choices, 50)}.`)
}

/** With no journal, nothing can be recorded. */
export async function opened(
  { id, label, number, repo, past }: RunContract,
  { folder, journal }: Pick<OwnedRun, "folder"> & Partial<OwnedRun>,
  directory: string,
): Promise<Opened> {
  const history = new History(past, async (event) => {
    journal?.append({ type: "contract", at: Date.now(), id, event })
    await journal?.flush()
  })
  return {
    id,
    label,
    number,
    history,
    home: await openRepository(relocated(repo, directory)),
    store: new Store(folder),
  }
}

/** Lends the contracts whose work counts, with the run and their repositories to itself. */
export async function withContracts<T>(
  store: RunStore,
  directory: string,
  runId: string,
  use: (contracts: Opened[]) => Promise<T>,
): Promise<T> {
  const run = store.reopen(runId)
  const releases: (() => void)[] = [run.journal.close]
  try {
    const taken = contractsIn(run.events).filter(({ isPassedOver }) => !isPassedOver)
    const contracts = await Promise.all(taken.map((contract) => opened(contract, run, directory)))
    for (const home of new Map(contracts.map(({ home }) => [home.root, home])).values()) {
      const release = tryLock(home)
      if (!release) throw new UserError(`A contract is working or merging in ${home.root}. Wait for it, or stop it.`)
      releases.push(release)
    }
    return await use(contracts)
  } finally {
    for (const release of releases) release()
  }
}
