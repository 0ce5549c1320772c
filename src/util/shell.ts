import { forEachChild, parse, type SyntaxNode } from "unbash"

/** Every node of a shell script, those in its substitutions too. */
export function nodesIn(script: string): SyntaxNode[] {
  const found: SyntaxNode[] = []
  function visit(node: SyntaxNode): void {
    found.push(node)
    forEachChild(node, visit)
  }
  visit(parse(script))
  return found
}
