import type { AnyNode, Program } from "acorn"
import { full } from "acorn-walk"
import type { Wrappers } from "./wrappers.ts"

/** Added code stands between two comments, with what it replaces in the first, so that the guest can undo it. */
const marked = (code: string, replaced = "") => ` /*$$<${replaced}*/${code}/*$$>*/`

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
export function compile(
  source: string,
  ast: Program,
  isEntry: boolean,
  wrappers: Wrappers,
): { code: string; edits: Edit[] } {
  const { openings, closings } = wrapperEdits(ast, isEntry, wrappers)
  // At one offset, what ends a node comes before what starts the next, and an outer node starts before an inner one.
  const edits = [...closings, ...(isEntry ? entryEdits(source, ast) : []), ...openings.reverse()]
  edits.sort((a, b) => a.start - b.start)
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
  const text = `import.meta.main = true; export default (args) => (async (${ast.body.some(isVar) ? "args" : ""}) => {`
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

/** Both lists have inner nodes first. */
function wrapperEdits(ast: Program, isEntry: boolean, wrappers: Wrappers) {
  const openings: Edit[] = []
  const closings: Edit[] = []
  full(ast, (node: AnyNode) => {
    const { start, end } = node
    for (const { before, after, replacesWord = "", replacesDot } of wrappers.of(node, isEntry)) {
      const dot = replacesDot ? "." : ""
      openings.push({ start, end: start + replacesWord.length, text: marked(before, replacesWord) })
      closings.push({ start: end, end: end + dot.length, text: marked(after, dot) })
    }
  })
  return { openings, closings }
}
