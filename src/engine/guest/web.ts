import type { Core } from "./core.ts"

/** URLs, encodings and locales, which QuickJS lacks. The thread's own do the work, so the results are the same. */
export function webGlobals({ callHost }: Core) {
  type Fields = Record<string, string>
  const define = (target: object, name: PropertyKey, value: unknown) =>
    Object.defineProperty(target, name, { value, configurable: true, writable: true })

  /** Where each `URLSearchParams` keeps its query, and each `URL` its fields. */
  const queries = new WeakMap<object, { search?: string }>()
  const urls = new WeakMap<object, Fields>()

  class URLSearchParams {
    constructor(init: unknown = "") {
      const pairs = typeof init === "object" && init && Symbol.iterator in init ? [...(init as unknown[])] : init
      queries.set(this, { search: callHost<[string]>("params", pairs, "toString", [])[0] })
    }
    [Symbol.iterator]() {
      return query(this, "entries", []) as Iterator<[string, string]>
    }
    forEach(each: (value: string, key: string) => void) {
      for (const [key, value] of this) each(value, key)
    }
    get size() {
      return [...this].length
    }
  }
  function query(params: object, method: string, args: unknown[]): unknown {
    const owner = queries.get(params) ?? {}
    const [result, search] = callHost<[unknown, string]>("params", owner.search, method, args.map(String))
    if (["append", "delete", "set", "sort"].includes(method)) owner.search = search
    return ["entries", "keys", "values"].includes(method) ? (result as unknown[]).values() : result
  }
  for (const method of "append delete entries get getAll has keys set sort toString values".split(" ")) {
    define(URLSearchParams.prototype, method, function (this: object, ...args: unknown[]) {
      return query(this, method, args)
    })
  }

  class URL {
    declare href: string
    declare search: string
    constructor(href: unknown, base?: unknown) {
      urls.set(this, callHost("url", String(href), base === undefined ? null : String(base), {}))
    }
    static parse(href: unknown, base?: unknown) {
      try {
        return new URL(href, base)
      } catch {
        return null
      }
    }
    static canParse = (href: unknown, base?: unknown) => URL.parse(href, base) !== null
    get searchParams() {
      const params = new URLSearchParams()
      queries.set(params, this)
      return params
    }
    toString() {
      return this.href
    }
    toJSON() {
      return this.href
    }
  }
  for (const field of "href origin protocol username password host hostname port pathname search hash".split(" ")) {
    Object.defineProperty(URL.prototype, field, {
      get(this: URL) {
        return urls.get(this)?.[field]
      },
      set(this: URL, value: unknown) {
        urls.set(this, callHost("url", this.href, null, { [field]: String(value) }))
      },
    })
  }

  const formatters = {}
  for (const name of "Collator DateTimeFormat ListFormat NumberFormat PluralRules RelativeTimeFormat".split(" ")) {
    // Not an arrow function: scripts call these both with and without `new`.
    function formatter(locales: unknown, options: unknown) {
      const method = (called: string) => [
        called,
        (...args: unknown[]) => {
          const given = name === "DateTimeFormat" ? [Number(args[0] ?? Date.now())] : args
          return callHost("intl", name, [locales ?? [], options ?? {}], called, given)
        },
      ]
      return Object.fromEntries(["compare", "format", "formatToParts", "resolvedOptions", "select"].map(method))
    }
    define(formatters, name, formatter)
  }
  const localeMethods = {
    String: ["localeCompare"],
    Number: ["toLocaleString"],
    Date: ["toLocaleString", "toLocaleDateString", "toLocaleTimeString"],
  }
  for (const type of [String, Number, Date]) {
    for (const method of localeMethods[type.name as keyof typeof localeMethods]) {
      define(type.prototype, method, function (this: object, ...args: unknown[]) {
        if (type === String) args[0] = String(args[0])
        return callHost("locale", type.name, String(this.valueOf()), method, args)
      })
    }
  }

  return {
    URL,
    URLSearchParams,
    Intl: formatters,
    atob: (text: unknown) => callHost("atob", String(text)),
    btoa: (text: unknown) => callHost("btoa", String(text)),
    TextEncoder: class {
      encode = (text: unknown = "") => Uint8Array.from(callHost<number[]>("encode", String(text)))
    },
    TextDecoder: class {
      decode = (bytes: Uint8Array) => callHost("decode", [...new Uint8Array(bytes)])
    },
  }
}
