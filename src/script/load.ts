import { realpathSync } from "node:fs"
import { dirname, resolve } from "node:path"
import { UserError } from "../util/errors.ts"
import { checkScript } from "./check/index.ts"
import { contractSource } from "./contracts/file.ts"
import { diagnose } from "./diagnostics/catalogue.ts"
import { type Diagnostic, ScriptError, type Source } from "./diagnostics/diagnostic.ts"
import { isContractFile, isJavaScript, isTypeScript } from "./find/files.ts"
import { diskModules, gatherImports, type ReadModule, savedModules } from "./parse/imports.ts"
import { MAX_BYTES, MAX_DIAGNOSTICS } from "./parse/limits.ts"
import { readMeta } from "./parse/meta.ts"
import { cleanText, readText, tooLarge } from "./parse/read.ts"
import { Reader } from "./parse/reader.ts"
import { parseSource, positionAt } from "./parse/source.ts"
import { buildPlan } from "./plan/index.ts"
import type { Script } from "./script.ts"

/** Reads, checks and plans a script or a contract file. `directory` is where it will run. Throws a `UserError`. */
export async function loadScript(given: string, directory: string): Promise<Script> {
  const named = resolve(directory, given)
  if (isTypeScript(named)) {
    throw new ScriptError([diagnose("typescript", { file: named, line: 1, column: 1 })], [])
  }
  if (!isJavaScript(named) && !isContractFile(named)) {
    throw new UserError(`${named} is not a workflow. A script ends in .js or .mjs, a contract in .yaml, .yml or .md.`)
  }
  const text = readText(named)
  const path = realpathSync(named)
  return assemble(
    { path, text: isContractFile(named) ? await contractSource(text, path) : text },
    diskModules(path, directory),
  )
}

/** The same for source text. Without a `path`, its imports start from the current folder. */
export async function parseScript(source: string, path = "script.js", directory = dirname(path)): Promise<Script> {
  if (Buffer.byteLength(source) > MAX_BYTES) throw tooLarge(path)
  const text = isContractFile(path) ? await contractSource(cleanText(source), path) : cleanText(source)
  return assemble({ path, text }, diskModules(path, directory))
}

/** The same for the files that a run saved, entry first. The disk is not read. */
export async function restoreScript(sources: Source[]): Promise<Script> {
  const [entry] = sources
  if (!entry) throw new UserError("The run has no copy of its script. Start a new run.")
  return assemble(entry, savedModules(sources))
}

function assemble(source: Source, read: ReadModule): Script {
  const entry = parseSource(source, true)
  if (entry.ast.body.length === 0) throw new ScriptError([diagnose("empty", positionAt(entry, 0))], [])
  const { modules, failed } = gatherImports(entry, read)
  const reader = new Reader([entry, ...modules])
  const { meta, diagnostics } = readMeta(reader, entry)
  const found = [...diagnostics, ...checkScript(reader, failed)].sort(inSourceOrder)
  const only = (severity: Diagnostic["severity"]) =>
    found.filter((diagnostic) => diagnostic.severity === severity).slice(0, MAX_DIAGNOSTICS)
  if (only("error").length > 0) throw new ScriptError(only("error"), reader.files)
  return { meta, entry, modules, plan: buildPlan(reader, entry), warnings: only("warning") }
}

function inSourceOrder({ position: a }: Diagnostic, { position: b }: Diagnostic): number {
  if (!a || !b) return 0
  return a.file === b.file ? a.line - b.line || a.column - b.column : a.file < b.file ? -1 : 1
}
