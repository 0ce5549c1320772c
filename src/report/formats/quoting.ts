import type { Token } from "markdown-it"
import { append } from "../../util/lists.ts"
import { plain } from "../../util/text.ts"
import { codeBlock, type Quoting } from "../result/markdown.ts"
import { commonParser, proseParser } from "../result/parser.ts"

/**
 * For Markdown that another program draws. The text cannot hide or restyle what follows it, add HTML, or have an image
 * fetched.
 */
export const CONTAINED: Quoting = { text: containedLine, prose: containedProse }

/** Code in single backticks stays code, unless it has a mark that a table would read first. */
function containedLine(line: string): string {
  const pieces = plain(line)
    .replace(/\s+/g, " ")
    .trim()
    .split(/((?<!\S)`[^`|]+`(?!`))/)
  const escaped = pieces.map((piece, index) => (index % 2 === 1 ? piece : literal(piece))).join("")
  return escaped.replace(/^[-+=>#]|(?<=^\d+)[.)]/, "\\$&")
}

/** GitHub makes a link of a bare address before it reads backslashes, so `<` is written as an entity. */
function literal(text: string): string {
  return text.replace(new RegExp(`[\`[\\]$]|${MARKS.source}`, "gu"), "\\$&").replaceAll("<", "&lt;")
}

/** Code, an address, a bullet, `**bold**` and a lone `*` need no backslash. */
const NEEDS_NONE = /(`+).+?\1|https?:\/\/\S+|^[ >]*\* |(?<![\w/\\*.])\*\*[^\s/\\*.][^*\n]*\*\*(?![\w/\\*])| \* /
const MARKS = /[\\*~]|&(?=#?\w+;)|(?<![\p{L}\d])_|_(?![\p{L}\d])/u
const PROSE_PIECES = new RegExp(`${NEEDS_NONE.source}|(${MARKS.source})`, "gmu")

/** A block stays Markdown if, with backslashes, every parser would read it as the page does. Any other is the page's HTML. */
function containedProse(markdown: string): string {
  const source = plain(markdown)
  const lines = source.split("\n")
  const blocks = new Map<Token, Token[]>()
  let first: Token | undefined
  for (const token of proseParser.parse(source, {})) {
    if (token.level === 0 && token.nesting >= 0) first = token
    if (first) append(blocks, first, token)
  }
  const texts = [...blocks].map(([{ type, content, info, map }, tokens]) => {
    if (type === "fence" || type === "code_block") return codeBlock(content, /^[\w+#-]*/.exec(info.trim())?.[0])
    const written = lines.slice(map?.[0], map?.[1]).join("\n").trimEnd()
    const escaped = written.replace(PROSE_PIECES, (piece, _, mark) => (mark ? `\\${mark}` : piece))
    const html = proseParser.renderer.render(tokens, proseParser.options, {})
    // As an item of a list, a block that starts with white space would move the item's margin.
    const isRisky = /^\s|^$|<(?!https?:\/\/)[a-z/!?]|!\[|\]:|\]\((?!https?:\/\/)|```|~~~|\$\$|\t/i.test(written)
    if (!isRisky && commonParser.render(escaped) === html) return escaped
    // On one line, since an empty line would end the HTML.
    return `<div>${html.trimEnd().replaceAll("\n", "&#10;")}</div>`
  })
  // HTML needs a line of its own, and an empty one to end it.
  return texts.join("\n\n") + (texts.at(-1)?.startsWith("<div>") ? "\n" : "")
}
