import type { Core } from "./core.ts"

/** How values read as text, and how they are copied. */
export function valueGlobals(core: Core) {
  const objectToString = Object.prototype.toString

  function readsAsJson(value: unknown): boolean {
    if (Array.isArray(value)) return core.resultLists.has(value) || value.some(readsAsJson)
    const isObject = typeof value === "object" && value !== null
    return isObject && value.toString === objectToString && objectToString.call(value) === "[object Object]"
  }

  // In place of "[object Object]". Overriding `toString` instead would break `Object.prototype.toString.call(x)`.
  Object.defineProperty(Object.prototype, Symbol.toPrimitive, {
    configurable: true,
    writable: true,
    value(this: object, hint: string) {
      if (this instanceof Promise) throw core.missingAwait()
      const primitive = hint === "string" ? this : this.valueOf()
      if (Object(primitive) !== primitive) return primitive
      try {
        return readsAsJson(this) ? core.json(this) : this.toString()
      } catch (error) {
        if (!/circular|stack overflow/.test(String((error as Error).message))) throw error
        return objectToString.call(this)
      }
    },
  })

  // A script may put a function's source into a prompt.
  const functionToString = Function.prototype.toString
  Function.prototype.toString = function (this: unknown) {
    return functionToString.call(this).replace(/ \/\*\$\$<([\w.]*)\*\/.*?\/\*\$\$>\*\//g, "$1")
  }
  // Claude Code often gives a script its args as JSON text, so some parse them without looking.
  const parse = JSON.parse
  JSON.parse = (text: unknown, reviver) =>
    parse(Array.isArray(text) && text === core.args ? core.json(text) : (text as string), reviver)
  Object.assign(Error, { captureStackTrace() {} })

  function clone(value: unknown, copies: Map<unknown, unknown>): unknown {
    if (typeof value === "function") throw new TypeError("A function cannot be cloned")
    if (typeof value !== "object" || value === null) return value
    if (copies.has(value)) return copies.get(value)
    if (value instanceof Date) return new Date(value)
    if (value instanceof RegExp) return new RegExp(value)
    if (value instanceof Error) return Object.assign(new Error(value.message), { name: value.name })
    if (value instanceof Uint8Array) return value.slice()
    const copy = value instanceof Map ? new Map() : value instanceof Set ? new Set() : Array.isArray(value) ? [] : {}
    const inner = (part: unknown) => clone(part, copies)
    copies.set(value, copy)
    if (copy instanceof Map) for (const [key, part] of value as typeof copy) copy.set(inner(key), inner(part))
    else if (copy instanceof Set) for (const part of value as typeof copy) copy.add(inner(part))
    else for (const [key, part] of Object.entries(value)) Reflect.set(copy, key, inner(part))
    return copy
  }

  return { structuredClone: (value: unknown) => clone(value, new Map()) }
}
