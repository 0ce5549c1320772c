import type { AnyNode, Pattern, Program } from "acorn"
import { fullAncestor } from "acorn-walk"

/** The guest's lineage, as compiled code finds it. */
export const LINEAGE = "$$lineage"

/** Replaces the text from `start` to `end`. Lines stay where they were. */
export interface Edit {
  start: number
  end: number
  text: string
}

/**
 * Turns a file into a module for QuickJS. An entry becomes a function of `args`, since a module cannot `return`.
 * The edits come back in order, for finding a place in the source again.
 */
export function compile(source: string, ast: Program, isEntry: boolean): { code: string; edits: Edit[] } {
  const edits = [...(isEntry ? entryEdits(source, ast) : []), ...lineageEdits(ast)]
  // At one offset, what ends an inner node must come before what starts the next.
  edits.sort((a, b) => a.start - b.start || Number(!a.text.startsWith(")")) - Number(!b.text.startsWith(")")))
  let code = ""
  let offset = 0
  for (const edit of edits) {
    edit.text += "\n".repeat(source.slice(edit.start, edit.end).split("\n").length - 1)
    code += source.slice(offset, edit.start) + edit.text
    offset = edit.end
  }
  code += source.slice(offset)
  if (!isEntry) return { code, edits }
  const imports = ast.body.filter((node) => node.type === "ImportDeclaration")
  return { code: [code, "})()", ...imports.map(({ start, end }) => source.slice(start, end))].join("\n;"), edits }
}

function entryEdits(source: string, ast: Program): Edit[] {
  const edits = [{ start: 0, end: source.startsWith("#!") ? 2 : 0, text: "export default (args) => (async () => {" }]
  if (source.startsWith("#!")) edits.push({ start: 2, end: 2, text: "//" })
  for (const node of ast.body) {
    if (!/^(Import|Export)/.test(node.type)) continue
    const declaration = "declaration" in node ? node.declaration : undefined
    if (!declaration) {
      edits.push({ start: node.start, end: node.end, text: ";" })
    } else if (node.type === "ExportDefaultDeclaration" && !("id" in declaration && declaration.id)) {
      const keywords = /^export[\s\S]*?default/.exec(source.slice(node.start, declaration.start))?.[0] ?? ""
      edits.push({ start: node.start, end: node.start + keywords.length, text: ";const $$default =" })
      edits.push({ start: node.end, end: node.end, text: ";" })
    } else {
      edits.push({ start: node.start, end: declaration.start, text: ";" })
    }
  }
  return edits
}

/** Lets the guest see each `await`, and each promise that is kept for a later one. */
function lineageEdits(ast: Program): Edit[] {
  const edits: Edit[] = []
  fullAncestor(ast, (node: AnyNode, _state, ancestors: AnyNode[]) => {
    const parent = ancestors.at(-2)
    const target =
      parent?.type === "VariableDeclarator" ? parent.id : parent?.type === "AssignmentExpression" ? parent.left : null
    const end = (text: string) => edits.push({ start: node.end, end: node.end, text })
    if (node.type === "AwaitExpression") {
      edits.push({ start: node.start, end: node.start + "await".length, text: `${LINEAGE}.resume(${LINEAGE}.pause(` })
      end(`), await ${LINEAGE}.held, ${JSON.stringify(target && namesIn(target))})`)
    } else if (node.type === "CallExpression" && (target || isStored(node, parent))) {
      edits.push({ start: node.start, end: node.start, text: `${LINEAGE}.keep(` })
      end(")")
    }
  })
  return edits
}

/** Whether a value goes into a list or an object, or is gone through by a `for`. */
function isStored(node: AnyNode, parent: AnyNode | undefined): boolean {
  if (parent?.type !== "CallExpression") return /^(ArrayExpression|Property|ForOfStatement)$/.test(parent?.type ?? "")
  const { callee } = parent
  const method = callee.type === "MemberExpression" && callee.property.type === "Identifier" && callee.property.name
  return node !== callee && (method === "push" || method === "set")
}

function namesIn(target: Pattern): string | (string | null)[] | null {
  const nameOf = (part: Pattern | null) => (part?.type === "Identifier" ? part.name : null)
  return target.type === "ArrayPattern" ? target.elements.map(nameOf) : nameOf(target)
}
