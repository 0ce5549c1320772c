import { isUtf8 } from "node:buffer"
import { readFileSync, statSync } from "node:fs"
import { messageOf, UserError } from "../../util/errors.ts"
import { diagnose } from "../diagnostics/catalogue.ts"
import { ScriptError } from "../diagnostics/diagnostic.ts"
import { MAX_BYTES, SIZE_LIMIT } from "./limits.ts"

export function tooLarge(file: string): ScriptError {
  return new ScriptError([diagnose("too-large", { file, line: 1, column: 1 }, SIZE_LIMIT)], [])
}

/** With no byte order mark, and with LF line ends. */
export function cleanText(text: string): string {
  return text.replace(/^\uFEFF/, "").replace(/\r\n?/g, "\n")
}

/** The clean text of a script's file. Throws a `UserError`. */
export function readText(path: string): string {
  try {
    const stats = statSync(path)
    if (!stats.isFile()) throw new UserError(`${path} is not a file. Give the path of a script.`)
    if (stats.size > MAX_BYTES) throw tooLarge(path)
    const bytes = readFileSync(path)
    if (!isUtf8(bytes) || bytes.includes(0)) throw new UserError(`${path} is not UTF-8 text. Save it as UTF-8.`)
    return cleanText(bytes.toString())
  } catch (error) {
    throw error instanceof UserError ? error : new UserError(`Cannot read ${path}: ${messageOf(error)}`)
  }
}
