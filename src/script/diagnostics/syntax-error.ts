import type { Position } from "../script.ts"
import { diagnose } from "./catalogue.ts"
import type { Diagnostic } from "./diagnostic.ts"

/** Each pattern is tried on the line, with `¦` where the parser gave up. */
const TYPESCRIPT: [RegExp, string][] = [
  [/^\s*(export\s+)?¦?(interface|enum|type|declare|namespace|abstract)\s+¦?[\w$]/, "This declaration"],
  [/\b(import|export)\s+¦?type\b|\{\s*type\s+¦\w/, "A type import"],
  [/\b(const|let|var)\s+([\w$]+|\{.*\}|\[.*\])\s*¦:/, "A type annotation"],
  [/\(([^(){}]*,)?\s*(\.\.\.)?([\w$]+|\{[^()]*\})\s*(¦\??|\?¦):.*(\)\s*(=>|\{|:)|,$)/, "A type annotation"],
  [/\)\s*¦:\s*[\w${[].*(=>|\{)|^\s*[\w$]+\s*¦:\s*(string|number|boolean)\b/, "A type annotation"],
  [/¦(as|satisfies)\s+[\w${[]/, "A type assertion"],
  [/[\w$)\]]¦!([.[),;]|$)/, "A non-null assertion"],
  [/\bfunction\s+[\w$]+¦<|[\w$]<[\w$, |[\]]*¦[\w$, |[\]]*>\(|[\w$]<[\w$, |[\]]+>\(¦/, "A type parameter"],
  [/¦(private|public|protected|implements)\s+\w|\b(private|public|protected|readonly)\s+¦\w/, "This modifier"],
]

const FIXES: [RegExp, string][] = [
  [/keyword 'await' outside/, "Mark the function around it `async`, as in async () => { … }."],
  [/already been declared/, "Rename one of the two, or drop the second `const` or `let`."],
  [/Unterminated template/, "Close it with a backtick. A backtick inside it is written \\`."],
  [/Unterminated string/, "Close the quote on the same line, or use backticks for text of several lines."],
  [/Unexpected character '[^ -~]/, "Outside text, use ASCII punctuation, such as ' \" ( ) , ; and :."],
  [/'return' outside/, "Only the workflow itself can return. An imported file exports."],
]

/** Turns acorn's message into one that names the likely mistake. */
export function explainSyntaxError(message: string, text: string, offset: number, position: Position): Diagnostic {
  const before = text.slice(offset - Math.min(position.column - 1, 120), offset)
  const [after] = text.slice(offset, offset + 120).split("\n")
  const typescript = TYPESCRIPT.find(([pattern]) => pattern.test(`${before}¦${after}`))
  if (typescript) return diagnose("typescript", position, typescript[1])
  const problem = message.replace(/ \(\d+:\d+\)$/, "")
  const ending = offset >= text.trimEnd().length ? "The file ends too early: close the bracket left open." : undefined
  return diagnose("syntax", position, problem, FIXES.find(([pattern]) => pattern.test(problem))?.[1] ?? ending)
}
