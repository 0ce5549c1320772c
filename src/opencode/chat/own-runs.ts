import { setImmediate } from "node:timers/promises"
import type { RunState } from "../../engine/state.ts"
import { hasContract, hasWork } from "../../runs/contracts.ts"
import { ownerOf } from "../../runs/owner.ts"
import { waitsForUser } from "../../runs/pause.ts"
import { RunStore } from "../../runs/store.ts"
import { foldName, stemOf } from "../../script/find/files.ts"
import { type OneOff, storedOneOff } from "../../script/one-off.ts"
import { UserError } from "../../util/errors.ts"
import { type Request, runOf } from "./request.ts"

export const RECENT_RUNS = 20

export interface Chat {
  directory: string
  chatId?: string
}

type Test = (state: RunState) => boolean
const isOneOff: Test = ({ start }) => start.oneOff !== undefined
const isRunning: Test = ({ status }) => status === "running"

/** For each thing that is asked of a run, the runs that it is likelier to be about than the latest. */
const PREFERRED = {
  stop: [isRunning],
  pause: [(state) => isRunning(state) && !state.holds.has("pause"), isRunning],
  resume: [(state) => isRunning(state) && waitsForUser(state)],
  save: [isOneOff],
  status: [],
  show: [],
  apply: [hasWork],
  diff: [hasWork],
  commit: [hasWork],
  undo: [hasWork],
  also: [hasContract],
} satisfies Record<string, Test[]>

/** Puts the id of this chat's run in place of "last" or a workflow's name. A chat that has none means the project's. */
export async function withOwnRun(request: Request, chat: Chat): Promise<Request> {
  const action = (Object.keys(PREFERRED) as (keyof typeof PREFERRED)[]).find((each) => request[each])
  if (!action) return request.check && !request.script && !request.oneOff ? withOwnScript(request, chat) : request
  const store = new RunStore(chat.directory)
  const name = runOf(request[action] ?? "", action === "save" ? undefined : request.script)
  const run = await ownRun(store, chat, name, [...PREFERRED[action], () => true])
  if (!run) return request
  if ((action === "stop" || action === "pause") && !isRunning(run)) {
    const other = store.recent().find(({ runId }) => ownerOf(store.folder(runId)))?.runId
    const advice = other ? ` Run ${other} is. If that one is meant: \`/workflow ${action} ${other}\`.` : ""
    throw new UserError(`This chat's run, ${run.start.runId}, is not running.${advice}`)
  }
  return { ...request, [action]: run.start.runId }
}

/** A check that names nothing, as for "how much will that cost?", is of what the chat ran last. */
async function withOwnScript(request: Request, chat: Chat): Promise<Request> {
  const start = (await ownRun(new RunStore(chat.directory), chat, undefined, [() => true]))?.start
  const path = start?.sources[0]?.path
  if (!path) return request
  return start.oneOff === undefined
    ? { ...request, script: path }
    : { ...request, oneOff: storedOneOff(start.oneOff, path) }
}

/** The one-off script that this chat has run under that name. Reports show the name, so people and models use it. */
export async function ownOneOff(name: string, chat: Chat): Promise<OneOff | undefined> {
  const start = (await ownRun(new RunStore(chat.directory), chat, runOf(name), [isOneOff]))?.start
  return start?.oneOff === undefined ? undefined : storedOneOff(start.oneOff, start.sources[0]?.path ?? "")
}

/** Of those that the chat was the last to start or resume, the newest that passes the first test that any passes. */
async function ownRun(store: RunStore, { chatId }: Chat, name: string | undefined, tests: Test[]) {
  const names = name === undefined ? undefined : [name, stemOf(name)].map(foldName)
  const own: RunState[] = []
  for (const { runId } of chatId ? store.recent().slice(0, RECENT_RUNS) : []) {
    if (!store.namesOf(runId).some((each) => !names || names.includes(each))) continue
    await setImmediate()
    try {
      const { state } = store.read(runId)
      if (state.start.chatId !== chatId) continue
      if (tests[0]?.(state)) return state
      own.push(state)
    } catch {
      // A damaged run must not keep the chat from its others.
    }
  }
  return tests.map((test) => own.find(test)).find(Boolean)
}
