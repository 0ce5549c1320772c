import type { AnyNode } from "acorn"
import { diagnose, warning } from "../diagnostics/catalogue.ts"
import type { Diagnostic } from "../diagnostics/diagnostic.ts"
import type { Reader } from "../parse/reader.ts"
import { isFunction } from "../parse/scope.ts"
import type { Reach } from "./reach.ts"

const BREAKABLE = /^(While|DoWhile|For|ForIn|ForOf|Switch)Statement$/

/** Loops with a constant condition that nothing leaves. */
export function* checkLoops(reader: Reader, reach: Reach): Iterable<Diagnostic> {
  const loops = reader
    .all("WhileStatement", "DoWhileStatement", "ForStatement")
    .filter(({ test }) => !test || (test.type === "Literal" && test.value))
  if (loops.length === 0) return

  /** The nodes around any of `nodes`, up to and with the first at which each one `ends`. */
  function enclosing<T extends AnyNode>(nodes: T[], ends: (at: AnyNode, node: T) => boolean): Set<AnyNode> {
    const found = new Set<AnyNode>()
    for (const node of nodes) reader.around(node, (at) => found.add(at) && (isFunction(at) || ends(at, node)))
    return found
  }

  const left = enclosing(
    reader.all("BreakStatement", "ContinueStatement", "ReturnStatement", "ThrowStatement", "YieldExpression"),
    (at, exit) => "label" in exit && !exit.label && (exit.type === "ContinueStatement" || BREAKABLE.test(at.type)),
  )
  // A call may throw, and a loop of steps may be meant to run until the budget is spent.
  const calling = enclosing(reader.all("CallExpression", "NewExpression", "AwaitExpression"), () => false)
  for (const loop of loops) {
    if (left.has(loop)) continue
    const diagnostic = diagnose("endless-loop", reader.positionOf(loop))
    yield calling.has(loop) ? warning(diagnostic) : reach.grade(loop, diagnostic)
  }
}
