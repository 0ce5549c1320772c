import { setTimeout as sleep } from "node:timers/promises"
import type { RunState } from "../engine/state.ts"
import { UserError } from "../util/errors.ts"
import { contractsIn, findWork, hasContract, pick } from "./contracts.ts"
import { ownerOf } from "./owner.ts"
import { ask } from "./pause.ts"
import { POLL_MS } from "./requests.ts"
import { isStarting } from "./starting.ts"
import type { RunStore } from "./store.ts"

const START_MS = 30_000

export interface Also {
  run?: string
  text: string | undefined
  /** A contract's label or number. */
  to?: string
}

/** So that a wish which is typed straight after a goal does not go to the goal before. */
export async function untilStarted(store: RunStore, chatId?: string): Promise<void> {
  for (const deadline = Date.now() + START_MS; isStarting(store, { chatId }); await sleep(POLL_MS / 4))
    if (Date.now() > deadline) throw new UserError("A run has yet to begin. Say that again once it has.")
}

/** Puts a wish into a run's journal. If the run is going, `said` tells so. Otherwise the caller resumes it. */
export async function addWish(store: RunStore, { run, text, to }: Also): Promise<{ runId: string; said?: string }> {
  if (!text?.trim()) throw new UserError("Say what else is wanted, as in: also handle an empty list")
  const runId = await findWork(store, run, hasContract)
  const { events, state } = store.read(runId)
  const isRunning = state.status === "running"
  const all = contractsIn(events).filter(({ isPassedOver }) => !isPassedOver)
  const open = all.filter(({ id }) => isRunning && state.steps.get(id)?.outcome === undefined)
  const likely = to || open.length === 0 ? all : open
  if (all.length === 0 && !isRunning && !hasContract(state))
    throw new UserError(
      `Run ${runId} has no contract. For one of its steps, use resume --from STEP with your feedback.`,
    )
  const missions = [...new Map(likely.map((contract) => [contract.mission, contract])).values()]
  const meant = missions.length > 0 ? pick(to ? all : missions, to, (number) => `also --to ${number} …`) : undefined
  const wish = { text: text.trim(), mission: meant?.mission }
  if (isRunning) {
    const isIn = ({ wishes }: RunState) =>
      wishes.some((each, at) => at >= state.wishes.length && each.text === wish.text)
    const latest = await ask(store, state, { type: "also", ...wish }, isIn)
    const when =
      meant && !open.some(({ mission }) => mission === meant.mission) && !meant.isAttempt
        ? `"${meant.label}" has ended, so it gets that when you resume the run`
        : "The worker gets it at its next turn, and the reviewer holds the work to it"
    if (isIn(latest)) return { runId, said: `Added to run ${runId}. ${when}.` }
    while (ownerOf(store.folder(runId))) await sleep(POLL_MS / 4)
  }
  store.append(runId, { type: "wish", at: Date.now(), ...wish })
  return { runId }
}
