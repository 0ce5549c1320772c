import type { RunState, StepState } from "../../engine/state.ts"
import { tokensOf } from "../../engine/usage.ts"
import { cacheRemark } from "../cache.ts"
import { criticalPath } from "../critical-path.ts"
import { counted, duration, joined, shortNumber, spending, stepRemark } from "../format.ts"
import { inputsText } from "../inputs.ts"
import { roleOf } from "../labels.ts"
import { phasesOf } from "../phases.ts"
import { contractAddress } from "./contract.ts"
import { block, type Content, folded, html, type Markup } from "./markup.ts"
import { errorText, readable } from "./result.ts"
import { addressOf, type Entries, type Entry, endTimeOf, isAmiss, linkTo, markOf, tallyOf } from "./steps.ts"
import { costText } from "./usage.ts"

interface Span {
  from: number
  to: number
}

/** In a run with more steps, a phase shows only those that went wrong or are on the critical path, and folds the rest. */
const MAX_UNFOLDED = 40
const SHOWN_OF_MANY = 8
/** A phase of many commands that are all quicker than this starts closed. */
const ROUTINE_MS = 1000
const PROMPT_TITLES = {
  agent: "Prompt",
  judge: "Prompt",
  sh: "Command",
  files: "Paths",
  chat: "Prompt",
  ask: "Question",
  contract: "Mission",
}

/** A bar for each step, which opens to show what went in and what came out. */
export function timeline(state: RunState, entries: Entries, now: number): Markup {
  const whole = { from: state.start.at, to: endTimeOf(state, now) }
  const critical = criticalPath(state)
  const isLong = entries.size > MAX_UNFOLDED
  const row = (entry: Entry) => {
    const step = state.steps.get(entry.step.id)
    const bars = step && barsOf({ ...entry, step }, whole, critical.has(step))
    return html`<details class="step">${summary(entry, bars)}${body(entry, state, entries)}</details>`
  }
  const groups = phasesOf(state).map(({ title = "Steps", steps }) => {
    return { title, members: steps.map(({ id }) => entries.get(id) as Entry) }
  })
  const earlier = [...entries.values()].filter(({ step }) => !state.steps.has(step.id))
  if (earlier.length > 0) groups.push({ title: "Before the latest resume", members: earlier })
  const phases = groups.map(({ title, members }) => {
    const failed = members.filter(({ look }) => look.tone === "bad")
    const notable = new Set([
      ...failed,
      ...members.filter(isAmiss),
      ...members.filter(({ step }) => critical.has(step)).sort((a, b) => b.ms - a.ms),
    ])
    const shown = isLong && members.length > SHOWN_OF_MANY ? [...notable].slice(0, SHOWN_OF_MANY) : members
    const rest = members.filter((entry) => !shown.includes(entry))
    const more = rest.length > 0 && folded(`${counted(rest.length, "more step")}`, rest.map(row), false, "more")
    const isPlumbing = groups.length > 1 && members.length > SHOWN_OF_MANY && members.every(isRoutine)
    const isOpen = !isPlumbing && (!isLong || groups.length <= SHOWN_OF_MANY || members.some(isAmiss))
    const head = html`<b>${title}</b> <span class="muted">${tallyOf(members)}</span>`
    return folded(head, [shown.toSorted(inOrderOf(members)).map(row), more], isOpen, "phase")
  })
  const ticks = [0, 0.5, 1].map((part) => html`<span>${duration((whole.to - whole.from) * part)}</span>`)
  return html`<p class="legend muted"><span><i class="critical"></i> critical path</span> <span><i class="worked"></i> other steps</span>
<span><i class="queued"></i> queued</span> Open a step for its prompt, tool calls and answer.
${state.executions > 1 && "The bars are of the latest resume, and the figures of the whole run."}</p>
<div class="row muted"><span></span><span class="ticks">${ticks}</span><span>Time</span><span>Tokens</span><span>Cost</span></div>
${phases}`
}

const isRoutine = ({ step, look, ms }: Entry) =>
  (step.kind === "sh" || step.kind === "files") && look.tone !== "bad" && ms < ROUTINE_MS

const inOrderOf = (all: Entry[]) => (a: Entry, b: Entry) => all.indexOf(a) - all.indexOf(b)

function summary({ step, number, name, look, usage, ms }: Entry, bars: Content): Markup {
  const cells = [ms > 0 ? duration(ms) : "", tokensOf(usage) > 0 && shortNumber(tokensOf(usage)), costText(usage)]
  const word = look.word !== "done" && html` <span class="${look.tone}">${look.word}</span>`
  return html`<summary class="row">
<span class="${step.parent ? "label inner" : "label"}">${markOf(look)} <span class="muted">${number}.</span> ${step.parent && bars ? roleOf(step) : name}${word}</span>
<span class="track">${bars}</span>${cells.map((cell) => html`<span>${cell}</span>`)}</summary>`
}

function barsOf({ step, look }: Entry, whole: Span, isCritical: boolean): Content {
  const { queuedAt, endedAt = whole.to, startedAt = endedAt } = step
  const style = joined([look.tone === "bad" ? "lost" : "worked", isCritical && "critical"], " ")
  return [
    startedAt > queuedAt && bar("queued", { from: queuedAt, to: startedAt }, whole),
    step.startedAt !== undefined && bar(style, { from: startedAt, to: endedAt }, whole),
  ]
}

function bar(style: string, { from, to }: Span, whole: Span): Markup {
  const percent = (ms: number) => ((100 * ms) / Math.max(1, whole.to - whole.from)).toFixed(2)
  return html`<i class="${style}" style="left:${percent(from - whole.from)}%;width:${percent(to - from)}%"></i>`
}

/** The address is inside the step, as a browser opens all that is around the target of a link. */
function body(entry: Entry, state: RunState, entries: Entries): Markup {
  const { step, look, usage } = entry
  const { id, kind, agent, model, sessionId, position, prompt, outcome } = step
  const facts = [look.word, agent, model, spending(usage), sessionId, cacheRemark(step), inputsText(step)]
  const before = entries.get(step.after ?? "")
  const awaited = entries.get(state.waits.findLast((wait) => wait.id === id)?.for ?? "")
  const links = [
    before && html` · after ${linkTo(before)}`,
    awaited && html` · waited for ${linkTo(awaited)}`,
    step.contract.length > 0 && html` · <a href="#${contractAddress(entry)}">its verdict, rounds and diff</a>`,
  ]
  const remark = stepRemark(step)
  return html`<div class="body" id="${addressOf(entry)}">${[
    html`<p class="muted"><a href="#${addressOf(entry)}">#${addressOf(entry)}</a> · ${joined([...facts, position && `line ${position.line}`])}${links}</p>`,
    remark && html`<div class="bad">${errorText(remark)}</div>`,
    prompt !== undefined && html`<h3>${PROMPT_TITLES[kind]}</h3>${block(prompt)}`,
    step.calls.length > 0 && html`<h3>Tool calls</h3><ol class="calls">${step.calls.map(call)}</ol>`,
    step.repairs.map(
      ({ answer, why }) => html`<h3>Turned down</h3><p class="muted">${why}</p>${answer && block(answer)}`,
    ),
    outcome?.status === "done" && html`<h3>Answer</h3>${readable(outcome.value, state)}`,
  ]}</div>`
}

function call({ tool, input, failed }: StepState["calls"][number]): Markup {
  return html`<li><b>${tool}</b> <code>${input}</code>${failed && html` <span class="bad">failed</span>`}</li>`
}
