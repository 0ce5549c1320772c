import type { RunState } from "../../engine/state.ts"
import { tokensOf } from "../../engine/usage.ts"
import { restoreScript } from "../../script/load.ts"
import { tree } from "../../script/views/tree.ts"
import { messageOf } from "../../util/errors.ts"
import { listed } from "../../util/lists.ts"
import { cacheLines } from "../cache.ts"
import {
  cachedShare,
  counted,
  duration,
  hasResult,
  holdTexts,
  joined,
  RUN_TONES,
  runWord,
  shortNumber,
  spending,
  valueText,
} from "../format.ts"
import { undoWords } from "../undo.ts"
import { contracts, wholeDiffs } from "./contract.ts"
import { block, bullets, type Content, folded, html, Markup } from "./markup.ts"
import { problems } from "./problems.ts"
import { readable } from "./result.ts"
import { type Entries, endTimeOf, entriesOf, executionsOf, tallyOf } from "./steps.ts"
import { STYLE } from "./style.ts"
import { timeline } from "./timeline.ts"
import { costText, unpricedModels, usage } from "./usage.ts"

/** A run as one page that runs no script and fetches nothing. Its `folder` has the diffs that are too long for the journal. */
export async function runPage(state: RunState, folder?: string, now = Date.now()): Promise<string> {
  const { name, sources, args, at } = state.start
  const entries = entriesOf(state, now)
  const log = state.logs.map((line) => `${duration(line.at - at).padStart(6)}  ${line.text}`).join("\n")
  const sections = Object.entries<Content>({
    Problems: problems(state, entries),
    Notes: bullets([...cacheLines(state), ...state.notes]),
    Contracts: contracts(entries, await wholeDiffs(entries, folder), undoWords(state)),
    Result: hasResult(state) && result(state),
    Usage: usage(state, entries, now),
    Timeline: entries.size > 0 && timeline(state, entries, now),
    Plan: block(await planText(state)),
    Log: log !== "" && block(log),
    Args: args !== undefined && block(valueText(args)),
    Source: sources.map(({ path, text }) => folded(path, block(text))),
  }).filter(([, content]) => content)
  return html`<!doctype html>
<html lang="en"><head><meta charset="utf-8"><meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<meta name="referrer" content="no-referrer"><meta http-equiv="x-dns-prefetch-control" content="off">
<title>${name}: ${runWord(state)}</title><style>${new Markup(STYLE)}</style></head>
<body>
${header(state, entries, now)}
<nav>${sections.map(([title]) => html`<a href="#${title.toLowerCase()}">${title}</a> `)}</nav>
${sections.map(([title, content]) => html`<section id="${title.toLowerCase()}"><h2>${title}</h2>${content}</section>\n`)}
</body></html>
`.source
}

/** The figures are of the whole run, from its first start. */
function header(state: RunState, entries: Entries, now: number): Markup {
  const { start, totalUsage, executions } = state
  const figure = (title: string, value: Content, more: Content) =>
    html`<div><dt>${title}</dt><dd>${value}</dd><dd class="muted">${more}</dd></div>`
  const all = executionsOf(state)
  const ms = all.reduce((sum, execution) => sum + endTimeOf(execution, now) - execution.start.at, 0)
  const started = `started ${new Date(all[0]?.start.at ?? 0).toISOString().slice(0, 16).replace("T", " ")} UTC`
  const resumes = executions > 1 && `resumed ${counted(executions - 1, "time")}`
  const unpriced = totalUsage.cost > 0 ? unpricedModels(state) : []
  const aboutCost = [
    unpriced.length > 0 && `no price for ${listed(unpriced)}`,
    resumes && `the latest resume: ${spending(state.usage) || "nothing"}`,
  ]
  const holds = holdTexts(state, now)
  const steps = [...entries.values()]
  return html`<header>
<h1>${start.name} <span class="badge ${holds.length > 0 ? "warning" : RUN_TONES[state.status]}">${runWord(state)}</span></h1>
<p class="muted">${joined([start.description, `run ${start.runId}`])}</p>
${holds.map((text) => html`<p class="warning">${text}</p>`)}
<dl>${[
    figure("Steps", steps.length, tallyOf(steps)),
    figure("Time", duration(ms), joined([started, resumes], ", ")),
    figure(
      "Tokens",
      shortNumber(tokensOf(totalUsage)),
      `${cachedShare(totalUsage)} of input from the provider's cache`,
    ),
    figure("Cost", costText(totalUsage) || "none", joined(aboutCost, "; ")),
  ]}</dl>
</header>`
}

function result(state: RunState): Content {
  const exact = folded("As the script returned it", block(valueText(state.result)), false, "more")
  return [readable(state.result, state), exact]
}

/** A script that an earlier version accepted may have errors now, and the rest of the page is still worth having. */
function planText({ start: { sources } }: RunState): Promise<string> {
  return restoreScript(sources).then(({ plan, entry }) => tree(plan, entry.path), messageOf)
}
