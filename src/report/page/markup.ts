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

export const bullets = (items: Content[]) =>
  items.length > 0 && html`<ul>${items.map((item) => html`<li>${item}</li>`)}</ul>`
