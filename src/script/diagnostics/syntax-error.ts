import type { Position } from "../script.ts"
import { diagnose } from "./catalogue.ts"
import type { Diagnostic } from "./diagnostic.ts"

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
  const problem = message.replace(/ \(\d+:\d+\)$/, "")
  const ending = offset >= text.trimEnd().length ? "The file ends too early: close the bracket left open." : undefined
  return diagnose("syntax", position, problem, FIXES.find(([pattern]) => pattern.test(problem))?.[1] ?? ending)
}
