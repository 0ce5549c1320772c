import type { RunState, StepState } from "../engine/state.ts"
import { labelFor } from "../engine/steps/step.ts"
import { tokensOf } from "../engine/usage.ts"
import {
  dollars,
  elapsed,
  holdTexts,
  isActive,
  joined,
  RUN_TONES,
  runWord,
  type ShownStatus,
  STATUS_LOOKS,
  shortNumber,
  shownStatusOf,
  spending,
  stepRemark,
  stepTime,
  tally,
} from "./format.ts"
import { fullLabel, roleOf, shortener } from "./labels.ts"
import { type Phase, phasesOf } from "./phases.ts"
import { gap, inLines, layOut, type Row, roomBeside, type Span, span, widthOf } from "./row.ts"

export interface Room {
  columns: number
  rows: number
}

const LOOPS_SHOWN = 2
const COMMANDS_SHOWN = 3
const HOLD_ROWS = 5
/** From this width on, each step shows what it spent. */
const WIDE = 60
/** With fewer rows than this for steps, phases are left out. */
const ROWS_FOR_PHASES = 6
/** Where not all steps fit, these are shown first. */
const URGENCY: ShownStatus[] = [
  "waiting",
  "retrying",
  "running",
  "failed",
  "stopped",
  "skipped",
  "done",
  "reused",
  "queued",
]

/** A run as the terminal and the panel draw it. It never needs more room than it is given. */
export function treeRows(state: RunState, { columns, rows }: Room, now: number): Row[] {
  const head = [...headRows(state, columns, now), ...loopRows(state, columns)]
  const room = rows - head.length
  const urgent = byUrgency(withoutPlumbing([...state.steps.values()]))
  const body =
    room < ROWS_FOR_PHASES
      ? looseRows(state, urgent.slice(0, rows), columns, now)
      : phaseRows(state, urgent, { columns, rows: room }, now)
  return [...head, ...body].slice(0, rows)
}

function headRows(state: RunState, columns: number, now: number): Row[] {
  const steps = [...state.steps.values()]
  const held = holdTexts(state, now).flatMap((text) => inLines(text, columns).slice(0, HOLD_ROWS))
  const warned = state.warnings.slice(0, 1).flatMap((text) => inLines(text, columns).slice(0, HOLD_ROWS))
  const title = [
    span(state.start.name, "strong"),
    gap(1),
    span(runWord(state), held.length > 0 ? "warning" : RUN_TONES[state.status]),
  ]
  const [counts, spent] = [tally(steps), spending(state.usage)]
  const together = joined([counts, spent])
  const facts = together.length <= columns ? [together] : [...wrapped(counts, columns), spent]
  return [
    { spans: layOut(title, elapsed(state, now), columns) },
    ...facts.filter(Boolean).map((text) => ({ spans: layOut([span(text, "muted")], "", columns) })),
    ...[...held, ...warned].map((text) => ({ spans: layOut([span(text, "warning")], "", columns) })),
  ]
}

function wrapped(list: string, columns: number): string[] {
  const comma = list.length > columns ? list.lastIndexOf(",", columns - 1) : -1
  return comma < 0 ? [list] : [list.slice(0, comma + 1), ...wrapped(list.slice(comma + 2), columns)]
}

function loopRows(state: RunState, columns: number): Row[] {
  const latest = [...state.loops.values()].sort((a, b) => a.at - b.at).slice(-LOOPS_SHOWN)
  return latest.map(({ label, round, max }) => ({
    spans: layOut([span("loop", "muted"), gap(1), span(label)], `round ${round}/${max}`, columns),
  }))
}

/** A script that runs many commands with no label, as to ask git about the files, does not mean each to be looked at. */
function withoutPlumbing(steps: StepState[]): StepState[] {
  const isPlumbing = ({ kind, status, label, prompt = "" }: StepState) =>
    kind === "sh" && status === "done" && label === labelFor(undefined, prompt)
  return steps.filter(isPlumbing).length > COMMANDS_SHOWN ? steps.filter((step) => !isPlumbing(step)) : steps
}

/** Of steps that have ended, the latest come first. */
function byUrgency(steps: StepState[]): StepState[] {
  const rank = (step: StepState) => URGENCY.indexOf(shownStatusOf(step))
  return steps.toSorted((a, b) => rank(a) - rank(b) || (b.endedAt ?? 0) - (a.endedAt ?? 0))
}

