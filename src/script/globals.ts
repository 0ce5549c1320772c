const words = (text: string) => text.trim().split(/\s+/)

/** The globals that give a promise. */
export const STEP_GLOBALS = words(
  "agent parallel mapParallel pipeline when loop workflow sh fileInfo chat pastReview ask contract",
)

/** Every name that the sandbox defines. */
export const GLOBALS = new Set([
  ...STEP_GLOBALS,
  ...words(`phase log problem args budget
    console setTimeout clearTimeout setInterval clearInterval queueMicrotask URL URLSearchParams structuredClone
    TextEncoder TextDecoder atob btoa performance crypto Intl
    globalThis undefined NaN Infinity eval isFinite isNaN parseFloat parseInt escape unescape
    decodeURI decodeURIComponent encodeURI encodeURIComponent
    Object Function Array String Number Boolean Symbol BigInt Math JSON Date RegExp Promise Proxy Reflect Iterator
    Map Set WeakMap WeakSet WeakRef FinalizationRegistry ArrayBuffer SharedArrayBuffer DataView
    Error AggregateError EvalError InternalError RangeError ReferenceError SyntaxError TypeError URIError
    Int8Array Int16Array Int32Array Uint8Array Uint8ClampedArray Uint16Array Uint32Array
    BigInt64Array BigUint64Array Float16Array Float32Array Float64Array`),
])

/** What other runtimes offer to reach the machine. */
export const MACHINE_GLOBALS = new Set(
  words("process require fetch fs Buffer Bun Deno XMLHttpRequest WebSocket __dirname __filename"),
)

/** May be read from a step's text: any value is probed for the first two, and it is true that text has no `error`. */
export const HARMLESS_FIELDS = words("then toJSON error")

/** Old methods of text that make HTML. On a step's answer, their names are far likelier to be meant as fields. */
export const HTML_METHODS = words("anchor big blink bold fixed fontcolor fontsize italics link small strike sub sup")

export function textLacks(key: string | undefined): boolean {
  return key !== undefined && !/^\d+$/.test(key) && (!(key in String.prototype) || HTML_METHODS.includes(key))
}
