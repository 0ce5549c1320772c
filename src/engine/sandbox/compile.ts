import type { AnyNode, Pattern, Program } from "acorn"
import { fullAncestor } from "acorn-walk"

/** The guest's lineage, as compiled code finds it. */
export const LINEAGE = "$$lineage"

/** Added code stands between two comments, with what it replaces in the first, so that the guest can undo it. */
const marked = (code: string, replaced = "") => ` /*$$<${replaced}*/${code}/*$$>*/`
const CLOSING = " /*$$<*/)"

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
  edits.sort((a, b) => a.start - b.start || Number(b.text.startsWith(CLOSING)) - Number(a.text.startsWith(CLOSING)))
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
  return { code: [code, "})(args)", ...imports.map(({ start, end }) => source.slice(start, end))].join("\n;"), edits }
}

function entryEdits(source: string, ast: Program): Edit[] {
  // `const args` needs a scope inside the parameter's, but `var args` must share it.
  const isVar = (node: AnyNode) =>
    node.type === "VariableDeclaration" &&
    node.kind === "var" &&
    /^var\s+args\b/.test(source.slice(node.start, node.end))
  const text = `export default (args) => (async (${ast.body.some(isVar) ? "args" : ""}) => {`
  const edits = [{ start: 0, end: source.startsWith("#!") ? 2 : 0, text }]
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

/** Lets the guest see each `await`, and each promise that is not awaited at once. */
function lineageEdits(ast: Program): Edit[] {
  const edits: Edit[] = []
  fullAncestor(ast, (node: AnyNode, _state, ancestors: AnyNode[]) => {
    const parent = ancestors.at(-2)
    const target =
      parent?.type === "VariableDeclarator" ? parent.id : parent?.type === "AssignmentExpression" ? parent.left : null
    if (node.type === "AwaitExpression") {
      const names = JSON.stringify(target && namesIn(target))
      edits.push({
        start: node.start,
        end: node.start + "await".length,
        text: marked(`${LINEAGE}.resume(${LINEAGE}.pause(`, "await"),
      })
      edits.push({ start: node.end, end: node.end, text: marked(`), await ${LINEAGE}.held, ${names})`) })
    }
    const wrapper = parent && wrapperFor(node, parent)
    if (!wrapper) return
    edits.push({ start: node.start, end: node.start, text: marked(`${LINEAGE}.${wrapper}(`) })
    edits.push({ start: node.end, end: node.end, text: marked(")") })
  })
  return edits
}

/** A call's promise may be kept for a later `await`, or dropped, as `forEach` drops those of an async callback. */
function wrapperFor(node: AnyNode, parent: AnyNode): "keep" | "drop" | "dropping" | undefined {
  const callee = parent.type === "CallExpression" && parent.callee !== node ? parent.callee : undefined
  const method = callee?.type === "MemberExpression" && callee.property.type === "Identifier" && callee.property.name
  if (method === "forEach" && "async" in node && node.async) return "dropping"
  if (node.type !== "CallExpression") return undefined
  if (parent.type === "ExpressionStatement") return "drop"
  const isStored = /^(VariableDeclarator|AssignmentExpression|ArrayExpression|Property|ForOfStatement)$/.test(
    parent.type,
  )
  return isStored || method === "push" || method === "set" ? "keep" : undefined
}

function namesIn(target: Pattern): string | (string | null)[] | null {
  const nameOf = (part: Pattern | null) => (part?.type === "Identifier" ? part.name : null)
  return target.type === "ArrayPattern" ? target.elements.map(nameOf) : nameOf(target)
}
