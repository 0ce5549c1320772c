import { existsSync, realpathSync } from "node:fs"
import { basename, dirname, resolve } from "node:path"
import type { AnyNode } from "acorn"
import { simple } from "acorn-walk"
import { UserError } from "../../util/errors.ts"
import { diagnose } from "../diagnostics/catalogue.ts"
import { type Diagnostic, ScriptError } from "../diagnostics/diagnostic.ts"
import { ancestorsOf, isFile, isInside, isJavaScript, isTypeScript, projectRoot } from "../find/files.ts"
import type { SourceFile } from "../script.ts"
import { MAX_BYTES, MAX_FILES } from "./limits.ts"
import { readText, tooLarge } from "./read.ts"
import { parseSource, positionAt } from "./source.ts"

/** Gives a module's JavaScript, or why it cannot be imported. */
export type ReadModule = (path: string) => string | Refusal
type Refusal = { problem: string; fix: string }

export interface FailedImport {
  node: AnyNode
  diagnostic: Diagnostic
}

const NOT_FOUND = { problem: "there is no such file", fix: "Give its path from this file, with the extension." }

/** Parses all that the entry imports, directly or not, and fills in each file's `imports`. */
export function gatherImports(entry: SourceFile, read: ReadModule): { modules: SourceFile[]; failed: FailedImport[] } {
  const files = new Map([[entry.path, entry]])
  const failed: FailedImport[] = []
  let bytes = Buffer.byteLength(entry.text)

  function add(file: SourceFile, specifier: string): Refusal | undefined {
    if (!/^\.\.?\//.test(specifier)) {
      return { problem: "only relative paths can be imported", fix: "Start the path with ./ or ../." }
    }
    const path = resolve(dirname(file.path), specifier)
    if (path === entry.path)
      return { problem: "it is the workflow itself", fix: "Move what is shared to a third file." }
    if (!files.has(path)) {
      const text = read(path)
      if (typeof text !== "string") return text
      bytes += Buffer.byteLength(text)
      if (bytes > MAX_BYTES || files.size >= MAX_FILES) throw tooLarge(entry.path)
      files.set(path, parseSource({ path, text }, false))
    }
    file.imports[specifier] = path
    return undefined
  }

  for (const file of files.values()) {
    for (const { node, source } of importsIn(file)) {
      const position = positionAt(file, source.start)
      const specifier = source.type === "Literal" ? String(source.value) : undefined
      if (specifier && !/^[./~]/.test(specifier)) {
        failed.push({ node, diagnostic: diagnose("no-access", position, specifier) })
        continue
      }
      const refusal = specifier ? add(file, specifier) : { problem: "its path is computed", fix: "Write it in quotes." }
      if (!refusal) continue
      const shown = specifier ?? file.text.slice(source.start, source.end)
      failed.push({ node, diagnostic: diagnose("bad-import", position, shown, refusal.problem, refusal.fix) })
    }
  }
  return { modules: [...files.values()].slice(1), failed }
}

function importsIn({ text, ast }: SourceFile): { node: AnyNode; source: AnyNode }[] {
  const nodes: AnyNode[] = [...ast.body]
  if (/\bimport\s*[(/]/.test(text)) simple(ast, { ImportExpression: (node) => nodes.push(node) })
  return nodes.flatMap((node) => ("source" in node && node.source ? { node, source: node.source } : []))
}

const real = (path: string) => (existsSync(path) ? realpathSync(path) : resolve(path))

/** Reads modules inside the project or, for a script outside it, inside that script's workflows folder. */
export function diskModules(entryPath: string, directory: string): ReadModule {
  const beside = real(dirname(entryPath))
  const own = ancestorsOf(beside).find((folder) => basename(folder) === "workflows")
  const project = real(projectRoot(directory))
  const boundary = isInside(project, beside) ? project : (own ?? beside)
  return (given) => {
    const path = real(given)
    if (!isInside(boundary, path)) return { problem: `it is outside ${boundary}`, fix: "Move it inside that folder." }
    if (!isFile(path)) return NOT_FOUND
    if (isJavaScript(path)) return readText(path)
    if (isTypeScript(path)) return { problem: "it is TypeScript", fix: "Remove the types and save it as .js." }
    const fix = "Read it with sh() or in a step, where the user's permission rules apply."
    if (!/\.json$/i.test(path)) return { problem: "only .js, .mjs and .json files can be imported", fix }
    // An import passes no permission check, and a project's JSON may be a key.
    return own && isInside(own, path) ? jsonModule(path) : { problem: "it is data outside the workflows folder", fix }
  }
}

function jsonModule(path: string): string | Refusal {
  try {
    return `export default JSON.parse(${JSON.stringify(JSON.stringify(JSON.parse(readText(path))))})`
  } catch (error) {
    if (error instanceof ScriptError) throw error
    // The parser's own message quotes the file.
    return {
      problem: error instanceof UserError ? "it cannot be read" : "it is not valid JSON",
      fix: "Correct the file.",
    }
  }
}

/** Reads modules from a run's own copy of them. */
export function savedModules(sources: { path: string; text: string }[]): ReadModule {
  return (path) => sources.find((source) => source.path === path)?.text ?? NOT_FOUND
}
