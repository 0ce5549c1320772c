import { type AnyNode, parse, type Token } from "acorn"
import { diagnose } from "../diagnostics/catalogue.ts"
import { ScriptError, type Source } from "../diagnostics/diagnostic.ts"
import { explainSyntaxError } from "../diagnostics/syntax-error.ts"
import type { Position, SourceFile } from "../script.ts"
import { MAX_DECLARATIONS, MAX_DEPTH, MAX_TOKENS } from "./limits.ts"
import { tooLarge } from "./read.ts"

const lineStarts = new WeakMap<Source, number[]>()

/** Only an entry may `return` at its top level. Throws a `ScriptError`. */
export function parseSource(source: Source, isEntry: boolean): SourceFile {
  const tooDeep = (offset: number) =>
    new ScriptError([diagnose("too-deep", positionAt(source, offset), MAX_DEPTH)], [source])
  try {
    const options = { ecmaVersion: "latest", sourceType: "module", allowReturnOutsideFunction: isEntry } as const
    const ast = parse(source.text, { ...options, onToken: sizeGuard(source) })
    const deep = findTooDeep(ast, 0)
    if (deep) throw tooDeep(deep.start)
    return { path: source.path, text: source.text, ast, imports: {} }
  } catch (error) {
    if (error instanceof RangeError) throw tooDeep(0)
    if (!(error instanceof SyntaxError && "pos" in error)) throw error
    const offset = Number(error.pos)
    if (error.message.includes("stack space")) throw tooDeep(offset)
    throw new ScriptError(
      [explainSyntaxError(error.message, source.text, offset, positionAt(source, offset))],
      [source],
    )
  }
}

function sizeGuard({ path, text }: Source): (token: Token) => void {
  let [tokens, declarations] = [0, 0]
  return ({ start, end }) => {
    if (/^(const|let|var|function|class)$/.test(text.slice(start, Math.min(end, start + 9)))) declarations++
    if (++tokens > MAX_TOKENS || declarations > MAX_DECLARATIONS) throw tooLarge(path)
  }
}

/** Every later walk of the tree relies on this for its stack. A long prompt joined with `+` is deep but harmless. */
function findTooDeep(node: AnyNode, depth: number): AnyNode | undefined {
  if (depth > MAX_DEPTH) return node
  const below = depth + (node.type === "BinaryExpression" ? 0.25 : 1)
  for (const key in node) {
    const value = Reflect.get(node, key)
    const found = Array.isArray(value) ? firstTooDeep(value, below) : value?.type && findTooDeep(value, below)
    if (found) return found
  }
  return undefined
}

function firstTooDeep(nodes: (AnyNode | null)[], depth: number): AnyNode | undefined {
  let found: AnyNode | undefined
  for (const node of nodes) found ??= node ? findTooDeep(node, depth) : undefined
  return found
}

export function positionAt(source: Source, offset: number): Position {
  const starts = lineStarts.get(source) ?? [0, ...Array.from(source.text.matchAll(/\n/g), ({ index }) => index + 1)]
  lineStarts.set(source, starts)
  let low = 0
  for (let high = starts.length; high - low > 1; ) {
    const middle = (low + high) >> 1
    if ((starts[middle] ?? 0) <= offset) low = middle
    else high = middle
  }
  return { file: source.path, line: low + 1, column: offset - (starts[low] ?? 0) + 1 }
}
