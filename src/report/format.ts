import type { Hold, Usage } from "../engine/events.ts"
import type { RunState, StepState, StepStatus } from "../engine/state.ts"
import { tokensOf } from "../engine/usage.ts"
import { timeOfDay } from "../util/clock.ts"
import { counted, dollars, shortNumber } from "../util/numbers.ts"
import { oneLine } from "../util/text.ts"

export { counted, dollars, shortNumber }

/** A step's status as people read it. */
export type ShownStatus = StepStatus | "reused"

export function shownStatusOf(step: StepState): ShownStatus {
  if (contractFailure(step) !== undefined) return "failed"
  return step.reused ? "reused" : step.status
}

/** A contract that did not pass still gives the script a value, but must not look like a success. */
function contractFailure({ status, contract }: StepState): string | undefined {
  const end = status === "done" ? contract.findLast((event) => event.type === "ended") : undefined
  return end && end.status !== "passed" && end.status !== "unchanged" ? end.message : undefined
}

/** Each view has its own colour for these. */
export type Tone = "text" | "strong" | "muted" | "good" | "busy" | "warning" | "bad"

export const RUN_TONES: Record<RunState["status"], Tone> = {
  running: "busy",
  completed: "good",
  partial: "warning",
  stopped: "warning",
  failed: "bad",
}

/** In the order that counts are listed. */
export const STATUS_LOOKS: Record<ShownStatus, { mark: string; word: string; tone: Tone }> = {
  done: { mark: "✓", word: "done", tone: "good" },
  reused: { mark: "↺", word: "reused", tone: "good" },
  waiting: { mark: "?", word: "waiting on you", tone: "warning" },
  running: { mark: "●", word: "running", tone: "busy" },
  retrying: { mark: "↻", word: "retrying", tone: "warning" },
  queued: { mark: "○", word: "queued", tone: "muted" },
  failed: { mark: "✗", word: "failed", tone: "bad" },
  skipped: { mark: "»", word: "skipped", tone: "muted" },
  stopped: { mark: "■", word: "stopped", tone: "warning" },
}

export const isActive = ({ status }: StepState) => status === "running" || status === "waiting" || status === "retrying"

export const joined = (parts: (string | false | undefined)[], separator = " · ") =>
  parts.filter(Boolean).join(separator)

/** Such as "7 done, 2 running". */
export function tally(steps: Iterable<StepState>): string {
  const counts = new Map<string, number>()
  for (const step of steps) counts.set(shownStatusOf(step), (counts.get(shownStatusOf(step)) ?? 0) + 1)
  const parts = Object.entries(STATUS_LOOKS).map(([key, { word }]) => counts.has(key) && `${counts.get(key)} ${word}`)
  return joined(parts, ", ")
}

export function duration(ms: number): string {
  const seconds = Math.max(0, Math.floor(ms / 1000))
  if (seconds < 10) return `${(Math.max(0, Math.floor(ms / 100)) / 10).toFixed(1)}s`
  if (seconds < 60) return `${seconds}s`
  const minutes = Math.floor(seconds / 60)
  const padded = (value: number) => String(value % 60).padStart(2, "0")
  return minutes < 60 ? `${minutes}m${padded(seconds)}s` : `${Math.floor(minutes / 60)}h${padded(minutes)}m`
}

/** Empty if nothing was spent. A model with no price shows no cost. */
export function spending(usage: Usage): string {
  const tokens = tokensOf(usage)
  return joined([tokens > 0 && `${shortNumber(tokens)} tokens`, usage.cost > 0 && dollars(usage.cost)])
}

/** The part of all input that the provider read from its prompt cache, as in "87%". */
export function cachedShare({ input, cacheRead, cacheWrite }: Usage): string {
  const percent = Math.floor((100 * cacheRead) / (input + cacheRead + cacheWrite || 1))
  return percent === 0 && cacheRead > 0 ? "<1%" : `${percent}%`
}

/** How long the latest execution has taken. */
export const elapsed = (state: RunState, now: number) =>
  duration((state.status === "running" ? now : state.updatedAt) - state.start.at)

/** Empty until the step has started, and for a reused one. */
export const stepTime = ({ startedAt, endedAt, reused }: StepState, now: number) =>
  startedAt === undefined || reused ? "" : duration((endedAt ?? now) - startedAt)

/** Why a step was lost, or what it waits for. */
export function stepRemark(step: StepState): string | undefined {
  const { outcome, detail } = step
  return outcome && outcome.status !== "done" ? outcome.error : (contractFailure(step) ?? detail)
}

const HOLD_WORDS: Record<Hold["kind"], string> = {
  pause: "paused",
  provider: "waiting",
  forecast: "held",
  question: "waiting on you",
}

/** A run's status as people read it. */
export function runWord({ status, holds }: RunState): string {
  const [hold] = holds.values()
  return hold && status === "running" ? HOLD_WORDS[hold.kind] : status
}

/** Such as "waiting until 16:05 (in 1h10m): the reason". */
export function holdText({ kind, reason, until }: Hold, now: number): string {
  const end = until !== undefined && `until ${timeOfDay(until, now)} (in ${duration(until - now)})`
  return `${joined([HOLD_WORDS[kind], end], " ")}: ${oneLine(reason, 400)}`
}

export const holdTexts = ({ status, holds }: RunState, now: number) =>
  status === "running" ? [...holds.values()].map((hold) => holdText(hold, now)) : []

/** A string as it is, anything else as JSON. */
export const valueText = (value: unknown) =>
  typeof value === "string" ? value : JSON.stringify(value ?? null, null, 2)

export const hasResult = ({ status }: RunState) => status === "completed" || status === "partial"
