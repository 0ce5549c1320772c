import type { Usage } from "../../engine/events.ts"
import type { RunState } from "../../engine/state.ts"
import { tokensOf } from "../../engine/usage.ts"
import { restoreScript } from "../../script/load.ts"
import { tree } from "../../script/views/tree.ts"
import { messageOf } from "../../util/errors.ts"
import { cacheLines } from "../cache.ts"
import {
  cachedShare,
  dollars,
  duration,
  elapsed,
  hasResult,
  joined,
  RUN_TONES,
  shortNumber,
  tally,
  valueText,
} from "../format.ts"
import { toReport } from "../report.ts"
import { block, bullets, type Content, html, Markup } from "./markup.ts"
import { readable } from "./result.ts"
import { STYLE } from "./style.ts"
import { timeline } from "./timeline.ts"

/** A run as one page that runs no script and fetches nothing. */
export async function runPage(state: RunState, now = Date.now()): Promise<string> {
  const { name, sources, args, at } = state.start
  const { byPhase, byModel } = toReport(state).usage
  const problems = state.problems.map(({ step, message }) => html`${step && html`<b>${step}</b>: `}${message}`)
  const log = state.logs.map((line) => `${duration(line.at - at).padStart(6)}  ${line.text}`).join("\n")
  return html`<!doctype html>
<html lang="en"><head><meta charset="utf-8"><meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<meta name="referrer" content="no-referrer"><meta http-equiv="x-dns-prefetch-control" content="off">
<title>${name}: ${state.status}</title><style>${new Markup(STYLE)}</style></head>
<body>
${header(state, now)}
${section("Problems", bullets(problems), "problems")}
${section("Notes", bullets([...cacheLines(state), ...state.notes]))}
${section("Result", hasResult(state) && result(state))}
<div class="columns">
${section("Plan", block(await planText(state)), "plan")}
${section("Usage", [usageTable("Phase", byPhase), usageTable("Model", byModel)])}
</div>
${section("Timeline", state.steps.size > 0 && timeline(state, now))}
${section("Log", log !== "" && block(log))}
${section("Args", args !== undefined && block(valueText(args)))}
${section(
  "Source",
  sources.map(({ path, text }) => html`<details><summary>${path}</summary>${block(text)}</details>`),
)}
</body></html>
`.source
}

function header(state: RunState, now: number): Markup {
  const { name, description, runId, at } = state.start
  const isResumed = state.executions > 1
  const inAll = (figure: string) => isResumed && `${figure} with earlier attempts`
  const figure = (title: string, value: Content, more: Content) =>
    html`<div><dt>${title}</dt><dd>${value}</dd><dd class="muted">${more}</dd></div>`
  const started = `${new Date(at).toISOString().slice(0, 19).replace("T", " ")} UTC`
  return html`<header>
<h1>${name} <span class="badge ${RUN_TONES[state.status]}">${state.status}</span></h1>
<p class="muted">${joined([description, `run ${runId}`])}</p>
<dl>${[
    figure("Steps", state.steps.size, tally(state.steps.values())),
    figure("Time", elapsed(state, now), `${isResumed ? "resumed" : "started"} ${started}`),
    figure("Tokens", shortNumber(tokensOf(state.usage)), inAll(shortNumber(tokensOf(state.totalUsage)))),
    figure(
      "Cached input",
      cachedShare(state.usage),
      `${shortNumber(state.usage.cacheRead)} tokens from the provider's cache`,
    ),
    figure("Cost", dollars(state.usage.cost), inAll(dollars(state.totalUsage.cost))),
  ]}</dl>
</header>`
}

function result(state: RunState): Content {
  const exact = html`<summary class="muted">As the script returned it</summary>${block(valueText(state.result))}`
  return [readable(state.result, state), html`<details>${exact}</details>`]
}

function section(title: string, content: Content, style = ""): Content {
  return content && html`<section class="${style}"><h2>${title}</h2>${content}</section>`
}

/** A script that an earlier version accepted may have errors now, and the rest of the page is still worth having. */
function planText({ start: { sources } }: RunState): Promise<string> {
  return restoreScript(sources).then(({ plan, entry }) => tree(plan, entry.path), messageOf)
}

function usageTable(title: string, usages: Record<string, Usage>): Markup {
  const rows = Object.entries(usages).map(([name, usage]) => {
    const { input, output, cacheWrite, cost } = usage
    const cells = [shortNumber(input + cacheWrite), shortNumber(output), cachedShare(usage), dollars(cost)]
    return html`<tr><td>${name}</td>${cells.map((cell) => html`<td>${cell}</td>`)}</tr>`
  })
  return html`<table class="usage"><tr><th>${title}</th><th>In</th><th>Out</th><th>Cached</th><th>Cost</th></tr>${rows}</table>`
}
