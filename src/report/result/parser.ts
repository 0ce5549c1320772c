// Only the page and `--format` load this file.
import MarkdownIt, { type MarkdownIt as Parser, type Token } from "markdown-it"

/** Raw HTML stays text, as the parser has it by default. So does a link to anything but the web or mail. */
function restricted(parser: Parser): Parser {
  parser.validateLink = (url) => /^(https?:\/\/|mailto:)/i.test(url)
  // `README.md` and `main.py` are files here, and not sites.
  parser.linkify.set({ fuzzyLink: false, fuzzyEmail: false })
  return parser
}

/**
 * An image becomes a link. A line such as `[1]: https://…` is shown, since a report cites its sources that way.
 * Models write names, globs and Windows paths with no backticks, so `\\`, `&`, `~`, `_` and `*` are shown as typed.
 */
export const proseParser = restricted(
  new MarkdownIt({ linkify: true, breaks: true }).disable(["image", "reference", "escape", "entity", "strikethrough"]),
)
proseParser.core.ruler.after("inline", "only_bold", ({ tokens }) => {
  for (const { children } of tokens) keepOnlyBold(children ?? [])
})

/** Gives its marks back to all emphasis but `**bold**` that is no part of a word or a path. */
function keepOnlyBold(tokens: Token[]): void {
  const opened: number[] = []
  const written = (part: Token[]) =>
    part.map(({ type, content, markup }) => (type === "text" ? content : markup || " "))
  for (const [end, close] of tokens.entries()) {
    if (close.tag !== "em" && close.tag !== "strong") continue
    if (close.nesting > 0) opened.push(end)
    if (close.nesting > 0) continue
    const start = opened.pop() ?? 0
    const [before, inside, after] = [
      written(tokens.slice(Math.max(0, start - 2), start)).join(""),
      written(tokens.slice(start + 1, end)).join(""),
      written(tokens.slice(end + 1, end + 3)).join(""),
    ]
    const isInCode = /[\w/\\*.]/.test(before.slice(-1)) || /^[\w/\\*]/.test(after) || /^[/\\*.]|[/\\*]$/.test(inside)
    if (close.markup === "**" && !isInCode) continue
    for (const mark of [tokens[start] as Token, close])
      Object.assign(mark, { type: "text", tag: "", nesting: 0, content: mark.markup })
  }
}

/** Reads what `--format markdown` writes as other programs do. */
export const commonParser = restricted(new MarkdownIt({ linkify: true, breaks: true }))

/** For a title or another short text, where `*` and `_` are more often code than emphasis. */
export const lineParser = restricted(new MarkdownIt("zero", { linkify: true }).enable(["backticks", "linkify"]))
