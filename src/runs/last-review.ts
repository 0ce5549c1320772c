import { relative, resolve } from "node:path"
import { setImmediate } from "node:timers/promises"
import { isUndone } from "../contract/delivered.ts"
import type { RunState } from "../engine/state.ts"
import { pathFrom } from "../git/files.ts"
import { type Finding, findingsOf } from "../report/result/findings.ts"
import { projectRoot } from "../script/find/files.ts"
import type { Chat, PastReview } from "../types.ts"
import { UserError } from "../util/errors.ts"
import { logError } from "../util/log.ts"
import { cutMiddle } from "../util/text.ts"
import { relocated } from "./folders.ts"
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
      if (!findings || (findings.length > 0 && !findings.some(({ file, isUnconfirmed }) => file || isUnconfirmed)))
        continue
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
  const review = await lastReview(place)
  if (!review) return []
  const fixes = fixesOf(new RunStore(directory), review.state.start.runId)
  return review.findings.slice(0, MAX_FINDINGS).flatMap(({ number, file: given, line, severity, title, detail }) => {
    if (given && !mayShow(resolve(top, given))) return []
    const file = given && pathFrom(directory, resolve(top, given))
    return {
      number,
      file,
      line,
      severity,
      title,
      detail: detail && cutMiddle(detail, MAX_DETAIL_CHARS),
      fixedBy: fixes.get(number),
    }
  })
}

async function namedReview(store: RunStore, run: string): Promise<Review> {
  const { state } = store.read(await store.find(run))
  const { findings } = findingsOf(state.result, state.start.directory) ?? {}
  if (findings) return { state, findings }
  throw new UserError(`Run ${state.start.runId} gave no list of findings. Leave the id out for the last review.`)
}

/** From a finding's number to the run whose result says that it `fixed` it. Work that was undone does not count. */
function fixesOf(store: RunStore, reviewId: string): Map<unknown, string> {
  const fixes = store.list(RUNS_SEARCHED).flatMap(({ result, contracts, start }) => {
    const { review, fixed } = Object(result)
    const counts = review === reviewId && Array.isArray(fixed) && !contracts.some(isUndone)
    return counts ? fixed.map((number): [unknown, string] => [number, start.runId]) : []
  })
  return new Map(fixes)
}

/** For `pastReview()`. */
export async function pastReview(
  place: Place,
  run: string | undefined,
  mayShow: (file: string) => boolean,
): Promise<PastReview | undefined> {
  const { directory } = place
  const [store, top] = [new RunStore(directory), projectRoot(directory)]
  const review = await (run ? namedReview(store, run) : lastReview(place))
  if (!review) return undefined
  const { start, result } = review.state
  const fixes = fixesOf(store, start.runId)
  const findings = review.findings.map(({ others, isUnconfirmed, level, ...finding }) => {
    const { number, file: given } = finding
    if (given && !mayShow(resolve(top, given))) return { number, isWithheld: true }
    const file = given && pathFrom(directory, resolve(top, given))
    return { ...Object.fromEntries(others), ...finding, file, confirmed: !isUnconfirmed, fixedBy: fixes.get(number) }
  })
  const folder = relocated(start.directory, directory)
  const isHere = relative(folder, directory) === ""
  return { runId: start.runId, folder: isHere ? undefined : folder, reviewed: Object(result).reviewed, findings }
}
