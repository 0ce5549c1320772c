const words = (text: string) => text.trim().split(/\s+/)

/** The globals that give a promise. */
export const STEP_GLOBALS = words("agent parallel mapParallel pipeline when loop workflow sh ask contract")

/** Every name that the sandbox defines. */
export const GLOBALS = new Set([
  ...STEP_GLOBALS,
  ...words(`phase log args budget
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

export const AGENT_OPTIONS = words(
  "label phase schema agentType model effort isolation merge tools timeoutMs maxTurns retries",
)

/** Methods that a list has and text lacks. */
export const LIST_METHODS = new Set(
  words("map flatMap filter forEach reduce some every find findIndex join sort flat push entries reverse"),
)

/** Old methods of text that make HTML. On a step's answer, their names are far likelier to be meant as fields. */
export const HTML_METHODS = words("anchor big blink bold fixed fontcolor fontsize italics link small strike sub sup")
