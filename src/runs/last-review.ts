import { resolve } from "node:path"
import { setImmediate } from "node:timers/promises"
import type { RunState } from "../engine/state.ts"
import { pathFrom } from "../git/files.ts"
import { type Finding, findingsOf } from "../report/result/findings.ts"
import { projectRoot } from "../script/find/files.ts"
import type { Chat } from "../types.ts"
import { logError } from "../util/log.ts"
import { cutMiddle } from "../util/text.ts"
import { RunStore } from "./store.ts"

const RUNS_SEARCHED = 20
const MAX_FINDINGS = 30
const MAX_DETAIL_CHARS = 1500

interface Place {
  directory: string
  chatId?: string
}

/** Its findings are in the order in which they were numbered for the user. */
export interface Review {
  state: RunState
  findings: Finding[]
}

/** The chat's, or else the project's. A review is any run whose result has findings about files, or an empty list of them. */
export async function lastReview({ directory, chatId }: Place): Promise<Review | undefined> {
  const store = new RunStore(directory)
  let ofProject: Review | undefined
  for (const { runId } of store.recent().slice(0, RUNS_SEARCHED)) {
    await setImmediate()
    try {
      if (store.namesOf(runId).includes("goal")) continue
      const { state } = store.read(runId)
      const { findings } = findingsOf(state.result, state.start.directory) ?? {}
      if (!findings || (findings.length > 0 && !findings.some(({ file }) => file))) continue
      if (!chatId || state.start.chatId === chatId) return { state, findings }
      ofProject ??= { state, findings }
    } catch (error) {
      logError(`Run ${runId} was not searched for findings`, error)
    }
  }
  return ofProject
}

/** For `chat()`. Their paths start from `directory`. */
export async function lastFindings(place: Place, mayShow: (file: string) => boolean): Promise<Chat["findings"]> {
  const { directory } = place
  const top = projectRoot(directory)
  const { findings = [] } = (await lastReview(place)) ?? {}
  return findings.slice(0, MAX_FINDINGS).flatMap(({ file: given, line, severity, title, detail }, at) => {
    if (given && !mayShow(resolve(top, given))) return []
    const file = given && pathFrom(directory, resolve(top, given))
    return { number: at + 1, file, line, severity, title, detail: detail && cutMiddle(detail, MAX_DETAIL_CHARS) }
  })
}
