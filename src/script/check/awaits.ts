import type { AnyNode } from "acorn"
import { diagnose, warning } from "../diagnostics/catalogue.ts"
import type { Diagnostic } from "../diagnostics/diagnostic.ts"
import { STEP_GLOBALS } from "../globals.ts"
import { excerpt } from "../parse/literal.ts"
import { keyOf, type Reader } from "../parse/reader.ts"
import { isFunction, type NodeOf } from "../parse/scope.ts"
import type { Reach } from "./reach.ts"

type StepCall = NodeOf<"CallExpression" | "TaggedTemplateExpression">

/** The places that use the value of `node`: itself or, if it is put in a variable that stays as it is, that variable. */
export function usesOf(reader: Reader, node: AnyNode): AnyNode[] {
  const parent = reader.parentOf(node)
  const binding = parent?.type === "VariableDeclarator" ? reader.bindingOf(parent.id) : undefined
  return binding ? (binding.reassigned ? [] : binding.references) : [node]
}

/** Promises that are used as results, or dropped. */
export function* checkAwaits(reader: Reader, reach: Reach): Iterable<Diagnostic> {
  for (const call of reader.all("CallExpression", "TaggedTemplateExpression")) {
    const global = reader.globalCalledBy(call)
    const isStep = STEP_GLOBALS.includes(global ?? "") || (global === "phase" && hasAsyncBody(reader, call))
    if (!isStep && !callsAsyncFunction(reader, call)) continue
    const name = `${global ?? excerpt(reader.textOf(call.type === "CallExpression" ? call.callee : call.tag))}()`
    const parent = reader.parentOf(call)
    const taker = reader.globalCalledBy(parent)
    const misuse = usesOf(reader, call).find((use) => needsResult(reader, use))
    if (misuse) {
      yield reach.grade(misuse, diagnose("missing-await", reader.positionOf(call), name))
    } else if (isStep && parent?.type === "ExpressionStatement") {
      yield warning(diagnose("not-awaited", reader.positionOf(call), name))
    } else if (
      (taker === "when" || taker === "loop") &&
      parent?.type === "CallExpression" &&
      parent.arguments[0] !== call
    ) {
      yield reach.grade(call, diagnose("needs-function", reader.positionOf(call), taker))
    }
  }
}

function hasAsyncBody(reader: Reader, call: StepCall): boolean {
  const last = call.type === "CallExpression" ? call.arguments.at(-1) : undefined
  const body = last && reader.resolve(last)
  return isFunction(body) && (body.async || STEP_GLOBALS.includes(reader.globalCalledBy(body.body) ?? ""))
}

function callsAsyncFunction(reader: Reader, call: StepCall): boolean {
  const target = call.type === "CallExpression" ? reader.resolve(call.callee) : undefined
  return isFunction(target) && target.async && !target.generator
}

function needsResult(reader: Reader, use: AnyNode): boolean {
  const parent = reader.parentOf(use)
  const outer = parent && reader.parentOf(parent)
  switch (parent?.type) {
    case "MemberExpression":
      return parent.object === use && !(String(keyOf(parent)) in Promise.prototype) && !reader.isWritten(parent)
    case "TemplateLiteral":
      return outer?.type !== "TaggedTemplateExpression" || reader.globalCalledBy(outer) === "sh"
    case "BinaryExpression":
      return (
        /^([-+*/%]|[<>]=?)$/.test(parent.operator) || (parent.right.type === "Literal" && parent.right.value !== null)
      )
    case "VariableDeclarator":
      return parent.id.type !== "Identifier"
    case "LogicalExpression":
      return parent.left === use && parent.operator !== "&&" && needsResult(reader, parent)
    case "ForOfStatement":
    case "SpreadElement":
      return true
    case "IfStatement":
    case "WhileStatement":
      return use.type !== "Identifier"
    case "CallExpression": {
      const taker = reader.globalCalledBy(parent) ?? ""
      const isOneOfMany = taker === "parallel" && parent.arguments.length > 1
      return parent.arguments[0] === use && READS_ARGUMENT.test(taker) && !isOneOfMany
    }
    case "Property":
    case "ArrayExpression":
      return isReturnedByScript(reader, parent.type === "Property" ? outer : parent)
    default:
      return false
  }
}

const READS_ARGUMENT =
  /^(agent|sh|parallel|mapParallel|pipeline|String|Number|JSON\.\w+|Object\.(keys|values|entries))$/

function isReturnedByScript(reader: Reader, node: AnyNode | undefined): boolean {
  return node !== undefined && reader.parentOf(node)?.type === "ReturnStatement" && !reader.around(node, isFunction)
}
