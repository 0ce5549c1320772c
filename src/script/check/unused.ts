import type { AnyNode } from "acorn"
import { append } from "../../util/lists.ts"
import { diagnose, warning } from "../diagnostics/catalogue.ts"
import type { Diagnostic } from "../diagnostics/diagnostic.ts"
import { STEP_GLOBALS } from "../globals.ts"
import type { Reader } from "../parse/reader.ts"
import { isFunction } from "../parse/scope.ts"

/** A place that names a function and does not call it. */
const ONLY_NAMES = /^(ExpressionStatement|AwaitExpression|ExportDefaultDeclaration)$/

/** A `main`, an export or the script's only steps, which nothing calls. The run would complete with the work not done. */
export function* checkUnused(reader: Reader): Iterable<Diagnostic> {
  const program = reader.files[0]?.ast
  if (!program) return
  const definitions = new Set(program.body.flatMap(definitionsIn))
  const definitionOf = (node: AnyNode) => reader.around(node, (at) => definitions.has(at)) ?? program
  const owners = new Map([...definitions].map((each) => [reader.bindingOf("id" in each ? each.id : null), each]))

  const named = new Map<AnyNode, AnyNode[]>()
  const withSteps = new Set<AnyNode>()
  const withImports = new Set<AnyNode>()
  const globals = new Set(reader.globals)
  for (const use of reader.all("Identifier")) {
    if (reader.fileOf(use).ast !== program) continue
    const binding = reader.bindingOf(use)
    const parent = reader.parentOf(use)
    const isDeclared = parent && "id" in parent && parent.id === use
    const owner = binding && !isDeclared && !ONLY_NAMES.test(parent?.type ?? "") && owners.get(binding)
    if (owner) append(named, definitionOf(use), owner)
    if (binding?.imported) withImports.add(definitionOf(use))
    if (globals.has(use) && STEP_GLOBALS.includes(use.name)) withSteps.add(definitionOf(use))
  }
  const reachedFrom = (start: AnyNode) => {
    const reached = new Set([start])
    for (const each of reached) for (const next of named.get(each) ?? []) reached.add(next)
    return reached
  }
  const used = reachedFrom(program)
  const unused = [...definitions].filter((each) => !used.has(each))
  const returns = reader.all("ReturnStatement").some((each) => each.argument && !reader.around(each, isFunction))
  const importsToRun = program.body.some((each) => each.type === "ImportDeclaration" && each.specifiers.length === 0)
  const isIdle = !importsToRun && ![...used].some((each) => withSteps.has(each) || withImports.has(each))

  const isExported = (each: AnyNode) => reader.around(each, ({ type }) => type.startsWith("Export")) !== undefined
  const called = new Set([...named.values()].flat())
  const main = unused.find((each) => each.type === "ExportDefaultDeclaration" || isMain(reader, each))
  const likeliest = main ?? unused.findLast((each) => !called.has(each) && isExported(each))
  const stranded = unused.filter((each) => withSteps.has(each))
  const blamed =
    likeliest ?? (stranded.length > 0 ? (unused.findLast((each) => !called.has(each)) ?? stranded[0]) : null)
  if (!blamed) return
  const diagnostic = diagnose("never-called", reader.positionOf(blamed), nameOf(blamed))
  const mainWorks = main && [...reachedFrom(main)].some((each) => withSteps.has(each) || withImports.has(each))
  if (isIdle ? stranded.length > 0 || !returns : mainWorks && !returns) yield diagnostic
  else if (main) yield warning(diagnostic)
}

/** What a top-level statement defines, if defining it runs nothing. */
function definitionsIn(statement: AnyNode): AnyNode[] {
  const declaration = "declaration" in statement ? (statement.declaration ?? statement) : statement
  if (declaration.type === "VariableDeclaration") {
    return declaration.declarations.filter(({ id, init }) => id.type === "Identifier" && init && holdsCode(init))
  }
  if (declaration.type === "FunctionDeclaration" && declaration.id) return [declaration]
  return statement.type === "ExportDefaultDeclaration" && holdsCode(declaration) ? [statement] : []
}

/** A function, or a list or object that has some and runs nothing. */
function holdsCode(node: AnyNode): boolean {
  const parts = partsOf(node)
  return parts.some(isFunction) && parts.every((part) => isFunction(part) || /^(Literal|Identifier)$/.test(part.type))
}

function partsOf(node: AnyNode): AnyNode[] {
  if (node.type === "ArrayExpression") return node.elements.flatMap((each) => (each ? partsOf(each) : []))
  if (node.type === "ObjectExpression") return node.properties.flatMap(partsOf)
  return node.type === "Property" ? partsOf(node.value) : [node]
}

const nameOf = (node: AnyNode) => ("id" in node && node.id?.type === "Identifier" ? node.id.name : undefined)

const isMain = (reader: Reader, node: AnyNode) =>
  nameOf(node) === "main" || reader.parentOf(node)?.type === "ExportDefaultDeclaration"
