import type { RunState, StepState } from "../../engine/state.ts"
import { tokensOf } from "../../engine/usage.ts"
import { cacheRemark } from "../cache.ts"
import { criticalPath } from "../critical-path.ts"
import {
  dollars,
  duration,
  joined,
  STATUS_LOOKS,
  shortNumber,
  shownStatusOf,
  spending,
  stepRemark,
  stepTime,
  tally,
} from "../format.ts"
import { fullLabel, roleOf, shortener } from "../labels.ts"
import { phasesOf } from "../phases.ts"
import { contractRecord } from "./contract.ts"
import { block, html, type Markup } from "./markup.ts"
import { readable } from "./result.ts"

interface Span {
  from: number
  to: number
}

const LABEL_COLUMNS = 60
const PROMPT_TITLES = {
  agent: "Prompt",
  judge: "Prompt",
  sh: "Command",
  files: "Paths",
  ask: "Question",
  contract: "Mission",
}

/** A bar for each step, which opens to show what went in and what came out. */
export function timeline(state: RunState, now: number): Markup {
  const whole = { from: state.start.at, to: state.status === "running" ? now : state.updatedAt }
  const critical = criticalPath(state)
  const ticks = [0, 0.5, 1].map((part) => html`<span>${duration((whole.to - whole.from) * part)}</span>`)
  const shorten = shortener([...state.steps.values()].map((step) => fullLabel(step, state)))
  const labelOf = (step: StepState) => (step.parent ? roleOf(step) : shorten(fullLabel(step, state), LABEL_COLUMNS))
  const phases = phasesOf(state).map(({ title = "Steps", steps }) => {
    const rows = steps.map(
      (step) =>
        html`<details class="step">${summary(step, labelOf(step), whole, critical.has(step))}${body(step, state)}</details>`,
    )
    return html`<details open class="phase"><summary><b>${title}</b> <span class="muted">${tally(steps)}</span></summary>${rows}</details>`
  })
  return html`<p class="legend muted"><i class="critical"></i> critical path <i class="worked"></i> other steps
<i class="queued"></i> queued · Open a step for its prompt, tool calls and answer.</p>
<div class="row muted"><span></span><span class="ticks">${ticks}</span><span>Time</span><span>Tokens</span><span>Cost</span></div>
${phases}`
}

function summary(step: StepState, label: string, whole: Span, isCritical: boolean): Markup {
  const { mark, word, tone } = STATUS_LOOKS[shownStatusOf(step)]
  const { queuedAt, endedAt = whole.to, startedAt = endedAt, usage } = step
  const style = joined([tone === "bad" ? "lost" : "worked", isCritical && "critical"], " ")
  const bars = [
    startedAt > queuedAt && bar("queued", { from: queuedAt, to: startedAt }, whole),
    step.startedAt !== undefined && bar(style, { from: startedAt, to: endedAt }, whole),
  ]
  const spent = tokensOf(usage) > 0 ? [shortNumber(tokensOf(usage)), dollars(usage.cost)] : ["", ""]
  const cells = [stepTime(step, whole.to) || word, ...spent].map((cell) => html`<span>${cell}</span>`)
  return html`<summary class="row">
<span class="${step.parent ? "label inner" : "label"}" title="${step.label}"><b class="${tone}" title="${word}">${mark}</b> ${label}</span>
<span class="track">${bars}</span>${cells}</summary>`
}

function bar(style: string, { from, to }: Span, whole: Span): Markup {
  const percent = (ms: number) => ((100 * ms) / Math.max(1, whole.to - whole.from)).toFixed(2)
  return html`<i class="${style}" style="left:${percent(from - whole.from)}%;width:${percent(to - from)}%"></i>`
}

function body(step: StepState, state: RunState): Markup {
  const { kind, agent, model, sessionId, position, prompt, outcome } = step
  const before = step.after === undefined ? undefined : state.steps.get(step.after)
  const facts = [
    STATUS_LOOKS[shownStatusOf(step)].word,
    agent,
    model,
    spending(step.usage),
    sessionId,
    cacheRemark(step),
  ]
  const remark = stepRemark(step)
  return html`<div class="body">${[
    html`<p class="muted">${joined([...facts, position && `line ${position.line}`, before && `after ${before.label}`])}</p>`,
    remark && html`<p class="bad">${remark}</p>`,
    prompt !== undefined && html`<h3>${PROMPT_TITLES[kind]}</h3>${block(prompt)}`,
    step.calls.length > 0 && html`<h3>Tool calls</h3><ol class="calls">${step.calls.map(call)}</ol>`,
    step.repairs.map(
      ({ answer, why }) => html`<h3>Turned down</h3><p class="muted">${why}</p>${answer && block(answer)}`,
    ),
    contractRecord(step.contract),
    outcome?.status === "done" && html`<h3>Answer</h3>${readable(outcome.value, state)}`,
  ]}</div>`
}

function call({ tool, input, failed }: StepState["calls"][number]): Markup {
  return html`<li><b>${tool}</b> <code>${input}</code>${failed && html` <span class="bad">failed</span>`}</li>`
}
