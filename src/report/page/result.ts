import type { RunState } from "../../engine/state.ts"
import { plain } from "../../util/text.ts"
import type { Tone } from "../format.ts"
import { type Finding, type Level, placeText, standingOf } from "../result/findings.ts"
import { type Block, bodyOf, layoutOf, type Named } from "../result/layout.ts"
import { lineParser, proseParser } from "../result/parser.ts"
import { block, type Content, frame, html, Markup, table } from "./markup.ts"

const TONES: Record<Level, Tone> = { error: "bad", warning: "warning", note: "muted" }
/** With more findings than this, each starts closed. */
const MAX_OPEN = 10

/** An error's later lines are a code frame or a command's output. */
export function errorText(message: string): Content {
  const [first = "", ...rest] = plain(message).split("\n")
  return [line(first), rest.length > 0 && frame(rest.join("\n"))]
}

/** A result or an answer, laid out for reading. */
export function readable(value: unknown, state: RunState): Markup {
  const { lead, findings, fields } = layoutOf(value, state)
  return html`<div class="result">${[
    lead && draw(lead),
    findings && html`<h3>${findings.title}</h3>`,
    findings?.list.map((finding) => findingItem(finding, findings.list.length <= MAX_OPEN)),
    fields.length > 0 && draw({ type: "fields", fields }),
  ]}</div>`
}

function findingItem(finding: Finding, isOpen: boolean): Markup {
  const { number, severity = "unrated", level, title } = finding
  const proof = standingOf(finding)
  const head = html`${`${number}.`} <span class="badge ${TONES[level]}">${severity}</span> <b>${line(title)}</b>
${proof && html`<span class="badge ${proof === "proved" ? "busy" : "muted"}">${proof}</span>`}
<code class="place muted">${placeText(finding)}</code>`
  const body = bodyOf(finding).map(draw)
  if (body.length === 0) return html`<div class="finding">${head}</div>`
  return html`<details class="finding"${isOpen && " open"}><summary>${head}</summary>${body}</details>`
}

/** A link's `%E2%80%AE` becomes a control character only when it is parsed. */
export const line = (text: string) => new Markup(plain(lineParser.renderInline(plain(text))))
const prose = (text: string) =>
  new Markup(plain(proseParser.render(plain(text))).replace(/<table>.*?<\/table>/gs, '<div class="scroll">$&</div>'))

function draw(shown: Block): Content {
  switch (shown.type) {
    case "text":
      return line(shown.text)
    case "prose":
      return html`<div class="prose">${prose(shown.text)}</div>`
    case "code":
      return block(shown.text)
    case "list":
      return html`<ul>${shown.items.map((item) => html`<li>${draw(item)}</li>`)}</ul>`
    case "fields":
      return html`<div class="fields">${shown.fields.map(field)}</div>`
    case "table":
      return table(
        shown.head,
        shown.rows.map((cells) => cells.map(line)),
      )
  }
}

function field([name, shown]: Named): Markup {
  const isWide = shown.type === "table" || ("text" in shown && shown.text.includes("\n"))
  return html`<div class="${isWide ? "field wide" : "field"}"><span class="muted">${name}</span><div>${draw(shown)}</div></div>`
}
