import type { AnyNode, Identifier, Literal, Pattern, Program } from "acorn"
import { fullAncestor } from "acorn-walk"
import type { Position, SourceFile } from "../script.ts"
import { positionAt } from "./source.ts"

export type NodeOf<T extends AnyNode["type"]> = Extract<AnyNode, { type: T }>
export type FunctionNode = NodeOf<"FunctionDeclaration" | "FunctionExpression" | "ArrowFunctionExpression">

/** A declared name. */
export interface Binding {
  /** What it was declared to be, if the declaration says. */
  value?: AnyNode | undefined
  /** `name` is `*` for the whole module. */
  imported?: { from: AnyNode; name: string }
  /** The function or block that declares it. */
  scope?: AnyNode
  references: Identifier[]
  reassigned: boolean
}

const BLOCK = /^(Program|BlockStatement|StaticBlock|SwitchStatement|For(In|Of)?Statement)$/

export function isFunction(node: AnyNode | undefined): node is FunctionNode {
  return node !== undefined && "params" in node
}

export function nameOf(node: Identifier | Literal): string {
  return node.type === "Identifier" ? node.name : String(node.value)
}

/** The names that a pattern declares. */
export function namesIn(pattern: Pattern | null | undefined): Identifier[] {
  switch (pattern?.type) {
    case "Identifier":
      return [pattern]
    case "ObjectPattern":
      return pattern.properties.flatMap((part) => namesIn(part.type === "Property" ? part.value : part))
    case "ArrayPattern":
      return pattern.elements.flatMap(namesIn)
    case "AssignmentPattern":
      return namesIn(pattern.left)
    case "RestElement":
      return namesIn(pattern.argument)
    default:
      return []
  }
}

/** The syntax trees of a script's files, with each name linked to its declaration. */
export class Scopes {
  readonly files: SourceFile[]
  readonly #parents = new Map<AnyNode, AnyNode | undefined>()
  readonly #byType = new Map<string, AnyNode[]>()
  readonly #scopes = new Map<AnyNode, Map<string, Binding>>()
  readonly #bindings = new Map<AnyNode, Binding>()
  readonly #roots = new Map<AnyNode, SourceFile>()
  /** Uses of names that no file declares. */
  readonly globals: Identifier[] = []

  constructor(files: SourceFile[]) {
    this.files = files
    for (const file of files) {
      this.#roots.set(file.ast, file)
      fullAncestor(file.ast, (node: AnyNode, _state, ancestors: AnyNode[]) => {
        this.#parents.set(node, ancestors[ancestors.length - 2])
        if (!this.#byType.get(node.type)?.push(node)) this.#byType.set(node.type, [node])
        this.#declareFrom(node, ancestors)
      })
    }
    for (const identifier of this.all("Identifier")) if (!this.#bindings.has(identifier)) this.#link(identifier)
  }

  all<T extends AnyNode["type"]>(...types: T[]): NodeOf<T>[] {
    const none: AnyNode[] = []
    return none.concat(...types.map((type) => this.#byType.get(type) ?? none)) as NodeOf<T>[]
  }

  parentOf(node: AnyNode): AnyNode | undefined {
    return this.#parents.get(node)
  }

  /** The node itself or the nearest one around it that passes the test. */
  around(node: AnyNode | undefined, test: (node: AnyNode) => boolean): AnyNode | undefined {
    let at = node
    while (at && !test(at)) at = this.#parents.get(at)
    return at
  }

  bindingOf(node: AnyNode | null | undefined): Binding | undefined {
    return node ? this.#bindings.get(node) : undefined
  }

  topLevel(program: Program, name: string): Binding | undefined {
    return this.#scopes.get(program)?.get(name)
  }

  namesVisibleAt(node: AnyNode): string[] {
    const parent = this.#parents.get(node)
    return [...(this.#scopes.get(node)?.keys() ?? []), ...(parent ? this.namesVisibleAt(parent) : [])]
  }

  fileOf(node: AnyNode): SourceFile {
    const file = this.#roots.get(this.around(node, ({ type }) => type === "Program") ?? node)
    if (!file) throw new Error(`This ${node.type} is in none of the script's files`)
    return file
  }

  positionOf(node: AnyNode): Position {
    return positionAt(this.fileOf(node), node.start)
  }

  textOf(node: AnyNode): string {
    return this.fileOf(node).text.slice(node.start, node.end)
  }

  isWritten(node: AnyNode): boolean {
    const parent = this.#parents.get(node)
    if (!parent || parent.type === "BinaryExpression" || parent.type === "LogicalExpression") return false
    if ("left" in parent) return parent.left === node
    if (parent.type === "UnaryExpression") return parent.operator === "delete"
    return /^(UpdateExpression|ArrayPattern|ObjectPattern|RestElement)$/.test(parent.type)
  }

  #declareFrom(node: AnyNode, ancestors: AnyNode[]) {
    const block = () => ancestors.findLast(({ type }) => BLOCK.test(type)) ?? node
    if (isFunction(node)) {
      if (node.id) this.#declare(node.id, node.type === "FunctionDeclaration" ? block() : node, { value: node })
      for (const param of node.params) this.#declare(param, node)
    } else if (node.type === "VariableDeclaration") {
      const scope = node.kind === "var" ? (ancestors.findLast(isFunction) ?? ancestors[0] ?? node) : block()
      for (const { id, init } of node.declarations) this.#declare(id, scope, { value: init ?? undefined })
    } else if (node.type === "ClassDeclaration" || node.type === "ClassExpression") {
      this.#declare(node.id, node.type === "ClassDeclaration" ? block() : node)
    } else if (node.type === "CatchClause") {
      this.#declare(node.param, node)
    } else if (node.type === "ImportDeclaration") {
      for (const each of node.specifiers) {
        const whole = each.type === "ImportDefaultSpecifier" ? "default" : "*"
        const name = each.type === "ImportSpecifier" ? nameOf(each.imported) : whole
        this.#declare(each.local, block(), { imported: { from: node, name } })
      }
    }
  }

  #declare(pattern: Pattern | null | undefined, scope: AnyNode, known: Partial<Binding> = {}) {
    for (const identifier of namesIn(pattern)) {
      const names = this.#scopes.get(scope) ?? new Map<string, Binding>()
      const binding = {
        ...(identifier === pattern && known),
        scope,
        references: [],
        reassigned: names.has(identifier.name),
      }
      this.#scopes.set(scope, names.set(identifier.name, binding))
      this.#bindings.set(identifier, binding)
    }
  }

  #link(identifier: Identifier) {
    if (this.#parents.get(identifier)?.type === "ExportAllDeclaration") return
    const scope = this.around(identifier, (node) => this.#scopes.get(node)?.has(identifier.name) === true)
    const binding = scope && this.#scopes.get(scope)?.get(identifier.name)
    if (!binding) return void this.globals.push(identifier)
    this.#bindings.set(identifier, binding)
    binding.references.push(identifier)
    binding.reassigned ||= this.isWritten(identifier)
  }
}
