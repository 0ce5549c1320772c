import { forEachChild, parse, type SyntaxNode } from "unbash"
import { UserError } from "../../util/errors.ts"

const quoted = (word: string) => `'${word.replaceAll("'", `'\\''`)}'`
const quote = (word: string) => (/^[\w./@:+-]+$/.test(word) ? word : quoted(word))

/** Stands for a value while the template is parsed. To the shell it is plain text, and no part of a name. */
const STAND_IN = "%"
/** The nodes that hold a command's text. */
const TEXT = ["Word", "Literal", "SingleQuoted"]
/** Inside these, no quoting keeps a value from being read as code. */
const UNSAFE: Partial<Record<SyntaxNode["type"], string>> = {
  AnsiCQuoted: "$'…'",
  ArithmeticCommand: "((…))",
  ArithmeticExpansion: "$((…))",
  ArithmeticFor: "for ((…))",
  HereDoc: "a here-document",
  HereDocBody: "a here-document",
  ParameterExpansion: "the braces of a variable",
  TestCommand: "[[ … ]]",
}

/** Joins a tagged template so that each value stays literal text, inside the template's own quotes too. */
export function quoteCommand(pieces: string[], values: string[][]): string {
  if (values.length === 0) return pieces.join("")
  let template = ""
  const offsets = pieces.map((piece, index) => {
    const offset = template.length + piece.length
    template += values[index]?.length ? piece + STAND_IN : piece
    return offset
  })
  const script = parse(template)
  return pieces
    .map((piece, index) => {
      const words = values[index]
      if (!words?.length) return piece
      const around = nodesAt(script, offsets[index] as number)
      const unsafe = whereUnsafe(around, template.slice(0, offsets[index]))
      if (unsafe) {
        throw new UserError(
          `sh\`…\` cannot safely quote a value ${unsafe}. Assign it first, as in sh\`name=\${value}; … "$name"\`.`,
        )
      }
      if (around.at(-1)?.type === "SingleQuoted") return `${piece}'${quoted(words.join(" "))}'`
      if (around.at(-2)?.type === "DoubleQuoted") return `${piece}"${quoted(words.join(" "))}"`
      return piece + (/\$\w+$/.test(piece) ? "''" : "") + words.map(quote).join(" ")
    })
    .join("")
}

/** The nodes that a character is in, outermost first. */
function nodesAt(node: SyntaxNode, offset: number): SyntaxNode[] {
  const inner: SyntaxNode[] = []
  forEachChild(node, (child) => {
    if (inner.length === 0) inner.push(...nodesAt(child, offset))
  })
  return inner.length > 0 || (node.pos <= offset && offset < node.end) ? [node, ...inner] : []
}

function whereUnsafe(around: SyntaxNode[], before: string): string | undefined {
  for (const [depth, node] of around.entries()) {
    if (UNSAFE[node.type]) return `in ${UNSAFE[node.type]}`
    if (node.type === "CommandExpansion" && node.text.startsWith("`")) return "in backticks"
    if (node.type === "LocaleString") return 'in $"…"'
    if (node.type === "Assignment" && node.index && node.index === around[depth + 1]) return "in an index"
  }
  const innermost = around.at(-1)?.type ?? ""
  if (!TEXT.includes(innermost)) return "in a comment, or outside any word"
  // With an odd number of backslashes, or a dollar sign that has none, the value's opening quote would not be one.
  if (innermost !== "SingleQuoted" && /(?<!\\)(\\\\)*[\\$]$/.test(before)) return `after "${before.at(-1)}"`
  const [error] = around.flatMap((node) => (node.type === "Script" && node.errors) || [])
  return error && `in a command with a syntax error (${error.message})`
}
