import stringWidth from "string-width"
import { plain } from "../../util/text.ts"

/** HTML that this program wrote. Any other value that goes into `html` is text. */
export class Markup {
  readonly source: string

  constructor(source: string) {
    this.source = source
  }
}

export type Content = Markup | string | number | false | undefined | Content[]

export function html(pieces: TemplateStringsArray, ...values: Content[]): Markup {
  return new Markup(pieces.map((piece, index) => piece + sourceOf(values[index])).join(""))
}

function sourceOf(content: Content): string {
  if (content instanceof Markup) return content.source
  if (Array.isArray(content)) return content.map(sourceOf).join("")
  if (content === false || content === undefined) return ""
  return plain(String(content)).replace(/[&<>"']/g, (mark) => `&#${mark.charCodeAt(0)};`)
}

/** A browser drops the newline that follows `<pre>`, so the text keeps its own. */
export const block = (text: Content) => html`<pre>\n${text}</pre>`

/** An error or a command's output. Its lines wrap, but for a line of `^` and the one that it points into. */
export function frame(text: string): Markup {
  const lines = text.split("\n")
  const points = (line = "") => /^[\s|~]*\^/.test(line)
  const drawn = lines.map((line, at) =>
    points(line) || points(lines[at + 1]) ? html`<span class="columns-kept">${inCells(line)}</span>\n` : `${line}\n`,
  )
  return block(drawn)
}

/** No font is sure to make a Chinese character twice as wide as a letter. */
const inCells = (line: string) =>
  line
    .split(/(\P{ASCII})/u)
    .map((piece, at) => (at % 2 === 1 && stringWidth(piece) === 2 ? html`<span class="double">${piece}</span>` : piece))

export const folded = (summary: Content, content: Content, isOpen = false, style = "") =>
  html`<details class="${style}"${isOpen && " open"}><summary>${summary}</summary>${content}</details>`

export function table(head: string[], rows: Content[][], style = "scroll"): Markup {
  const body = rows.map((cells) => html`<tr>${cells.map((cell) => html`<td>${cell}</td>`)}</tr>`)
  return html`<div class="${style}"><table><tr>${head.map((name) => html`<th>${name}</th>`)}</tr>${body}</table></div>`
}

export const bullets = (items: Content[]) =>
  items.length > 0 && html`<ul>${items.map((item) => html`<li>${item}</li>`)}</ul>`
