// Only the page and `--format` load this file.
import MarkdownIt, { type MarkdownIt as Parser } from "markdown-it"

/** Raw HTML stays text, as the parser has it by default. So does a link to anything but the web or mail. */
function restricted(parser: Parser): Parser {
  parser.validateLink = (url) => /^(https?:\/\/|mailto:)/i.test(url)
  // `README.md` and `main.py` are files here, and not sites.
  parser.linkify.set({ fuzzyLink: false, fuzzyEmail: false })
  return parser
}

/** An image becomes a link. A line such as `[1]: https://…` is shown, since a report cites its sources that way. */
export const proseParser = restricted(new MarkdownIt({ linkify: true, breaks: true }).disable(["image", "reference"]))

/** For a title or another short text, where `*` and `_` are more often code than emphasis. */
export const lineParser = restricted(new MarkdownIt("zero", { linkify: true }).enable(["backticks", "linkify"]))