function looseRows(state: RunState, steps: StepState[], columns: number, now: number): Row[] {
  const labelOf = labeller(state, steps, new Set())
  return steps.map((step) => stepRow(step, labelOf, 2, columns, now))
}

type Labeller = (step: StepState, columns: number) => string

/** A contract's step needs only its role if it is drawn below one of `parents`. */
function labeller(state: RunState, steps: StepState[], parents: Set<StepState>): Labeller {
  const whole = (step: StepState) => {
    const parent = state.steps.get(step.parent ?? "")
    return parent && parents.has(parent) ? roleOf(step) : fullLabel(step, state)
  }
  const shorten = shortener(steps.map(whole))
  return (step, columns) => shorten(whole(step), columns)
}

function phaseRows(state: RunState, urgent: StepState[], { columns, rows }: Room, now: number): Row[] {
  const phases = nearTheWork(phasesOf(state), Math.max(Math.floor(rows / 3), rows - urgent.length))
  const shown = chooseSteps(phases, urgent, rows - phases.filter(({ title }) => title !== undefined).length)
  const labelOf = labeller(state, [...shown], shown)
  const shortenTitle = shortener(phases.map(({ title = "" }) => span(title).text))
  return phases.flatMap((phase) => {
    const { title, steps } = phase
    const lines = steps
      .filter((step) => shown.has(step))
      .map((step) => stepRow(step, labelOf, step.parent ? 4 : 2, columns, now))
    const hidden = steps.filter((step) => !shown.has(step))
    if (lines.length > 0 && hidden.length > 0) {
      lines.push({ spans: layOut([gap(2), span(`… ${tally(hidden)}`, "muted")], "", columns) })
    }
    if (title === undefined) return lines
    const count = steps.length > 0 ? `${steps.filter((step) => step.outcome).length}/${steps.length}` : ""
    const name = span(
      shortenTitle(span(title).text, roomBeside(count, columns) - 2),
      steps.length > 0 ? "strong" : "muted",
    )
    return [{ spans: layOut([markOf(phase.status), gap(1), name], count, columns) }, ...lines]
  })
}

/** At most `count` phases in a row, from just before the first that is at work. */
function nearTheWork(phases: Phase[], count: number): Phase[] {
  const working = phases.findIndex(({ steps }) => steps.some(isActive))
  const centre = working < 0 ? phases.findLastIndex(({ steps }) => steps.length > 0) : working
  const first = Math.max(0, Math.min(centre - 1, phases.length - count))
  return phases.slice(first, first + count)
}

/** A phase that shows only some of its steps takes one more row, to count the rest. */
function chooseSteps(phases: Phase[], urgent: StepState[], rows: number): Set<StepState> {
  const phaseOf = new Map(phases.flatMap((phase) => phase.steps.map((step) => [step, phase] as const)))
  if (phaseOf.size <= rows) return new Set(urgent.filter((step) => phaseOf.has(step)))
  const shown = new Set<StepState>()
  const counts = new Map<Phase, number>()
  let left = rows
  for (const step of urgent) {
    const phase = phaseOf.get(step)
    if (!phase) continue
    const count = (counts.get(phase) ?? 0) + 1
    left -= 1 + Number(count === 1) - Number(count === phase.steps.length)
    if (left < 0) break
    counts.set(phase, count)
    shown.add(step)
  }
  return shown
}

function stepRow(step: StepState, labelOf: Labeller, indent: number, columns: number, now: number): Row {
  const status = shownStatusOf(step)
  const { word, tone } = STATUS_LOOKS[status]
  const isEvident = status === "done" || status === "running"
  const tokens = step.reused || columns < WIDE ? 0 : tokensOf(step.usage)
  const spent = tokens > 0 && joined([shortNumber(tokens), step.usage.cost > 0 && dollars(step.usage.cost)], "  ")
  const right = isEvident ? joined([spent, stepTime(step, now).padStart(spent ? 5 : 0)], "  ") : word
  const label = span(labelOf(step, roomBeside(right, columns) - indent - 2), status === "queued" ? "muted" : "text")
  const left = [gap(indent), markOf(status), gap(1), label]
  const remark = stepRemark(step)
  if (remark && widthOf(left) < columns / 2) left.push(gap(2), span(remark, isEvident ? "muted" : tone))
  return { spans: layOut(left, right, columns), sessionId: step.sessionId }
}

const markOf = (status: ShownStatus): Span => span(STATUS_LOOKS[status].mark, STATUS_LOOKS[status].tone)
