import { closest, plain } from "../../util/text.ts"
import { BUNDLED_FOLDER, isInside } from "../find/files.ts"
import { GLOBALS, MACHINE_GLOBALS, STEP_GLOBALS } from "../globals.ts"
import { excerpt } from "../parse/literal.ts"
import { Reader } from "../parse/reader.ts"
import { parseSource } from "../parse/source.ts"
import type { Position } from "../script.ts"
import { diagnose } from "./catalogue.ts"
import { type Diagnostic, formatDiagnostic, ScriptError, type Source } from "./diagnostic.ts"

export interface RuntimeError {
  name: string
  message: string
  position?: Position | undefined
}

const readers = new WeakMap<Source, Reader>()

/** Explains an exception that a running script did not catch. What a bundled workflow throws is written for its user. */
export function explainThrown(error: RuntimeError, sources: Source[]): string {
  const isOurs = error.name === "Error" && error.position && isInside(BUNDLED_FOLDER, error.position.file)
  return isOurs ? plain(error.message) : formatDiagnostic(runtimeDiagnostic(error, sources), sources)
}

function runtimeDiagnostic({ name, message, position }: RuntimeError, sources: Source[]): Diagnostic {
  const error = name === "Error" ? message : `${name}: ${message}`
  const source = sources.find(({ path }) => path === position?.file)
  const missing = name === "ReferenceError" ? /^'?([^' ]+)'? is not defined/.exec(message)?.[1] : undefined
  if (missing && MACHINE_GLOBALS.has(missing)) return diagnose("no-access", position, missing)
  if (missing) {
    const declared = source
      ? readerOf(source)
          ?.all("Identifier")
          .map((identifier) => identifier.name)
      : []
    const known = new Set([...GLOBALS, ...(declared ?? [])])
    known.delete(missing)
    return diagnose("unknown-name", position, missing, closest(missing, known))
  }
  if (name === "SyntaxError" && /JSON|token|expect/i.test(message)) return diagnose("not-json", position, error)
  if (name !== "TypeError") return diagnose("thrown", position, error)
  const misuse = /^`(.*)` is used on text: a step/s.exec(message)?.[1]
  if (misuse) return diagnose("text-answer", position, excerpt(misuse))
  if (/of (null|undefined)$|convert (null |undefined |to object)/i.test(message))
    return diagnose("no-value", position, error)
  if (message.startsWith("This is a promise")) return diagnose("missing-await", position, "A call that led here")
  if (/not iterable/.test(message)) return diagnose("not-a-list", position, error)
  const reader = message.endsWith("not a function") && source ? readerOf(source) : undefined
  return (reader && position && explainCall(reader, position)) ?? diagnose("thrown", position, error)
}

function readerOf(source: Source): Reader | undefined {
  try {
    const reader = readers.get(source) ?? new Reader([parseSource(source, true)])
    readers.set(source, reader)
    return reader
  } catch (error) {
    if (!(error instanceof ScriptError)) throw error
    return undefined
  }
}

/** QuickJS does not say what was not a function, so the call is looked up in the source. */
function explainCall(reader: Reader, position: Position): Diagnostic | undefined {
  const before = reader.files[0]?.text.split("\n", position.line - 1) ?? []
  const offset = before.reduce((sum, line) => sum + line.length + 1, position.column - 1)
  const callee = reader.all("CallExpression").find(({ start, end }) => start <= offset && offset < end)?.callee
  if (!callee) return undefined
  if (callee.type === "MemberExpression") {
    const made = reader.globalCalledBy(reader.resolve(callee.object))
    if (made && STEP_GLOBALS.includes(made)) return diagnose("missing-await", position, `${made}()`)
  }
  return diagnose("not-a-function", position, excerpt(reader.textOf(callee)))
}
