export type Texts = ReturnType<typeof createTexts>

/** Makes it an error to use a step's text as an object or a list. JavaScript would give `undefined` or characters, and go on. */
export function createTexts(harmlessFields: string[], htmlMethods: string[]) {
  const INDEX = /^(-?[\d.]+|NaN|undefined)$/
  const textOf = String.prototype.valueOf
  const reasons = new Map<string, string>()
  const excused = new WeakSet<object>()

  /** Keeping the answers themselves would fill the sandbox's memory. */
  const fingerprint = (text: string) => JSON.stringify([text.length, text.slice(0, 100), text.slice(-100)])

  const texts = {
    onMistake: (_error: Error) => {},

    watch: (text: string, reason: string) => void reasons.set(fingerprint(text), reason),

    /** Wraps a value of which the script expects an object or a list. */
    data<T>(value: T, use: string): T {
      const reason = typeof value === "string" && reasons.get(fingerprint(value))
      if (!reason) return value
      const error = new TypeError(`\`${use}\` is used on text: ${reason}.`)
      texts.onMistake(error)
      throw error
    },

    /** Wraps a value whose fields or items the script takes, though it knows that it may be text. */
    lenient(value: unknown): unknown {
      if (typeof value !== "string" || !reasons.has(fingerprint(value))) return value
      const wrapper = Object(value)
      excused.add(wrapper)
      return wrapper
    },

    /** Wraps the `list` of `list.slice(…)`, whose result the script goes through. A part of an answer is text too. */
    whole(value: unknown, method: "slice"): unknown {
      const reason = typeof value === "string" && reasons.get(fingerprint(value))
      if (!reason) return value
      return {
        [method](...args: number[]) {
          const part = value[method](...args)
          texts.watch(part, reason)
          return part
        },
      }
    },
  }

  const inherited = {}
  for (const name of htmlMethods) {
    Object.defineProperty(inherited, name, Object.getOwnPropertyDescriptor(String.prototype, name) ?? {})
    Reflect.deleteProperty(String.prototype, name)
  }
  // Only a name that text lacks gets this far, so ordinary work with text is no slower.
  const lacking = new Proxy(inherited, {
    get(target, key, receiver) {
      if (typeof key === "string" && !(key in Object.prototype) && !INDEX.test(key) && !harmlessFields.includes(key)) {
        if (excused.has(receiver)) return undefined
        // Destructuring wraps the text in an object first.
        texts.data(receiver instanceof String ? textOf.call(receiver) : receiver, `.${key}`)
      }
      return Reflect.get(target, key, receiver)
    },
  })
  Object.setPrototypeOf(String.prototype, lacking)

  // For what the source does not show, such as `Promise.all(answer)`.
  const characters = String.prototype[Symbol.iterator]
  String.prototype[Symbol.iterator] = function (this: string) {
    return characters.call(texts.data(this, "[Symbol.iterator]"))
  }

  for (const name of ["keys", "values", "entries", "assign"] as const) {
    const native: (...values: never[]) => unknown = Object[name]
    Object.assign(Object, {
      [name](...values: never[]) {
        for (const value of values) if (typeof value === "string") texts.data(value, `Object.${name}`)
        return native(...values)
      },
    })
  }
  return texts
}
