import type { AnyNode, Program } from "acorn"
import { type Binding, type NodeOf, nameOf, namesIn, Scopes } from "./scope.ts"

const MAX_HOPS = 50
/** Spreads copy, so without a bound a chain of them would take quadratic memory. */
const MAX_SPREAD = 30
const MUTATORS = /^(push|unshift|pop|shift|splice|sort|reverse|fill)$/

/** The name of a property, where the source spells it out. */
export function keyOf(node: AnyNode | undefined): string | undefined {
  if (node?.type !== "MemberExpression" && node?.type !== "Property") return undefined
  const key = node.type === "Property" ? node.key : node.property
  return key.type === "Literal" || (key.type === "Identifier" && !node.computed) ? nameOf(key) : undefined
}

/** Follows names, imports and properties to the code that they stand for, without running any. */
export class Reader extends Scopes {
  readonly #resolved = new Map<AnyNode, AnyNode>()
  readonly #changeable = new Map<Binding, boolean>()
  readonly #properties = new Map<AnyNode, Properties>()
  readonly #exports = new Map<Program, Map<string, () => AnyNode | undefined>>()
  #hops = 0

  /** The expression, function or module that `node` stands for; `node` itself if the source does not show more. */
  resolve(node: AnyNode): AnyNode {
    const known = this.#resolved.get(node)
    if (known) return known
    const resolved = this.#deeper(() => {
      const next = this.#follow(node)
      return next ? this.resolve(next) : node
    })
    if (resolved) this.#resolved.set(node, resolved)
    return resolved ?? node
  }

  /** The global that is called, such as `agent` or `Promise.all`. */
  globalCalledBy(node: AnyNode | undefined): string | undefined {
    if (node?.type === "TaggedTemplateExpression") return this.#globalName(node.tag)
    return node?.type === "CallExpression" ? this.#globalName(node.callee) : undefined
  }

  propertiesOf(node: AnyNode): Properties {
    const object = this.resolve(node)
    const known = this.#properties.get(object)
    if (known) return known
    const properties: Properties = { values: new Map(), sure: new Set(), complete: false }
    if (object.type !== "ObjectExpression") return properties
    this.#properties.set(object, properties)
    let complete = true
    for (const property of object.properties) {
      const part = this.#deeper(() => this.#partOf(property))
      if (!part?.complete) properties.sure.clear()
      for (const [name, value] of part?.values ?? []) properties.values.set(name, value)
      for (const name of part?.sure ?? []) properties.sure.add(name)
      complete &&= part?.complete === true
    }
    properties.complete = complete
    return properties
  }

  #partOf(property: NodeOf<"ObjectExpression">["properties"][number]): Properties | undefined {
    if (property.type === "SpreadElement") {
      const spread = this.propertiesOf(property.argument)
      return spread.values.size <= MAX_SPREAD ? spread : undefined
    }
    const key = property.kind === "init" ? keyOf(property) : undefined
    return key === undefined
      ? undefined
      : { values: new Map([[key, property.value]]), sure: new Set([key]), complete: true }
  }

  /** The module that an `import` or `export … from` names. */
  moduleOf(node: AnyNode): Program | undefined {
    const specifier = "source" in node && node.source?.type === "Literal" ? String(node.source.value) : ""
    const path = this.fileOf(node).imports[specifier]
    return this.files.find((file) => file.path === path)?.ast
  }

  /** For each name that the module exports, a way to its value. */
  exportsOf(program: Program): Map<string, () => AnyNode | undefined> {
    const known = this.#exports.get(program)
    if (known) return known
    const exported = new Map<string, () => AnyNode | undefined>()
    this.#exports.set(program, exported)
    for (const node of program.body) {
      if (node.type === "ExportDefaultDeclaration") exported.set("default", () => node.declaration)
      if (node.type === "ExportAllDeclaration") {
        const module = this.moduleOf(node)
        if (node.exported) exported.set(nameOf(node.exported), () => module)
        else
          for (const [name, get] of module ? this.exportsOf(module) : []) exported.set(name, exported.get(name) ?? get)
      }
      if (node.type !== "ExportNamedDeclaration") continue
      for (const [name, local] of this.#namesExportedBy(node)) {
        exported.set(name, () => this.#valueOf(node.source ? importOf(node, local) : this.topLevel(program, local)))
      }
    }
    return exported
  }

  #namesExportedBy({ declaration, specifiers }: NodeOf<"ExportNamedDeclaration">): [name: string, local: string][] {
    if (!declaration) return specifiers.map(({ exported, local }) => [nameOf(exported), nameOf(local)])
    const targets = declaration.type === "VariableDeclaration" ? declaration.declarations : [declaration]
    return targets.flatMap(({ id }) => namesIn(id).map(({ name }): [string, string] => [name, name]))
  }

  /** Names can refer to one another in a circle, or in a chain longer than the stack. */
  #deeper<T>(look: () => T): T | undefined {
    if (this.#hops >= MAX_HOPS) return undefined
    this.#hops++
    const found = look()
    this.#hops--
    return found
  }

  #follow(node: AnyNode): AnyNode | undefined {
    if (node.type === "Identifier") return this.#valueOf(this.bindingOf(node))
    if (node.type === "ChainExpression") return node.expression
    if (node.type === "CallExpression")
      return this.#globalName(node.callee, false) === "Object.freeze" ? node.arguments[0] : undefined
    const key = keyOf(node)
    if (node.type !== "MemberExpression" || key === undefined) return undefined
    const object = this.resolve(node.object)
    if (object.type === "Program") return this.exportsOf(object).get(key)?.()
    const properties = object.type === "ObjectExpression" ? this.propertiesOf(object) : undefined
    return properties?.sure.has(key) ? properties.values.get(key) : undefined
  }

  #valueOf(binding: Binding | undefined): AnyNode | undefined {
    if (!binding || binding.reassigned) return undefined
    if (!binding.imported) {
      const isData = binding.value?.type === "ObjectExpression" || binding.value?.type === "ArrayExpression"
      return isData && this.#mayChange(binding) ? undefined : binding.value
    }
    const { from, name } = binding.imported
    const module = this.moduleOf(from)
    return !module || name === "*" ? module : this.#deeper(() => this.exportsOf(module).get(name)?.())
  }

  /** Whether some code writes into the object, or is handed it and could. */
  #mayChange(binding: Binding): boolean {
    const changes = (use: AnyNode): boolean => {
      const parent = this.parentOf(use)
      if (parent?.type === "MemberExpression" && parent.object === use) {
        return this.isWritten(parent) || MUTATORS.test(keyOf(parent) ?? "") || changes(parent)
      }
      if (parent?.type !== "CallExpression" || parent.callee === use || use.type !== "Identifier") return false
      const callee = this.#globalName(parent.callee, false)
      return callee === undefined || /^Object\.(assign|define)/.test(callee)
    }
    const answer = this.#changeable.get(binding) ?? binding.references.some(changes)
    this.#changeable.set(binding, answer)
    return answer
  }

  #globalName(node: AnyNode, followAliases = true): string | undefined {
    const target = followAliases ? this.resolve(node) : node
    const owner = target.type === "MemberExpression" ? target.object : target
    if (owner.type !== "Identifier" || this.bindingOf(owner)) return undefined
    if (owner === target) return owner.name
    return owner.name === "globalThis" ? keyOf(target) : `${owner.name}.${keyOf(target)}`
  }
}

export interface Properties {
  values: Map<string, AnyNode>
  /** Those that no later spread or computed key can override. */
  sure: Set<string>
  /** False if the object may have others. */
  complete: boolean
}

function importOf(from: AnyNode, name: string): Binding {
  return { imported: { from, name }, references: [], reassigned: false }
}
