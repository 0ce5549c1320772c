import type { Problem } from "../../engine/events.ts"
import type { RunState } from "../../engine/state.ts"
import { append } from "../../util/lists.ts"
import { resumeAdvice } from "../text.ts"
import { bullets, type Content, folded, html } from "./markup.ts"
import { errorText, line } from "./result.ts"
import { type Entries, type Entry, linkTo } from "./steps.ts"

const MAX_SHOWN = 8

/** What ended the run comes first, and steps that were lost to one cause are listed under it. */
export function problems(state: RunState, entries: Entries): Content {
  const byLabel = new Map<string, Entry[]>()
  for (const entry of entries.values()) if (state.steps.has(entry.step.id)) append(byLabel, entry.step.label, entry)
  const endedRun = ({ kind }: Problem) => Number(kind === "script" || kind === "stop")
  const causes = new Map<string, Set<Entry | string>>()
  for (const { message, step } of state.problems.toSorted((a, b) => endedRun(b) - endedRun(a))) {
    const about = step === undefined ? [] : (stepsMeant(byLabel.get(step) ?? [], message) ?? [step])
    const steps = causes.get(message) ?? new Set()
    for (const each of about) steps.add(each)
    causes.set(message, steps)
  }
  const items = [...causes].map(([message, steps]) => {
    const links = [...steps].map((each) => (typeof each === "string" ? each : linkTo(each)))
    return html`<div class="problem">${errorText(message)}${few(links, bullets)}</div>`
  })
  const advice = resumeAdvice(state)
  return (
    (items.length > 0 || advice) && [few(items, (some) => some), advice && html`<p class="advice">${line(advice)}</p>`]
  )
}

/** A problem names its step by a label, which several may have. Nothing if it cannot be told which is meant. */
function stepsMeant(labelled: Entry[], message: string): Entry[] | undefined {
  const meant = labelled.length === 1 ? labelled : labelled.filter((entry) => isCauseOf(entry, message))
  return meant.length > 0 ? meant : undefined
}

function isCauseOf({ step: { outcome, contract } }: Entry, message: string): boolean {
  if (outcome && outcome.status !== "done") return outcome.error === message
  return contract.some((event) => event.type === "ended" && message.startsWith(event.message))
}

function few(items: Content[], draw: (items: Content[]) => Content): Content {
  const rest = items.slice(MAX_SHOWN)
  return [draw(items.slice(0, MAX_SHOWN)), rest.length > 0 && folded(`${rest.length} more`, draw(rest), false, "more")]
}
