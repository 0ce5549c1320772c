import { setTimeout as sleep } from "node:timers/promises"
import type { RunState } from "../engine/state.ts"
import { counted, isActive } from "../report/format.ts"
import { UserError } from "../util/errors.ts"
import { oneLine } from "../util/text.ts"
import { ownerOf } from "./owner.ts"
import { POLL_MS, type RunRequest, sendRequest } from "./requests.ts"
import type { RunStore } from "./store.ts"

const ANSWER_MS = 30_000

export const waitsForUser = ({ holds }: RunState) => holds.has("pause") || holds.has("question")
const nameOf = ({ start }: RunState) => `Workflow ${oneLine(start.name, 80)} (run ${start.runId})`

/** Newest first. */
async function running(store: RunStore, runId: string | undefined): Promise<RunState[]> {
  const ids = runId ? [await store.find(runId)] : store.recent().map((run) => run.runId)
  return ids.filter((id) => ownerOf(store.folder(id))).map((id) => store.read(id).state)
}

/** Has a run start no more steps, whichever process runs it, and says so. With no id, it is the latest that is going. */
export async function pause(store: RunStore, runId?: string): Promise<string> {
  const runs = await running(store, runId)
  const run = runs.find(({ holds }) => !holds.has("pause")) ?? runs[0]
  if (!run) throw new UserError(runId ? `Run ${runId} is not running.` : "No workflow is running in this project.")
  const state = await ask(store, run, { type: "pause" }, ({ holds }) => holds.has("pause"))
  if (state.status !== "running") return `${nameOf(state)} ended as ${state.status} before it could be paused.`
  const active = [...state.steps.values()].filter(isActive).length
  const finishing = active > 0 ? ` ${counted(active, "step")} under way will finish, and no other starts.` : ""
  const { runId: id } = state.start
  return `${nameOf(state)} is paused.${finishing} To go on: \`/workflow resume ${id}\`, or \`opencode-workflow resume ${id}\`.`
}

/** The run, if it is under way and waits for the user's word to go on. With no id, the latest that does. */
export async function findHeld(store: RunStore, runId?: string): Promise<RunState | undefined> {
  return (await running(store, runId)).find(waitsForUser)
}

export async function goOn(store: RunStore, held: RunState): Promise<string> {
  const isReleased = (state: RunState) =>
    [...held.holds].some(([kind, hold]) => state.holds.get(kind)?.reason !== hold.reason)
  return `${nameOf(await ask(store, held, { type: "go" }, isReleased))} goes on.`
}

/** Waits until the run's owner has done it, or the run has ended. */
export async function ask(store: RunStore, run: RunState, request: RunRequest, isDone: (state: RunState) => boolean) {
  const { runId } = run.start
  sendRequest(store.folder(runId), request)
  let state = run
  const unfollow = store.follow(runId, (latest) => {
    state = latest
  })
  try {
    for (const deadline = Date.now() + ANSWER_MS; Date.now() < deadline; await sleep(POLL_MS / 4))
      if (state.status !== "running" || isDone(state)) return state
  } finally {
    unfollow()
  }
  throw new UserError(`Run ${runId} does not answer. Look at its process, ${ownerOf(store.folder(runId))}.`)
}
